actions:
  - table:
      filename: calendar.sql
      dataset: geo
      dependencyTargets:
        - name: audit
      columns:
        - path: [day]
          description: A day.
      assertions:
        uniqueKeys:
          - uniqueKey: [day]
  - operation:
      name: tidy
      dataset: geo
      filename: tidy_calendar.sql
      dependencyTargets:
        - { dataset: geo, name: calendar }
  - declaration:
      dataset: raw
      name: unused
