"""The query that `ref()` stands for when it names a described file.

DuckDB's reader splits the file into columns of text, and `typed_values` converts each.
"""

import re
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from etlx_plan.described_files import CLOSING, OPENING, QUERY
from etlx_plan.filling import quote_identifier, quote_string
from etlx_plan.urls import is_url
from etlxc.sql import holes
from etlxc.sql.typed_values import (
    NUMBERS,
    PLACE,
    SPELLING_OPTIONS,
    as_text,
    is_duckdb_type,
    keeps_more_than_a_float,
    kind_of,
    typed_value,
)

Option = str | int | bool
_OWN_OPTIONS = (*SPELLING_OPTIONS, "total_rows")
# None of these changes the columns' names, or lets a bad row pass.
OPTIONS = (
    *("delim", "quote", "escape", "comment", "skip", "encoding", "nullstr", "null_padding"),
    *("sheet", "range", "format", "maximum_object_size", "max_line_size", "union_by_name"),
    *_OWN_OPTIONS,
)
_FORMS = {"csv": "csv", "tsv": "csv", "txt": "csv", "parquet": "parquet", "xlsx": "xlsx"}
_FORMS |= dict.fromkeys(("json", "jsonl", "ndjson"), "json")
_DEFAULTS: dict[str, dict[str, Option]] = {
    # Left to guess these, DuckDB drops rows that begin with `#`, and takes `'` for a quote.
    "csv": {"header": True, "quote": '"', "escape": '"', "comment": ""},
    "xlsx": {"header": True, "stop_at_empty": False},
}
_PLACES = {
    "csv": "filename",
    "json": "filename",
    "parquet": "concat(filename, ', row ', file_row_number + 1)",
}
# In a JSON record: the text up to the next number, and that number. The last match has no number.
_UP_TO_A_NUMBER = quote_string(r'((?:"(?:[^"\\]|\\.)*"|[^"\d-])*)(-?\d[\d.eE+-]*|$)')
# The columns that DuckDB gives a file with nothing in it.
EMPTY_FILE_COLUMNS = {"csv": "column0", "json": "json"}


def form_of(path: str) -> str:
    """`csv`, `json`, `parquet` or `xlsx`, by how the name ends; else ""."""
    ending = re.search(r"\.(\w+?)(\.gz|\.zst)?$", path.partition("?")[0] if is_url(path) else path)
    return _FORMS.get(ending[1].lower(), "") if ending else ""


