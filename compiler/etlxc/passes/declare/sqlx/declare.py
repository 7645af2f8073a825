"""Declare a `.sqlx` file as the same kinds of job as Markdown gives."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace

from etlxc.diagnostics import Problem, Span, codes
from etlxc.ir.code import Code
from etlxc.ir.document import Block, Heading, SqlxFile
from etlxc.ir.jobs import Job, Script
from etlxc.ir.mentions import KeyPlace, Mention
from etlxc.ir.scope import Composed, Source
from etlxc.ir.sources import OutsideSource, SourceColumn
from etlxc.ir.unit_tests import Given, UnitTest
from etlxc.javascript.scanning import repeated_key
from etlxc.load.metadata import plain_values
from etlxc.passes.declare.accounting import Accounting
from etlxc.passes.declare.item import Item, Section, Workspace
from etlxc.passes.declare.keys import Entry, Keys
from etlxc.passes.declare.models.actions import Assert, Assertion
from etlxc.passes.declare.models.declare import (
    Materialization,
    ModelSql,
    column_descriptions,
    declare_model,
    manage,
    managed_job,
)
from etlxc.passes.declare.sites import Site
from etlxc.passes.declare.steps import RunScript
from etlxc.sql.text import SqlText
from etlxc.sql.tokens import tokenize

_MODELS: tuple[Materialization, ...] = ("table", "view", "incremental")
_TYPES = ("operations", *_MODELS, "assertion", "declaration", "test")
_BIGQUERY_KEYS = ("bigquery", "partitionBy", "clusterBy", "labels")


class SqlxFrontEnd:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._has_warned = False
        # The names of the files that run nothing.
        self.dormant: set[str] = set()

    def declare(self, file: SqlxFile) -> list[object]:
        item = self._item(file)
        with Accounting(item.keys, self._workspace.report):
            return list(self._declare(item, file))
        return []

    def _declare(self, item: Item, file: SqlxFile) -> Iterator[object]:
        kind = item.keys.choice("type", _TYPES) or "operations"
        self._warn_of_bigquery_keys(item.keys)
        is_disabled = item.keys.flag("disabled")
        has_output = kind in _MODELS or item.keys.flag("hasOutput")
        target = manage(item, is_built=has_output and not is_disabled)
        if has_output:
            self._workspace.javascript.targets.append(target)
        if is_disabled or kind == "declaration":
            self.dormant.add(item.heading.title.lower())
        if is_disabled:
            item.keys.allow(*item.keys.values)
            return
        _check_blocks(file, kind)
        if kind == "declaration":
            _check_no_sql(file)
            yield _declaration(item)
        elif kind == "test":
            yield _test(item, file)
        else:
            needed = tuple(_name(entry, item.keys) for entry in item.keys.entries("dependencies"))
            job = _job(item, file, kind)
            yield replace(job, depends_on=needed + job.depends_on)

    def _item(self, file: SqlxFile) -> Item:
        folder, base = posixpath.split(file.file.path)
        start = file.config.start if file.config else 0
        span = Span(file.file, start, start + 1)
        config = self._config(file.config) if file.config else {}
        name = str(config.get("name") or posixpath.splitext(base)[0])
        heading = Heading(name, name, span, config, file.config, code=tuple(file.code))
        title = posixpath.basename(folder)
        folder_heading = Heading(title, title, span)
        no_keys = Keys.of(folder_heading, Site.ETL_SECTION)
        section = Section(folder_heading, no_keys, [heading], self._workspace, Site.SQLX)
        return Item(section, heading)

    def _config(self, block: Block) -> dict[str, object]:
        if twice := repeated_key(block.text):
            label = f"`{twice['key']}` is given twice"
            raise Problem(codes.BAD_METADATA, block.span(*twice.span("key")), label, "remove one")
        host = self._workspace.javascript
        host.read_includes()
        code = Code(host, (block._replace(text=f"const config = {block.text}"),))
        return plain_values(host.evaluate(code, block, expression="config", raw=True).value, block)

    def _warn_of_bigquery_keys(self, keys: Keys) -> None:
        keys.allow(*_BIGQUERY_KEYS)
        found = [key for key in _BIGQUERY_KEYS if key in keys.values]
        if found and not self._has_warned:
            self._has_warned = True
            label = "this means something only to BigQuery; it is ignored, here and in other files"
            place = KeyPlace(keys.place.block, (found[0],))
            self._workspace.report.add(codes.BIGQUERY_ONLY, place, label)


def _check_blocks(file: SqlxFile, kind: str) -> None:
    is_model = kind in _MODELS
    misplaced = [
        *([] if is_model else file.pre_operations + file.post_operations),
        *([] if kind == "test" else file.inputs.values()),
    ]
    for block in misplaced:
        raise Problem(codes.BAD_SQLX, block, f"the type `{kind}` takes no `{block.name}` block")


def _check_no_sql(file: SqlxFile) -> None:
    for block in (block for statement in file.body for block in statement):
        if tokenize(SqlText.of(block)):
            label = "a declaration only names a table, so this SQL does not run"
            raise Problem(codes.BAD_SQLX, block, label, "remove it, or change the `type`")


def _job(item: Item, file: SqlxFile, kind: str) -> Job:
    body = _body(item, file)
    if kind in _MODELS:
        pre, post = (
            _script(item, blocks) for blocks in (file.pre_operations, file.post_operations)
        )
        return declare_model(item, kind, ModelSql(body, pre, post))
    if kind == "assertion":
        action = Assert(Assertion(body, f"assertion failed: {item.heading.title}"))
        return managed_job(item, "assertion", action, checks_data=True, loads=False)
    return replace(managed_job(item, "operations", RunScript(body)), managed=False)


def _body(item: Item, file: SqlxFile) -> Script:
    statements = [Composed(tuple(stretches), stretches[0]) for stretches in file.body if stretches]
    if script := _script(item, statements):
        return script
    advice = "write its SQL below the `config` block, or set `disabled: true`"
    raise Problem(codes.BAD_SQLX, item.heading.span, "this file has no SQL", advice)


def _script(item: Item, statements: Sequence[Block | Composed]) -> Script | None:
    sources: tuple[Source, ...] = tuple(statements)
    return Script(sources, item.scope, statements[0]) if statements else None


def _name(entry: Entry, keys: Keys) -> Mention:
    """From `"name"` or `{schema, name}`."""
    is_in_parts = isinstance(entry.value, dict)
    if not is_in_parts:
        return entry.as_mention()
    # A node's id is its name alone, so the schema adds nothing.
    keys.nested(entry).allow("schema")
    return keys.nested(entry).required("name")


def _test(item: Item, file: SqlxFile) -> UnitTest:
    if (dataset := item.keys.entry("dataset")) is None:
        raise item.keys.missing("dataset")
    given = (
        Given(Mention(name, block), Script((block,), item.scope, block))
        for name, block in file.inputs.items()
    )
    return UnitTest(
        id=item.heading.id,
        place=item.heading.span,
        model=_name(dataset, item.keys),
        given=tuple(given),
        expect=_body(item, file),
    )


def _declaration(item: Item) -> OutsideSource:
    assert item.target
    described = column_descriptions(item.keys)
    return OutsideSource(
        item.heading.span,
        item.target.name,
        item.target.schema,
        connection=item.target.connection,
        columns=tuple(SourceColumn(name, description=text) for name, text in described.items()),
        description=item.keys.prose("description"),
    )
