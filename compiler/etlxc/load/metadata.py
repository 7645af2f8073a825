"""Read a metadata block in YAML, TOML or JSON."""

import json
import re
from contextlib import suppress
from typing import Any

from etlxc.diagnostics import Problem, codes, limits
from etlxc.ir.document import Block
from etlxc.load.project import FORBIDDEN_CHARACTERS
from etlxc.load.yaml import read_yaml


def read_metadata(block: Block) -> dict[str, Any]:
    value = _read_strictly(block) if block.language in ("toml", "json") else read_yaml(block)
    if not isinstance(value, dict | None):
        advice = "write `key: value` lines; or name the fence, if it is not the heading's metadata"
        raise Problem(codes.BAD_METADATA, block, "metadata must be a mapping", advice)
    if "\\" in block.text:
        _check_escapes(value, block)
    return value or {}


def plain_values(
    value: dict[str, Any], block: Block, *, is_literal: bool = False
) -> dict[str, Any]:
    """Check metadata that JavaScript computed, by the same rules as written metadata."""
    try:
        plain = {key: _plain(inner, 1) for key, inner in value.items()}
    except RecursionError:
        raise _too_deep(block) from None
    if not is_literal or "\\" in block.text:
        _check_escapes(plain, block)
    return plain


def _check_escapes(value: object, block: Block) -> None:
    """Refuse forbidden characters, such as NUL, that were written as escapes."""
    if re.search(f"[{FORBIDDEN_CHARACTERS}\ud800-\udfff]", _strings(value)):
        raise Problem(codes.BAD_METADATA, block, "an escape here is not a text character")


def _too_deep(block: Block) -> Problem:
    label = f"values are nested more than {limits.METADATA_DEPTH} deep"
    return Problem(codes.OVER_LIMIT, block, label)


def salvage_active(block: Block) -> dict[str, Any]:
    """The `active` line of a block that cannot be read: a fault in an inactive item is no error."""
    if line := re.search(r"(?m)^active *[:=].*", block.text):
        with suppress(Problem):
            return read_metadata(block._replace(text=line[0]))
    return {}


def _strings(value: object) -> str:
    if isinstance(value, dict):
        return _strings([*value, *value.values()])
    return "".join(map(_strings, value)) if isinstance(value, list) else str(value)


def _read_strictly(block: Block) -> object:
    import tomllib

    def unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
        mapping: dict[str, object] = {}
        for key, value in pairs:
            if key in mapping:
                start = block.text.rfind(f'"{key}"')
                place = block.span(max(start, 0), start + len(key) + 2)
                raise Problem(codes.BAD_METADATA, place, f"`{key}` is given twice", "remove one")
            mapping[key] = value
        return mapping

    try:
        if block.language == "json":
            return _plain(json.loads(block.text, object_pairs_hook=unique), 0)
        return _plain(tomllib.loads(block.text), 0)
    except RecursionError:
        raise _too_deep(block) from None
    except ValueError as error:
        message, *position = re.split(r"(?: \(at|:) line (\d+),? column (\d+).*", str(error))
        line, column = map(int, position[:2] or (1, 1))
        offset = block.offset_of(line - 1, column - 1)
        raise Problem(codes.BAD_METADATA, block.span(offset, offset + 1), message) from error


def _plain(value: object, depth: int) -> object:
    """Only what a plan's JSON can hold: dates and huge numbers become text."""
    if depth > limits.METADATA_DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        return {key: _plain(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, list):
        return [_plain(inner, depth + 1) for inner in value]
    is_plain = value is None or (isinstance(value, int | float) and abs(value) < 2**63)
    return value if is_plain else str(value)
