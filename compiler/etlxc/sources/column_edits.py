"""Edit `columns` in the text of an item's metadata, and leave every other character as it is."""

import json
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, ScalarNode

from etlxc.sources.outside import Columns
from etlxc.sql.names import fold_case

_PLAIN = re.compile(r"(?!(?i:null|true|false|yes|no|on|off)$)[^\W\d][\w./-]*( [\w./-]+)*")


class _Entry(NamedTuple):
    """One column, as ruamel's nodes. `type` is `None` if it has none."""

    name: Any
    type: Any
    # The mapping that holds its keys, if it has one.
    keys: Any
    start: int
    end: int


def scalar(value: str | bool, *, is_json: bool = False) -> str:
    is_plain = isinstance(value, str) and not is_json and _PLAIN.fullmatch(value)
    return str(value) if is_plain else json.dumps(value, ensure_ascii=False)


def columns_block(columns: Columns, indent: str = "") -> str:
    lines = (f"{indent}  - {_pairs(name=name, type=type_)}\n" for name, type_ in columns)
    return f"{indent}columns:\n{''.join(lines)}"


def with_columns(text: str, columns: Columns, *, is_json: bool = False) -> str:
    """`text` is YAML or JSON, and ends with a line break unless it is empty."""
    root = YAML(typ="safe", pure=True).compose(text)
    if root is None:
        return text + columns_block(columns)
    key, value = _pair(root, "columns")
    if value is not None and not isinstance(value, ScalarNode) and value.value:
        return _Editor(text, value, is_json).edited(columns)
    if key is None and not root.flow_style:
        return text + columns_block(columns, " " * root.start_mark.column)
    listed = ", ".join(_pairs(is_json=is_json, name=name, type=type_) for name, type_ in columns)
    if key is None:
        at, comma = root.start_mark.index + 1, ", " * bool(root.value)
        return f"{text[:at]}{scalar('columns', is_json=is_json)}: [{listed}]{comma}{text[at:]}"
    return _replaced(text, value, f"[{listed}]", key)


