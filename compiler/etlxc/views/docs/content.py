"""What the page says. Its script reads these types as JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from etlx_plan.datasets import Dataset
from etlx_plan.listing import list_step
from etlx_plan.plan import Edge, Node, Plan
from etlx_plan.text import ScratchHole, display_hole
from etlxc.sql.names import labels
from etlxc.views.docs.rules import QualityRule, quality_rules
from etlxc.views.graph.dag import kind_name, role_of
from etlxc.views.graph.diagram import Arrow, Box, Diagram
from etlxc.views.graph.layout import Layout, Segment, lay_out


class Place(Struct, frozen=True):
    """A position in the layout of the whole graph. The page's close-ups keep this order."""

    x: int
    y: int


class Table(Struct, frozen=True):
    dataset: Dataset
    # The shortest name that no other table has. Links use it.
    label: str
    sources: Sequence[str]
    place: Place


class Job(Struct, frozen=True):
    id: str
    label: str
    kind: str
    role: str
    file: str
    section: str
    description: str
    owner: str
    tags: Sequence[str]
    metadata: Mapping[str, Any]
    edges: Sequence[Edge]
    # The nodes that have an arrow to this one in the DAG, except for waits.
    sources: Sequence[str]
    reads: Sequence[str]
    writes: Sequence[str]
    sql: str
    place: Place


class Content(Struct, frozen=True):
    title: str
    description: str
    tables: Sequence[Table]
    jobs: Sequence[Job]
    rules: Sequence[QualityRule]


def content_of(plan: Plan, dag: Layout, title: str | None = None) -> Content:
    sources: dict[str, list[str]] = {node.id: [] for node in plan.nodes}
    for arrow in dag.routes:
        if arrow.line != "dotted":
            sources[arrow.target].append(arrow.source)
    about = plan.metadata
    return Content(
        title=title or str(about.get("title") or about.get("name") or "Data pipeline"),
        description=str(about.get("description") or ""),
        tables=_tables(plan),
        jobs=[_job(node, sources[node.id], dag.boxes[node.id]) for node in plan.nodes],
        rules=[rule for node in plan.nodes for rule in quality_rules(node)],
    )


def _job(node: Node, sources: Sequence[str], box: Segment) -> Job:
    return Job(
        id=node.id,
        label=node.item or node.id,
        kind=kind_name(node),
        role=role_of(node),
        file=node.file,
        section=node.section,
        description=node.description,
        owner=node.owner,
        tags=node.tags,
        metadata=node.metadata,
        edges=node.edges,
        sources=sources,
        reads=node.reads,
        writes=node.writes,
        sql="\n\n".join("\n".join(list_step(step)) for step in node.steps),
        place=Place(box.left, box.y),
    )


def _tables(plan: Plan) -> list[Table]:
    datasets = [dataset for dataset in plan.datasets if not _is_scratch_file(dataset)]
    sources, shown = _sources(datasets, plan.nodes), labels(datasets)
    diagram = Diagram(
        tuple(Box(name, name) for name in sources),
        tuple(Arrow(source, name) for name in sources for source in sources[name]),
    )
    boxes = lay_out(diagram, dict.fromkeys(sources, 1)).boxes
    return [
        Table(dataset, shown[name], sources[name], Place(boxes[name].left, boxes[name].y))
        for name, dataset in zip(sources, datasets, strict=True)
    ]


def _is_scratch_file(dataset: Dataset) -> bool:
    return dataset.name.startswith(display_hole(ScratchHole())) and not dataset.columns


def _sources(datasets: Sequence[Dataset], nodes: Sequence[Node]) -> dict[str, list[str]]:
    """The tables behind each table: by its lineage or, failing that, by what its writers read."""
    read_for: dict[str, set[str]] = {dataset.id: set() for dataset in datasets}
    for node in nodes:
        # If a node writes several datasets, we cannot tell which read feeds which.
        if len(node.writes) == 1 and node.writes[0] in read_for:
            read_for[node.writes[0]].update(node.reads)
    sources = {}
    for dataset in datasets:
        found = {input.dataset for column in dataset.columns for input in column.inputs}
        found |= {influence.dataset for influence in dataset.influences}
        if not found or dataset.open or dataset.influences_unknown:
            found |= read_for[dataset.id]
        sources[dataset.id] = sorted(name for name in found - {dataset.id} if name in read_for)
    return sources
