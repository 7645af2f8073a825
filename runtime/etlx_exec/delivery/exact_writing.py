"""Insert into SQLite and PostgreSQL without changing a value.

DuckDB turns whatever goes into a `numeric` column into a DOUBLE first. PostgreSQL can take the
digits as text through a table of its own; SQLite cannot, so there such a value is refused.
"""

from typing import NamedTuple

from etlx_exec.delivery.failures import Refused
from etlx_exec.delivery.foreign_tables import ForeignColumn, ForeignTable, fetch, foreign_table
from etlx_exec.engine.context import DeliveryContext
from etlx_plan.delivery import InsertExactly
from etlx_plan.filling import quote_identifier, quote_string


class _Pair(NamedTuple):
    source: str
    source_type: str
    target: ForeignColumn

    @property
    def may_round(self) -> bool:
        return self.target.is_loose_number and not self.source_type.startswith(("DOUBLE", "FLOAT"))

    @property
    def goes_as_text(self) -> bool:
        """PostgreSQL also parses a wide decimal many times faster than DuckDB does."""
        is_parsed = self.source_type == "VARCHAR" and self.target.type.startswith("DECIMAL")
        return self.may_round or is_parsed

    def cast(self, type: str) -> str:
        """The target column; if it goes as text, as this type of PostgreSQL's."""
        brackets = "[]" if self.target.type.endswith("[]") else ""
        return self.target.quoted + (f"::{type}{brackets}" if self.goes_as_text else "")


def insert_exactly(operation: InsertExactly, context: DeliveryContext) -> None:
    table = foreign_table(operation.table, context)
    pairs = _pairs(operation, table, context) if table else []
    needs_text = any(pair.goes_as_text for pair in pairs)
    if table and table.kind == "postgres" and needs_text and not operation.upserts:
        with context.transaction():
            _insert_as_text(operation.rows, table, pairs, context)
        return
    for pair in pairs:
        if pair.may_round:
            _refuse_long_numbers(operation.rows, pair, context)
        if not pair.target.declared and pair.source_type != "BLOB":
            raise Refused(
                f"the column {pair.target.name} has no type, so DuckDB would store blobs in it; "
                "declare it as TEXT, INTEGER or REAL"
            )
    context.run([operation.statement])


def _pairs(operation: InsertExactly, table: ForeignTable, context: DeliveryContext) -> list[_Pair]:
    """Nothing, if the columns do not match: then the statement itself says what is wrong."""
    sources = [(name, type) for name, type, *_ in fetch(f"DESCRIBE {operation.rows}", context)]
    columns = {column.name.lower(): column for column in table.columns}
    listed = (
        [name for name, _ in sources] if operation.by_name else map(context.fill, operation.columns)
    )
    names = [name.lower() for name in listed] or list(columns)
    if len(names) != len(sources) or not columns.keys() >= {*names}:
        return []
    return [_Pair(*source, columns[name]) for source, name in zip(sources, names, strict=True)]


def _refuse_long_numbers(rows: str, pair: _Pair, context: DeliveryContext) -> None:
    digits = f"regexp_replace({quote_identifier(pair.source)}::VARCHAR, '[eE].*|\\D', '', 'g')"
    if fetch(f"SELECT 1 FROM {rows} WHERE length(trim({digits}, '0')) > 15 LIMIT 1", context):
        raise Refused(
            f"{pair.source} has values of more than 15 digits, which would be rounded on their way "
            f"into {pair.target.name} ({pair.target.declared})\nDeclare that column as TEXT, "
            f"or write `{pair.source}::DOUBLE` in the source's `sql` to accept it."
        )


def _insert_as_text(
    rows: str, table: ForeignTable, pairs: list[_Pair], context: DeliveryContext
) -> None:
    def execute(sql: str) -> None:
        arguments = ", ".join(map(quote_string, (table.database, sql)))
        fetch(f"CALL postgres_execute({arguments})", context)

    names = ", ".join(pair.target.quoted for pair in pairs)
    texts, numbers = (", ".join(pair.cast(type) for pair in pairs) for type in ("text", "numeric"))
    execute(f"CREATE TEMP TABLE {rows} ON COMMIT DROP AS SELECT {texts} FROM {table.name} LIMIT 0")
    fetch("CALL pg_clear_cache()", context)
    staged = f"{quote_identifier(table.database)}.pg_temp.{rows}"
    [(count,)] = fetch(f"INSERT INTO {staged} SELECT * FROM temp.{rows}", context)
    execute(f"INSERT INTO {table.name} ({names}) SELECT {numbers} FROM {rows}")
    context.count(count)
