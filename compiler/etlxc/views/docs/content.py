"""What the page says. Its script reads these types as JSON."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from etlx_plan.datasets import Dataset
from etlx_plan.graph import invert
from etlx_plan.listing import list_step
from etlx_plan.plan import Edge, Node, Plan
from etlx_plan.text import ScratchHole, display_hole
from etlxc.sql.names import labels
from etlxc.views.docs.documented import Documented, Passage
from etlxc.views.docs.markdown import Tree, description_tree, has_markup
from etlxc.views.docs.rules import QualityRule, quality_rules
from etlxc.views.graph.dag import kind_name, role_of
from etlxc.views.graph.diagram import Arrow, Box, Diagram
from etlxc.views.graph.layout import Layout, Segment, lay_out
from etlxc.views.lineage.tables import dataset_sources


class Place(Struct, frozen=True):
    """A position in the layout of the whole graph. The page's close-ups keep this order."""

    x: int
    y: int


class Table(Struct, frozen=True):
    dataset: Dataset
    # The shortest name that no other table has. Links use it.
    label: str
    sources: Sequence[str]
    # By column name, as `etlxc check` finds them.
    types: Mapping[str, str]
    place: Place


class Job(Struct, frozen=True):
    id: str
    label: str
    kind: str
    role: str
    is_gate: bool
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
    # The stores in which its SQL cannot be analysed, so that it may read any table.
    unanalysed: Sequence[str]
    sql: str
    place: Place


class Content(Struct, frozen=True):
    title: str
    description: str
    tables: Sequence[Table]
    jobs: Sequence[Job]
    rules: Sequence[QualityRule]
    passages: Sequence[Passage]
    # The tree of each description that has markup, by its text.
    markdown: Mapping[str, Sequence[Tree]]


def content_of(documented: Documented, dag: Layout, title: str | None = None) -> Content:
    plan, about = documented.plan, documented.plan.metadata
    sources: dict[str, list[str]] = {node.id: [] for node in plan.nodes}
    for arrow in dag.routes:
        if arrow.line != "dotted":
            sources[arrow.target].append(arrow.source)
    description = str(about.get("description") or "")
    descriptions = dict.fromkeys([description, *_descriptions(plan)])
    return Content(
        title=title or str(about.get("title") or about.get("name") or "Data pipeline"),
        description=description,
        tables=_tables(documented),
        jobs=[_job(node, sources[node.id], dag.boxes[node.id]) for node in plan.nodes],
        rules=[rule for node in plan.nodes for rule in quality_rules(node)],
        passages=documented.passages,
        markdown={
            text: description_tree(text) for text in descriptions if has_markup(text.strip())
        },
    )


def _descriptions(plan: Plan) -> Iterator[str]:
    yield from (node.description for node in plan.nodes)
    for dataset in plan.datasets:
        yield dataset.description
        yield from (column.description for column in dataset.columns)


def _job(node: Node, sources: Sequence[str], box: Segment) -> Job:
    return Job(
        id=node.id,
        label=node.item or node.id,
        kind=kind_name(node),
        role=role_of(node),
        is_gate=node.is_gate,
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
        unanalysed=sorted({store for step in node.steps for store in step.unanalysed}),
        sql="\n\n".join("\n".join(list_step(step)) for step in node.steps),
        place=_place(box),
    )


def _tables(documented: Documented) -> list[Table]:
    all_sources = dataset_sources(documented.plan)
    readers = invert(all_sources)
    datasets = [
        dataset
        for dataset in documented.plan.datasets
        # A scratch file is left out, unless it links two other datasets.
        if not _is_scratch_file(dataset) or (all_sources[dataset.id] and readers[dataset.id])
    ]
    shown = labels(datasets)
    sources = {name: [each for each in all_sources[name] if each in shown] for name in shown}
    diagram = Diagram(
        tuple(Box(name, name) for name in sources),
        tuple(Arrow(source, name) for name in sources for source in sources[name]),
    )
    boxes = lay_out(diagram, dict.fromkeys(sources, 1)).boxes
    return [
        Table(
            dataset, shown[name], sources[name], documented.types.get(name, {}), _place(boxes[name])
        )
        for name, dataset in zip(sources, datasets, strict=True)
    ]


def _place(box: Segment) -> Place:
    return Place(box.left, box.y)


def _is_scratch_file(dataset: Dataset) -> bool:
    return dataset.name.startswith(display_hole(ScratchHole())) and not dataset.columns
