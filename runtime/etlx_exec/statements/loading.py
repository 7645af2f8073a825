"""Run COPY ... FROM through a TEMP table, since DuckDB's parsing would round values unseen."""

from etlx_exec.statements.catalog import Connection, Stored
from etlx_exec.statements.outlines import Load
from etlx_exec.statements.tokens import Tokens
from etlx_stores import casts
from etlx_stores.link import Column, Refused

_FORMATS = {"DATEFORMAT", "DATE_FORMAT", "TIMESTAMPFORMAT", "TIMESTAMP_FORMAT"}
# Text that a cast reads as the file's reader does: a date with its year first, or a time of day.
_IS_ISO = r"regexp_matches({}, '^(\d{{4,}}-\d\d?-\d|\d\d?:\d\d)')"


def load_exactly(
    link: Connection, load: Load, stored: Stored, targets: list[Column], stage: str
) -> int:
    """Numbers, dates and times are read as text. Returns the number of rows."""
    values = stored.store.values

    def read(as_text: list[Column]) -> list[Column]:
        given = [c._replace(type="VARCHAR") if c in as_text else c for c in targets]
        nulls = ", ".join(f"NULL::{column.type} AS {column.quoted}" for column in given)
        link.fetch(f"CREATE OR REPLACE TEMP TABLE {stage} AS SELECT {nulls} LIMIT 0")
        link.fetch(f"COPY {stage} {load.source}")
        return given

    numbers = [column for column in targets if casts.is_number(casts.element(column.type))]
    has_format = not _FORMATS.isdisjoint(Tokens(load.source).words)
    clocks = [c for c in targets if casts.is_clock(c.type) and not casts.brackets(c.type)]
    iso = [] if has_format else clocks
    given = read(numbers + iso)
    others = [
        column
        for column in iso
        if link.fetch(f"SELECT 1 FROM {stage} WHERE NOT {_IS_ISO.format(column.quoted)} LIMIT 1")
    ]
    if others and "'/dev/" in load.source:
        raise Refused(f"a pipe is read only once, so give the format of {others[0].name}")
    if others:  # only the file's reader knows their format
        for column in others:
            rows = f"(FROM {stage} WHERE {_IS_ISO.format(column.quoted)})"
            values.check(link, rows, [column._replace(type="VARCHAR")], [column])
        given = read(numbers + [column for column in iso if column not in others])
    return values.send(link, stage, given, stored.table, targets)
