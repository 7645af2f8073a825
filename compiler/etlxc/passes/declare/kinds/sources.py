"""SOURCES: outside tables and files, described so that their columns are known. Nothing runs."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from etlxc.diagnostics import Problem, codes, did_you_mean
from etlxc.ir.mentions import Mention
from etlxc.ir.sources import OutsideSource, SourceColumn
from etlxc.passes.declare.item import Item, Section
from etlxc.passes.declare.keys import Entry, Keys
from etlxc.passes.declare.kinds import each_item
from etlxc.passes.declare.outside import as_target
from etlxc.passes.declare.paths import under_section_path
from etlxc.passes.declare.source_checks import source_checks
from etlxc.sql.placeholders import Style
from etlxc.sql.typed_files import OPTIONS, Option

_COLUMNS_HELP = "write each column as `- {name: id, type: INTEGER, description: ...}`"


def declare(section: Section) -> Iterable[object]:
    return chain.from_iterable(each_item(section, _declared))


def _declared(item: Item) -> list[object]:
    source, outside = _source(item), item.keys.mention("binds")
    if outside is None:
        return [source, *source_checks(item, as_target(source))]
    from etlxc.passes.declare.local_data import bind

    bound, *views = bind(item, source, outside)
    assert isinstance(bound, OutsideSource)
    # The view has the item's id, and a scope in which it is `self()`.
    vars(item).pop("scope", None)
    checks = (replace(job, id=f"{job.id}.checks") for job in source_checks(item, as_target(bound)))
    return [bound, *views, *checks]


def _source(item: Item) -> OutsideSource:
    keys = item.keys
    keys.allow("table", "schema", "connection")
    file = keys.mention("file")
    if file and keys.entry("table"):
        label = "a source is a `table` or a `file`, not both"
        raise Problem(codes.BAD_VALUE, file, label, "give each its own item")
    columns = _columns(item)
    schema, table = ("", "") if file else _table(item)
    return OutsideSource(
        item.heading.span,
        table,
        schema,
        under_section_path(item, file) if file else "",
        None if file else item.connection(),
        columns,
        keys.flag("open") or not columns,
        keys.prose("description"),
        keys.prose("owner") or item.section.keys.prose("owner"),
        item.heading.title,
        item.heading.id,
        tuple(_options(keys)) if file else (),
        keys.entry("ref") is None or keys.flag("ref"),
    )


def _options(keys: Keys) -> Iterator[tuple[str, Option]]:
    for name, entry in keys.pairs("options"):
        if name.text not in OPTIONS:
            advice = did_you_mean(name.text, OPTIONS, f"choose from {', '.join(OPTIONS)}")
            raise Problem(codes.UNKNOWN_KEY, name, "a source has no such option", advice)
        yield name.text, entry.value if isinstance(entry.value, int) else entry.as_mention().text


def _table(item: Item) -> tuple[str, str]:
    if (outside := item.keys.mention("binds")) and not item.keys.entry("table"):
        schema = item.inherited("schema")
        return item.resolve(schema, Style.TEXT) if schema else "", outside.text.rpartition(".")[2]
    parts = next(csv.reader([item.table.replace("\n", " ")], delimiter="."))
    if len(parts) > 2 or not parts or not all(parts):
        place = item.keys.mention("table", "name") or item.heading.span
        advice = "write `table` or `schema.table`, in double quotes if a name holds a dot"
        raise Problem(codes.BAD_VALUE, place, "this is not a table's name", advice)
    schema = item.inherited("schema")
    return parts[0] if len(parts) == 2 else item.resolve(
        schema, Style.TEXT
    ) if schema else "", parts[-1]


def _columns(item: Item) -> tuple[SourceColumn, ...]:
    given = item.keys.entry("columns")
    if given and isinstance(given.value, dict):
        entries = item.keys.pairs("columns")
    elif given and not isinstance(given.value, list):
        raise given.wrong("a list", _COLUMNS_HELP)
    else:
        entries = [_listed(entry, item.keys) for entry in item.keys.entries("columns")]
    columns: dict[str, SourceColumn] = {}
    for name, entry in entries:
        if name.text.lower() in columns or not name.text:
            raise Problem(codes.REPEATED, name, "each column needs a name of its own")
        columns[name.text.lower()] = _column(name.text, entry, item)
    return tuple(columns.values())


def _listed(entry: Entry, keys: Keys) -> tuple[Mention, Entry]:
    if isinstance(entry.value, dict):
        return keys.nested(entry).required("name"), entry
    return entry.as_mention(), Entry(None, entry.place)


def _column(name: str, entry: Entry, item: Item) -> SourceColumn:
    if not isinstance(entry.value, dict):
        return SourceColumn(name, "" if entry.value is None else entry.as_mention().text)
    keys = item.keys.nested(entry)
    return SourceColumn(name, keys.prose("type"), keys.prose("description"), keys.prose("owner"))
