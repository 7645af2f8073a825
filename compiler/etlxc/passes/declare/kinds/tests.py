"""TESTS: made-up rows for an item's inputs, and the rows that it must then give."""

from collections.abc import Iterable
from datetime import datetime

from etlxc.diagnostics import Problem, codes
from etlxc.ir.jobs import Script
from etlxc.ir.mentions import Mention
from etlxc.ir.unit_tests import Given, Rows, UnitTest
from etlxc.passes.declare.item import Item, Section
from etlxc.passes.declare.keys import Entry
from etlxc.passes.declare.kinds import each_item

_ROWS_HELP = "write each row as `- {id: 1, name: Ann}`, name a `sql` block, or write `[]` for none"


def declare(section: Section) -> Iterable[UnitTest]:
    return each_item(section, _test)


def _test(item: Item) -> UnitTest:
    keys = item.keys
    given = keys.pairs("given")
    settings = [item.section.keys.pairs("env"), keys.pairs("env")]
    model, expect = item.inherited("model"), keys.entry("expect")
    output, date = keys.mention("output"), _date(item.inherited("date"))
    ordered = keys.flag("ordered") if keys.entry("ordered") else None
    if model is None or expect is None:
        raise keys.missing("expect" if model else "model")
    return UnitTest(
        id=item.heading.id,
        place=item.heading.span,
        model=model,
        given=tuple(Given(name, _rows(entry, item)) for name, entry in given),
        expect=_rows(expect, item),
        output=output,
        ordered=ordered,
        date=date,
        environment={name.text: entry.as_mention().text for e in settings for name, entry in e},
        scope=item.scope,
    )


def _rows(entry: Entry, item: Item) -> Rows | Script:
    if isinstance(entry.value, str) and (script := item.script_of([entry])):
        return script
    if not isinstance(entry.value, list):
        raise entry.wrong("a list of rows, or SQL", _ROWS_HELP)
    columns: dict[str, Mention] = {}
    rows = []
    for index, row in enumerate(entry.value):
        place = entry.place.child(index)
        if not isinstance(row, dict) or not row or "" in row:
            raise Problem(codes.BAD_VALUE, place, "a row maps columns to values", _ROWS_HELP)
        rows.append({name.lower(): value for name, value in row.items()})
        if len(rows[-1]) < len(row):
            raise Problem(codes.REPEATED, place, "two columns of this row differ only in case")
        for name in row:
            if name.lower() not in columns:
                columns[name.lower()] = Mention(name, place.child(name, on_key=True))
    values = tuple(tuple(map(row.get, columns)) for row in rows)
    return Rows(tuple(columns.values()), values, entry.place)


def _date(mention: Mention | None) -> datetime | None:
    if mention is None:
        return None
    try:
        return datetime.fromisoformat(mention.text)
    except ValueError:
        raise Problem(codes.BAD_VALUE, mention, "`date` takes a date as YYYY-MM-DD") from None
