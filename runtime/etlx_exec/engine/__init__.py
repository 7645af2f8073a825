"""Performs steps on DuckDB. Nothing outside this package imports DuckDB."""
