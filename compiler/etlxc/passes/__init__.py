"""The compiler's passes. None imports another, and `compiler.py` calls them in order.

Each opens with an example that the tests run. There, `compile_items(a=SQL)` compiles an ETL
section `S` on `duckdb:w.duckdb`, with an item `a` that has this `load_sql`.
"""
