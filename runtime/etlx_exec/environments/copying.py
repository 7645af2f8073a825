"""Copy a real table into an overlay, with what decides how it takes new rows."""

from collections.abc import Iterator

import duckdb

from etlx_exec.environments.attaching import RealStore
from etlx_exec.environments.definitions import Definition, renamed
from etlx_exec.statements.catalog import Connection
from etlx_exec.statements.running import exactly
from etlx_exec.statements.tokens import Tokens
from etlx_plan.filling import quote_identifier, quote_string
from etlx_stores import Link, Table, casts
from etlx_stores.imitation import SERIAL
from etlx_stores.link import describe, where_named


def copy_table(
    link: Connection, real: RealStore, table: Definition, database: str, *, with_rows: bool
) -> None:
    """Call it in a transaction."""
    source, copy = table.within(real.alias), table.within(database)
    if real.kind == "duckdb":
        _copy_exactly(link, table.sql, source, copy, with_rows)
    elif with_rows:
        create = f"CREATE TABLE {copy.sql} AS FROM {source.sql}"
        with exactly(link, create, in_transaction=True, copies_rows=True) as rest:
            link.fetch(rest)
        _imitate(link, real, source, copy)
    else:
        link.fetch(f"CREATE TABLE {copy.sql} AS FROM {source.sql} LIMIT 0")


def keep_types_as(link: Link, real: RealStore, table: Table) -> None:
    """Give new columns the types that the real store would, such as text for a date in SQLite."""
    listing = f"SELECT constraint_column_names FROM duckdb_constraints() WHERE {where_named(table)}"
    keys = {
        n for (names,) in link.fetch(f"{listing} AND constraint_type <> 'NOT NULL'") for n in names
    }
    for column in describe(link, table.sql):
        type = real.adapter.values.storable(column.type)
        if type != column.type and column.name not in keys:  # DuckDB cannot retype a key
            value = casts.convert(column.quoted, column.type, type)
            link.fetch(f"ALTER TABLE {table.sql} ALTER {column.quoted} TYPE {type} USING {value}")


def _copy_exactly(link: Link, create: str, source: Table, copy: Table, with_rows: bool) -> None:
    """Foreign keys are left out, since their other table is not copied."""
    tokens = Tokens(create)
    items = tokens.items(tokens.find({"("}, 0, len(tokens)))
    kept = [(start, end) for start, end in items if tokens.word(start) != "FOREIGN"]
    link.fetch(f"CREATE TABLE {copy.sql} ({', '.join(tokens.text(*span) for span in kept)})")
    if with_rows:
        generated = {tokens.name(s) for s, e in kept if tokens.find({"GENERATED"}, s, e) < e}
        stored = (c.quoted for c in describe(link, source.sql) if c.name not in generated)
        link.fetch(f"INSERT INTO {copy.sql} BY NAME SELECT {', '.join(stored)} FROM {source.sql}")
    for (index,) in link.fetch(f"SELECT sql FROM duckdb_indexes() WHERE {where_named(source)}"):
        link.fetch(renamed(index, copy))


def _imitate(link: Connection, real: RealStore, source: Table, copy: Table) -> None:
    for name, default in _defaults(link, real, source, copy):
        link.fetch(f"ALTER TABLE {copy.sql} ALTER {quote_identifier(name)} SET DEFAULT {default}")
    rows = real.adapter.rows
    for at, key in enumerate(rows.unique_keys(link, source) if rows and rows.merges else ()):
        name, columns = quote_identifier(f"{copy.name}_key_{at}"), map(quote_identifier, key)
        link.fetch(f"CREATE UNIQUE INDEX {name} ON {copy.sql} ({', '.join(columns)})")


def _defaults(
    link: Connection, real: RealStore, source: Table, copy: Table
) -> Iterator[tuple[str, str]]:
    for name, default in real.adapter.imitation.defaults(link, source).items():
        if default == SERIAL:
            [(last,)] = link.fetch(f"SELECT max({quote_identifier(name)}) FROM {copy.sql}")
            sequence = copy._replace(name=f"etlx_{copy.name}_{name}")
            link.fetch(f"CREATE OR REPLACE SEQUENCE {sequence.sql} START {max(last or 0, 0) + 1}")
            yield name, f"nextval({quote_string(sequence._replace(database='').sql)})"
        elif _is_duckdb_expression(default):
            yield name, f"({default})"
        else:
            message = f"{real.adapter.label} computes {copy.name}.{name}, and an environment cannot"
            yield name, f"error({quote_string(message)})"


def _is_duckdb_expression(sql: str) -> bool:
    # On another instance, since an error would end the step's transaction.
    with duckdb.connect(config={"enable_external_access": False}) as empty:
        try:
            empty.execute(f"DESCRIBE SELECT ({sql})")
        except duckdb.Error:
            return False
    return True
