"""Write values to MySQL and MariaDB exactly.

DuckDB takes a wide DECIMAL for a DOUBLE and a TINYINT(1) for a BOOLEAN. Rows for such columns go in
INSERT statements of our own.
"""

import re
from collections.abc import Iterator

from etlx_stores import casts
from etlx_stores.link import Column, Link, Table, describe
from etlx_stores.mysql import reading
from etlx_stores.mysql.catalog import FOREIGN_KEYS, about, literal
from etlx_stores.mysql.merge import beside
from etlx_stores.sources import Reading, Source
from etlx_stores.values import Limit, Values, count, scale_limit, second_limit

_STORABLE = (
    dict.fromkeys(("HUGEINT", "UHUGEINT", "BIGNUM"), f"DECIMAL({casts.DECIMAL_DIGITS},0)")
    | dict.fromkeys(("TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS", casts.TIMESTAMPTZ), "TIMESTAMP")
    | {'"NULL"': "INTEGER"}
)
# For these, DuckDB would create columns that hold whole seconds, or 64 kB.
_ROOMIER = {"TIMESTAMP": "DATETIME(6)", "VARCHAR": "LONGTEXT", "BLOB": "LONGBLOB"}
_NOT_FINITE = Limit(
    "NOT isfinite(TRY_CAST({} AS DOUBLE))",
    "write `if(isfinite({}), {}, NULL)`, or store it as text",
)
# Outside strict mode, the server clamps and cuts what does not fit, and only warns. It also
# gives an AUTO_INCREMENT column its next number in place of 0.
_MODES = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO"
_STRICT = f"SET SESSION sql_mode = concat_ws(',', nullif(@@sql_mode, ''), '{_MODES}')"
_STAGE = "temp.etlx_values"
# Well below the smallest usual `max_allowed_packet`, 4 MB.
_STATEMENT_BYTES = 2**20
_BATCH_ROWS = 10_000


