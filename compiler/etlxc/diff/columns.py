"""Which columns a dataset gains and loses, and what to say of them."""

import re
from collections.abc import Iterator, Sequence

from etlx_plan.datasets import Dataset
from etlxc.dataflow.values import NAMELESS
from etlxc.diff.delta import NOTHING, Delta
from etlxc.diff.finding import Finding
from etlxc.diff.result import Cause, ColumnChange, ColumnFate
from etlxc.diff.sql.edits import ColumnEdit
from etlxc.diff.words import code
from etlxc.sql import holes
from etlxc.sql.names import fold_case


def is_listed(dataset: Dataset) -> bool:
    """Whether the plan has every column's name. `#3` stands for one that only DuckDB can tell."""
    return not dataset.open and len(names_of(dataset)) == len(dataset.columns)


def new_shape(before: Dataset | None, after: Dataset) -> Delta:
    """The columns that a dataset gains, loses or moves, if both plans list them all."""
    if before is None or not (is_listed(before) and is_listed(after)):
        return NOTHING
    old, new = names_of(before), names_of(after)
    return Delta(
        added=frozenset(new.keys() - old),
        removed=frozenset(old.keys() - new),
        moved=[key for key in old if key in new] != [key for key in new if key in old],
    )


def respelt(before: Dataset | None, after: Dataset, delta: Delta) -> Iterator[Cause]:
    """Names that differ only in case. DuckDB ignores that, but a file's header does not."""
    old = names_of(before) if before and is_listed(before) and is_listed(after) else {}
    for key, name in names_of(after).items():
        if old.get(key, name) != name and (delta.rows or key in delta.values):
            yield Cause("breaking", f"{code(old[key])} is renamed {code(name)}")


class Spelling(dict[str, str]):
    """From a column's key to its name."""

    def __init__(self, *versions: Dataset | None) -> None:
        super().__init__(pair for each in versions if each for pair in names_of(each).items())

    def __missing__(self, key: str) -> str:
        return holes.display(key.removeprefix(NAMELESS))


def describe(
    finding: Finding,
    edits: Sequence[ColumnEdit],
    versions: Sequence[tuple[Dataset | None, Dataset]],
) -> None:
    """A column that a select list loses is breaking if a dataset loses it, or its values."""
    by_key = {(edit.change, edit.key): edit for edit in edits}
    told = set()
    for before, dataset in versions:
        spelling = Spelling(before, dataset)
        for key, fate in _fates(finding.deltas.get(dataset.id, NOTHING)).items():
            kinds: tuple[ColumnFate, ...] = ("renamed", "retyped", fate)
            edit = next((by_key[kind, key] for kind in kinds if (kind, key) in by_key), None)
            name = edit.name if edit else spelling[key]
            finding.columns.append(ColumnChange(dataset.id, name, edit.change if edit else fate))
            if fate == "removed":
                gone = f"column {code(name)} of {code(dataset.name)} is gone"
                finding.say("breaking", edit.cause.text if edit and edit.change != fate else gone)
                told.add(edit and edit.cause)
            elif fate == "recomputed" and (lost := _no_longer_inserted(edits, key)):
                unfilled = f"{code(name)} is no longer loaded into {code(dataset.name)}"
                finding.say("breaking", f"{unfilled}: new rows get NULL, or its default")
                told.add(lost.cause)
            elif fate == "added" and not edit:
                finding.say("additive", f"new column {code(name)}")
    finding.causes += [edit.cause for edit in edits if edit.cause not in told]


def _no_longer_inserted(edits: Sequence[ColumnEdit], key: str) -> ColumnEdit | None:
    own = [edit for edit in edits if edit.key == key and edit.is_inserted]
    return own[0] if own and all(edit.change == "removed" for edit in own) else None


def _fates(delta: Delta) -> dict[str, ColumnFate]:
    kinds: dict[ColumnFate, frozenset[str]] = {
        "recomputed": delta.values - {NAMELESS},
        "added": delta.added,
        "removed": delta.removed,
    }
    return {key: fate for fate, keys in kinds.items() for key in sorted(keys)}


def names_of(dataset: Dataset) -> dict[str, str]:
    names = (column.name for column in dataset.columns)
    return {fold_case(name): name for name in names if not re.fullmatch(r"#\d+", name)}
