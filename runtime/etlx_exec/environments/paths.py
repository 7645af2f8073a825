"""Edit the paths that a statement reads, so that it finds the environment's files."""

import glob
import re
from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import PurePath

import duckdb

from etlx_exec.environments.filenames import kept_out_of_stars, names_hidden_column
from etlx_exec.environments.files import Files
from etlx_exec.environments.macros import READERS, Macros, macros_in, path_arguments
from etlx_exec.statements.catalog import Connection
from etlx_exec.statements.references import Reference
from etlx_exec.statements.tokens import Edit, Tokens, edited
from etlx_plan.filling import quote_identifier, quote_string
from etlx_stores import Refused

_NAME_COLUMNS = {
    "glob": "file",
    **dict.fromkeys(("read_text", "read_blob"), "filename"),
    **{
        f"parquet_{each}": "file_name"
        for each in ("metadata", "file_metadata", "kv_metadata", "schema", "bloom_probe")
    },
}
_LIKE_A_PATH = re.compile(r"[\w*][./][\w*]")


class PathRewriter:
    """`reading` gives the path to read in place of another."""

    def __init__(
        self,
        link: Connection,
        files: Files,
        reading: Callable[[str], str],
        may_have_macros: Callable[[], bool],
    ) -> None:
        self._link = link
        self._files = files
        self._reading = reading
        self._may_have_macros = may_have_macros
        self._listed: tuple[Tokens | None, Macros] = None, {}

    def in_name(self, tokens: Tokens, reference: Reference) -> Iterator[Edit]:
        """For `FROM 'a.csv'` and `FROM a.csv`."""
        path, folders = ".".join(reference.parts), dict[str, str]()
        start, end = tokens.starts[reference.start], tokens.ends[reference.end - 1]
        edits: list[Edit] = []
        if not reference.parts:
            edits += self._in_expression(tokens, reference.start, reference.start + 1, folders)
            path = tokens.sql[start + 1 : end - 1]
        elif "." in path and (own := self._reading(path)) != path:
            folders[_folder(own)] = _folder(path)
            edits.append((start, end, quote_string(own)))
        alias = PurePath(path).name.partition(".")[0] or path
        yield from self._with_written_names(tokens, reference, edits, folders, alias, "")

    def in_call(self, tokens: Tokens, call: Reference) -> Iterator[Edit]:
        function = call.parts[-1].lower()
        arguments = tokens.items(tokens.find({"("}, call.start, call.end))
        if function in self._macros(tokens) or not arguments:
            return
        if function.startswith(READERS):
            folders: dict[str, str] = {}
            edits = list(self._in_expression(tokens, *arguments[0], folders))
            column = _name_column(tokens, function, arguments[1:])
            yield from self._with_written_names(tokens, call, edits, folders, function, column)
            return
        for start, end in arguments:  # such as that of `query_table`
            is_string = end - start == 1 and start in tokens.strings
            if is_string and _LIKE_A_PATH.search(tokens.text(start, end)):
                yield from self._in_expression(tokens, start, end, {})

    def in_macro_calls(self, tokens: Tokens) -> Iterator[Edit]:
        for span, is_value in path_arguments(tokens, self._macros(tokens)):
            if not span:
                raise Refused("in an environment, a macro's path cannot be left to its default")
            edits = list(self._in_expression(tokens, *span, {}))
            if edits and is_value:
                raise Refused("a macro uses a path as a value too, and would see the environment's")
            yield from edits

    def _macros(self, tokens: Tokens) -> Macros:
        """Listing them is slow, so it is done at most once for a statement."""
        if not (self._may_have_macros() and self._files.has_any() and "(" in tokens.words):
            return {}
        if self._listed[0] is not tokens:
            self._listed = tokens, macros_in(self._link)
        return self._listed[1]

    def _with_written_names(
        self,
        tokens: Tokens,
        reader: Reference,
        edits: list[Edit],
        folders: dict[str, str],
        alias: str,
        column: str,
    ) -> Iterator[Edit]:
        """The edits of a reader's path, and those that give its `column` the paths as written."""
        start, end = tokens.starts[reader.start], tokens.ends[reader.end - 1]
        source = edited(tokens.sql[:end], edits)[start:] if edits else ""
        if not (edits and (column or self._shows_hidden_column(tokens, reader, source))):
            yield from edits
            return
        value = column or "filename"
        for own in sorted(folders, key=len, reverse=True):
            value = f"replace({value}, {quote_string(own)}, {quote_string(folders[own])})"
        columns = f"* REPLACE ({value} AS {column})" if column else f"*, {value} AS filename"
        named = "" if reader.has_alias else f" AS {quote_identifier(alias)}"
        yield start, end, f"(SELECT {columns} FROM {source}){named}"
        if not column:
            yield from kept_out_of_stars(tokens, reader, _alias(tokens, reader) or alias)

    def _shows_hidden_column(self, tokens: Tokens, reader: Reference, source: str) -> bool:
        return (
            names_hidden_column(tokens, reader)
            and self._link.can_bind(f"SELECT filename FROM {source}")
            and all(c.name.lower() != "filename" for c in self._link.bind(f"FROM {source}"))
        )

    def _in_expression(
        self, tokens: Tokens, start: int, end: int, folders: dict[str, str]
    ) -> Iterator[Edit]:
        """For a path, a glob or a list of them. `folders` gets each new folder with the old one."""
        query = f"SELECT {tokens.text(start, end)}"
        if end - start > 1 or start not in tokens.strings:
            # A bare name is a macro's parameter, whose argument is edited in the call.
            if tokens.dotted(start)[1] == end or not self._files.has_any():
                return
            if not self._link.can_bind(query):
                raise Refused("a macro computes a path, so it would miss the environment's files")
        [(value,)] = self._link.fetch(query)
        paths = value if isinstance(value, list) else [value]
        if not all(isinstance(path, str) for path in paths):
            return
        if (own := list(map(self._reading, paths))) != paths:
            folders |= {_folder(a): _folder(b) for a, b in zip(own, paths, strict=True) if a != b}
            listed = ", ".join(map(quote_string, own))
            text = f"[{listed}]" if isinstance(value, list) else listed
            yield tokens.starts[start], tokens.ends[end - 1], text


def _name_column(tokens: Tokens, function: str, options: list[tuple[int, int]]) -> str:
    """The reader's column of file names, if it has one."""
    for start, end in options:
        if tokens.name(start).lower() == "filename" and tokens.word(end - 1) not in ("FALSE", "0"):
            name = tokens.text(end - 1, end).strip()[1:-1]
            return quote_identifier(name) if end - 1 in tokens.strings else "filename"
    return _NAME_COLUMNS.get(function, "")


def _alias(tokens: Tokens, reference: Reference) -> str:
    if tokens.word(reference.start - 1) == ":":
        return tokens.name(reference.start - 2)
    return tokens.name(reference.end + (tokens.word(reference.end) == "AS")) * reference.has_alias


def _folder(pattern: str) -> str:
    """The folders that a path or a glob begins with.

    >>> _folder("out/2024/*/a.csv"), _folder("a.csv")
    ('out/2024/', '')
    """
    if glob.has_magic(pattern.partition("/")[0]) and duckdb.__version__.startswith("1."):
        return "./"  # DuckDB 1 puts this before what it finds in the working folder
    fixed = takewhile(lambda part: not glob.has_magic(part), pattern.split("/")[:-1])
    return "".join(f"{part}/" for part in fixed)
