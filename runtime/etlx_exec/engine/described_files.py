"""What the query for a described file cannot do in SQL: count lines, and look inside a workbook."""

import csv
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from etlx_exec.errors import CheckFailed
from etlx_plan.described_files import EXCEL_EPOCH, OPENING, QUERY

# As `etlxc.sql.typed_values` and `typed_files` word them.
_MISFIT = re.compile(r"(?s)Invalid Input Error: (.+?), column `(.+?)`: `(.*)` does not fit [^`]+")
_WRONG_HEADER = re.compile(r"(?s)Invalid Input Error: (.+ should have the columns \[.*)")
_NOT_DATA = re.compile(r"Invalid Input Error: (.+ has a (row of totals|column twice): .*)")
_ADVICE = "Correct the file, or the source's `columns` or `options`, such as {}."


def with_workbook_epochs(sql: str) -> str:
    """Some workbooks count days from 1904. DuckDB does not notice, and is four years out."""

    def corrected(query: re.Match[str]) -> str:
        path = query[2][1:-1].replace("''", "'")
        if query[1] != "read_xlsx" or not _counts_from_1904(path):
            return query[0]
        if "all_varchar = true" not in query[0]:
            raise CheckFailed(f"{Path(path).name} counts dates from 1904: give every column a type")
        return query[0].replace(EXCEL_EPOCH, "TIMESTAMP '1904-01-01'")

    return QUERY.sub(corrected, sql) if OPENING in sql else sql


def _counts_from_1904(path: str) -> bool:
    import zipfile

    # DuckDB reports a file that is absent or damaged.
    with suppress(OSError, KeyError, zipfile.BadZipFile), zipfile.ZipFile(path) as book:
        return bool(re.search(rb"""date1904=["'](1|true)""", book.read("xl/workbook.xml")))
    return False


def as_written(sql: str, line: int) -> tuple[str, int]:
    """The SQL with a file's path in place of each query for it, and where that line is then."""
    for query in reversed(list(QUERY.finditer(sql))):
        first = sql.count("\n", 0, query.start()) + 1
        line -= min(max(line - first, 0), query[0].count("\n"))
        sql = sql[: query.start()] + query[2] + sql[query.end() :]
    return sql, line


def explained(message: str) -> str:
    """Add the line of a value that does not fit, and advice. Other messages stay as they are.

    Counting lines would keep the query to one thread, so the value is looked for again now.
    """
    if found := _WRONG_HEADER.fullmatch(message):
        advice = _ADVICE.format("`skip`, `delim` or `sheet`")
        return f"{found[1]}\n{advice} A row of another width can also hide a CSV file's header."
    if found := _NOT_DATA.fullmatch(message):
        advice = "\nGive the source the option `total_rows: skip`, or `keep` if the row is data."
        return found[1] + (advice if found[2] == "row of totals" else "")
    if not (found := _MISFIT.fullmatch(message)):
        return message
    place, column, value = found.groups()
    path = Path(place)
    find = _in_json if "json" in path.suffix.lower() else _in_csv
    with suppress(OSError, ValueError, csv.Error):
        if path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
                line = find(file, column, value)
            place += f", line {line}" if line else ""
    advice = _ADVICE.format("`dateformat`, `decimal_separator` or `nullstr`")
    return f"{place}{message[found.end(1) :]}\n{advice}"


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
