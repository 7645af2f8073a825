"""Lay out a plan as JSON that is small, and good to read in a diff.

The text of a node or a dataset depends on that value alone, so a compile may keep these pieces and
join them again. Each key takes a line. So does each line of SQL, column, edge and lock.

>>> print(_lay_out({"needs": ["a"], "sql": ["SELECT 1", ["FROM ", {"hole": "tmp"}]]}).decode())
{
 "needs": ["a"],
 "sql": [
  "SELECT 1",
  ["FROM ",{"hole":"tmp"}]
 ]
}
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace

from etlx_plan.datasets import Dataset
from etlx_plan.plan import Node, Plan

_ENCODER = msgspec.json.Encoder()
_encode = _ENCODER.encode
_Buffer = bytes | memoryview
_NESTED = frozenset((dict, list, tuple))
# Each member of these lists takes one line, whatever it holds.
_ROWS = frozenset(("sql", "written", "fields", "edges", "connect", "locks", "inputs", "outputs"))


def node_piece(node: Node) -> bytes:
    fields = msgspec.to_builtins(node)
    for task, step in (node.maintenance or {}).items():
        fields["maintenance"][task] = msgspec.Raw(_encode(step))
    return _lay_out(fields)


def dataset_piece(dataset: Dataset) -> bytes:
    # Columns are most of a plan, so they go straight from records to text.
    fields = msgspec.to_builtins(replace(dataset, columns=(), influences=()))
    fields["columns"] = msgspec.Raw(_rows(dataset.columns, b" "))
    fields["influences"] = msgspec.Raw(_rows(dataset.influences, b" "))
    return _lay_out(fields)


def join_pieces(plan: Plan, nodes: Iterable[_Buffer], datasets: Iterable[_Buffer]) -> bytes:
    """The plan's file, with these pieces in place of the plan's own nodes and datasets."""
    pieces = {"nodes": nodes, "datasets": datasets}
    parts: list[_Buffer] = [b"{\n"]
    for key, value in msgspec.to_builtins(replace(plan, nodes=(), datasets=())).items():
        parts += _encode(key), b": "
        if key in pieces:
            # One join for all, since a copy of this much text takes time.
            parts += b"[", *[part for piece in pieces[key] for part in (b",", piece)][1:], b"]"
        else:
            parts.append(_lay_out(value))
        parts.append(b",\n")
    parts[-1] = b"\n}\n"
    return b"".join(parts)


def _lay_out(value: Any, margin: bytes = b"", key: str = "") -> bytes:
    """The JSON of a value that begins on a line with this margin."""
    if type(value) not in _NESTED or not value:
        return _encode(value)
    inner = margin + b" " if len(value) > 1 else margin
    if type(value) is dict:
        members = [
            _label(k) + (_lay_out(each, inner, k) if type(each) in _NESTED else _encode(each))
            for k, each in value.items()
        ]
        return _enclose(b"{", members, b"}", margin)
    if key in _ROWS:
        return _rows(value, margin)
    return _enclose(b"[", [_lay_out(each, inner) for each in value], b"]", margin)


@lru_cache(maxsize=1024)
def _label(key: str) -> bytes:
    return _encode(key) + b": "


def _rows(values: Sequence[object], margin: bytes) -> bytes:
    if len(values) < 2:
        return _encode(values)
    return _enclose(b"[", _ENCODER.encode_lines(values).splitlines(), b"]", margin)


def _enclose(opening: bytes, members: Sequence[bytes], closing: bytes, margin: bytes) -> bytes:
    """Brackets around an only member share its lines."""
    if len(members) == 1:
        return opening + members[0] + closing
    line = b"\n " + margin
    return b"".join((opening, line, (b"," + line).join(members), b"\n", margin, closing))
