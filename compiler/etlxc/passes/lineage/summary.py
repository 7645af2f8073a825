"""Each dataset's lineage over the whole run: the union of what all its writers do."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from etlx_plan.graph import reachable
from etlxc.dataflow.tables import Table
from etlxc.dataflow.values import IDENTITY, Field, Influences, Value, either


class Summary(Struct, frozen=True):
    columns: dict[str, Field]
    influences: Influences
    open: bool


def summarise(history: Mapping[str, Sequence[Table]]) -> dict[str, Summary]:
    """A dataset lists the columns that it ends with, and any earlier one that something reads."""
    summaries, gone = {}, {}
    for dataset, tables in history.items():
        frames = [table.contents() for table in tables]
        last = frames[-1]
        columns = last.columns
        if len(frames) > 1:
            versions: dict[str, list[Field]] = {}
            for frame in frames:
                for key, field in frame.columns.items():
                    versions.setdefault(key, []).append(field)
            every = {
                key: Field(fields[-1].name, either([field.value for field in fields]))
                for key, fields in versions.items()
            }
            columns = {key: every[key] for key in columns}
            gone.update({(dataset, key): f for key, f in every.items() if key not in columns})
        columns = {key: _without_itself(field, dataset, key) for key, field in columns.items()}
        influences = set().union(*(frame.influences for frame in frames))
        summaries[dataset] = Summary(columns, influences, last.rest is not None)
    if gone:
        _restore(summaries, gone)
    return summaries


def _without_itself(field: Field, dataset: str, key: str) -> Field:
    """Drop the edge from a column to itself, if it only keeps its value."""
    inputs = field.value.inputs
    if (dataset, key) not in inputs or inputs[dataset, key] != IDENTITY:
        return field
    return Field(field.name, Value({s: kind for s, kind in inputs.items() if s != (dataset, key)}))


def _restore(summaries: dict[str, Summary], gone: dict[tuple[str, str], Field]) -> None:
    read = [source for summary in summaries.values() for source, _ in summary.influences]
    for summary in summaries.values():
        for field in summary.columns.values():
            read += field.value.inputs
    restored = reachable({column: field.value.inputs for column, field in gone.items()}, read)
    for (dataset, key), field in gone.items():
        if (dataset, key) in restored:
            summaries[dataset].columns[key] = _without_itself(field, dataset, key)
