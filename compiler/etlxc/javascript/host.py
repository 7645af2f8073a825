"""What JavaScript can see of the project. The engine starts only when something needs it."""

import re
from collections.abc import Mapping
from itertools import count
from typing import TYPE_CHECKING, Any

from etlxc.diagnostics import Place, Problem, codes, did_you_mean
from etlxc.ir.code import Code
from etlxc.ir.document import Block
from etlxc.ir.targets import Reference, Target
from etlxc.javascript.scanning import INTERPOLATION, SqlScanner, end_of_code
from etlxc.load.project import Project
from etlxc.sql import holes
from etlxc.sql.text import Edit, SqlText

if TYPE_CHECKING:
    from etlxc.javascript.engine import Engine, Reply

_INTERPOLATION = re.compile(INTERPOLATION)


class Host:
    def __init__(self, project: Project, settings: Mapping[str, Any]) -> None:
        self.targets: list[Target] = []
        # Any item may come to evaluate JavaScript, through a QueryDoc's `js` block or a `${...}`.
        self.may_run_anywhere = False
        self._project = project
        self._settings = settings
        self._includes: list[Block] | None = None
        self._engine: Engine | None = None
        self._targets_sent = 0
        self._scopes: dict[Code, int] = {}
        self._numbers = count(1)

    def read_includes(self) -> None:
        """Read `includes/` now: the sandbox forbids reading files after the declare pass."""
        if self._includes is None:
            self._includes = []
            for name in self._project.names_in("includes", "**/*.js"):
                file = self._project.read(name)
                self._includes.append(Block(file, 0, file.text, "js"))

    def evaluate(self, code: Code, place: Place, **request: object) -> "Reply":
        from etlxc.javascript.engine import Engine, UnknownTableError

        if self._engine is None:
            self._engine = Engine(self._settings, self._includes or [], place)
        if self._targets_sent < len(self.targets):
            new = list(enumerate(self.targets))[self._targets_sent :]
            self._engine.call(
                {"tables": [t.for_javascript() | {"index": i} for i, t in new]}, place
            )
            self._targets_sent = len(self.targets)
        if code not in self._scopes:
            request["open"] = {
                "blocks": Engine.padded(code.blocks),
                "self": code.target and code.target.for_javascript(),
                "incremental": code.incremental,
            }
        request["scope"] = number = self._scopes.get(code) or next(self._numbers)
        try:
            reply = self._engine.call(request, place, code.blocks)
        except UnknownTableError as error:
            raise self._unknown(error.unknown.name, error.unknown.candidates, error.place) from None
        self._scopes[code] = number
        return reply

    def _unknown(self, name: str, candidates: list[int], place: Place) -> Problem:
        if candidates:
            where = " and ".join(self.targets[i].place.locate().describe() for i in candidates)
            advice = "name the schema too: `ref(schema, name)`"
            return Problem(codes.AMBIGUOUS, place, f"`{name}` is declared at {where}", advice)
        otherwise = "declare an outside table in a SOURCES section, or as a `declaration`"
        advice = did_you_mean(name, {target.name for target in self.targets} - {name}, otherwise)
        return Problem(codes.UNKNOWN_REF, place, f"no active model or source is `{name}`", advice)

    def interpolate(self, code: Code, sql: SqlText, references: list[Reference]) -> SqlText:
        """Replace each `${...}`, and add what it refers to."""
        if code.blocks:
            references += self._references(self.evaluate(code, code.blocks[-1]), sql)
        if "${" not in sql.text:
            return sql
        edits = []
        scanner = SqlScanner(sql.text)
        for match in scanner.marks(_INTERPOLATION):
            if match[0].startswith("\\"):
                edits.append(Edit(match.start(), match.start() + 1, ""))
                continue
            end = end_of_code(sql.text, match.end())
            place = sql.slice(match.start(), match.end() if end is None else end + 1)
            if end is None:
                advice = "close it with `}`, or write `\\${` for the text itself"
                raise Problem(codes.JAVASCRIPT_ERROR, place, "this is not closed", advice)
            reply = self.evaluate(code, place, expression=sql.text[match.end() : end])
            if "\0" in reply.value or not holes.is_well_marked(reply.value):
                raise Problem(
                    codes.JAVASCRIPT_ERROR, place, "this gives something that is not text"
                )
            references += self._references(reply, place)
            edits.append(Edit(match.start(), end + 1, reply.value))
            scanner.skip_to(end + 1)
        return sql.edit(edits)

    def _references(self, reply: "Reply", place: Place) -> list[Reference]:
        return [
            Reference(self.targets[index], depends, is_foreign, place)
            for index, depends, is_foreign in reply.references
        ]
