"""Expand SQL as the resolve pass does, but with no JavaScript, so that it is always quick."""

import re
from collections.abc import Iterator
from itertools import groupby

from etlxc.diagnostics import Report
from etlxc.ir.code import Code
from etlxc.ir.effects import AnalysedJob
from etlxc.ir.scope import Scope, Source
from etlxc.ir.targets import Reference
from etlxc.javascript.scanning import end_of_code
from etlxc.lsp.worker.parts import Part
from etlxc.lsp.worker.snapshot import Snapshot, statements_of
from etlxc.lsp.worker.words import authors_texts, quoted
from etlxc.passes.resolve.expansion import Expansion
from etlxc.sql.text import Edit, SqlText

_CALL_OF_REF = re.compile(r"\$\{\s*(?:ctx\.)?(?:ref|resolve)\(([^()]*)\)\s*\}")
_STRING = re.compile(r"""(?:(?P<key>\w+)\s*:\s*)?["'`](?P<text>[^"'`]*)["'`]""")


def interpolations(text: str) -> Iterator[tuple[int, int]]:
    """Where each outermost `${...}` starts and ends."""
    position = 0
    while (start := text.find("${", position)) >= 0 and (end := end_of_code(text, start + 2)):
        yield start, (position := end + 1)


class Expander:
    def __init__(self, part: Part, jobs: list[AnalysedJob], snapshot: Snapshot) -> None:
        """`jobs` are those that used the part in the last compile."""
        self._part = part
        # For each `${...}`, what it gave then. An incremental model evaluates it twice.
        self.values: dict[str, list[str]] = {}
        for effects in (each for job in jobs for each in statements_of(job)):
            for sql in authors_texts(effects.statement.sql):
                self._note_values(sql)
        known = next((script.scope for job in jobs for script in job.job.scripts()), None)
        self.dialect = known.dialect if known else snapshot.dialect
        own = tuple(each.heading.blocks for each in (part, part.section) if each)
        self._scope = Scope(
            part.heading.title,
            part.file.path,
            snapshot.library,
            Code(self, is_on=True),
            (*own, *(known.blocks if known else ())),
            known.placeholders if known else {"table": part.heading.title},
            known.own_keys if known else {},
        )

    def _note_values(self, sql: SqlText) -> None:
        inserted = groupby(sql.pieces, lambda p: (id(p.source), p.offset) if p.stands_for else None)
        for key, group in inserted:
            pieces = list(group)
            text, start = pieces[0].source.text, pieces[0].offset
            if key and text.startswith("${", start) and (end := end_of_code(text, start + 2)):
                values = self.values.setdefault(text[start : end + 1], [])
                value = "".join(piece.text for piece in pieces)
                values += [value] * (value not in values)

    def whole(self, source: Source) -> str:
        return Expansion(Report()).expand(source, self._scope, self._part.extent).text

    def stretch(self, sql: SqlText) -> str:
        return Expansion(Report()).expand_part(sql, self._scope, self._part.querydoc).text

    def interpolate(self, code: Code, sql: SqlText, references: list[Reference]) -> SqlText:
        found = interpolations(sql.text)
        return sql.edit(
            [Edit(start, end, self._value(sql.text[start:end])) for start, end in found]
        )

    def _value(self, code: str) -> str:
        if code in self.values:
            return self.values[code][0]
        if call := _CALL_OF_REF.fullmatch(code):
            # In `ref({name: "t", schema: "s"})` the name may come first.
            parts = sorted(_STRING.finditer(call[1]), key=lambda part: part["key"] == "name")
            return ".".join(quoted(part["text"], self.dialect) for part in parts)
        return quoted(self._part.heading.title, self.dialect) if "self()" in code[:12] else ""
