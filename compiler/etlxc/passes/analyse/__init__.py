"""The analyse pass: find what each statement, step and job reads and writes.

>>> [job] = compile_items(a="INSERT INTO orders FROM 'new.csv'").analysis.jobs
>>> list(job.reads), list(job.writes)
(['file:new.csv'], ['duckdb:w.duckdb#main.orders'])
"""
