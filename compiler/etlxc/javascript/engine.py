"""An embedded QuickJS with no files, network, clock or randomness, and with limits."""

import logging
import re
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from operator import itemgetter
from pathlib import Path
from typing import Any

import msgspec
import quickjs

from etlxc.diagnostics import Place, Problem, Span, codes, limits
from etlxc.diagnostics.redaction import redact
from etlxc.ir.document import Block
from etlxc.ir.recorded import is_repeating
from etlxc.load.modules import Module, include_names

# `console.log`. With no handler set up, Python prints each line to standard error.
_console = logging.getLogger("etlxc.javascript")
# QuickJS gives all scripts one file name, so each gets its own range of line numbers instead.
_FIRST_BLOCK_LINE = 1_000
_FIRST_MODULE_LINE = 100_000
_FRAME = re.compile(r"<input>:(\d+):(\d+)")
_LOOP = re.compile(r"\b(?:while|for) *\(")
_OUT_OF_MEMORY = "InternalError: out of memory"
_LIMITS = {
    "InternalError: interrupted": f"this ran for more than {limits.JAVASCRIPT_SECONDS} seconds",
    _OUT_OF_MEMORY: f"this took more than {limits.JAVASCRIPT_BYTES // 2**20} MiB",
}


class Unknown(msgspec.Struct):
    """A `ref` that matched no table, or several."""

    name: str
    candidates: list[int]


class DefinedSql(msgspec.Struct):
    # Its number within its file.
    sql: int
    stack: str


class Defined(msgspec.Struct):
    """An action, as `actions.js` gives it. A stack tells where its call stands."""

    config: dict[str, Any]
    stack: str
    body: list[DefinedSql]
    pre: list[DefinedSql]
    post: list[DefinedSql]
    where: list[DefinedSql]
    inputs: dict[str, DefinedSql]


class Reply(msgspec.Struct):
    value: Any = None
    # The value is SQL that a `.js` file gave an action.
    is_generated: bool = False
    actions: list[Defined] = []
    # A table's index, then `depends`, `is_foreign` and `with_assertions` as in `Reference`.
    references: list[tuple[int, bool, bool, bool | None]] = []
    logs: list[str] = []
    # The names of tables that it looked up, found or not.
    asked: list[str] = []
    unknown: Unknown | None = None
    has_read_clock: bool = False
    has_replaced_ref: bool = False


class UnknownTableError(Exception):
    def __init__(self, unknown: Unknown, place: Place) -> None:
        self.unknown, self.place = unknown, place


