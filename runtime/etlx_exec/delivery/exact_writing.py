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
        return self.target.is_loose_number and self.source_type not in ("DOUBLE", "FLOAT")


def insert_exactly(operation: InsertExactly, context: DeliveryContext) -> None:
    table = foreign_table(operation.table, context)
    pairs = _pairs(operation, table, context) if table else []
    at_risk = [pair for pair in pairs if pair.may_round]
    if table and table.kind == "postgres" and at_risk and not operation.upserts:
        _insert_as_text(operation.rows, table, pairs, context)
        return
    for pair in at_risk:
        _refuse_long_numbers(operation.rows, pair, context)
    for pair in pairs:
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
        fetch(
            f"CALL postgres_execute({quote_string(table.database)}, {quote_string(sql)})", context
        )

    def listed(cast: str) -> str:
        return ", ".join(pair.target.quoted + cast * pair.may_round for pair in pairs)

    execute(
        f"CREATE TEMP TABLE {rows} ON COMMIT DROP AS"
        f" SELECT {listed('::text')} FROM {table.name} WITH NO DATA"
    )
    fetch("CALL pg_clear_cache()", context)
    staged = f"{quote_identifier(table.database)}.pg_temp.{rows}"
    [(count,)] = fetch(f"INSERT INTO {staged} SELECT * FROM temp.{rows}", context)
    execute(f"INSERT INTO {table.name} ({listed('')}) SELECT {listed('::numeric')} FROM {rows}")
    context.count(count)
