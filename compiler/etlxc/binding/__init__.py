"""Try a pipeline's SQL in an in-memory DuckDB, without touching real data.

Each store and file is replaced by a stand-in: a database or a table in memory. `check` binds the
SQL against empty stand-ins, and `unit` runs it on a test's rows.
"""
