r"""The declare pass: turn each item, whatever its kind, into a typed `Job` of steps.

>>> [job] = compile_items(a="CREATE TABLE t AS SELECT 1").analysis.pipeline.jobs
>>> job.id, job.steps[0].name, job.steps[0].connection.attach
('S.a', 'load', 'ATTACH \'w.duckdb\' AS "w"')
"""
