"""Restate the models and row copies of a format 1 plan as the compiler writes them now.

Format 1 spelt out a model's statements, where format 2 has one `write` operation. The runtime
runs an old plan as it stands, so only the diff needs this. SQL of any other shape is left alone.
"""

import re

from msgspec.structs import replace

from etlx_plan.operations import (
    Attach,
    Form,
    Generate,
    Guard,
    IfExists,
    Key,
    Operation,
    Operations,
    SchemaChange,
    Write,
)
from etlx_plan.plan import Node, Step, Work
from etlx_plan.row_copies import InsertExactly, ReadExactly
from etlx_plan.statement import Sql
from etlxc.passes.declare.models.statements import read_key
from etlxc.sql import holes

# These match only text that the released compiler wrote itself.
_TABLE = r'(?P<table>(?:"(?:[^"]|"")*"\.?)+)'
_UNIQUE = re.compile(rf"(?s)(?P<head>SELECT .* AS copies) FROM {_TABLE}(?P<tail> GROUP BY ALL .*)")
_CONDITION = re.compile(rf"(?s)FROM {_TABLE} (?P<head>WHERE)(?P<tail> .*)")
_KEY = re.compile(r"(?s)(?:USING \(SELECT DISTINCT|,) (.*?) AS etlx_key_\d+")
_KEY_CHECK = "the new rows repeat a value of the unique key"
_STAGE, _UNSTAGE = "CREATE TEMP TABLE etlx_new AS\n", "DROP TABLE temp.etlx_new"


def restated(node: Node) -> Node:
    last = node.steps[-1] if node.steps else Step("")
    if node.kind == "model" and not any(isinstance(each, Write) for each in last.main.operations):
        # On MySQL, an earlier step created the schema, which `write` now does.
        attach = _connection(last)
        is_mysql = attach and attach.store.startswith("mysql:")
        return replace(node, steps=(*(() if is_mysql else node.steps[:-1]), _model(last)))
    return replace(node, steps=(_row_copy(last),)) if last.copies_rows else node


def _connection(step: Step) -> Attach | None:
    return next((each for each in step.connect if isinstance(each, Attach) and each.use), None)


def _row_copy(step: Step) -> Step:
    """The two statements of a `db_2_db` were wrapped in operations of their own."""
    opening, operations = (
        tuple(op.statement if isinstance(op, ReadExactly | InsertExactly) else op for op in part)
        for part in (step.main.opening, step.main.operations)
    )
    return replace(step, main=replace(step.main, opening=opening, operations=operations))


def _model(step: Step) -> Step:
    """The fallback, which only PostgreSQL had, was the compiler's way to refill a table."""
    opening, operations = step.main.opening, tuple(map(_respelt, step.main.operations))
    attach = _connection(step)
    match operations:
        case [IfExists(relation="table") as either, *checks] if attach and either.otherwise:
            guards = tuple(each for each in checks if isinstance(each, Guard))
            if write := _incremental(either, attach, guards):
                operations = (write,)
                opening = tuple(
                    replace(each, database=write.database, with_rows=True)
                    if isinstance(each, IfExists)
                    else each
                    for each in opening
                )
    return replace(step, main=Work(opening, operations, step.main.closing))


def _incremental(either: IfExists, attach: Attach, checks: tuple[Guard, ...]) -> Write | None:
    texts = [_text(each) for each in either.then]
    start = next((at for at, text in enumerate(texts) if text.startswith(_STAGE)), None)
    drop = next((at for at, op in enumerate(either.otherwise) if isinstance(op, IfExists)), None)
    if start is None or drop is None or _UNSTAGE not in texts:
        return None
    end = texts.index(_UNSTAGE)
    own = either.then[start + 1 : end]
    build, *after = (each for each in either.otherwise[drop + 1 :] if not _checks_key(each))
    stage = either.then[start]
    # The last of these statements is the INSERT, and the compiler wrote all that are before it.
    if not (isinstance(build, Sql) and isinstance(stage, Sql)) or any(map(_origin, own[:-1])):
        return None
    keys = [_keys(text) for text in map(_text, own) if text.startswith("DELETE")]
    return Write(
        relation="table",
        database=attach.alias,
        schema=either.schema,
        name=either.name,
        full=Form(before=either.otherwise[:drop], query=build, after=tuple(after)),
        incremental=Form(before=either.then[:start], query=stage, after=either.then[end + 1 :]),
        unique_key=keys.pop(0) if any(map(_checks_key, own)) else (),
        partition_by=keys.pop() if keys else (),
        on_schema_change=_on_schema_change(own),
        protected=not either.refreshable,
        checks=checks,
    )


def _keys(delete: str) -> tuple[Key, ...]:
    return tuple(map(read_key, _KEY.findall(delete, delete.index("\nUSING"))))


def _on_schema_change(operations: Operations) -> SchemaChange:
    query = "".join(_text(each.query) for each in operations if isinstance(each, Generate))
    return "extend" if " ADD COLUMN " in query else "ignore" if " DROP COLUMN " in query else "fail"


def _respelt(operation: Operation) -> Operation:
    """An assertion now starts with a line that names its table."""
    if not isinstance(operation, Guard):
        return operation
    text = _text(operation.query)
    if found := _UNIQUE.fullmatch(text) or _CONDITION.fullmatch(text):
        lines = holes.to_lines(f"FROM {found['table']}\n{found['head']}{found['tail']}")
        return replace(operation, query=replace(operation.query, sql=lines))
    return operation


def _checks_key(operation: Operation) -> bool:
    return isinstance(operation, Guard) and str(operation.message).startswith(_KEY_CHECK)


def _origin(operation: Operation) -> str:
    return operation.origin if isinstance(operation, Sql) else ""


def _text(operation: Operation) -> str:
    return holes.from_lines(operation.sql) if isinstance(operation, Sql) else ""
