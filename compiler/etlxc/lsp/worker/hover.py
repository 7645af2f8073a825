"""Describe what is under the cursor, in Markdown."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from etlx_plan import datasets
from etlxc.diagnostics import Problem, SourceFile, Span
from etlxc.diagnostics.redaction import redact
from etlxc.ir.mentions import Mention
from etlxc.lsp.messages import HoverText, Range
from etlxc.lsp.worker.expanding import Expander, interpolations
from etlxc.lsp.worker.metadata import meaning_of
from etlxc.lsp.worker.navigation import Navigator
from etlxc.lsp.worker.parts import Part, part_at
from etlxc.lsp.worker.snapshot import Snapshot, tables_of
from etlxc.lsp.worker.symbols import Column, Node, Symbol, Table
from etlxc.lsp.worker.words import extent_of, holds, text_of
from etlxc.passes.declare.sites import with_models
from etlxc.sql import holes
from etlxc.sql.names import fold_case
from etlxc.sql.placeholders import find_placeholders
from etlxc.sql.text import SqlText

_MOST_COLUMNS = 100
_MOST_CHARACTERS = 4000
_MARKUP = re.compile(r"[\\`*_\[\]<>|&!#~]")


def hover(file: SourceFile, offset: int, snapshot: Snapshot) -> HoverText | None:
    """The file may have changed since the snapshot. What has not is still described."""
    compiled = snapshot.files.get(file.path)
    shift = _shift(file.text, compiled.text, offset) if compiled else None
    if compiled and shift is not None and (found := _compiled(compiled, offset + shift, snapshot)):
        span, paragraphs = found
        markdown = "\n\n".join(filter(None, paragraphs))
        return HoverText(Range(file.path, span.start - shift, span.end - shift), markdown)
    part = part_at(snapshot.parts(file), offset)
    return _key(part, offset) if part else None


def _shift(text: str, earlier: str, offset: int) -> int | None:
    """How far a word has moved; `None` if it may have changed."""
    if text == earlier:
        return 0
    start = offset - len(re.split(r"\W", text[max(offset - 200, 0) : offset])[-1])
    end = offset + len(re.split(r"\W", text[offset : offset + 200])[0])
    if end < len(os.path.commonprefix([text, earlier])):  # noqa: RUF071
        return 0
    return len(earlier) - len(text) if earlier.endswith(text[max(start - 1, 0) :]) else None


def _key(part: Part, offset: int) -> HoverText | None:
    block = part.heading.metadata_block
    for scalar in part.scalars if block and holds(extent_of(block), offset) else ():
        if scalar.is_key and holds(scalar.span, offset):
            _, key, below, _ = meaning_of(scalar.path, with_models(part.site))
            if key and not below:
                meaning = f"Not supported: {key.meaning}" if key.refused else key.meaning
                values = key.values and f"One of {', '.join(map(_code, key.values.split()))}."
                text = f"{_code(scalar.text)}\n\n{meaning}. {values}".strip()
                return HoverText(Range.of(scalar.span), text)
    return None


def _compiled(file: SourceFile, offset: int, snapshot: Snapshot) -> tuple[Span, list[str]] | None:
    if (part := part_at(snapshot.parts(file), offset)) is None:
        return None
    span, becomes = _expansion(part, offset, snapshot) or (None, [])
    for occurrence in Navigator(snapshot).at(file.path, offset):
        if described := list(_describe(occurrence.symbol, snapshot)):
            return occurrence.span, described + becomes
    return (span, becomes) if span and becomes else None


def _expansion(part: Part, offset: int, snapshot: Snapshot) -> tuple[Span, list[str]] | None:
    if (sql := next((each for each in part.sql_extents() if holds(each, offset)), None)) is None:
        return None
    text = text_of(sql)
    placeholders = ((found.start, found.end) for found in find_placeholders(text))
    for start, end in (*interpolations(text), *placeholders):
        if start <= offset - sql.start < end:
            span = Span(sql.file, sql.start + start, sql.start + end)
            expander = Expander(part, snapshot.jobs_using(part), snapshot)
            return span, [_fenced(value) for value in _values(span, expander)]
    return None


def _values(span: Span, expander: Expander) -> list[str]:
    written = text_of(span)
    if written.startswith("${"):
        return expander.values.get(written, [])
    with suppress(Problem):
        value = expander.stretch(SqlText.of(Mention(written, span)))
        return [value] if holes.display(value) != written else []
    return []


def _describe(symbol: Symbol, snapshot: Snapshot) -> Iterator[str]:
    match symbol:
        case Column(dataset, key) if column := snapshot.column(dataset, key):
            yield from _column(dataset, column, snapshot)
        case Table(dataset) if table := snapshot.dataset(dataset):
            yield from _table(table, snapshot)
        case Node(name):
            for dataset in (each for job in snapshot.jobs_named(name) for each in tables_of(job)):
                yield from _describe(Table(dataset), snapshot)


def _column(dataset: str, column: datasets.Column, snapshot: Snapshot) -> Iterator[str]:
    def name(dataset: str, column: str) -> str:
        table = snapshot.dataset(dataset)
        return _code(f"{table.name}.{column}" if table else column)

    yield f"{name(dataset, column.name)} {_text(type_of(dataset, column, snapshot))}".strip()
    yield _text(column.description)
    yield column.owner and f"Owner: {_text(column.owner)}"
    if column.inputs:
        sources = (f"{name(each.dataset, each.column)} ({each.kind})" for each in column.inputs)
        yield f"From {', '.join(sources)}"
    yield column.reason and f"Its sources are not all known: {_text(column.reason)}."


def type_of(dataset: str, column: datasets.Column, snapshot: Snapshot) -> str:
    """The documented type, also of the column that it copies; else what the last check found."""
    own, seen = (dataset, fold_case(column.name)), set()
    while not column.type and [each.kind for each in column.inputs] == ["identity"]:
        source = column.inputs[0]
        if source in seen or not (
            above := snapshot.column(source.dataset, fold_case(source.column))
        ):
            break
        column = above
        seen.add(source)
    return column.type or snapshot.checked_types.get(own[0], {}).get(own[1], "")


def _table(table: datasets.Dataset, snapshot: Snapshot) -> Iterator[str]:
    yield f"{table.kind} {_code('.'.join(filter(None, (table.schema, table.name))))}"
    yield _text(table.description)
    yield table.owner and f"Owner: {_text(table.owner)}"
    shown = table.columns[:_MOST_COLUMNS]
    rows = (_row([c.name, type_of(table.id, c, snapshot), c.description]) for c in shown)
    yield "\n".join(["| Column | Type | Description |\n|---|---|---|", *rows]) if shown else ""
    if more := len(table.columns) - len(shown):
        yield f"And {more} more."
    yield "It may have other columns too." if table.open else ""


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_text, cells))} |"


def _text(prose: str) -> str:
    """A stranger's description must not become an image that the editor fetches."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(prose.split()))


def _fence_for(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(name: str) -> str:
    fence, space = _fence_for(name, 1), " " * ("`" in name)
    return f"{fence}{space}{' '.join(name.split())}{space}{fence}"


def _fenced(sql: str) -> str:
    text = redact(holes.display(sql)).strip()
    text = text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}..."
    fence = _fence_for(text, 3)
    return f"{fence}sql\n{text}\n{fence}" if text else "It becomes nothing."
