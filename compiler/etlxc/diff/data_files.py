"""Match files that changed in git to the outside datasets that a plan reads."""

import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from posixpath import normpath

from msgspec.structs import replace

from etlx_plan.plan import Node, Plan
from etlx_plan.statement import Sql
from etlx_plan.text import display

# A dataset's name shows its placeholders as the author wrote them.
_PLACEHOLDER = re.compile(r"\{[^}]*\}|<\w+>|@(ENV\.)?\w+|\*\*/")


def data_paths(plan: Plan) -> Iterator[tuple[str, str]]:
    """The id and the path of each dataset that no node writes. A table's is its database's."""
    written = {dataset for node in plan.nodes for dataset in node.writes}
    databases = {s.id: display(s.path) for s in plan.stores if s.path and not s.written}
    for dataset in plan.datasets:
        path = dataset.name if dataset.kind == "file" else databases.get(dataset.store)
        if path and dataset.id not in written:
            yield dataset.id, normpath(_PLACEHOLDER.sub("*", path))


def may_name(pattern: str, file: str) -> bool:
    """A path that is all placeholder says nothing about any file."""
    is_vague = not pattern.strip("*/")
    return not is_vague and (fnmatchcase(file, pattern) or fnmatchcase(file, f"{pattern}/*"))


def with_readers_changed(old: Plan, files: Collection[str]) -> Plan:
    """The old plan, in which the readers of these files differ from those of any new one."""
    changed = {id for id, pattern in data_paths(old) if any(may_name(pattern, f) for f in files)}
    mark = Sql(("-- it read another version of a data file",))

    def marked(node: Node) -> Node:
        steps = (replace(step, connect=(*step.connect, mark)) for step in node.steps)
        return replace(node, steps=tuple(steps))

    nodes = (node if changed.isdisjoint(node.reads) else marked(node) for node in old.nodes)
    return replace(old, nodes=tuple(nodes))
