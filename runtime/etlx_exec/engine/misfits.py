"""Add the line to the error for a value that does not fit its column in a CSV or JSON file.

The query that reads the file does not count lines, which would keep it to one thread. So the value
is looked for again, once it has failed.
"""

import csv
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import TextIO

# As `etlxc.sql.typed_values` words it.
_MISFIT = re.compile(r"(?s)Invalid Input Error: (.+?), column `(.+?)`: `(.*)` does not fit [^`]+")


def with_line(message: str) -> str:
    """Any other message is returned as it is."""
    if not (found := _MISFIT.fullmatch(message)):
        return message
    place, column, value = found.groups()
    path, line = Path(place), 0
    find = _in_json if "json" in path.suffix.lower() else _in_csv
    with suppress(OSError, ValueError, csv.Error):
        if path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
                line = find(file, column, value)
    return f"{place}, line {line}{message[found.end(1) :]}" if line else message[found.start(1) :]


def _in_csv(file: TextIO, column: str, value: str) -> int:
    for delimiter in ",;\t|":
        file.seek(0)
        rows = csv.reader(file, delimiter=delimiter)
        headers = ([cell.strip().lower() for cell in row] for row in rows)
        names = next((names for names in headers if column.lower() in names), None)
        for row in rows if names else ():
            if names and row[names.index(column.lower()) :][:1] == [value]:
                return rows.line_num
    return 0


def _in_json(file: TextIO, column: str, value: str) -> int:
    def spellings(text: str) -> str:
        return "|".join(re.escape(json.dumps(text, ensure_ascii=a)) for a in (True, False))

    bare = rf"{re.escape(value)}0*(?![\w.])"
    pair = re.compile(rf"({spellings(column)})\s*:\s*({spellings(value)}|{bare})")
    return next((number for number, line in enumerate(file, 1) if pair.search(line)), 0)
