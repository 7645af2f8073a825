"""A plan's nodes as Airflow tasks. The export writes them down, and each task checks them."""

import hashlib
import re

import msgspec
from msgspec import Struct

from etlx_exec.scheduling.selection import real_needs
from etlx_plan.graph import nodes_in_order
from etlx_plan.plan import Node, Plan

# The one task that is no node.
OUTCOME_TASK = "etlx_outcome"
# Within what Airflow allows in an id, and safe in the path of a task's log.
_PLAIN = re.compile(r"\w[\w-]*(\.[\w-]+)*", re.ASCII)
_RESPELT = re.compile(r"--[0-9a-f]{12}$")
_LONGEST = 200


class Task(Struct, frozen=True, kw_only=True):
    id: str
    node: str
    after: tuple[str, ...]
    retries: int
    # It starts however its needs ended, and the runtime decides whether the node runs.
    always: bool


def tasks_of(plan: Plan) -> list[Task]:
    """Each task comes after all that it needs."""
    return [_task(node) for node in nodes_in_order(plan)]


def shape_of(plan: Plan) -> str:
    """A digest of all that a DAG file takes from its plan."""
    return _digest(msgspec.json.encode(tasks_of(plan)))


def starts_always(node: Node) -> bool:
    reports = node.when is not None or node.saves_records
    return reports or not real_needs(node).issuperset(node.needs)


def airflow_id(name: str) -> str:
    """The name itself if it can be an id. Different names give different ids."""
    fits = _PLAIN.fullmatch(name) and len(name) <= _LONGEST
    if fits and name != OUTCOME_TASK and not _RESPELT.search(name):
        return name
    parts = (re.sub(r"\W+", "_", part, flags=re.ASCII) for part in name.split(".") if part)
    return f"{'.'.join(parts)[:_LONGEST] or '_'}--{_digest(name.encode())}"


def _task(node: Node) -> Task:
    return Task(
        id=airflow_id(node.id),
        node=node.id,
        after=tuple(map(airflow_id, node.needs)),
        retries=node.retries,
        always=starts_always(node),
    )


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]
