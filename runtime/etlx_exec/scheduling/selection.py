"""Choose the nodes and steps that a call asks for."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cached_property

from msgspec.structs import replace

from etlx_exec.call import Call
from etlx_exec.errors import UsageError
from etlx_plan.graph import invert, reachable
from etlx_plan.plan import Maintenance, Node, Plan, Step
from etlx_plan.text import FileHole, OutputHole
from etlx_plan.walk import find_all

_ETL_STEPS = ("extract", "transform", "load")
_PREFIXES = ("tag:", "id:")
_SELECTOR = re.compile(r"(?s)(?:([0-9]{0,9})\+)?(.*?)(?:\+([0-9]{0,9}))?")


def real_needs(node: Node) -> set[str]:
    """What a node depends on, leaving out what it only waits for."""
    return {edge.node for edge in node.edges if edge.reason != "waits"}


class Selectors:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def resolve(self, lists: Iterable[str], *, follow: bool = True) -> set[str]:
        """The nodes that comma-separated selectors match; without `follow`, by name alone."""
        found: set[str] = set()
        for text in lists:
            for selector in [text] if self._named(text) else text.split(","):
                found |= self._match(selector.strip(), follow)
        return found

    def _match(self, selector: str, follow: bool) -> set[str]:
        # A heading may itself begin or end with a plus.
        if named := self._named(selector):
            return set(named)
        up, name, down = self._parts(selector)
        named = self._named(name) or self._globbed(name)
        if not named:
            raise UsageError(self._unmatched(name))
        found = set(named)
        if follow and up is not None:
            found |= self._within(self._needs, named, up)
        if follow and down is not None:
            found |= self._within(self._dependants, named, down)
        return found

    def _parts(self, selector: str) -> tuple[str | None, str, str | None]:
        """`2+orders+` is ("2", "orders", ""). A depth is `None` where there is no plus."""
        if selector.endswith("+") and self._named(selector[:-1]):  # a heading such as `2024`
            return None, selector[:-1], ""
        parts = _SELECTOR.fullmatch(selector)
        assert parts
        return parts[1], parts[2], parts[3]

    def _within(self, graph: dict[str, list[str]], start: list[str], depth: str) -> set[str]:
        """The nodes at most `depth` edges away, or at any distance. A gate does not count."""
        if not depth:
            return reachable(graph, start)
        gates = {node.id for node in self._plan.nodes if node.is_gate}
        through_gates = {id: graph[id] if id in gates else [] for id in graph}
        found, frontier = set(start), set(start)
        for _ in range(min(int(depth), len(graph))):
            neighbours = {other for id in frontier for other in graph[id]}
            frontier = reachable(through_gates, neighbours) - found
            found |= frontier
            frontier -= gates
        return found

    def _globbed(self, pattern: str) -> list[str]:
        """`tag:` and `id:` names match only a pattern that begins the same way."""
        if "*" not in pattern and "?" not in pattern:
            return []
        # Only `*` and `?` are special, since a heading may hold brackets.
        glob = pattern.lower().replace("[", "[[]")
        is_prefixed = glob.startswith(_PREFIXES)
        return [
            id
            for name, ids in self._names.items()
            if name.startswith(_PREFIXES) == is_prefixed and fnmatchcase(name.lower(), glob)
            for id in ids
        ]

    def _named(self, name: str) -> list[str]:
        if name in self._names:
            return self._names[name]
        return [id for key, ids in self._names.items() if key.lower() == name.lower() for id in ids]

    def _unmatched(self, name: str) -> str:
        from difflib import get_close_matches

        close = get_close_matches(name, self._names, n=1)
        advice = f"; did you mean `{close[0]}`?" if close else ""
        return f"`{name}` matches no node, item, section or tag in the plan{advice}"

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for node in (node for node in self._plan.nodes if not node.is_gate):
            tags = (f"tag:{tag}" for tag in node.tags)
            for name in filter(None, (node.id, f"id:{node.id}", node.item, node.section, *tags)):
                names.setdefault(name, []).append(node.id)
        return names

    @cached_property
    def _needs(self) -> dict[str, list[str]]:
        return {node.id: list(real_needs(node)) for node in self._plan.nodes}

    @cached_property
    def _dependants(self) -> dict[str, list[str]]:
        return invert(self._needs)


def select(plan: Plan, call: Call) -> list[Node]:
    """The nodes to run, in the plan's order, each with only the steps to run."""
    selectors = Selectors(plan)
    chosen = selectors.resolve(call.only) if call.only else {node.id for node in plan.nodes}
    if call.changed is not None:
        chosen &= set(call.changed)
    chosen -= selectors.resolve(call.skip)
    # A gate has no steps. Order and failure pass through it, as through any node that is left out.
    nodes = [node for node in plan.nodes if node.id in chosen and node.steps]
    if call.maintenance:
        return _for_maintenance(nodes, call.maintenance)
    if call.start_at:
        nodes = _from_later_steps(nodes, call.start_at)
    if call.steps:
        nodes = _with_steps(plan, nodes, call.steps)
    if call.file is not None:
        nodes = [_from_given_file(n) if any(map(_uses_file, n.steps)) else n for n in nodes]
    kept = {node.id: node for node in nodes}
    logs = {node.id for node in plan.nodes if node.saves_records}
    logs -= selectors.resolve(call.skip, follow=False)
    return [kept.get(node.id, node) for node in plan.nodes if node.id in kept or node.id in logs]


