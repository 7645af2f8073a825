"""A DuckDB file. Any store that has no adapter of its own is taken for one."""

from typing import TYPE_CHECKING

from etlx_stores.adapter import Adapter

if TYPE_CHECKING:
    from etlx_stores.writing.writer import Writer


class DuckDB(Adapter):
    @property
    def writer(self) -> "type[Writer]":
        from etlx_stores.duckdb.writer import DuckDBWriter

        return DuckDBWriter
