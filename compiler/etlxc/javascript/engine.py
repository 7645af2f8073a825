"""An embedded QuickJS with no files, network, clock or randomness, and with limits."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import quickjs

from etlxc.diagnostics import Place, Problem, Span, codes, limits
from etlxc.diagnostics.redaction import redact
from etlxc.ir.document import Block

# `console.log`. With no handler set up, Python prints each line to standard error.
_console = logging.getLogger("etlxc.javascript")
# QuickJS gives all scripts one file name, so each gets its own range of line numbers instead.
_FIRST_BLOCK_LINE = 1_000
_FIRST_INCLUDE_LINE = 100_000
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


class Reply(msgspec.Struct):
    value: Any = None
    # A table's index, whether it is a dependency, and whether it is in another store.
    references: list[tuple[int, bool, bool]] = []
    logs: list[str] = []
    unknown: Unknown | None = None


class UnknownTableError(Exception):
    def __init__(self, unknown: Unknown, place: Place) -> None:
        self.unknown, self.place = unknown, place


class Engine:
    def __init__(
        self, settings: Mapping[str, Any], includes: Sequence[Block], place: Place
    ) -> None:
        context = quickjs.Context()
        context.set_memory_limit(limits.JAVASCRIPT_BYTES)
        context.set_time_limit(limits.JAVASCRIPT_SECONDS)
        context.set_max_stack_size(2**20)
        self._call = context.eval(Path(__file__).with_name("prelude.js").read_text("utf-8"))
        self._includes = _first_lines(includes, _FIRST_INCLUDE_LINE)
        self._exhausted: Problem | None = None
        modules = {
            block.file.path.removesuffix(".js"): "\n" * (line - 1) + block.text
            for line, block in self._includes
        }
        self.call({"settings": settings, "includes": modules}, place)

    @staticmethod
    def padded(blocks: Sequence[Block]) -> list[str]:
        """Blocks as the prelude wants them. It puts one line break after each."""
        texts = [block.text for block in blocks]
        return ["\n" * (_FIRST_BLOCK_LINE - 1) + texts[0], *texts[1:]] if texts else []

    def call(self, request: Mapping[str, Any], place: Place, blocks: Sequence[Block] = ()) -> Reply:
        """Send a request. An error outside every block and include is reported at `place`."""
        # Stop after one timeout, or an endless loop that every model calls would time out in each.
        if self._exhausted:
            raise self._exhausted
        try:
            return self._exchange(request)
        except quickjs.JSException as error:
            message = str(error).partition("\n    at ")[0].removesuffix("\nundefined")
            place = self._blame(str(error), blocks) or place
            # With no memory left, QuickJS cannot even make an error to throw.
            if label := _LIMITS.get(_OUT_OF_MEMORY if message.strip() == "null" else message):
                scripts = [*blocks, *(block for _, block in self._includes)]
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
        for line in reply.logs:
            _console.warning(redact(line))
        return reply

    def _blame(self, stack: str, blocks: Sequence[Block]) -> Span | None:
        scripts = _first_lines(blocks, _FIRST_BLOCK_LINE) + self._includes
        for line, column in (map(int, frame) for frame in _FRAME.findall(stack)):
            for first, block in scripts:
                lines = block.text.split("\n")
                if 0 <= line - first < len(lines):
                    start = block.offset_of(line - first, 0)
                    end = start + len(lines[line - first])
                    return block.span(min(start + column - 1, end), end)
        return None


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