class Engine:
    def __init__(
        self,
        settings: Mapping[str, Any],
        modules: Mapping[str, Module],
        now: datetime | None,
        on_clock_read: Callable[[], None],
        on_look_up: Callable[[str], object],
        place: Place,
    ) -> None:
        self._on_clock_read, self._on_look_up = on_clock_read, on_look_up
        # Whether `ref` or `resolve` has ever been anything but the built-in.
        self.has_replaced_ref = False
        context = quickjs.Context()
        context.set_memory_limit(limits.JAVASCRIPT_BYTES)
        context.set_time_limit(limits.JAVASCRIPT_SECONDS)
        context.set_max_stack_size(2**20)
        prelude, *parts = map(_script, ("prelude", "clock", "realms", "actions", "changes"))
        self._call = context.eval(f"({prelude})({', '.join(parts)})")
        self._exhausted: Problem | None = None
        code = [Block(m.file, 0, m.file.text, "js") for m in modules.values() if m.is_code]
        self._modules = _first_lines(code, _FIRST_MODULE_LINE)
        lines = {block.file.path: line for line, block in self._modules}
        # A module with no line is JSON. A file with no text is no module, but calls `require`.
        sources = {
            path: {
                "text": module.file.text if module.is_code else module.data,
                "line": lines.get(path),
                "requires": module.requires,
            }
            for path, module in modules.items()
        }
        moment = now and now.replace(tzinfo=now.tzinfo or UTC)
        start = {
            "settings": settings,
            "modules": sources,
            "includes": include_names(modules),
            "now": moment and round(moment.timestamp() * 1000),
        }
        self.call(start, place)

    @staticmethod
    def padded(blocks: Sequence[Block]) -> list[str]:
        """Blocks as the prelude wants them. It puts one line break after each."""
        texts = [block.text for block in blocks]
        return ["\n" * (_FIRST_BLOCK_LINE - 1) + texts[0], *texts[1:]] if texts else []

    def call(self, request: Mapping[str, Any], place: Place, blocks: Sequence[Block] = ()) -> Reply:
        """Send a request. An error outside every block and module is reported at `place`."""
        # Stop after one timeout, or an endless loop that every model calls would time out in each.
        if self._exhausted and not is_repeating.get():
            raise self._exhausted
        try:
            return self._exchange(request)
        except quickjs.JSException as error:
            message = str(error).partition("\n    at ")[0].removesuffix("\nundefined")
            place = self.blame(str(error), blocks) or place
            # With no memory left, QuickJS cannot even make an error to throw.
            if label := _LIMITS.get(_OUT_OF_MEMORY if message.strip() == "null" else message):
                scripts = [*blocks, *(block for _, block in self._modules)]
                if message != _OUT_OF_MEMORY:
                    place = _next_loop(place.locate(), scripts)
                self._exhausted = Problem(
                    codes.OVER_LIMIT, place, label, "look for an endless loop"
                )
                raise self._exhausted from error
            if unknown := self._exchange({"explain": True}).unknown:
                raise UnknownTableError(unknown, place) from error
            raise Problem(codes.JAVASCRIPT_ERROR, place, message[:500]) from error
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise Problem(codes.JAVASCRIPT_ERROR, place, "this gives no plain value") from error

    def _exchange(self, request: Mapping[str, Any]) -> Reply:
        reply = msgspec.json.decode(self._call(msgspec.json.encode(request).decode()), type=Reply)
        self.has_replaced_ref |= reply.has_replaced_ref
        if reply.has_read_clock:
            self._on_clock_read()
        for name in reply.asked:
            self._on_look_up(name)
        for line in reply.logs:
            _console.warning(redact(line))
        return reply

    def blame(self, stack: str, blocks: Sequence[Block] = ()) -> Span | None:
        """The innermost line of a stack trace that is the author's, and not a package's."""
        own = _first_lines(blocks, _FIRST_BLOCK_LINE)
        for line, column in (map(int, frame) for frame in _FRAME.findall(stack)):
            scripts = own if line < _FIRST_MODULE_LINE else self._modules
            if not (after := bisect_right(scripts, line, key=itemgetter(0))):
                continue
            first, block = scripts[after - 1]
            lines = block.text.split("\n")
            if line - first < len(lines) and "node_modules/" not in block.file.path:
                start = block.offset_of(line - first, 0)
                end = start + len(lines[line - first])
                return block.span(min(start + column - 1, end), end)
        return None


def _script(name: str) -> str:
    return Path(__file__).with_name(f"{name}.js").read_text("utf-8")


def _next_loop(span: Span, blocks: Sequence[Block]) -> Span:
    """Guess where an endless loop is. QuickJS may report only the function around it."""
    ends = [block.start + len(block.text) for block in blocks if block.file is span.file]
    end = min((end for end in ends if end >= span.start), default=span.start)
    line_start = span.file.line_bounds(span.file.line_at(span.start))[0]
    loop = _LOOP.search(span.file.text, line_start, end)
    return Span(span.file, *loop.span()) if loop else span


def _first_lines(blocks: Sequence[Block], line: int) -> list[tuple[int, Block]]:
    numbered = []
    for block in blocks:
        numbered.append((line, block))
        line += block.text.count("\n") + 1
    return numbered
