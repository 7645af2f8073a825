"""Cached plans of saved versions, and the targets that can be run in them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from etlx_console import tools
from etlx_console.effects import UNKNOWN, Effects, effects_of
from etlx_console.errors import NotFound, Refused
from etlx_console.registry.pipelines import Pipeline, Pipelines
from etlx_console.registry.runs import Order
from etlx_console.targets import EVERYTHING
from etlx_plan.events import Reason
from etlx_plan.graph import Gates, invert, nodes_in_order
from etlx_plan.plan import Maintenance, Node, Plan
from etlx_plan.storage import PlanError, parse_plan


def can_maintain(node: Node, task: Maintenance) -> bool:
    return task in (node.maintenance or {})


def sections_of(plan: Plan) -> dict[str, list[Node]]:
    """A model that has a file to itself is filed under that file's folder."""
    sections: dict[str, list[Node]] = {}
    for node in plan.nodes:
        if not node.is_gate:
            heading = node.section or node.file.rpartition("/")[0] or node.file
            sections.setdefault(heading, []).append(node)
    return sections


@dataclass(frozen=True)
class Workflow:
    pipeline: int
    version: int
    json: bytes
    plan: Plan
    # For each item, the last version that changed what it does.
    edited: dict[str, int]

    @cached_property
    def nodes(self) -> dict[str, Node]:
        """Without gates, which nobody runs."""
        return {node.id: node for node in self.plan.nodes if not node.is_gate}

    @cached_property
    def sections(self) -> dict[str, list[Node]]:
        return sections_of(self.plan)

    @cached_property
    def nodes_in_order(self) -> list[Node]:
        """In the order of a run, with gates."""
        return nodes_in_order(self.plan)

    @cached_property
    def position(self) -> dict[str, int]:
        return {node.id: at for at, node in enumerate(self.nodes_in_order)}

    @cached_property
    def effects(self) -> dict[str, Effects]:
        return effects_of(self.nodes_in_order)

    @cached_property
    def writers(self) -> dict[str, list[str]]:
        """By dataset, in the order of a run."""
        return invert({node.id: node.writes for node in self.nodes_in_order})

    @cached_property
    def dataset_names(self) -> dict[str, str]:
        return {dataset.id: dataset.name for dataset in self.plan.datasets}

    @cached_property
    def picture(self) -> str:
        return tools.graph(self.json)

    def needs_of(self, node: Node) -> list[str]:
        return Gates(self.plan).behind(node.needs)

    def is_news(self, item: str, reason: Reason) -> bool:
        """Whether the runtime's reason to run an item shows a change that a run would settle.

        A table that the item itself or a later one writes to looks changed after every run.
        """
        writers = self.writers.get(reason.dataset, ())
        first = self.position[item] + (reason.kind == "output")
        is_expected = any(self.position[id] >= first for id in writers)
        if reason.dataset and self._last_unanalysed > self.position[item]:
            return False
        return reason.kind in ("logic", "values", "input", "output") and not is_expected

    @cached_property
    def _last_unanalysed(self) -> int:
        unanalysed = (id for id, effects in self.effects.items() if UNKNOWN in effects.unsafe)
        return max(map(self.position.__getitem__, unanalysed), default=0)

    def chosen(self, order: Order) -> list[Node]:
        """The items that an order asks for, in the order of a run."""
        ids = {*order.items} or {node.id for node in self.select(order.target)}
        return [node for node in self.nodes_in_order if node.id in ids]

    def has(self, target: str) -> bool:
        return self._find(target) is not None

    def select(self, target: str) -> list[Node]:
        if (nodes := self._find(target)) is None:
            kind, _, name = target.partition(":")
            raise NotFound(f"The pipeline has no {kind} “{name}”.")
        return nodes

    def _find(self, target: str) -> list[Node] | None:
        kind, _, name = target.partition(":")
        if kind == "item" and name in self.nodes:
            return [self.nodes[name]]
        if kind == "section":
            return self.sections.get(name)
        return list(self.nodes.values()) if target == EVERYTHING else None


class Workflows:
    """A cache of workflows. A version never changes, so no entry goes stale."""

    def __init__(self, pipelines: Pipelines) -> None:
        self._pipelines = pipelines
        self.get = lru_cache(maxsize=16)(self._read)

    def latest(self, pipeline: Pipeline) -> Workflow:
        return self.get(pipeline.id, pipeline.version)

    def _read(self, pipeline: int, version: int) -> Workflow:
        json = self._pipelines.plan(pipeline, version)
        try:
            plan = parse_plan(json)
        except PlanError as error:
            raise Refused(f"Version {version} must be saved again, because {error}.") from error
        return Workflow(pipeline, version, json, plan, self._edited(pipeline, version))

    def _edited(self, pipeline: int, last: int) -> dict[str, int]:
        edited: dict[str, int] = {}
        for version in self._pipelines.versions(pipeline)[::-1][:last]:
            edited = {version.renames.items.get(id, id): number for id, number in edited.items()}
            for change in version.diff.changes if version.diff else ():
                if change.severity not in ("cosmetic", "docs"):
                    edited[change.node] = version.number
        return edited
