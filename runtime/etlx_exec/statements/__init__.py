"""Run the author's statements so that no connector changes a value or touches a wrong row.

Generated SQL and the queries of stored views exist only at run time. So every statement is
examined here, as it runs, with DuckDB's own tokenizer and planner.
"""
