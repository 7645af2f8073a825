"""How Dataform adds rows to an incremental table.

Its merge differs from a model's own: a NULL key matches nothing, new rows may repeat a key that is
not stored yet, and predicates narrow the stored rows that can be replaced.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from etlx_plan.operations import NEW_ROWS, SchemaChange
from etlxc.diagnostics import Problem, codes
from etlxc.ir.jobs import Script
from etlxc.ir.mentions import Mention
from etlxc.ir.scope import Composed
from etlxc.passes.declare.keys import Entry, Keys
from etlxc.passes.declare.models.actions import BuildModel
from etlxc.passes.declare.sqlx.naming import Named
from etlxc.sql import holes

_POLICIES: dict[str, SchemaChange] = {
    "ignore": "ignore_new",
    "fail": "fail",
    "extend": "extend",
    "synchronize": "synchronize",
}
_STRATEGIES = ("merge", "insert_overwrite")
# The aliases that Dataform's predicates use.
_STORED, _NEW = "DATAFORM_DEST", "DATAFORM_SOURCE"
_Parts = list[str | Mention]


def take_policy(keys: Keys) -> SchemaChange:
    """Read `onSchemaChange` and hide it from the model, which knows fewer of its values."""
    policy = keys.choice("onSchemaChange", [*_POLICIES]) or "ignore"
    spellings = ("onSchemaChange", "on_schema_change")
    keys.values = {key: value for key, value in keys.values.items() if key not in spellings}
    return _POLICIES[policy]


def as_dataform_adds(build: BuildModel, action: Named) -> BuildModel:
    keys = action.item.keys
    if action.definition.where:
        build = _filtered(build, action)
    if _strategy(keys, build) == "insert_overwrite":
        partition = _option(keys, "partitionBy")[0].as_mention()
        build = replace(build, unique_key=())
        if not action.is_dataform:
            return replace(build, partition_by=(partition.text,))
        return _replacing(build, _overwrite(build, partition, _predicates(keys)))
    predicates = _predicates(keys) if action.is_dataform else []
    if action.is_dataform and build.unique_key and not build.partition_by:
        return _replacing(build, *_merge(build, predicates))
    return build


def _strategy(keys: Keys, build: BuildModel) -> Literal["merge", "insert_overwrite"]:
    entry = keys.entry("incrementalStrategy")
    given = str(entry.value).lower().removeprefix("incremental_strategy_") if entry else ""
    if not entry or given == "unspecified":
        return "merge"
    if given not in _STRATEGIES:
        raise entry.wrong("MERGE or INSERT_OVERWRITE")
    needed = "uniqueKey" if given == "merge" else "partitionBy"
    if not (build.unique_key if given == "merge" else _option(keys, needed)):
        raise Problem(codes.BAD_MODEL, entry.place, f"this needs `{needed}`", f"add `{needed}`")
    return "merge" if given == "merge" else "insert_overwrite"


def _option(keys: Keys, name: str) -> list[Entry]:
    """A key of `config`, which older projects have under `bigquery`."""
    older = keys.entry("bigquery")
    return (keys.nested(older).entries(name) if older else []) or keys.entries(name)


def _predicates(keys: Keys) -> _Parts:
    filters = (entry.as_mention() for entry in _option(keys, "updatePartitionFilter"))
    conditions = [each._replace(text=f"{_STORED}.{each.text}") for each in filters]
    conditions += (entry.as_mention() for entry in _option(keys, "incrementalPredicates"))
    return [part for each in conditions if each.text.strip() for part in (" AND (", each, ")")]


def _merge(build: BuildModel, predicates: _Parts) -> list[_Parts]:
    columns = [holes.identifier(name.strip("`")) for name in build.unique_key]
    match = " AND ".join(f"{_STORED}.{column} = {_NEW}.{column}" for column in columns)
    stored, new = f"{build.target.sql()} AS {_STORED}", f"{NEW_ROWS} AS {_NEW}"
    key = ", ".join(f"{_STORED}.{column}" for column in columns)
    message = holes.string_literal("a stored value of the unique key is repeated: ")
    guard = f"SELECT error(concat({message}, concat_ws(', ', {key})))\nFROM {stored} JOIN {new}"
    return [
        [f"{guard}\nON {match}", *predicates, f"\nGROUP BY {key} HAVING count(*) > 1"],
        [f"DELETE FROM {stored} USING {new}\nWHERE {match}", *predicates],
    ]


def _overwrite(build: BuildModel, partition: Mention, predicates: _Parts) -> _Parts:
    delete = f"DELETE FROM {build.target.sql()} AS {_STORED}\nWHERE ("
    return [delete, partition, ") IN (SELECT ", partition, f" FROM {NEW_ROWS})", *predicates]


def _replacing(build: BuildModel, *statements: Sequence[str | Mention]) -> BuildModel:
    assert build.incremental
    query = build.incremental.build
    sources = tuple(Composed(tuple(parts), query.place) for parts in statements)
    return replace(build, replacing=Script(sources, query.scope, query.place, alternative=True))


def _filtered(build: BuildModel, action: Named) -> BuildModel:
    """`incremental_where` filters the rows of the incremental form."""
    assert build.incremental
    definition, query = action.definition, build.incremental.build
    *earlier, last = definition.body
    opening = Mention("SELECT * FROM (\n", query.place)
    closing = Mention("\n) AS subquery WHERE ", query.place)
    filtered = Composed((opening, *last, closing, *definition.where), query.place)
    query = replace(query, sources=(*query.sources[: len(earlier)], filtered))
    return replace(build, incremental=build.incremental._replace(build=query))
