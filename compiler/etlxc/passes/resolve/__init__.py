"""The resolve pass: expand each script into final statements, and parse each one once.

>>> from etlxc.sql.holes import display
>>> [job] = compile_items(a="CREATE TABLE <table> AS FROM 'in_YYYY.csv'").analysis.jobs
>>> [display(each.statement.sql.text) for each in job.statements()]
["CREATE TABLE a AS FROM 'in_{YYYY}.csv'"]
"""
