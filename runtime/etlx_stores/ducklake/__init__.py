"""DuckLake."""

from functools import cached_property
from typing import TYPE_CHECKING

from etlx_stores.adapter import Adapter
from etlx_stores.values import Values

if TYPE_CHECKING:
    from etlx_stores.writing.writer import Writer


class DuckLake(Adapter):
    label = "DuckLake"
    has_one_writer = True

    @property
    def writer(self) -> "type[Writer]":
        from etlx_stores.ducklake.writer import DuckLakeWriter

        return DuckLakeWriter

    @cached_property
    def values(self) -> Values:
        from etlx_stores.ducklake.values import DuckLakeValues

        return DuckLakeValues(self)
