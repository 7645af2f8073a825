"""Compare what is said about nodes, datasets and whole plans, as opposed to what they run."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from etlx_plan.datasets import Column, Dataset
from etlx_plan.plan import Maintenance, Node, Plan
from etlxc.diff.operations import compare_programs
from etlxc.diff.program import Program
from etlxc.diff.result import Cause, Class
from etlxc.diff.words import code, listed, now_and_before
from etlxc.sql.names import fold_case

_NODE_FIELDS: dict[str, tuple[Class, str]] = {
    "description": ("docs", "the description"),
    "owner": ("docs", "the owner"),
    "tags": ("docs", "the list of tags"),
    "kind": ("docs", "its kind"),
    "retries": ("docs", "`retries`"),
    "timeout": ("docs", "`timeout`"),
    "protected": ("data", "`protected`"),
    "when": ("data", "`when`"),
    "date": ("data", "its run date"),
}
_COLUMN_FIELDS = {
    "description": "the description",
    "owner": "the owner",
    "type": "the declared type",
    "formula": "the formula",
    "declared": "`derived_from`",
}


def of_node(old: Node, new: Node) -> Iterator[Cause]:
    for name, (class_, subject) in _NODE_FIELDS.items():
        if (before := getattr(old, name)) != (after := getattr(new, name)):
            yield Cause(class_, now_and_before(subject, _text(before), _text(after)))
    if keys := _different_keys(old.metadata, new.metadata):
        yield Cause("docs", f"the metadata changed: {listed(keys)}")
    if old.writes == new.writes and old.maintenance != new.maintenance:
        yield from _of_maintenance(old, new)


def _of_maintenance(old: Node, new: Node) -> Iterator[Cause]:
    for name in (old.maintenance or {}) | (new.maintenance or {}):
        rewrite = compare_programs(_chore(old, name), _chore(new, name))
        if rewrite.rows or rewrite.columns or any(c.class_ != "cosmetic" for c in rewrite.causes):
            yield Cause("docs" if name == "rows" else "data", f"what `--{name}` runs changed")
        else:
            yield from rewrite.causes


def _chore(node: Node, name: Maintenance) -> Program:
    steps = (node.maintenance[name],) if node.maintenance and name in node.maintenance else ()
    return Program(replace(node, steps=steps))


def of_dataset(old: Dataset, new: Dataset, node: Node | None) -> Iterator[Cause]:
    """What is said about a dataset and its columns. What it takes from `node` is left out."""
    for name in ("description", "owner"):
        before, after = getattr(old, name), getattr(new, name)
        if before != after and (node is None or getattr(node, name) != after or not after):
            yield Cause("docs", now_and_before(f"the {name} of {code(new.name)}", before, after))
    for was, now in same_columns(old, new):
        for name, subject in _COLUMN_FIELDS.items():
            before, after = (_own(column, name) for column in (was, now))
            if before != after:
                yield Cause("docs", now_and_before(f"{subject} of {code(now.name)}", before, after))


def of_source(old: Dataset, new: Dataset) -> Iterator[Cause]:
    """What is declared about a dataset that no node writes."""
    yield from of_dataset(old, new, None)
    before, after = ([] if each.open else [c.name for c in each.columns] for each in (old, new))
    if before != after:
        yield Cause("docs", now_and_before("its list of columns", *map(", ".join, (before, after))))


def same_columns(old: Dataset, new: Dataset) -> list[tuple[Column, Column]]:
    before = {fold_case(column.name): column for column in old.columns if column.name}
    return [(before[key], now) for now in new.columns if (key := fold_case(now.name)) in before]


def of_plan(old: Plan, new: Plan) -> Iterator[Cause]:
    if keys := _different_keys(old.metadata, new.metadata):
        yield Cause("docs", f"the front matter changed: {listed(keys)}")


def _own(column: Column, name: str) -> str:
    return "" if name in column.inherited else _text(getattr(column, name))


def _different_keys(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    return [key for key in {**old, **new} if old.get(key) != new.get(key)]


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(value)
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