class _Editor:
    def __init__(self, text: str, columns: Any, is_json: bool) -> None:
        self._text, self._node, self._is_json = text, columns, is_json
        self._is_mapping = isinstance(columns, MappingNode)
        self._entries = [self._entry(each) for each in columns.value]
        self._keys = [fold_case(entry.name.value) for entry in self._entries]

    def edited(self, columns: Columns) -> str:
        return self._in_brackets(columns) if self._node.flow_style else self._in_lines(columns)

    def _entry(self, child: Any) -> _Entry:
        name, value = child if self._is_mapping else (child, child)
        start, end = name.start_mark.index, max(_end(name), _end(value))
        if isinstance(value, MappingNode):
            name = name if self._is_mapping else _pair(value, "name")[1]
            return _Entry(name, _pair(value, "type")[1], value, start, end)
        return _Entry(name, value if self._is_mapping else None, None, start, end)

    def _in_lines(self, columns: Columns) -> str:
        """A column takes the comments above it along. One that is gone stays, commented out."""
        text, entries = self._text, self._entries
        first = text.rfind("\n", 0, self._node.start_mark.index) + 1
        bounds = [first, *(text.index("\n", entry.end - 1) + 1 for entry in entries)]
        spans = dict(zip(self._keys, pairwise(bounds), strict=True))
        lead = " " * self._node.start_mark.column + ("" if self._is_mapping else "- ")
        wanted = {fold_case(name): (name, type_) for name, type_ in columns}
        chunks = []
        for key, column in wanted.items():
            if key in spans:
                chunks.append(self._updated(entries[self._keys.index(key)], column, *spans[key]))
            else:
                chunks.append(f"{lead}{self._new(*column)}\n")
        for position, (key, entry) in enumerate(zip(self._keys, entries, strict=True)):
            chunk = text[slice(*spans[key])]
            if key not in wanted and (_has_prose(entry) or "#" in chunk):
                chunks.insert(position, re.sub(r"(?m)^( *)(?=[^ #\n])", r"\1# ", chunk))
        return text[:first] + "".join(chunks) + text[bounds[-1] :]

    def _in_brackets(self, columns: Columns) -> str:
        """A column takes the comma and the comment after it along."""
        text, entries = self._text, self._entries
        gaps = [text[one.end : other.start] for one, other in pairwise(entries)]
        last_line = text[: entries[-1].start].rpartition("\n")[2]
        usual = f",\n{last_line}" if last_line.isspace() else ", "
        after = dict(zip(self._keys, [*gaps, usual], strict=True))
        old = dict(zip(self._keys, entries, strict=True))
        parts: list[str] = []
        for column in columns:
            entry = old.pop(key := fold_case(column[0]), None)
            own = self._updated(entry, column, entry.start, entry.end) if entry else ""
            parts += own or self._new(*column), after.get(key, usual)
        if parts and "#" not in parts[-1]:
            parts.pop()
        indent = " " * (self._node.start_mark.column + 1)
        for key, entry in old.items():
            if _has_prose(entry) or "#" in after[key]:
                lines = (text[entry.start : entry.end] + after[key]).strip().split("\n")
                parts += [*(f"\n{indent}# {line.strip()}" for line in lines), f"\n{indent}"]
        return text[: entries[0].start] + "".join(parts) + text[entries[-1].end :]

    def _new(self, name: str, type_: str) -> str:
        if self._is_mapping:
            return f"{self._scalar(name)}: {self._scalar(type_)}"
        return _pairs(is_json=self._is_json, name=name, type=type_)

    def _updated(self, entry: _Entry, column: tuple[str, str], start: int, end: int) -> str:
        """The text from `start` to `end`, with this entry's name and type changed."""
        text, (name, type_) = self._text, column
        if entry.keys is None and not self._is_mapping:
            text = _replaced(text, entry.name, self._new(name, type_))
        elif entry.type is None:
            text = self._with_type_key(entry, type_)
        elif entry.type.value != type_:
            key = entry.name if entry.keys is None else _pair(entry.keys, "type")[0]
            text = _replaced(text, entry.type, self._scalar(type_), key)
        elif entry.name.value != name:
            text = _replaced(text, entry.name, self._scalar(name))
        return text[start : end + len(text) - len(self._text)]

    def _with_type_key(self, entry: _Entry, type_: str) -> str:
        text, keys = self._text, entry.keys
        pair = f"{self._scalar('type')}: {self._scalar(type_)}"
        if not keys.value:
            return _replaced(text, keys, f"{{{pair}}}")
        at = _end(keys.value[0][1])
        if keys.flow_style:
            return f"{text[:at]}, {pair}{text[at:]}"
        at = text.index("\n", at - 1)
        return f"{text[:at]}\n{' ' * keys.start_mark.column}{pair}{text[at:]}"

    def _scalar(self, value: str) -> str:
        return scalar(value, is_json=self._is_json)


def _pairs(*, is_json: bool = False, **values: str) -> str:
    pairs = ([scalar(each, is_json=is_json) for each in pair] for pair in values.items())
    return f"{{{', '.join(map(': '.join, pairs))}}}"


def _pair(mapping: Any, name: str) -> Sequence[Any]:
    return next((pair for pair in mapping.value if pair[0].value == name), (None, None))


def _is_absent(node: Any) -> bool:
    return isinstance(node, ScalarNode) and node.start_mark.index == node.end_mark.index


def _end(node: Any) -> int:
    """The parser's own end of a block lies after the comments that follow it."""
    if isinstance(node, ScalarNode) or node.flow_style:
        return 0 if _is_absent(node) else int(node.end_mark.index)
    last = node.value[-1]
    return max(map(_end, last if isinstance(last, tuple) else [last]))


def _replaced(text: str, node: Any, new: str, key: Any = None) -> str:
    """An absent value has no place of its own, so it goes after its `key`."""
    if not _is_absent(node):
        return text[: node.start_mark.index] + new + text[node.end_mark.index :]
    at = key.end_mark.index
    return f"{text[:at]}: {new}{re.sub('^ *:', '', text[at:])}"


def _has_prose(entry: _Entry) -> bool:
    return bool(entry.keys) and any(
        key.value not in ("name", "type") for key, _ in entry.keys.value
    )
