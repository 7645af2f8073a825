"""Read each of Dataform's three ways to write an action into one shape."""

import json
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from etlxc.diagnostics import Problem, SourceFile, Span, codes, did_you_mean
from etlxc.ir.code import Code
from etlxc.ir.document import ActionsFile, Block, SqlxFile
from etlxc.ir.mentions import KeyPlace, Mention
from etlxc.javascript.host import Host
from etlxc.javascript.literals import literal_object
from etlxc.javascript.scanning import repeated_key
from etlxc.load.metadata import plain_values, read_metadata
from etlxc.passes.declare.item import Workspace
from etlxc.passes.declare.keys import Entry

if TYPE_CHECKING:
    from etlxc.javascript.engine import Defined, DefinedSql

Sql = Block | Mention
# The `type` of each entry of `actions.yaml`.
_TYPES = {
    "table": "table",
    "view": "view",
    "incrementalTable": "incremental",
    "assertion": "assertion",
    "operation": "operations",
    "declaration": "declaration",
    "notebook": "notebook",
    "dataPreparation": "dataPreparation",
}
# How many characters after a call are searched for one of its keys.
_CONFIG_REACH = 4000


@dataclass(frozen=True)
class Definition:
    name: str
    span: Span
    config: dict[str, Any]
    config_place: KeyPlace
    # Each statement is one or more stretches of text.
    body: Sequence[Sequence[Sql]] = ()
    pre: Sequence[Sql] = ()
    post: Sequence[Sql] = ()
    where: Sequence[Sql] = ()
    inputs: Mapping[str, Sql] = field(default_factory=dict)
    code: tuple[Block, ...] = ()
    # In a `.sql` file, `${` is text.
    is_plain_sql: bool = False


def read_definitions(file: ActionsFile, workspace: Workspace) -> Iterator[Definition]:
    """A fault in one action is reported, and the others are still read."""
    host, report = workspace.javascript, workspace.report
    with report:
        if file.file.path.lower().endswith(".js"):
            for action in host.define(file.file):
                with report:
                    yield _from_call(action, file.file, host)
        else:
            for entry in _listed_actions(file.file):
                with report:
                    yield _from_entry(entry, workspace)


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def read_sqlx(file: SqlxFile, workspace: Workspace) -> Definition:
    for block in file.overridden:
        label = f"Dataform runs only the last `{block.name}` block of a file"
        workspace.report.add(codes.UNUSED, block, label, "move this into that block, or remove it")
    start = file.config.start if file.config else 0
    config = _evaluated(file.config, workspace.javascript) if file.config else {}
    return Definition(
        str(config.get("name") or _stem(file.file.path)),
        Span(file.file, start, start + 1),
        config,
        KeyPlace(file.config or Block(file.file, 0, file.file.text[:1])),
        [statement for statement in file.body if statement],
        file.pre_operations,
        file.post_operations,
        file.incremental_where,
        file.inputs,
        tuple(file.code),
    )


def _evaluated(config: Block, host: Host) -> dict[str, Any]:
    literal = literal_object(config.text)
    if literal is None and (twice := repeated_key(config.text)):
        label = f"`{twice['key']}` is given twice"
        raise Problem(codes.BAD_METADATA, config.span(*twice.span("key")), label, "remove one")
    if literal is not None:
        return plain_values(literal, config, is_literal=True)
    code = Code(host, (config._replace(text=f"const config = {config.text}"),))
    return plain_values(host.evaluate(code, config, expression="config", raw=True).value, config)


def _from_call(action: "Defined", file: SourceFile, host: Host) -> Definition:
    def sql(piece: "DefinedSql") -> Mention:
        call = f"${{ctx.sql({json.dumps(file.path)}, {piece.sql})}}"
        return Mention(call, host.place_of(piece.stack, file))

    span = host.place_of(action.stack, file)
    block = Block(span.file, span.start, span.file.text[span.start : span.start + _CONFIG_REACH])
    config = plain_values(action.config, block)
    if not config.get("name"):
        raise Problem(codes.MISSING_KEY, span, "this action has no `name`", "add `name`")
    return Definition(
        str(config["name"]),
        span,
        config,
        KeyPlace(block),
        [[sql(piece)] for piece in action.body],
        [*map(sql, action.pre)],
        [*map(sql, action.post)],
        [*map(sql, action.where)],
        {name: sql(piece) for name, piece in action.inputs.items()},
    )


def _listed_actions(file: SourceFile) -> list[Entry]:
    block = Block(file, 0, file.text, "yaml")
    values = read_metadata(block)
    for key in values.keys() - {"actions"}:
        place = KeyPlace(block, (key,), on_key=True)
        raise Problem(codes.UNKNOWN_KEY, place, "the one key of this file is `actions`")
    return Entry(values.get("actions") or [], KeyPlace(block, ("actions",))).entries()


def _from_entry(entry: Entry, workspace: Workspace) -> Definition:
    match [*entry.value.items()] if isinstance(entry.value, dict) else None:
        case [(kind, dict(config))]:
            place = entry.place.child(kind)
        case _:
            raise entry.wrong("entries such as `- table: {filename: orders.sql}`")
    span = entry.place.child(kind, on_key=True).locate()
    if kind not in _TYPES:
        raise Problem(codes.UNKNOWN_KEY, span, "no such action", did_you_mean(kind, _TYPES))
    filename = str(config.get("filename") or "")
    body = []
    if filename.lower().endswith(".sql"):
        file = workspace.project.find(filename, span.file, place.child("filename"))
        body = [[Block(file, 0, file.text, "sql")]]
    elif kind not in ("declaration", "notebook", "dataPreparation"):
        raise Problem(codes.MISSING_KEY, span, "this needs a `filename` that ends in .sql")
    if not (name := str(config.get("name") or _stem(filename))):
        raise Problem(codes.MISSING_KEY, span, "this action has no `name`", "add `name`")
    return Definition(name, span, config | {"type": _TYPES[kind]}, place, body, is_plain_sql=True)