class MySQLValues(Values):
    is_duckdb = False
    settings = (
        # The server would group and sort text by its own collation, in which 'a' may equal 'A'.
        "mysql_aggregate_pushdown_enabled = false",
        "mysql_order_pushdown_enabled = false",
        # A TIMESTAMP column is read and written in the session's zone, and DuckDB's is UTC.
        "mysql_session_time_zone = '+00:00'",
    )
    scan = "MYSQL_SCAN"
    keeps_case = True
    adds_defaults = False

    def storable(self, type: str) -> str:
        type = _STORABLE.get(type, type)
        is_kept = casts.is_number(type) or type in ("BOOLEAN", "DATE", "TIMESTAMP", "BLOB")
        return type if is_kept and not casts.brackets(type) else "VARCHAR"

    def spelled(self, type: str) -> str:
        return _ROOMIER.get(type, f"{type[1:]} UNSIGNED" if type.startswith("U") else type)

    def create(self, link: Link, head: str, rows: str, table: Table, *, replace: bool) -> int:
        """DDL commits at once here, so the table is built aside, and renamed when it is whole."""
        table, kind = self.store.find(link, table)
        is_parent = self.store.ask(link, table.database, about(table, FOREIGN_KEYS))
        if kind and (not replace or kind == "view" or is_parent):
            # The server or the connector says why this cannot be done.
            return super().create(link, head, rows, table, replace=replace)
        aside = beside(table, "new")
        name, new, old = map(self.store.name, (table, aside, beside(table, "old")))
        types = self.types(link, rows)
        columns = ", ".join(f"{self.store.quote(column)} {type}" for column, type in types.items())

        def execute(*statements: str) -> None:
            for statement in statements:
                self.store.execute(link, table.database, statement)
            self.store.refresh(link)

        execute(f"DROP TABLE IF EXISTS {new}, {old}", f"CREATE TABLE {new} ({columns})")
        total = self.insert(link, rows, aside)
        away = f"{name} TO {old}, " if kind else ""
        # DDL has ended the server's transaction, and the step's later writes need one.
        swap = f"RENAME TABLE {away}{new} TO {name}"
        execute(swap, f"DROP TABLE IF EXISTS {old}", "START TRANSACTION")
        return total

    def carrier(self, source: str, target: Column) -> str:
        if target.declared.startswith("tinyint(1)") and source not in ("BOOLEAN", "VARCHAR"):
            return "SMALLINT"
        is_wide = target.type == "DOUBLE" and target.declared.startswith("decimal")
        return "VARCHAR" if is_wide else target.type

    def limits(self, source: str, target: Column) -> Iterator[Limit]:
        type, size, *_ = re.split(r"[() ]", target.declared + " ")
        carrier = self.carrier(source, target)
        if (carrier in casts.FLOATS or type == "decimal") and not casts.is_exact_number(source):
            yield _NOT_FINITE
        if type in ("decimal", "double", "float") and "," in size and not carrier.startswith("DEC"):
            yield scale_limit(int(size.partition(",")[2]))
        elif type in ("datetime", "timestamp", "time") and (size != "6" or type == "time"):
            yield second_limit(int(size or 0))
        elif type == "varchar":
            yield Limit(f"length({{}}::VARCHAR) > {size}", f"write `left({{}}, {size})`")
        elif type == "char":
            yield Limit("{}::VARCHAR LIKE '% '", "write `rtrim({})` to accept that")
        elif type == "binary":
            yield Limit(f"octet_length({{}}::BLOB) < {size}", "declare the column as VARBINARY")
        elif type == "enum" and "\\" not in target.declared:
            labels = target.declared.removeprefix("enum")
            yield Limit(f"{{}}::VARCHAR NOT IN {labels}", "spell it as the column's type does")
        elif type == "year":
            yield Limit("{}::INTEGER BETWEEN 1 AND 99", "write the year with four digits")

    def needs_care(self, given: list[Column], targets: list[Column]) -> bool:
        return True  # for the sake of strict mode

    def send(
        self, link: Link, rows: str, given: list[Column], table: Table, targets: list[Column]
    ) -> int:
        pairs = zip(given, targets, strict=True)
        if any(self.carrier(one.type, other) != other.type for one, other in pairs):
            return self.load(link, self.select(rows, given, targets), table)
        self.store.execute(link, table.database, _STRICT)
        return super().send(link, rows, given, table, targets)

    def load(self, link: Link, query: str, table: Table) -> int:
        """Insert a query's rows by name, as literals. The table may be a TEMPORARY one."""
        columns = describe(link, query)
        names = ", ".join(self.store.quote(column.name) for column in columns)
        row = f"'(' || concat_ws(',', {', '.join(map(_literal_of, columns))}) || ')'"
        total = count(
            link, f"CREATE OR REPLACE TEMP TABLE {_STAGE} AS SELECT {row} AS row FROM ({query})"
        )
        self.store.execute(link, table.database, _STRICT)
        for batch in _batches(link, total):
            insert = f"INSERT INTO {self.store.name(table)} ({names}) VALUES {batch}"
            self.store.execute(link, table.database, insert)
        link.fetch(f"DROP TABLE {_STAGE}")
        return total

    def tables_named(self, link: Link, database: str, name: str) -> list[Table]:
        listing = (
            "SELECT CAST(table_schema AS CHAR) AS place, CAST(table_name AS CHAR) AS name"
            f" FROM information_schema.tables WHERE lower(table_name) = lower({literal(name)})"
        )
        found = self.store.ask(link, database, listing)
        return [Table(database, *each) for each in found if each[1].lower() == name.lower()]

    def passed_through(self, link: Link, database: str, query: str) -> None:
        reading.check_query(self, link, database, query)

    def reading(self, link: Link, source: Source) -> Reading | None:
        return reading.exactly(self, link, source)


def _batches(link: Link, total: int) -> Iterator[str]:
    """The staged rows, joined into pieces that fit a statement."""
    [(first,)] = link.fetch(f"SELECT min(rowid) FROM {_STAGE}")
    for start in range(first or 0, (first or 0) + total, _BATCH_ROWS):
        numbered = (
            "SELECT rowid, row,"
            f" sum(strlen(row)) OVER (ORDER BY rowid) // {_STATEMENT_BYTES} AS piece"
            f" FROM {_STAGE} WHERE rowid >= {start} AND rowid < {start + _BATCH_ROWS}"
        )
        pieces = f"SELECT string_agg(row, ',' ORDER BY rowid) FROM ({numbered}) GROUP BY piece"
        yield from (piece for (piece,) in link.fetch(f"{pieces} ORDER BY piece"))


def _literal_of(column: Column) -> str:
    """DuckDB's SQL that spells each value of a column as a constant, like `literal`."""
    value = column.quoted
    if column.type == "BLOB":
        spelt = f"'_binary X''' || hex({value}) || ''''"
    elif column.type in casts.FLOATS:
        # Without an exponent, the server would take it for a decimal.
        spelt = f"format('{{:.17e}}', {value}::DOUBLE)"
    elif casts.is_number(column.type) or column.type == "BOOLEAN":
        spelt = f"{value}::VARCHAR"
    else:
        spelt = f"'_utf8mb4 X''' || hex({value}::VARCHAR) || ''''"
    return f"coalesce({spelt}, 'NULL')"
