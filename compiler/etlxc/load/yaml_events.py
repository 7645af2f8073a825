"""Build values from the events of ruamel's C parser, keeping text as the author typed it.

ruamel's own constructor would make `2025-03-01` a date, `1.10` the number 1.1 and `{YYYYMMDD}` a
mapping.
"""

import re
from typing import Any

from _ruamel_yaml import CParser
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import (
    AliasEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    StreamEndEvent,
)

from etlxc.diagnostics import Problem, codes, limits
from etlxc.ir.document import Block
from etlxc.load.yaml_scalars import typed

# Indentation, a key with its colon, a list with no quotes in it, and the end of the line.
_LAYOUT = re.compile(r"""^[\s-]*(?:[\w.-]+\s*:\s+(?:[\[{][^"']*$)?)?|(?<!\s)\s+$""")
_KEY_AND_VALUE = re.compile(r"\s*(?:- +)?(?:[\w-]+: +|(?<=- ))(\S.*?)\s*")


def parse_yaml(block: Block) -> object:
    try:
        return _Builder(block).document()
    except MarkedYAMLError as error:
        raise _syntax_problem(block, error) from error
    except YAMLError as error:
        raise Problem(codes.BAD_METADATA, block, str(error).partition("\n")[0]) from error


def _with_plain_spaces(text: str) -> str:
    """Read a pasted no-break space as the space that it looks like, except inside a value."""
    if "\xa0" not in text:
        return text
    lines, scalar_indent = [], None
    for line in text.split("\n"):
        indent = len(line) - len(line.lstrip(" -"))
        if scalar_indent is None or (line.strip() and indent <= scalar_indent):
            line = _LAYOUT.sub(lambda match: match[0].replace("\xa0", " "), line)
            opens_scalar = re.search(r":\s+[|>][+\d-]*\s*$", line)
            scalar_indent = len(line) - len(line.lstrip(" -")) if opens_scalar else None
        lines.append(line)
    return "\n".join(lines)


class _Builder:
    def __init__(self, block: Block) -> None:
        self._block = block
        self._next = CParser(_with_plain_spaces(block.text)).get_event
        # Each anchor's value, with its size and depth as written out.
        self._anchors: dict[str, tuple[object, int, int]] = {}
        self._size = self._deepest = 0

    def document(self) -> object:
        self._next()
        if type(self._next()) is StreamEndEvent:
            return None
        value = self._value(self._next(), 0)
        self._next()
        if type(event := self._next()) is not StreamEndEvent:
            label = "a second YAML document starts here"
            raise Problem(
                codes.BAD_METADATA, self._block.span_of_yaml(event), label, "remove the `---`"
            )
        return value

    def _value(self, event: Any, depth: int) -> object:
        kind, size = type(event), self._size
        if kind is ScalarEvent:
            text = event.value
            value = text if event.style or event.tag else typed(text)
            self._size += 1 + len(text) // 64
        elif kind is AliasEvent:
            return self._alias(event, depth)
        else:
            self._size += 1
            self._reach(event, depth)
            read = self._mapping if kind is MappingStartEvent else self._sequence
            value = read(event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size, max(self._deepest - depth, 0)
        return value

    def _reach(self, event: Any, depth: int) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > limits.METADATA_DEPTH:
            label = f"values are nested more than {limits.METADATA_DEPTH} deep"
            raise Problem(codes.OVER_LIMIT, self._block.span_of_yaml(event), label)

    def _alias(self, event: Any, depth: int) -> object:
        if event.anchor not in self._anchors:
            label = f"no value above it in this block has the anchor `&{event.anchor}`"
            advice = "put the value in quotes if it is text"
            raise Problem(codes.BAD_METADATA, self._block.span_of_yaml(event), label, advice)
        value, size, height = self._anchors[event.anchor]
        self._reach(event, depth + height)
        self._size += size
        if self._size > limits.METADATA_VALUES:
            label = f"aliases expand to more than {limits.METADATA_VALUES:,} values"
            raise Problem(codes.OVER_LIMIT, self._block.span_of_yaml(event), label)
        return value

    def _sequence(self, start: Any, depth: int) -> object:
        values = []
        while type(event := self._next()) is not SequenceEndEvent:
            values.append(self._value(event, depth))
        if start.flow_style:
            match values:
                case [[str(name)]]:
                    return f"[[{name}]]"
        return values

    def _mapping(self, start: Any, depth: int) -> object:
        values: dict[str, object] = {}
        merged: dict[str, object] = {}
        while type(key := self._next()) is not MappingEndEvent:
            if type(key) is not ScalarEvent:
                advice = "put the whole value in quotes"
                raise Problem(
                    codes.BAD_METADATA, self._block.span_of_yaml(key), "a key must be text", advice
                )
            if key.value in values:
                label = f"`{key.value}` is given twice"
                raise Problem(
                    codes.BAD_METADATA, self._block.span_of_yaml(key), label, "remove one"
                )
            value = self._value(self._next(), depth)
            if key.value == "<<":
                merged = self._merge(key, value) | merged
            else:
                values[key.value] = value
        if start.flow_style and list(values.values()) == [None]:
            placeholder = f"{{{next(iter(values))}}}"
            if placeholder in self._block.text:
                return placeholder
        return merged | values if merged else values

    def _merge(self, key: Any, value: object) -> dict[str, object]:
        merged: dict[str, object] = {}
        for mapping in value if isinstance(value, list) else [value]:
            if not isinstance(mapping, dict):
                raise Problem(
                    codes.BAD_METADATA, self._block.span_of_yaml(key), "only mappings can be merged"
                )
            merged = mapping | merged
        return merged


def _syntax_problem(block: Block, error: Any) -> Problem:
    unfinished = "end of stream" in error.problem or "expected ':'" in error.problem
    mark = error.context_mark if unfinished and error.context_mark else error.problem_mark
    offset = block.offset_of(mark.line, mark.column)
    line = block.text[offset - mark.column :].partition("\n")[0]
    advice = "check the indentation and the quotes"
    if "\t" in line[: mark.column + 1] or ":\xa0" in block.text or "\xa0" in line:
        advice = "YAML needs plain spaces here, not tabs or no-break spaces"
    elif line.startswith("```"):
        advice = "remove this line: a fence belongs in Markdown, not in YAML"
    elif "escape" in error.problem or "hexdecimal" in error.problem:
        advice = "use single quotes, in which a backslash is just a backslash"
    elif (match := _KEY_AND_VALUE.fullmatch(line)) and mark.column >= match.start(1):
        advice = "quote the value: put all of it in one pair of quotes"
    return Problem(codes.BAD_METADATA, block.span(offset, offset + 1), error.problem, advice)
