"""Edit the paths that a statement reads, so that it finds the environment's files."""

import glob
import re
from collections.abc import Callable, Iterator
from itertools import takewhile

from etlx_exec.environments.files import Files
from etlx_exec.statements.catalog import Connection
from etlx_exec.statements.references import Reference
from etlx_exec.statements.tokens import Edit, Tokens, edited
from etlx_plan.filling import quote_identifier, quote_string
from etlx_stores import Refused

_READERS = ("read_", "parquet_", "sniff_", "st_read", "delta_scan", "iceberg_", "glob")
_LIKE_A_PATH = re.compile(r"[\w*][./][\w*]")


class PathRewriter:
    """`reading` gives the path to read in place of another."""

    def __init__(self, link: Connection, files: Files, reading: Callable[[str], str]) -> None:
        self._link = link
        self._files = files
        self._reading = reading

    def in_name(self, tokens: Tokens, reference: Reference) -> Iterator[Edit]:
        """For `FROM 'a.csv'` and `FROM a.csv`."""
        path = ".".join(reference.parts)
        if not reference.parts:
            yield from self._in_expression(tokens, reference.start, reference.start + 1, {})
        elif "." in path and (own := self._reading(path)) != path:
            yield tokens.starts[reference.start], tokens.ends[reference.end - 1], quote_string(own)

    def in_call(self, tokens: Tokens, call: Reference) -> Iterator[Edit]:
        function = call.parts[-1].lower()
        arguments = tokens.items(tokens.find({"("}, call.start, call.end))
        if function.startswith(_READERS) and arguments:
            yield from self._in_reader(tokens, call, function, arguments)
            return
        for start, end in arguments:  # a macro may pass it on to a reader
            is_string = end - start == 1 and start in tokens.strings
            if is_string and _LIKE_A_PATH.search(tokens.text(start, end)):
                yield from self._in_expression(tokens, start, end, {})

    def _in_reader(
        self, tokens: Tokens, call: Reference, function: str, arguments: list[tuple[int, int]]
    ) -> Iterator[Edit]:
        """A column of file names is given the paths as the author wrote them."""
        folders: dict[str, str] = {}
        edits = list(self._in_expression(tokens, *arguments[0], folders))
        column = _name_column(tokens, function, arguments[1:])
        if not (edits and column):
            yield from edits
            return
        start, end = tokens.starts[call.start], tokens.ends[call.end - 1]
        reader = edited(tokens.sql[:end], edits)[start:]
        value = column
        for own in sorted(folders, key=len, reverse=True):
            value = f"replace({value}, {quote_string(own)}, {quote_string(folders[own])})"
        alias = "" if call.has_alias else f" AS {quote_identifier(function)}"
        yield start, end, f"(SELECT * REPLACE ({value} AS {column}) FROM {reader}){alias}"

    def _in_expression(
        self, tokens: Tokens, start: int, end: int, folders: dict[str, str]
    ) -> Iterator[Edit]:
        """For a path, a glob or a list of them. `folders` gets each new folder with the old one."""
        query = f"SELECT {tokens.text(start, end)}"
        if end - start > 1 or start not in tokens.strings:
            # A bare name is a macro's parameter, whose argument is edited in the call.
            if end - start == 1 or not self._files.has_any():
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
    return {"glob": "file", "read_text": "filename", "read_blob": "filename"}.get(function, "")


def _folder(pattern: str) -> str:
    """The folders that a path or a glob begins with.

    >>> _folder("out/2024/*/a.csv"), _folder("a.csv")
    ('out/2024/', '')
    """
    fixed = takewhile(lambda part: not glob.has_magic(part), pattern.split("/")[:-1])
    return "".join(f"{part}/" for part in fixed)
