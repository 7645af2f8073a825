"""The sections, items, fields and blocks of a file or of the project."""

from itertools import islice

from etlxc.diagnostics import Span
from etlxc.lsp.messages import Entry, Kind, Range
from etlxc.lsp.worker.document_names import name_of_block, title_of
from etlxc.lsp.worker.parts import Part
from etlxc.lsp.worker.snapshot import Snapshot
from etlxc.lsp.worker.words import extent_of, text_of
from etlxc.passes.declare.sites import Site

_KINDS: dict[Site, Kind] = {Site.QUERYDOC: "querydoc", Site.FIELD: "field", Site.SQLX: "item"}
_MOST_FOUND = 200


def outline(parts: list[Part]) -> list[Entry]:
    entries = {part: _entry(part) for part in parts if _is_listed(part)}
    for part, entry in entries.items():
        for block in part.heading.blocks.values():
            name = name_of_block(block)
            extent = Span(block.file, name.start, extent_of(block).end)
            entry.children.append(Entry(block.name, "block", Range.of(name), Range.of(extent), []))
        if part.section in entries:
            entries[part.section].children.append(entry)
    return [entry for part, entry in entries.items() if part.section is None]


def search(query: str, snapshot: Snapshot) -> list[Entry]:
    """Those whose names hold the query, in any case."""
    query = query.lower()
    files = {
        *snapshot.files_with(query),
        *(f for f in snapshot.files.values() if query in f.path.lower()),
    }
    parts = (p for file in sorted(files, key=lambda f: f.path) for p in snapshot.parts(file))
    entries = (_entry(part) for part in parts if _is_listed(part))
    return list(islice((each for each in entries if query in each.name.lower()), _MOST_FOUND))


def _is_listed(part: Part) -> bool:
    return part.site is Site.SQLX or bool(part.site and part.heading.id and part.heading.title)


def _entry(part: Part) -> Entry:
    title = title_of(part.heading.span, part.heading.title)
    name = (
        (part.value("name") if part.is_whole_file else "") or part.heading.title or text_of(title)
    )
    kind = _KINDS.get(part.site, "item" if part.section else "section")
    return Entry(name, kind, Range.of(title), Range.of(part.extent), [])
