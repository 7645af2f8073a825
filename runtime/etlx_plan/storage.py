"""Read, validate and write plan files."""

import os
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from etlx_plan.graph import needs_of, run_order
from etlx_plan.layout import dataset_piece, join_pieces, node_piece
from etlx_plan.operations import Attach
from etlx_plan.plan import FORMAT, Plan
from etlx_plan.upgrade import OLDEST_FORMAT, upgrade
from etlx_plan.walk import find_all

MAX_PLAN_BYTES = 512 * 2**20


class PlanError(Exception):
    """A plan cannot be used. The message is one line."""


class _Header(msgspec.Struct):
    format: int


def to_json(value: object) -> bytes:
    """A plan as its file holds it, or any other value as indented JSON."""
    if isinstance(value, Plan):
        return join_pieces(value, map(node_piece, value.nodes), map(dataset_piece, value.datasets))
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


def json_schema() -> dict[str, Any]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | msgspec.json.schema(Plan)


def read_plan(path: str | os.PathLike[str]) -> Plan:
    """Read a plan file, or standard input for `-`."""
    name = "standard input" if path == "-" else os.fspath(path)
    try:
        if path == "-":
            return parse_plan(sys.stdin.buffer.read(MAX_PLAN_BYTES + 1))
        _check_size(Path(path).stat().st_size)
        return parse_plan(Path(path).read_bytes())
    except OSError as error:
        raise PlanError(f"cannot read {name}: {error.strerror}") from error
    except PlanError as error:
        raise PlanError(f"{name}: {error}") from error


def parse_plan(data: bytes) -> Plan:
    _check_size(len(data))
    try:
        text = data.decode("utf-8-sig")
        if not text.strip():
            raise PlanError("the plan is empty; did the compile fail?")
        plan = _decode(text)
    except UnicodeDecodeError as error:
        raise PlanError("the plan is not UTF-8 text; write it with `etlxc compile -o`") from error
    except (msgspec.DecodeError, RecursionError) as error:
        raise PlanError(f"not a valid plan: {' '.join(str(error).split())}") from error
    _check_references(plan)
    return plan


def _decode(text: str) -> Plan:
    found = msgspec.json.decode(text, type=_Header).format
    if found == FORMAT:
        return msgspec.json.decode(text, type=Plan)
    if found != OLDEST_FORMAT:
        advice = "upgrade etlxc" if found > FORMAT else "compile it again"
        raise PlanError(f"the plan has format {found}, this release reads {FORMAT}: {advice}")
    try:
        upgraded = upgrade(msgspec.json.decode(text))
    except (LookupError, TypeError, AttributeError) as error:
        raise PlanError(f"not a valid plan of format {found}: {error!r}") from error
    return msgspec.convert(upgraded, Plan)


def _check_size(size: int) -> None:
    if size > MAX_PLAN_BYTES:
        raise PlanError(f"the plan is larger than the limit of {MAX_PLAN_BYTES // 2**20} MiB")


def _check_references(plan: Plan) -> None:
    needs = needs_of(plan.nodes)
    if len(needs) < len(plan.nodes):
        [(repeated, _)] = Counter(node.id for node in plan.nodes).most_common(1)
        raise PlanError(f"not a valid plan: two nodes have the id {repeated!r}")
    nodes, datasets = set(needs), {dataset.id for dataset in plan.datasets}
    for node in plan.nodes:
        _check_known("node", {*node.needs} - nodes)
        _check_known("dataset", {*node.reads, *node.writes} - datasets)
        if {edge.node for edge in node.edges} != {*node.needs}:
            raise PlanError(f"not a valid plan: `needs` and `edges` of {node.id!r} differ")
    attached = {attach.store for attach in find_all(Attach, plan.nodes)}
    _check_known("store", attached - {store.id for store in plan.stores})
    if stuck := needs.keys() - run_order(needs):
        raise PlanError(f"not a valid plan: {min(stuck)!r} is in a cycle, or follows one")


def _check_known(what: str, unknown: set[str]) -> None:
    if unknown:
        raise PlanError(f"not a valid plan: it names the {what} {min(unknown)!r}, and has none")
