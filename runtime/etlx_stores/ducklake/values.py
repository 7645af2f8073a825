"""DuckLake keeps its rows in Parquet files, which lack some of DuckDB's types."""

from collections.abc import Iterator

from etlx_stores import casts
from etlx_stores.link import Column, Refused
from etlx_stores.values import Limit, Values, second_limit

# Parquet holds a 128-bit integer as a double.
_WIDE_INTEGERS = {"HUGEINT", "UHUGEINT"}
_WIDE = f"DECIMAL({casts.DECIMAL_DIGITS},0)"
_ROUNDED = Limit(f"abs({{}}::DOUBLE) >= {2**53}", f"declare the column as {_WIDE}")
_OFFSET = Limit(
    r"regexp_matches({}::VARCHAR, ':\d\d(\.\d+)?[-+][0:]*[1-9]')",
    "write `timezone('UTC', {})`, or keep the offset with `{}::VARCHAR`",
)


class DuckLakeValues(Values):
    is_duckdb = False

    def storable(self, type: str) -> str:
        return casts.with_types(type, dict.fromkeys((*_WIDE_INTEGERS, "BIGNUM"), _WIDE))

    def limits(self, source: str, target: Column) -> Iterator[Limit]:
        inside = casts.types_in(target.type)
        if casts.element(target.type) in _WIDE_INTEGERS:
            yield _ROUNDED
        elif inside & _WIDE_INTEGERS:
            advice = f"declare it as {self.storable(target.type)}"
            raise Refused(f"DuckLake would round the integers inside {target.name}: {advice}")
        if "INTERVAL" in inside:
            yield second_limit(3)
        if "TIME WITH TIME ZONE" in inside:
            yield _OFFSET
