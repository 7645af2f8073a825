"""Find what may identify a table's rows. The comparison tests each candidate on the data."""

from collections.abc import Iterator

from etlx_plan.datasets import Dataset
from etlx_plan.filling import quote_identifier
from etlx_plan.operations import VALID_FROM, Guard, Write
from etlx_plan.plan import Plan
from etlx_plan.text import display, display_lines
from etlx_plan.walk import find_all
from etlxc.sql.parsing import parse_tree
from etlxc.sql.tokens import tokens_of

# The SQL of each column or expression.
Key = tuple[str, ...]


class Keys:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._datasets = {dataset.id: dataset for dataset in plan.datasets}
        self._known: dict[str, list[Key]] = {}

    def of(self, id: str) -> list[Key]:
        """Declared keys first, then a GROUP BY, then the key of a table that it copies from."""
        if id not in self._known and id in self._datasets:
            self._known[id] = []  # lineage may form a circle
            dataset = self._datasets[id]
            found = (*self._declared(dataset), _grouped_by(dataset), *self._inherited(dataset))
            self._known[id] = list(dict.fromkeys(filter(None, found)))
        return self._known.get(id, [])

    def _declared(self, dataset: Dataset) -> Iterator[Key]:
        name = dataset.id.rpartition(".")[2]
        users = [
            node.steps for node in self._plan.nodes if dataset.id in (*node.reads, *node.writes)
        ]
        for write in find_all(Write, users):
            if display(write.name).lower() == name:
                version = (quote_identifier(VALID_FROM),) if write.history else ()
                yield (*(key.sql for key in write.unique_key), *version)
        for guard in find_all(Guard, users):
            if guard.subject and (guard.subject.kind, guard.subject.dataset) == (
                "unique",
                dataset.id,
            ):
                # The query selects the key, and then a count.
                sql = display_lines(guard.query.sql)
                tree = parse_tree(sql, tokens_of(sql))
                yield tuple(each.sql("duckdb") for each in tree.expressions[:-1]) if tree else ()

    def _inherited(self, dataset: Dataset) -> Iterator[Key]:
        copies: dict[str, dict[str, str]] = {}
        for column in dataset.columns:
            if len(column.inputs) == 1 and (source := column.inputs[0]).kind == "identity":
                names = copies.setdefault(source.dataset, {})
                names[quote_identifier(source.column.lower())] = quote_identifier(column.name)
        for parent, names in copies.items():
            for key in self.of(parent):
                if all(part.lower() in names for part in key):
                    yield tuple(names[part.lower()] for part in key)


def _grouped_by(dataset: Dataset) -> Key:
    """The columns that are made of grouped columns alone."""
    grouped = {(i.dataset, i.column) for i in dataset.influences if i.kind == "group_by"}
    return tuple(
        quote_identifier(column.name)
        for column in dataset.columns
        if column.inputs
        and all(
            (each.dataset, each.column) in grouped and each.kind not in ("aggregation", "window")
            for each in column.inputs
        )
    )
