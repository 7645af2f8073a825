"""Declare a managed model. Markdown and `.sqlx` each have their spelling of a key; both work."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple, get_args

from etlx_plan.operations import NEW_ROWS, NEW_ROWS_NAME
from etlxc.diagnostics import Place, Problem, codes
from etlxc.ir.jobs import Action, Job, Script, StepSpec
from etlxc.ir.mentions import Mention
from etlxc.ir.scope import Composed
from etlxc.ir.targets import Target
from etlxc.passes.declare.item import Item
from etlxc.passes.declare.keys import Entry, Keys
from etlxc.passes.declare.models import statements
from etlxc.passes.declare.models.actions import Assertion, BuildModel, Form
from etlxc.passes.declare.steps import RunScript, single_step
from etlxc.sql import holes
from etlxc.sql.placeholders import Style

Materialization = Literal["table", "view", "incremental"]
DEFAULT_CONNECTION = "duckdb:warehouse.duckdb"
_INCREMENTAL_KEYS = (
    *("unique_key", "uniqueKey", "partition_by"),
    *("on_schema_change", "onSchemaChange"),
)


class ModelSql(NamedTuple):
    query: Script
    pre: Script | None
    post: Script | None


def manage(item: Item, *, is_built: bool = True) -> Target:
    """Make the item a table that others can `ref`. Call it before any of its SQL is read."""
    named = item.inherited("connection") or Mention(DEFAULT_CONNECTION, item.heading.span)
    connection = item.connection_of(named)
    if connection is None:
        label = "a model in memory would vanish with its step"
        raise Problem(codes.BAD_MODEL, named, label, f"use a store, such as `{DEFAULT_CONNECTION}`")
    schema = item.inherited("schema")
    target = Target(
        item.table,
        item.heading.span,
        item.resolve(schema, Style.TEXT) if schema else "",
        connection,
        node=item.heading.id if is_built else "",
        title=item.heading.title,
    )
    store = target.attachment and target.attachment.adapter
    if schema and store and not store.has_schemas and target.schema.lower() != "main":
        raise Problem(codes.BAD_MODEL, schema, f"{store.label} has no schemas", "remove the schema")
    if "." in target.name and (table := item.keys.mention("table")):
        raise Problem(codes.BAD_MODEL, table, "this is the bare name", "put the schema in `schema`")
    item.target = target
    return target


def declare_markdown_model(item: Item) -> Job:
    kind = item.keys.choice("materialize", get_args(Materialization))
    target = manage(item)
    item.workspace.javascript.targets.append(target)
    pre, post = item.script("pre_operations"), item.script("post_operations")
    assert kind
    return declare_model(item, kind, ModelSql(item.required_script("query"), pre, post))


def declare_model(item: Item, kind: Materialization, sql: ModelSql) -> Job:
    target, keys = item.target, item.keys
    assert target
    table, protected = target.sql(), keys.flag("protected")
    relation: Literal["table", "view"] = "view" if kind == "view" else "table"
    create = replace(sql.query, wrap=(f"CREATE OR REPLACE {relation.upper()} {table} AS\n", ""))
    full = Form(sql.pre, create, None, sql.post)
    build = BuildModel(target, relation, full, tuple(_assertions(item, table)), protected)
    if kind == "incremental":
        build = _with_incremental_form(build, item, sql)
    elif misplaced := keys.entry(*_INCREMENTAL_KEYS):
        advice = "make the model incremental; to check a key, put it under `assertions`"
        raise Problem(
            codes.BAD_MODEL, misplaced.place, "only an incremental model has this", advice
        )
    if protected and kind == "table" and (entry := keys.entry("protected")):
        label = "a `table` loses its rows on every run, so it cannot be protected"
        advice = "keep the model `incremental`; or remove `protected`, to give up its history"
        raise Problem(codes.BAD_MODEL, entry.place, label, advice)
    chores = item.maintenance()
    return managed_job(item, "model", build, maintenance=chores, protected=protected)


def managed_job(item: Item, kind: str, action: Action, **particulars: Any) -> Job:
    assert item.target
    step = replace(single_step(item, action), connection=item.target.connection)
    steps = [*_prepare(item, item.target), step] if item.target.node else [step]
    columns = column_descriptions(item.keys)
    return item.job(kind, steps, managed=True, columns=columns, **particulars)


def _prepare(item: Item, target: Target) -> Iterator[StepSpec]:
    """A step of its own, so that the lock on the schema is not held while the model builds."""
    attachment = target.attachment
    if (
        attachment
        # Elsewhere the adapter creates it, with the rest of its DDL.
        and attachment.adapter.ddl_rolls_back
        and target.schema
        and target.schema.lower() not in ("main", attachment.default_schema)
    ):
        name = f"{holes.identifier(attachment.alias)}.{holes.identifier(target.schema)}"
        create = _composed(item, target.place, f"CREATE SCHEMA IF NOT EXISTS {name}")
        yield StepSpec("prepare", RunScript(create), target.connection)


def _composed(item: Item, place: Place, *parts: str | Mention) -> Script:
    return Script((Composed(parts, place),), item.scope, place)


def _with_incremental_form(build: BuildModel, item: Item, sql: ModelSql) -> BuildModel:
    keys = item.keys
    scope = replace(item.scope, code=replace(item.scope.code, incremental=True))

    def again(script: Script) -> Script:
        return replace(script, scope=scope, alternative=True)

    stage = replace(sql.query, wrap=(f"CREATE TEMP TABLE {NEW_ROWS_NAME} AS\n", ""))
    insert = f"INSERT INTO {build.target.sql()} BY NAME FROM {NEW_ROWS}"
    spelling = "onSchemaChange" if "onSchemaChange" in keys.values else "on_schema_change"
    return replace(
        build,
        incremental=Form(
            again(sql.pre) if sql.pre else None,
            again(stage),
            again(_composed(item, sql.query.place, insert)),
            again(sql.post) if sql.post else None,
        ),
        unique_key=_names(keys.entries("unique_key", "uniqueKey")),
        partition_by=_names(keys.entries("partition_by")),
        on_schema_change=keys.choice(spelling, ("fail", "extend", "ignore")) or "fail",
    )


def _names(entries: list[Entry]) -> tuple[str, ...]:
    """`a, b` on one line means what `[a, b]` does."""
    texts = (entry.as_mention().text for entry in entries)
    return tuple(
        name.strip() for text in texts for name in ([text] if "(" in text else text.split(","))
    )


def _assertions(item: Item, table: str) -> Iterator[Assertion]:
    if (entry := item.keys.entry("assertions")) is None:
        return
    keys = item.keys.nested(entry)
    several = keys.entries("unique_keys", "uniqueKeys")
    unique = [keys.entries("unique_key", "uniqueKey"), *(each.entries() for each in several)]
    for columns in filter(None, unique):
        query = _composed(item, columns[0].place, statements.duplicates(table, _names(columns)))
        yield Assertion(query, f"assertion failed: ({', '.join(_names(columns))}) is not unique")
    for entry in keys.entries("non_null", "nonNull"):
        for name in _names([entry]):
            nulls = f"FROM {table}\nWHERE {statements.key_expression(name)} IS NULL"
            yield Assertion(
                _composed(item, entry.place, nulls), f"assertion failed: {name} is NULL"
            )
    for condition in keys.mentions("row_conditions", "rowConditions"):
        query = _composed(item, condition, f"FROM {table}\nWHERE NOT (", condition, ")")
        yield Assertion(query, f"assertion failed: {' '.join(condition.text.split())}")


def column_descriptions(keys: Keys) -> dict[str, str]:
    entry = keys.entry("columns")
    if entry and isinstance(entry.value, list):
        listed = [keys.nested(each) for each in keys.entries("columns")]
        return {each.required("name").text: each.prose("description") for each in listed}
    return {
        name.text: keys.nested(each).prose("description")
        if isinstance(each.value, dict)
        else str(each.value or "")
        for name, each in keys.pairs("columns")
    }
