"""`binds`: a SOURCES item gives local data to an outside table, through a view of its name."""

import json
from collections.abc import Iterator
from dataclasses import replace

from etlxc.diagnostics import Problem, codes
from etlxc.ir.jobs import Job, Script
from etlxc.ir.mentions import Mention
from etlxc.ir.sources import OutsideSource
from etlxc.ir.targets import ActionName, Connection, Target
from etlxc.passes.declare.item import Item
from etlxc.passes.declare.models.actions import BuildModel, Form
from etlxc.passes.declare.models.declare import DEFAULT_CONNECTION, managed_job
from etlxc.sql.names import Name, local_schema


def bind(item: Item, source: OutsideSource, name: Mention) -> Iterator[OutsideSource | Job]:
    """With no file, table or connection of its own, the item only describes the outside table."""
    outside = _outside_table(item, name)
    source = source._replace(action=_private_name(item.heading.id))
    if not (source.file or source.connection or item.keys.entry("table")):
        table, schema, connection = outside.name, outside.schema, outside.connection
        yield source._replace(table=table, schema=schema, connection=connection)
        return
    if not source.file:
        source = source._replace(connection=source.connection or outside.connection)
    yield source
    item.target, item.dialect = outside, "duckdb"
    item.offers.append(outside)
    query = Mention(f"SELECT * FROM ${{ref({json.dumps(item.heading.id)})}}", name)
    create = Script(
        (query,), item.scope, name, (f"CREATE OR REPLACE VIEW {outside.sql()} AS\n", "")
    )
    # It is protected, because someone may have loaded a real table of that name.
    view = BuildModel(outside, "view", Form(None, create, None, None), protected=True)
    yield replace(managed_job(item, "model", view), columns={})


def _outside_table(item: Item, name: Mention) -> Target:
    parts = name.text.replace("`", "").strip().rsplit(".", 2)
    if len(parts) < 2 or not all(parts):
        advice = "write `dataset.table` or `project.dataset.table`"
        raise Problem(codes.BAD_VALUE, name, "this is not a table's whole name", advice)
    project, dataset, table = ["", *parts][-3:]
    settings = item.workspace.settings
    return Target(
        table,
        item.heading.span,
        local_schema(project, dataset, settings.project),
        default_store(item),
        node=item.heading.id,
        action=_private_name(f"{item.heading.id} as a view"),
    )


def default_store(item: Item) -> Connection | None:
    named = item.workspace.settings.keys.mention("connection")
    return item.connection_of(named or Mention(DEFAULT_CONNECTION, item.heading.span))


def _private_name(text: str) -> ActionName:
    """`ref()` must go on finding the declaration, and not also what is bound to it."""
    return ActionName(Name("", "", text), Name("", "", text))
