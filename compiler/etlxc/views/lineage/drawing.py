"""Draw column lineage as text or as a Mermaid flowchart."""

from collections.abc import Iterator, Mapping, Sequence

from etlx_plan.datasets import Column, Dataset, Influence, Input
from etlxc.views.graph.diagram import Arrow, Box, Diagram, one_line
from etlxc.views.graph.mermaid import flowchart

# For a dataset's id, the sources of which it uses no known column.
WholeSources = Mapping[str, Sequence[str]]

_ROWS = "(rows)"
_WIDEST_NAME = 32
_STYLES = {"unknown": "stroke-dasharray:4"}


def as_text(datasets: Sequence[Dataset], labels: Mapping[str, str], whole: WholeSources) -> str:
    return "\n".join("".join(_lines(dataset, labels, whole)) for dataset in datasets)


def as_mermaid(datasets: Sequence[Dataset], labels: Mapping[str, str], whole: WholeSources) -> str:
    """A box for each column, and one for the rows of each dataset that has influences."""
    boxes: dict[str, Box] = {}
    arrows = []

    def box(dataset: str, column: str, style: str = "") -> str:
        key = f"{dataset}\0{column}"
        if style or key not in boxes:
            boxes[key] = Box(key, column or _ROWS, labels.get(dataset, dataset), style)
        return key

    for dataset in datasets:
        for column in dataset.columns:
            target = box(dataset.id, column.name, "" if column.status == "resolved" else "unknown")
            for source in column.inputs:
                kind = "" if source.kind == "identity" else source.kind
                arrows.append(Arrow(box(source.dataset, source.column), target, kind))
        for use in dataset.influences:
            arrows.append(
                Arrow(box(use.dataset, use.column), box(dataset.id, ""), use.kind, "dashed")
            )
        for table in whole.get(dataset.id, ()):
            arrows.append(Arrow(box(table, ""), box(dataset.id, ""), "read", "dashed"))
    return flowchart(Diagram(tuple(boxes.values()), tuple(arrows)), _STYLES)


def _lines(dataset: Dataset, labels: Mapping[str, str], whole: WholeSources) -> Iterator[str]:
    where = "file" if dataset.kind == "file" else f"{dataset.kind} in {dataset.store}"
    more = ", may have more columns" if dataset.open else ""
    yield one_line(f"{labels[dataset.id]} ({where}{more})") + "\n"
    entries = [(one_line(column.name), _origins(column, labels)) for column in dataset.columns]
    rows = [_use(influence, labels) for influence in dataset.influences]
    rows += [f"<- {labels[table]} (read)" for table in whole.get(dataset.id, ())]
    if dataset.influences_unknown:
        rows.append(f"? {dataset.influences_unknown}")
    if rows:
        entries.append((_ROWS, rows))
    width = min(max((len(name) for name, _ in entries), default=0), _WIDEST_NAME)
    for name, origins in entries:
        for index, origin in enumerate(origins or [""]):
            yield f"  {'' if index else name:{width}}  {one_line(origin)}".rstrip() + "\n"


def _origins(column: Column, labels: Mapping[str, str]) -> list[str]:
    origins = [_use(source, labels) for source in column.inputs]
    if column.status != "resolved":
        origins.append(f"? {column.status}: {column.reason}")
    return origins


def _use(use: Input | Influence, labels: Mapping[str, str]) -> str:
    kind = "" if use.kind == "identity" else f" ({use.kind})"
    return f"<- {labels.get(use.dataset, use.dataset)}.{use.column}{kind}"