def _with_steps(plan: Plan, nodes: list[Node], names: tuple[str, ...]) -> list[Node]:
    known = {step.name for node in plan.nodes for step in node.steps} | {*_ETL_STEPS}
    if unknown := set(names) - known:
        raise UsageError(
            f"there is no step `{min(unknown)}`; choose from {', '.join(sorted(known))}"
        )
    narrowed = [
        replace(node, steps=steps)
        for node in nodes
        if (steps := tuple(step for step in node.steps if step.name in names))
    ]
    if not narrowed:
        raise UsageError(f"no selected node has a step named {' or '.join(names)}")
    return narrowed


def _from_later_steps(nodes: list[Node], starts: tuple[str, ...]) -> list[Node]:
    shortened = {
        f"{node.id}={step.name}": replace(node, steps=node.steps[at:])
        for node in nodes
        for at, step in enumerate(node.steps)
    }
    if unknown := set(starts) - shortened.keys():
        raise UsageError(f"--start-at: no selected node has the step `{min(unknown)}`")
    chosen = {shortened[start].id: shortened[start] for start in starts}
    return [chosen.get(node.id, node) for node in nodes]


def check_one_file_user(nodes: list[Node]) -> None:
    """`--file` names the file of exactly one item."""
    users = [node.id for node in nodes if any(map(_uses_file, node.steps))]
    if not users:
        raise UsageError("--file has no effect: no selected item uses the file placeholder")
    if len(users) > 1:
        raise UsageError(f"--file is for one item; choose with --only among {', '.join(users[:5])}")


def _from_given_file(node: Node) -> Node:
    """The given file stands in for the steps that would make it, so start at its first reader."""
    steps = list(node.steps)
    while steps and (_writes_file(steps[0]) or not _uses_file(steps[0])):
        if steps[0].name not in _ETL_STEPS:
            break
        del steps[0]
    if not any(map(_uses_file, steps)) or any(map(_writes_file, steps)):
        raise UsageError(f"--file names a file to read, and {node.id} would overwrite it")
    return replace(node, steps=tuple(steps))


def _uses_file(step: Step) -> bool:
    return any(find_all(FileHole, replace(step, file="")))


def _writes_file(step: Step) -> bool:
    return any(any(find_all(FileHole, output.path)) for output in find_all(OutputHole, step))


def _for_maintenance(nodes: list[Node], task: Maintenance) -> list[Node]:
    """Items that cannot do the task stay, with no steps, so that the run says why."""
    items = [node for node in nodes if node.maintenance is not None]
    steps = [_maintenance_step(node, task) for node in items]
    # With no edges, since each item is tried even if another fails.
    ready = [
        replace(node, steps=(step,) if step else (), needs=(), edges=())
        for node, step in zip(items, steps, strict=True)
    ]
    if not any(node.steps for node in ready):
        reasons = [f"\n  {node.id}: {why_not_maintained(node, task)}" for node in items[:10]]
        raise UsageError(f"--{task} applies to no selected item{''.join(reasons)}")
    return ready


def _maintenance_step(node: Node, task: Maintenance) -> Step | None:
    """A hook that clears the table for a load would remove the rows that are to be counted."""
    step = node.maintenance_step(task)
    if step is None or task != "rows":
        return step
    if not (node.steps[-1].hooks_write or any(node.steps[-1].unanalysed.values())):
        return step
    before, after = (hook and hook.without_writes() for hook in (step.before, step.after))
    return replace(step, before=before, after=after)


def why_not_maintained(node: Node, task: Maintenance) -> str:
    if node.protected and task != "rows":
        return "it is protected"
    return f"it has no `{task}_sql`, and there is no safe default for it"
