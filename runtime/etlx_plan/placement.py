"""Find what would stop a plan from running on several machines."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from etlx_plan.datasets import FILE_STORE, Store
from etlx_plan.operations import Attach
from etlx_plan.plan import Node, Plan, Step
from etlx_plan.text import OutputHole, ScratchHole, TmpHole, display
from etlx_plan.urls import is_url
from etlx_plan.walk import find_all

Environment = Mapping[str, str] | None

_VARIABLE = re.compile(r"@ENV\.(\w+)")
_FILE = f"{FILE_STORE}:"
_TEMPORARY = (display((ScratchHole(),)), display((TmpHole(),)))
_SHOWN = 10


def why_tied(plan: Plan, nodes: Sequence[Node], environment: Environment = None) -> str:
    """Why these nodes cannot run on several machines, and how to fix that. Empty if they can.

    Without an environment, a path that begins with a variable is assumed to be a URL.
    """
    ties = [
        *_local_stores(plan, nodes, environment),
        *_passed_files(plan, nodes, environment),
        *_separated_steps(plan, nodes),
    ]
    if len(ties) > _SHOWN:
        ties[_SHOWN:] = [f"and {len(ties) - _SHOWN} more"]
    listed = "".join(f"\n  {tie}" for tie in ties)
    return listed and f"this plan is tied to one machine:{listed}"


def file_makers(node: Node, step: str) -> list[Step]:
    """The earlier steps of the node that may have left a file on their machine for this one."""
    names = [each.name for each in node.steps]
    return [
        earlier
        for earlier in node.steps[: names.index(step) if step in names else 0]
        if any(_is_on_disk(display(hole.path)) for hole in find_all(OutputHole, earlier))
    ]


def files_left(node: Node) -> list[str]:
    """The lasting local files that a node leaves on the machine that runs it."""
    paths = (id.removeprefix(_FILE) for id in node.writes if is_local_file(id))
    return [path for path in paths if not path.startswith(_TEMPORARY)]


def is_local_file(dataset: str, environment: Environment = None) -> bool:
    return dataset.startswith(_FILE) and _is_local(dataset.removeprefix(_FILE), environment)


def _is_local(path: str, environment: Environment) -> bool:
    if variable := _VARIABLE.match(path):
        if environment is None or variable[1] not in environment:
            return False
        path = environment[variable[1]] + path[variable.end() :]
    return _is_on_disk(path)


def _is_on_disk(path: str) -> bool:
    return path.startswith("file:") or not is_url(path)


def _local_stores(plan: Plan, nodes: Sequence[Node], environment: Environment) -> Iterator[str]:
    reasons = {store.id: _why_local(store, environment) for store in plan.stores if store.written}
    if not any(reasons.values()):
        return
    store_of = {dataset.id: dataset.store for dataset in plan.datasets}
    users, writers = defaultdict(list), defaultdict(list)
    for node in nodes:
        for store in {attach.store for attach in find_all(Attach, node.steps)}:
            users[store].append(node.id)
        for store in {store_of[dataset] for dataset in node.writes}:
            writers[store].append(node.id)
    for store, reason in reasons.items():
        if reason and writers[store]:
            yield f"{_some(writers[store])} writes {store}, {reason}"
        elif reason and users[store]:
            yield f"{_some(users[store])} uses {store}, which the plan may write, {reason}"


def _why_local(store: Store, environment: Environment) -> str:
    if store.path is not None and store.kind == "ducklake":
        return (
            "a lake whose catalog is a local file; keep it in PostgreSQL: `ducklake:postgres:DSN`"
        )
    if store.path is not None:
        return "a local file; write to PostgreSQL, or to DuckLake on PostgreSQL and S3"
    if store.data_path is not None and _is_local(display(store.data_path), environment):
        return "a lake whose files are in a local folder; make its DATA_PATH a URL, such as s3://"
    return ""


def _passed_files(plan: Plan, nodes: Sequence[Node], environment: Environment) -> Iterator[str]:
    chosen = {node.id for node in nodes}
    users, writers = defaultdict(list), defaultdict(list)
    for node in plan.nodes:
        for dataset in node.writes:
            writers[dataset].append(node.id)
        for dataset in {*node.reads, *node.writes}:
            users[dataset].append(node.id)
    for dataset, (writer, *_) in writers.items():
        others = [user for user in users[dataset] if user != writer]
        if others and is_local_file(dataset, environment) and not chosen.isdisjoint(users[dataset]):
            path = dataset.removeprefix(_FILE)
            yield (
                f"{writer} writes the local file {path}, and {_some(others)} uses it; "
                "pass it through a URL, such as s3://, or through a table"
            )


def _separated_steps(plan: Plan, nodes: Sequence[Node]) -> Iterator[str]:
    whole = {node.id: node for node in plan.nodes}
    for node in nodes:
        names = [step.name for step in node.steps]
        for maker in file_makers(whole[node.id], names[-1]) if names else ():
            if maker.name not in names:
                yield (
                    f"step {names[-1]} of {node.id} needs the local file that its step "
                    f"{maker.name} writes; run both steps"
                )


def _some(nodes: Sequence[str]) -> str:
    return nodes[0] if len(nodes) == 1 else f"{nodes[0]} (and {len(nodes) - 1} more)"
