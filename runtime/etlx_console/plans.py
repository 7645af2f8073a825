"""Cached plans of saved versions, and the targets that can be run in them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from etlx_console import tools
from etlx_console.errors import NotFound, Refused
from etlx_console.registry.pipelines import Pipeline, Pipelines
from etlx_plan.graph import Gates, nodes_in_order
from etlx_plan.plan import Maintenance, Node, Plan
from etlx_plan.storage import PlanError, parse_plan

# A target is `all`, `section:HEADING` or `item:NODE`.
EVERYTHING = "all"


def section_target(heading: str) -> str:
    return f"section:{heading}"


def item_target(node: str) -> str:
    return f"item:{node}"


def target_name(target: str) -> str:
    kind, _, name = target.partition(":")
    return {"section": f"section {name}", "item": name}.get(kind, "the whole pipeline")


def can_maintain(node: Node, task: Maintenance) -> bool:
    return task in (node.maintenance or {})


@dataclass(frozen=True)
class Workflow:
    json: bytes
    plan: Plan

    @cached_property
    def nodes(self) -> dict[str, Node]:
        """Without gates, which nobody runs."""
        return {node.id: node for node in self.plan.nodes if not node.is_gate}

    @cached_property
    def sections(self) -> dict[str, list[Node]]:
        """A model that has a file to itself is filed under that file's folder."""
        sections: dict[str, list[Node]] = {}
        for node in self.nodes.values():
            heading = node.section or node.file.rpartition("/")[0] or node.file
            sections.setdefault(heading, []).append(node)
        return sections

    @cached_property
    def order(self) -> list[str]:
        return [node.id for node in nodes_in_order(self.plan) if not node.is_gate]

    @cached_property
    def dataset_names(self) -> dict[str, str]:
        return {dataset.id: dataset.name for dataset in self.plan.datasets}

    @cached_property
    def picture(self) -> str:
        return tools.graph(self.json)

    def needs_of(self, node: Node) -> list[str]:
        return Gates(self.plan).behind(node.needs)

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
            return Workflow(json, parse_plan(json))
        except PlanError as error:
            raise Refused(f"Version {version} must be saved again, because {error}.") from error
