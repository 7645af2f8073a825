"""Declare a managed model. Markdown and `.sqlx` each have their spelling of a key; both work."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple, get_args

from etlx_plan.operations import NEW_ROWS, NEW_ROWS_NAME, SchemaChange
from etlxc.diagnostics import Problem, codes
from etlxc.ir.jobs import Action, Job, Script, StepSpec
from etlxc.ir.mentions import Mention
from etlxc.ir.targets import Target
from etlxc.passes.declare.item import Item
from etlxc.passes.declare.keys import Keys
from etlxc.passes.declare.models.actions import BuildModel, Form
from etlxc.passes.declare.models.assertions import column_names, composed, read_assertions
from etlxc.passes.declare.models.history import DESCRIPTIONS, read_history, with_validity
from etlxc.passes.declare.steps import RunScript, single_step
from etlxc.sql import holes
from etlxc.sql.placeholders import Style

Materialization = Literal["table", "view", "incremental", "snapshot"]
DEFAULT_CONNECTION = "duckdb:warehouse.duckdb"
# The keys that only some kinds of model take.
_TAKEN_BY = {
    "unique_key": ("incremental", "snapshot"),
    "on_schema_change": ("incremental", "snapshot"),
    "partition_by": ("incremental",),
    "replace_where": ("incremental",),
    "allow_empty": ("snapshot",),
}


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
    item.offers.append(target)
    pre, post = item.script("pre_operations"), item.script("post_operations")
    assert kind
    return declare_model(item, kind, ModelSql(item.required_script("query"), pre, post))


def declare_model(item: Item, kind: Materialization, sql: ModelSql) -> Job:
    target, keys = item.target, item.keys
    assert target
    _check_keys(keys, kind)
    history = read_history(keys) if kind == "snapshot" else None
    if history:
        sql = sql._replace(query=with_validity(sql.query, history))
    relation: Literal["table", "view"] = "view" if kind == "view" else "table"
    create = _created(f"CREATE OR REPLACE {relation.upper()} {target.sql()}", sql.query)
    build = BuildModel(
        target,
        relation,
        Form(sql.pre, create, post=sql.post),
        protected=keys.flag("protected") or bool(history),
        history=history,
        assertions=read_assertions(item, is_snapshot=bool(history)),
    )
    if kind in ("incremental", "snapshot"):
        build = _with_incremental_form(build, item, sql)
    chores = item.maintenance()
    job = managed_job(item, "model", build, maintenance=chores, protected=build.protected)
    return replace(job, columns={**DESCRIPTIONS, **job.columns}) if history else job


def _check_keys(keys: Keys, kind: Materialization) -> None:
    for name, kinds in _TAKEN_BY.items():
        if kind not in kinds and (entry := keys.entry(name)):
            advice = f"make the model {' or '.join(f'`{each}`' for each in kinds)}"
            advice += "; to check a key, put it under `assertions`" * (name == "unique_key")
            raise Problem(codes.BAD_MODEL, entry.place, f"this has no meaning for `{kind}`", advice)
    if kind == "table" and keys.flag("protected"):
        label = "a `table` loses its rows on every run, so it cannot be protected"
        advice = "keep the model `incremental`; or remove `protected`, to give up its history"
        raise Problem(codes.BAD_MODEL, keys.required("protected"), label, advice)
    if (window := keys.entry("replace_where")) and keys.entry("partition_by"):
        label = "`partition_by` also says which rows are replaced"
        raise Problem(codes.BAD_MODEL, window.place, label, "keep one of them")


def _created(head: str, query: Script) -> Script:
    before, after = query.wrap or ("", "")
    return replace(query, wrap=(f"{head} AS\n{before}", after))


def managed_job(item: Item, kind: str, action: Action, **particulars: Any) -> Job:
    assert item.target
    step = replace(single_step(item, action), connection=item.target.connection)
    if isinstance(action, BuildModel) and step.after:
        step = replace(step, action=replace(action, after_hook=step.after.script))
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
        create = composed(item, target.place, f"CREATE SCHEMA IF NOT EXISTS {name}")
        yield StepSpec("prepare", RunScript(create), target.connection)


def _with_incremental_form(build: BuildModel, item: Item, sql: ModelSql) -> BuildModel:
    keys = item.keys
    # A snapshot must see all of its rows on each run, or it would close the others.
    scope = replace(item.scope, code=replace(item.scope.code, incremental=not build.history))

    def again(script: Script) -> Script:
        return replace(script, scope=scope, alternative=True)

    insert = f"INSERT INTO {build.target.sql()} BY NAME FROM {NEW_ROWS}"
    outside = None
    if window := keys.mention("replace_where"):
        outside = composed(item, window, f"FROM {NEW_ROWS}\nWHERE (\n", window, "\n) IS NOT TRUE")
    policies: tuple[SchemaChange, ...] = ("fail", "extend", "ignore")
    policy = keys.choice("on_schema_change", policies)
    return replace(
        build,
        incremental=Form(
            again(sql.pre) if sql.pre else None,
            again(_created(f"CREATE TEMP TABLE {NEW_ROWS_NAME}", sql.query)),
            again(outside) if outside else None,
            again(composed(item, sql.query.place, insert)),
            again(sql.post) if sql.post else None,
        ),
        unique_key=column_names(keys.entries("unique_key")),
        partition_by=column_names(keys.entries("partition_by")),
        on_schema_change=policy or ("extend" if build.history else "fail"),
    )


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
