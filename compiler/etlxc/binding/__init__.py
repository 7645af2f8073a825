"""Give a pipeline's SQL to a DuckDB that holds only stand-ins for its stores and files.

`check` binds it against empty tables, and `unit` runs it on made-up rows.
"""
