"""Rebuild a model in place. PostgreSQL will not drop what a view depends on."""

import msgspec

from etlx_plan.operations import Operations
from etlx_plan.statement import Sql
from etlxc.ir.targets import Target
from etlxc.passes.declare.models.statements import (
    NEW_ROWS,
    NEW_ROWS_NAME,
    own_sql,
    reconcile_columns,
)
from etlxc.sql import holes

HAS_DEPENDANTS = "because other objects depend on it"


def refill_table(target: Target, create: Sql) -> Operations:
    table = target.sql()
    return (
        _retargeted(create, f"CREATE TEMP TABLE {NEW_ROWS_NAME} AS"),
        *reconcile_columns(table, "extend", "drop the views that depend on the table"),
        own_sql(f"DELETE FROM {table}"),
        Sql(holes.to_lines(f"INSERT INTO {table} BY NAME FROM {NEW_ROWS}"), counted=True),
        own_sql(f"DROP TABLE {NEW_ROWS}"),
    )


def redefine_view(target: Target, create: Sql) -> Operations:
    """DuckDB's CREATE OR REPLACE drops first, so PostgreSQL copies the text from a draft."""
    assert target.attachment
    draft = target._replace(name=f"etlx_draft_{target.name}")
    view, draft_view = (
        ".".join(map(holes.identifier, each.parts()[-2:])) for each in (target, draft)
    )
    head = holes.string_literal(f"CREATE OR REPLACE VIEW {view} AS ")
    body = f"pg_get_viewdef({holes.string_literal(draft_view)}::regclass)"
    block = f"DO $etlx$ BEGIN EXECUTE {head} || {body}; END $etlx$"
    arguments = ", ".join(map(holes.string_literal, (target.attachment.alias, block)))
    return (
        _retargeted(create, f"CREATE VIEW {draft.sql()} AS"),
        own_sql(f"CALL postgres_execute({arguments})"),
        own_sql(f"DROP VIEW {draft.sql()}"),
        own_sql("CALL pg_clear_cache()"),
    )


def _retargeted(create: Sql, head: str) -> Sql:
    """The first line of a model's statement is the compiler's; the rest is the author's query."""
    return msgspec.structs.replace(
        create, sql=(holes.to_text(head), *create.sql[1:]), counted=False
    )