class TypedFile(NamedTuple):
    # Holes are marked.
    path: str
    # Each column's name and declared type, which may be empty.
    columns: Sequence[tuple[str, str]]
    is_open: bool
    options: Mapping[str, Option]

    def reader(self, **more: str) -> str:
        """A call of DuckDB's reader. `more` holds further options, as SQL."""
        form = form_of(self.path)
        given = _DEFAULTS.get(form, {}) | dict(self.options)
        options = {k: _literal(v) for k, v in given.items() if k not in _OWN_OPTIONS} | more
        arguments = [holes.string_literal(self.path), *(f"{k} = {v}" for k, v in options.items())]
        return f"read_{form}({', '.join(arguments)})"

    def query(self) -> str:
        """In brackets. It is empty if the bare path does as well."""
        form = form_of(self.path)
        typed = {name: type_ for name, type_ in self.columns if is_duckdb_type(type_)}
        if not (form and (typed or self.options or form == "xlsx")):
            return ""
        spelling = {k: str(v) for k, v in self.options.items() if k in SPELLING_OPTIONS}
        values = {
            name: f"{typed_value(name, type_, form, spelling)} AS {quote_identifier(name)}"
            for name, type_ in typed.items()
        }
        if self.is_open:
            replaced = ",\n    ".join(values.values())
            listed = f"* EXCLUDE ({PLACE})" + (f" REPLACE (\n    {replaced})" if values else "")
        else:
            each = (values.get(name) or quote_identifier(name) for name, _ in self.columns)
            listed = ",\n    ".join(each)
        where = self._without_totals(typed) if form in ("csv", "xlsx") else ""
        return f"{OPENING}\n  SELECT {listed}\n  FROM ({self._rows(form, typed)}){where}{CLOSING}"

    def _rows(self, form: str, typed: Mapping[str, str]) -> str:
        is_complete = not self.is_open and len(typed) == len(self.columns)
        # The check of the header opens the file a second time, which a download may not allow.
        can_reopen = form != "parquet" and not is_url(self.path)
        checks_header = is_complete and can_reopen
        more = {}
        if form == "json" and is_complete:
            more["columns"] = _struct({name: as_text(type_) for name, type_ in typed.items()})
        elif checks_header or (form == "xlsx" and is_complete):
            more["all_varchar"] = "true"
        elif form == "csv" and typed:
            more["types"] = _struct(dict.fromkeys(typed, "VARCHAR"))
        if form == "csv" and is_complete and len(typed) == 1 and "delim" not in self.options:
            more["delim"] = "','"  # or DuckDB would look for one inside the values
        # Left to find the header, DuckDB would drop the rows above a later, wider one.
        starts_at_top = form == "csv" and (checks_header or not can_reopen) and len(typed) > 1
        if starts_at_top and "skip" not in self.options:
            more["skip"] = "0"
        row = "row_number() OVER () + 1, ' (the header is row 1)'"
        place = _PLACES.get(form) or f"concat({holes.string_literal(self.path)}, ', row ', {row})"
        rows = f"SELECT *, {place} AS {PLACE} FROM {self.reader(**more)}"
        if form == "json" and can_reopen:
            rows = self._with_values_as_written(rows, typed, is_complete)
        if form in ("csv", "xlsx"):
            # Rows with nothing in them go, but only after they have been numbered.
            filled = "coalesce(UNPACK(nullif(trim(COLUMNS(* EXCLUDE {})::VARCHAR), '')))"
            rows = f"FROM ({rows})\n    WHERE length({filled.format(PLACE)}) > 0"
        if checks_header:
            check = self._header_check(form, {} if form == "json" else more)
            rows = f"{check}\n    UNION ALL BY NAME {rows}"
        elif can_reopen and form != "json" and self.columns:
            check = self._header_check(form, {"all_varchar": "true"})
            rows = f"FROM ({rows})\n    WHERE NOT EXISTS {check}"
        if not starts_at_top:
            return rows
        # After a blank first line, DuckDB gives the header as a row too.
        differs = " OR ".join(
            f"lower(trim({quote_identifier(name)}::VARCHAR)) IS DISTINCT FROM "
            + quote_string(name.lower())
            for name in typed
        )
        return f"FROM ({rows})\n    WHERE {differs}"

    def _without_totals(self, typed: Mapping[str, str]) -> str:
        """A WHERE clause. A row with only `Total` and numbers would double every sum."""
        columns = {f"{quote_identifier(n)}::VARCHAR": kind_of(t) for n, t in typed.items()}
        labels = [column for column, kind in columns.items() if kind not in NUMBERS]
        choice = self.options.get("total_rows")
        if choice == "keep" or len(labels) == len(columns):
            return ""
        if (first := next(iter(columns))) not in labels:
            labels.append(f"CASE WHEN {first} ILIKE '%total%' THEN {first} END")
        label = f"concat({', '.join(labels)})"
        is_total = f"regexp_full_match({label}, '(?i) *(grand |sub)?totals?:? *')"
        message = f"concat({PLACE}, ' has a row of totals: `', {label}, '`')"
        outcome = "false" if choice == "skip" else f"error({message})"
        return f"\n  WHERE CASE WHEN {is_total} THEN {outcome} ELSE true END"

    def _with_values_as_written(self, rows: str, typed: Mapping[str, str], is_text: bool) -> str:
        """DuckDB reads the JSON number `1.10` as a float, so take it from the record's own text.

        Unless `is_text`, it has also guessed the columns' types, so take every value from there.
        """
        quoted = f"regexp_replace(etlx_record, {_UP_TO_A_NUMBER}, '\\1\"\\2\"', 'g')[:-3]"
        values = []
        for name, type_ in typed.items():
            column = quote_identifier(name)
            key = quote_string("/" + name.replace("~", "~0").replace("/", "~1"))
            value = column if is_text else f"(etlx_record ->> {key})"
            if keeps_more_than_a_float(type_):
                is_float = rf"regexp_full_match({value}, '-?\d+[.e][\de+-]+')"
                value = f"CASE WHEN {is_float} THEN {quoted} ->> {key} ELSE {value} END"
            if kind_of(type_) and value != column:
                values.append(f"{value} AS {column}")
        if not values:
            return rows
        records = self.reader().replace("read_json", "read_json_objects", 1)
        return (
            f"SELECT * EXCLUDE etlx_record REPLACE ({', '.join(values)})\n"
            f"    FROM ({rows}) POSITIONAL JOIN (SELECT json AS etlx_record FROM {records})"
        )

    def _header_check(self, form: str, more: dict[str, str]) -> str:
        """No rows, but every column, so that an empty file has them too. A wrong header fails."""
        if form == "csv" and "skip" not in self.options:
            more = more | {"skip": "0"}
        path, names = holes.string_literal(self.path), [name for name, _ in self.columns]
        # Given constants and no LIMIT, DuckDB would skip the check under a reader's WHERE.
        listed = ", ".join(
            f"{'min(column_name)' if kind_of(type_) else 'NULL'} AS {quote_identifier(name)}"
            for name, type_ in self.columns
        )
        wanted = f"[{', '.join(map(quote_string, names))}]"
        lower = f"[{', '.join(quote_string(name.lower()) for name in names)}]"
        if form == "json":
            # A key may be absent from every record, but not be there in another case.
            exact = f"count_if(list_contains({wanted}, column_name))"
            fits = f"{exact} = greatest(count_if(list_contains({lower}, lower(column_name))), 1)"
        else:
            fits = f"list_has_all(list(lower(column_name)), {lower})"
        if form in EMPTY_FILE_COLUMNS:
            fits += f" OR list(column_name) = ['{EMPTY_FILE_COLUMNS[form]}']"
        message = (
            f"concat({path}, ' should have the columns ', "
            f"{wanted}::VARCHAR, ', but has ', list(column_name)::VARCHAR)"
        )
        checks = f"WHEN NOT ({fits}) THEN error({message})"
        if form != "json":
            # DuckDB calls a second `a` `a_1`, which could also be a column's real name.
            cells = "[lower(trim(cell)) FOR cell IN list_value(UNPACK(COLUMNS(*)))]"
            cells = f"list_filter({cells}, lambda name: list_contains({lower}, name)) AS names"
            raw = self.reader(**more | {"header": "false"})
            top = f"(SELECT {cells} FROM {raw} LIMIT 1)"
            twice = f"concat({path}, ' has a column twice: ', names::VARCHAR)"
            repeats = f"CASE WHEN len(names) > list_unique(names) THEN error({twice}) END"
            checks += f" WHEN (SELECT {repeats} FROM {top}) THEN true"
        return (
            f"(SELECT {listed} FROM (DESCRIBE FROM {self.reader(**more)})\n"
            f"    HAVING CASE {checks} ELSE false END LIMIT 1)"
        )


def abridged(sql: str) -> str:
    """A plan's SQL with a plain call in place of each typed query, for the diff to analyse.

    The call holds a digest of the query, so it changes when a type or an option does.
    """

    def call(query: re.Match[str]) -> str:
        return f"{query[1]}({query[2]}, described = '{zlib.crc32(query[0].encode()):08x}')"

    return QUERY.sub(call, sql)


def _literal(value: Option) -> str:
    return quote_string(value) if isinstance(value, str) else str(value).lower()


def _struct(types: Mapping[str, str]) -> str:
    return f"{{{', '.join(f'{quote_string(k)}: {quote_string(v)}' for k, v in types.items())}}}"
