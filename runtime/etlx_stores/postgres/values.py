"""Write values to PostgreSQL exactly.

DuckDB turns whatever goes into an unconstrained or wide `numeric` into a DOUBLE, and its DECIMAL
has no NaN. Such values travel as text through a temporary table, and the server parses them.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from etlx_plan.filling import quote_string
from etlx_stores import casts
from etlx_stores.link import Column, Link, Table, describe
from etlx_stores.postgres import reading
from etlx_stores.sources import Reading, Source
from etlx_stores.values import Limit, Values, count, scale_limit, second_limit

_STORABLE = (
    dict.fromkeys(("HUGEINT", "UHUGEINT", "BIGNUM"), f"DECIMAL({casts.DECIMAL_DIGITS},0)")
    | dict.fromkeys(("TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"), "TIMESTAMP")
    | dict.fromkeys(("UTINYINT", "USMALLINT", "UINTEGER"), "BIGINT")
    | {"TINYINT": "SMALLINT", "UBIGINT": "DECIMAL(20,0)", "TIME_NS": "TIME", '"NULL"': "INTEGER"}
)
_SPELLINGS = {"FLOAT": "real", "DOUBLE": "double precision", "BLOB": "bytea"}
_SPELT_ALIKE = (
    "BOOLEAN", "SMALLINT", "INTEGER", "BIGINT", "DECIMAL", "DATE", "TIME", "INTERVAL", "UUID",
    "JSON",
)  # fmt: skip
_STAGE = "etlx_values"
# The server cuts longer text of these types.
_BYTES = {"name": 63, '"char"': 1}
_FIELDS = ("year", "month", "day", "hour", "minute", "microsecond")


class Staged(NamedTuple):
    name: str
    # The server's SQL for each value, ready to assign to its target.
    values: list[str]
    rows: int


class PostgresValues(Values):
    is_duckdb = False
    scan = "POSTGRES_SCAN"
    keeps_case = True

    def storable(self, type: str) -> str:
        element = casts.element(type)
        return _STORABLE.get(element, element) + casts.brackets(type)

    def spelled(self, type: str) -> str:
        element = casts.element(type)
        if not element.startswith(_SPELT_ALIKE):
            element = _SPELLINGS.get(element, "varchar")
        return element + casts.brackets(type)

    def types(self, link: Link, rows: str) -> dict[str, str]:
        unconstrained = {
            column.name: "numeric" + casts.brackets(column.type)
            for column in describe(link, rows)
            if casts.is_widest_decimal(column.type)
        }
        return super().types(link, rows) | unconstrained

    def columns(self, link: Link, table: Table) -> list[Column]:
        """A domain counts as the type under it."""
        listing = f"""
            WITH RECURSIVE typed AS (
              SELECT attname, atttypid AS type, atttypmod AS modifier, false AS is_domain
              FROM pg_attribute
              WHERE attrelid = {quote_string(self.store.name(table))}::regclass AND attnum > 0
              UNION ALL
              SELECT attname, typbasetype, typtypmod, true FROM typed JOIN pg_type ON oid = type
              WHERE typtype = 'd'
            )
            SELECT attname::text, format_type(type, modifier) AS declared,
              CASE WHEN is_domain THEN format_type(type, NULL) END AS under
            FROM typed JOIN pg_type ON oid = type WHERE typtype <> 'd'"""
        found = {name: types for name, *types in self.store.ask(link, table.database, listing)}
        columns = []
        for column in describe(link, table.sql):
            declared, under = found.get(column.name, (column.type, None))
            if under:  # DuckDB shows the domain's name for its type
                null = self.store.query(table.database, f"SELECT NULL::{under} AS v")
                column = column._replace(type=describe(link, f"FROM {null}")[0].type)
            columns.append(column._replace(declared=declared))
        return columns

    def carrier(self, source: str, target: Column) -> str:
        if not _is_numeric(target):
            return target.type
        is_direct = reading.is_decimal(target) and casts.is_exact_number(casts.element(source))
        return target.type if is_direct else "VARCHAR" + casts.brackets(target.type)

    def limits(self, source: str, target: Column) -> Iterator[Limit]:
        declared, given = target.declared.replace("[]", ""), casts.element(source)
        as_text = casts.element(self.carrier(source, target)) == "VARCHAR"
        if (size := casts.decimal_size(declared)) and as_text:
            yield scale_limit(size[1])
        elif declared == "money" and casts.is_number(given):
            yield scale_limit(2)
        elif declared.startswith(("time", "interval")):
            if precision := re.search(r"\((\d)\)", declared):
                yield second_limit(int(precision[1]))
            if field := re.fullmatch(r"interval.* (year|month|day|hour|minute)", declared):
                yield _interval_limit(field[1])
        elif size_in_bytes := _BYTES.get(declared):
            yield Limit(f"strlen({{}}::VARCHAR) > {size_in_bytes}", "declare the column as text")
        elif length := re.fullmatch(r"character varying\((\d+)\)", declared):
            # The server refuses other long text itself, but cuts trailing spaces.
            yield Limit(f"length({{}}::VARCHAR) > {length[1]}", f"write `left({{}}, {length[1]})`")

    def send(
        self, link: Link, rows: str, given: list[Column], table: Table, targets: list[Column]
    ) -> int:
        pairs = zip(given, targets, strict=True)
        if all(self.carrier(one.type, other) == other.type for one, other in pairs):
            return super().send(link, rows, given, table, targets)
        names = ", ".join(target.quoted for target in targets)
        with self.staged(link, rows, given, table, targets) as stage:
            insert = (
                f"INSERT INTO {self.store.name(table)} ({names}) OVERRIDING SYSTEM VALUE"
                f" SELECT {', '.join(stage.values)} FROM {stage.name}"
            )
            self.store.execute(link, table.database, insert)
        return stage.rows

    @contextmanager
    def staged(
        self, link: Link, rows: str, given: list[Column], table: Table, targets: list[Column]
    ) -> Iterator[Staged]:
        """Put the rows in a temporary table on the server, within the open transaction."""
        stage = Table(table.database, "pg_temp", _STAGE)
        definitions, values = [], []
        for one, target in zip(given, targets, strict=True):
            brackets = casts.brackets(target.type)
            is_text = _is_numeric(target) and self.carrier(one.type, target).startswith("VARCHAR")
            declared = f"text{brackets}" if is_text else target.declared
            declared += "[]" * (brackets.count("[") - declared.count("["))
            definitions.append(f"{target.quoted} {declared}")
            values.append(f"{_STAGE}.{target.quoted}" + (f"::numeric{brackets}" * is_text))
        create = f"CREATE TEMP TABLE {_STAGE} ({', '.join(definitions)})"
        self.store.execute(link, table.database, create)
        self.store.refresh(link)
        total = count(link, f"INSERT INTO {stage.sql} {self.select(rows, given, targets)}")
        yield Staged(self.store.name(stage), values, total)
        self.store.execute(link, table.database, f"DROP TABLE {self.store.name(stage)}")

    def tables_named(self, link: Link, database: str, name: str) -> list[Table]:
        listing = (
            "SELECT nspname::text, relname::text FROM pg_class"
            " JOIN pg_namespace ON pg_namespace.oid = relnamespace"
            f" WHERE lower(relname) = lower({quote_string(name)})"
            " AND relkind IN ('r', 'p', 'v', 'm', 'f')"
            " AND NOT pg_is_other_temp_schema(relnamespace)"
        )
        return [Table(database, *found) for found in self.store.ask(link, database, listing)]

    def reading(self, link: Link, source: Source) -> Reading | None:
        return reading.exactly(self, link, source)


def _interval_limit(last: str) -> Limit:
    """A column such as `interval day` drops every field after its last."""
    dropped = _FIELDS[_FIELDS.index(last) + 1 :]
    condition = " OR ".join(f"{field}({{}}::INTERVAL) <> 0" for field in dropped)
    return Limit(f"({condition})", f"write `date_trunc('{last}', {{}})` to accept that")


def _is_numeric(column: Column) -> bool:
    return column.declared.startswith("numeric")
