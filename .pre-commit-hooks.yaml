- id: etlxc-compile
  name: etlxc compile
  description: Compile the pipeline, and bring the committed plan up to date.
  entry: etlxc compile
  args: [--output, plan.json]
  language: python
  pass_filenames: false
  # A deleted source changes the plan too, and no file pattern sees a deletion.
  always_run: true

- id: etlxc-check-plan
  name: etlxc compile --check
  description: Fail if the pipeline has errors, or the committed plan is out of date.
  entry: etlxc compile
  args: [--check, plan.json]
  language: python
  pass_filenames: false
  always_run: true
