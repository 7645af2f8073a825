"""What can be typed at the cursor.

The word there is replaced by `CURSOR`, and the file is parsed again to see where that stands.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from etlxc.dataflow.values import Field
from etlxc.diagnostics import Problem, SourceFile
from etlxc.ir.document import Block
from etlxc.ir.mentions import Mention
from etlxc.ir.scope import Source
from etlxc.lsp.messages import Candidate, Candidates, Range
from etlxc.lsp.worker.document_names import DocumentNames
from etlxc.lsp.worker.expanding import Expander
from etlxc.lsp.worker.hover import type_of
from etlxc.lsp.worker.metadata import Meaning, Scalar, meaning_of, referent
from etlxc.lsp.worker.parts import Part, part_at
from etlxc.lsp.worker.snapshot import Snapshot
from etlxc.lsp.worker.unfinished import CURSOR, Unfinished, from_bigquery
from etlxc.lsp.worker.words import extent_of, holds, needs_quotes, quoted
from etlxc.passes.declare.key_table import keys_at
from etlxc.passes.declare.kinds import KINDS
from etlxc.passes.declare.sites import Site, with_models
from etlxc.sql.names import fold_case

_MOST_OFFERED = 100
_END_OF_OPEN_FENCE = re.compile(r"\n(?=#+ |```\w)|\Z")
_IN_CALL_OF_REF = re.compile(r"""\b(?:ref|resolve)\((?:\s*["'][^"']*["']\s*,)*\s*["']$""")


def complete(file: SourceFile, offset: int, snapshots: Iterable[Snapshot]) -> Candidates:
    """An item with an error is missing from the latest snapshot, so an earlier one is asked too."""
    first, last = file.line_bounds(file.line_at(offset))
    before, typed = re.split(r"(?<!\w)(?=\w*$)", file.text[first:offset], maxsplit=1)
    start = offset - len(typed)
    end = offset + len(re.split(r"\W", file.text[offset:last], maxsplit=1)[0])
    found: dict[str, Candidate] = {}
    for snapshot in snapshots:
        for each in _Completion(file, start, end, snapshot).candidates(before):
            if _is_like(typed, each.label):
                found.setdefault(each.label, each)
    offered = sorted(
        found.values(), key=lambda each: not each.label.lower().startswith(typed.lower())
    )
    replaced = Range(file.path, start, offset)
    return Candidates(replaced, offered[:_MOST_OFFERED], len(offered) <= _MOST_OFFERED)


def _is_like(typed: str, label: str) -> bool:
    """Editors match the typed letters in order, with gaps."""
    letters = iter(label.lower())
    return all(letter in letters for letter in typed.lower())


class _Completion:
    def __init__(self, file: SourceFile, start: int, end: int, snapshot: Snapshot) -> None:
        self._file, self._start, self._end, self._snapshot = file, start, end, snapshot

    def _parts(self, inserted: str) -> list[Part]:
        text = self._file.text
        before, after = text[: self._start] + inserted, text[self._end :]
        # The cursor's fence may not be closed yet.
        for rest in (after, _END_OF_OPEN_FENCE.sub("\n```\n", after, count=1)):
            if parts := self._snapshot.parts(SourceFile(self._file.path, before + rest)):
                return parts
        return []

    def candidates(self, before: str) -> Iterable[Candidate]:
        """`before` is the line up to the word."""
        if _IN_CALL_OF_REF.search(before):
            return self._tables()
        line = before + self._file.text[self._end :].partition("\n")[0]
        quote = next((each for each in '"`' if before.count(each) % 2), "")
        parts = self._parts(cursor := CURSOR + quote * (line.count(quote) % 2))
        if (part := part_at(parts, self._start)) is None:
            return ()
        if before.rstrip().endswith("[["):
            return self._blocks(part)
        if before.endswith("@") and (document := part.querydoc):
            others = (field for field in document.fields if field.id != part.heading.id)
            return [Candidate(field.title, "field", field.description) for field in others]
        metadata = part.heading.metadata_block
        if metadata and holds(extent_of(metadata), self._start):
            as_key = f"{cursor}{' =' if metadata.language == 'toml' else ':'} 0"
            endings = (cursor, as_key, f"{cursor}]", f"{as_key}}}")
            return next(filter(None, map(self._in_metadata, endings)), ())
        block = next((each for each in part.blocks if CURSOR in each.text), None)
        found = self._in_sql(*_statement_of(block, part, parts)) if block else ()
        return [Candidate(each.label, each.kind, each.detail) for each in found] if quote else found

    def _in_metadata(self, inserted: str) -> list[Candidate]:
        part = part_at(self._parts(inserted), self._start)
        scalar = part and next((each for each in part.scalars if CURSOR in each.text), None)
        if not (part and scalar):
            return []
        meaning = meaning_of(scalar.path, with_models(part.site))
        if scalar.is_key and meaning.key is None and len(meaning.below) == 1:
            return list(_keys(meaning.site, scalar, part))
        return list(self._values(meaning, scalar, part))

    def _values(self, meaning: Meaning, scalar: Scalar, part: Part) -> Iterable[Candidate]:
        names = DocumentNames(part, self._snapshot)
        table = scalar.text.partition(CURSOR)[0].removesuffix(".")
        match referent(meaning, is_key=scalar.is_key):
            case "sql" if scalar.text == CURSOR:
                return self._blocks(part)
            case "sql":
                return self._in_sql(Mention(scalar.text, scalar.span), part)
            case "column" | "condition":
                return self._columns(names.tables_under(meaning))
            case "table.column" if table:
                return self._columns(names.tables_named(table))
            case "table" | "table.column":
                return self._tables()
            case "node":
                jobs = (each.job for each in self._snapshot.footprints)
                return [Candidate(job.item or job.id, "item") for job in jobs]
        if meaning.key is None or meaning.below or scalar.is_key:
            return ()
        kinds = {kind: name for name, kind in reversed(KINDS.items()) if kind.section}
        values = kinds.values() if meaning.key.name == "runs_as" else meaning.key.values.split()
        return [Candidate(value, "value") for value in values]

    def _in_sql(self, source: Source, part: Part) -> Iterator[Candidate]:
        with suppress(Problem):
            expander = Expander(part, self._snapshot.jobs_using(part), self._snapshot)
            sql, dialect = expander.whole(source), expander.dialect
            if dialect == "bigquery":
                sql = from_bigquery(sql)
            if (statement := Unfinished(sql, self._snapshot)).is_name:
                for each in self._in_statement(statement):
                    text = quoted(each.label, dialect) if needs_quotes(each.label, dialect) else ""
                    yield Candidate(each.label, each.kind, each.detail, text)

    def _in_statement(self, statement: Unfinished) -> Iterator[Candidate]:
        if statement.wants_table:
            yield from (Candidate(name, "table") for name, _ in statement.ctes())
            yield from self._tables()
            return
        visible, qualifier = statement.visible(), statement.qualifier
        for table in visible.tables:
            if qualifier in ("", table.alias):
                fields = table.frame.columns.values()
                yield from (self._column(each) for each in fields if each.name not in ("", CURSOR))
        if not qualifier:
            yield from (Candidate(alias, "column") for alias in visible.aliases)
            yield from (Candidate(table.alias, "table") for table in visible.tables if table.alias)

    def _column(self, field: Field) -> Candidate:
        for dataset, key in field.value.inputs:
            if key == fold_case(field.name) and (column := self._snapshot.column(dataset, key)):
                facts = type_of(dataset, column, self._snapshot), column.description
                return Candidate(field.name, "column", ": ".join(filter(None, facts)))
        return Candidate(field.name, "column")

    def _columns(self, datasets: list[str]) -> Iterator[Candidate]:
        for table in filter(None, map(self._snapshot.dataset, datasets)):
            yield from (Candidate(each.name, "column", each.description) for each in table.columns)

    def _tables(self) -> Iterator[Candidate]:
        return (Candidate(name, "table") for name in self._snapshot.table_names())

    def _blocks(self, part: Part) -> Iterator[Candidate]:
        own = (name for each in (part, part.section) if each for name in each.heading.blocks)
        return (Candidate(name, "block") for name in (*own, *self._snapshot.library.names()))


def _keys(site: Site, typed: Scalar, part: Part) -> Iterator[Candidate]:
    table = keys_at(site)
    siblings = [s.text for s in part.scalars if s.is_key and s.path[:-1] == typed.path[:-1]]
    # Each entry of a list has keys of its own.
    present = set() if typed.path[-2:-1] == (None,) else set(map(table.get, siblings))
    for key in dict.fromkeys(reversed(list(table.values()))):
        if not (key.refused or key in present):
            camel_case = (name for name in key.spellings if name != name.lower())
            name = next(camel_case, key.name) if part.site is Site.SQLX else key.name
            yield Candidate(name, "key", key.meaning)


def _statement_of(block: Block, part: Part, parts: list[Part]) -> tuple[Source, Part]:
    """The block; or, for a fragment, the SQL that it is put in."""
    if part.is_field and part.querydoc:
        # Another field's `select` may insert this one, which fails while it is unfinished.
        fields = (
            field
            if field.id == part.heading.id
            else field._replace(blocks=_no_select(field.blocks))
            for field in part.querydoc.fields
        )
        return part.querydoc._replace(
            fields=tuple(fields)
        ) if block.name == "select" else part.querydoc, part
    for other in parts:
        if (other is part or other.section is part) and (
            user := next((b for b in other.blocks if f"[[{block.name}]]" in b.text), None)
        ):
            return (other.querydoc or user), other
    return block, part


def _no_select(blocks: Mapping[str, Block]) -> dict[str, Block]:
    return {name: block for name, block in blocks.items() if name != "select"}
