"""What JavaScript can see of the project. The engine starts only when something needs it."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import count
from typing import TYPE_CHECKING, Any

from etlxc.diagnostics import Place, Problem, SourceFile, Span, codes, did_you_mean
from etlxc.ir.code import Code
from etlxc.ir.document import Block
from etlxc.ir.questions import UNRECORDABLE, digest
from etlxc.ir.targets import Reference, Target
from etlxc.javascript.scanning import INTERPOLATION, SqlScanner, end_of_code
from etlxc.javascript.tables import Tables, described
from etlxc.load.modules import Module, include_names, read_modules
from etlxc.load.project import Project
from etlxc.sql import holes
from etlxc.sql.text import Edit, Piece, SqlText

if TYPE_CHECKING:
    from etlxc.javascript.engine import Defined, Engine, Reply

_INTERPOLATION = re.compile(INTERPOLATION)
# How far ahead, in characters, the next line of generated SQL is looked for in its source.
_NEARBY = 2000


class Host:
    def __init__(self, project: Project, settings: Mapping[str, Any], now: datetime | None) -> None:
        self.targets: list[Target] = []
        # Any item may come to evaluate JavaScript, through a QueryDoc's `js` block or a `${...}`.
        self.may_run_anywhere = False
        self._project = project
        self._settings = settings
        self._now = now
        self._modules: dict[str, Module] | None = None
        # Whether `digest` has covered them.
        self._are_modules_digested = False
        self._have_includes_run = False
        self._engine: Engine | None = None
        self.tables = Tables(self.targets, project.questions)
        # The item that was evaluated last, and its scopes. The engine keeps no other item's state.
        self._owner: object = None
        self._is_new_owner = False
        self._scopes: dict[Code, int] = {}
        self._numbers = count(1)
        project.questions.answerers["clock"] = self._read_clock

    def read_includes(self) -> None:
        """Read all modules now: the sandbox forbids reading files after the declare pass."""
        if not self._are_modules_digested:
            self._project.questions.note(UNRECORDABLE)
        if self._modules is None:
            self._modules = {}  # so that a fault is reported once
            self._modules = read_modules(self._project)

    def digest(self) -> bytes:
        """Of all that any item's JavaScript can see, besides the tables and the clock."""
        self._are_modules_digested = self._modules is not None
        modules = [
            (path, module.requires, module.file.text if module.is_code else module.data)
            for path, module in sorted((self._modules or {}).items())
            if module.is_code or module.requires or module.data is not None
        ]
        return digest(repr(self._settings), modules, self.may_run_anywhere, self._have_includes_run)

    def _read_clock(self) -> bytes:
        self._project.note_clock_read()
        return digest(str(self._now))

    def run_includes(self) -> None:
        """As Dataform does first, for the globals that they may set."""
        self.read_includes()
        self._have_includes_run = True
        for path in include_names(self._modules or ()).values():
            self._call({"share": path}, Span(self._project.read(path)), ())

    def define(self, file: SourceFile) -> "list[Defined]":
        """Run a `.js` file, and give the actions that it defines."""
        self.read_includes()
        return self._call({"define": file.path}, Span(file), ()).actions

    def place_of(self, stack: str, file: SourceFile) -> Span:
        return self._started(Span(file)).blame(stack) or Span(file)

    def evaluate(self, code: Code, place: Place, **request: object) -> "Reply":
        engine = self._started(place)
        if news := self.tables.news():
            engine.call(news, place)
        self._turn_to(code)
        request["isNewOwner"], self._is_new_owner = self._is_new_owner, False
        if code not in self._scopes:
            request["open"] = {
                "blocks": engine.padded(code.blocks),
                "file": (code.target.place if code.target else place).locate().file.path,
                "self": code.target and described(code.target),
                "incremental": code.incremental,
                "dialect": code.dialect if code.dialect == "bigquery" else "",
            }
        request["scope"] = number = self._scopes.get(code) or next(self._numbers)
        reply = self._call(request, place, code.blocks)
        self._scopes[code] = number
        return reply

    def _turn_to(self, code: Code) -> None:
        if (owner := code.target or code) is not self._owner:
            self._owner, self._scopes, self._is_new_owner = owner, {}, True

    def _started(self, place: Place) -> "Engine":
        if self._engine is None:
            from etlxc.javascript.engine import Engine

            self._engine = Engine(
                self._settings,
                self._modules or {},
                self._now,
                self._project.note_clock_read,
                self.tables.find,
                place,
            )
        return self._engine

    def _call(
        self, request: Mapping[str, object], place: Place, blocks: Sequence[Block]
    ) -> "Reply":
        from etlxc.javascript.engine import UnknownTableError

        try:
            reply = self._started(place).call(request, place, blocks)
        except UnknownTableError as error:
            found = [self.targets[index] for index in error.unknown.candidates]
            raise self.unknown(error.unknown.name, found, error.place) from None
        if reply.logs:
            self._project.questions.note(UNRECORDABLE)
        return reply

    def unknown(self, name: str, candidates: Sequence[Target], place: Place) -> Problem:
        if candidates:
            where = " and ".join(each.place.locate().describe() for each in candidates)
            advice = "name the schema too: `ref(schema, name)`"
            return Problem(codes.AMBIGUOUS, place, f"`{name}` is declared at {where}", advice)
        known = {each.action.written.name if each.action else each.name for each in self.targets}
        otherwise = "declare an outside table in a SOURCES section, or as a `declaration`"
        advice = did_you_mean(name, known - {name}, otherwise)
        return Problem(codes.UNKNOWN_REF, place, f"no active model or source is `{name}`", advice)

    def interpolate(self, code: Code, sql: SqlText, references: list[Reference]) -> SqlText:
        """Replace each `${...}`, and add what it refers to."""
        if code.blocks:
            references += self._references(self.evaluate(code, code.blocks[-1]), sql)
        if "${" not in sql.text:
            return sql
        edits = []
        scanner = SqlScanner(sql.text, code.dialect)
        for match in scanner.marks(_INTERPOLATION):
            if match[0].startswith("\\"):
                edits.append(Edit(match.start(), match.start() + 1, ""))
                continue
            end = end_of_code(sql.text, match.end())
            place = sql.slice(match.start(), match.end() if end is None else end + 1)
            if end is None:
                advice = "close it with `}`, or write `\\${` for the text itself"
                raise Problem(codes.JAVASCRIPT_ERROR, place, "this is not closed", advice)
            new = self._value_of(sql.text[match.end() : end], code, place, references)
            edits.append(Edit(match.start(), end + 1, new))
            scanner.skip_to(end + 1)
        return sql.edit(edits)

    def _value_of(
        self, expression: str, code: Code, place: Place, references: list[Reference]
    ) -> str | SqlText:
        if (
            code.target
            and not code.blocks
            and self._is_ref_built_in()
            and (found := self.tables.plain_call(expression, code.target, code.dialect))
        ):
            self._turn_to(code)
            references.append(Reference(found.target, found.depends, found.is_foreign, place))
            return found.sql
        reply = self.evaluate(code, place, expression=expression)
        if "\0" in reply.value or not holes.is_well_marked(reply.value):
            raise Problem(codes.JAVASCRIPT_ERROR, place, "this gives something that is not text")
        references += self._references(reply, place)
        sql: str = reply.value
        return _traced(sql, place.locate()) if reply.is_generated else sql

    def _is_ref_built_in(self) -> bool:
        """A project may put its own function in the place of `ref`, for instance in an include."""
        return not (self._engine.has_replaced_ref if self._engine else self._modules)

    def _references(self, reply: "Reply", place: Place) -> list[Reference]:
        return [
            Reference(self.targets[index], depends, is_foreign, place, with_assertions)
            for index, depends, is_foreign, with_assertions in reply.references
        ]


def _traced(sql: str, call: Span) -> SqlText:
    """SQL that a `.js` file made. Each line points to where it stands there, or else near it."""
    source = Block(call.file, 0, call.file.text)
    pieces, position = [], call.start
    for line in sql.splitlines(keepends=True) or [""]:
        text = line.rstrip()
        found = source.text.find(text, position, position + len(text) + _NEARBY)
        if found >= 0 and text:
            pieces.append(Piece(line, source, found))
            position = found + len(text)
        else:
            position += source.text.startswith("\n", position)
            pieces.append(Piece(line, source, position, "", 1))
    return SqlText(pieces)
