"""Compare two traces of a query, column by column.

`x + 1` and `x + 2` have the same inputs, and so have `ORDER BY x, y` and `ORDER BY y, x`. So the
traces get more inputs, called marks, that stand for select items and for positions. A column may
differ if its inputs differ, marks included, and the rows may differ if the influences do.
"""

from collections.abc import Iterable, Sequence, Set

from sqlglot import exp

from etlxc.dataflow.frames import Frame
from etlxc.dataflow.values import ANYTHING, IDENTITY, NAMELESS, UNKNOWN, Field, Source, Value
from etlxc.diff.delta import Delta
from etlxc.diff.sql.selects import item_name

# These stand in a mark where a source has its dataset.
_ITEM, _POSITION, _CHANGED = "\1", "\2", "\3"


class Marks:
    """Marks one statement's trace. `edited` has the `id()` of each item that an edit touched."""

    def __init__(self, tree: exp.Expr, edited: Set[int]) -> None:
        self._edited = edited
        # Both versions give a query the same number, since an edited item's are left out.
        nodes = tree.walk(bfs=False, prune=lambda node: id(node) in edited)
        queries = (node for node in nodes if isinstance(node, exp.Query))
        self._numbers = {id(query): number for number, query in enumerate(queries)}

    def item(self, node: exp.Expr, field: Field) -> Field:
        name = field.name or item_name(node)
        if id(node) in self._edited:
            return Field(name, _with(field.value, (_ITEM, str(id(node)))))
        if isinstance(node.unnest(), exp.Column):
            return field
        return Field(name, _with(field.value, (_ITEM, name)))

    def positions(self, query: exp.Expr | None, clause: str, values: Sequence[Value]) -> Value:
        inputs: dict[Source, int] = {}
        for position, value in enumerate(values):
            for source in [(clause, ""), *value.inputs]:
                # A mark of a mark would keep a recursive CTE from settling.
                if not source[0].startswith(_POSITION) and not _is_reason(source):
                    where = f"{self._numbers.get(id(query))} {position} {source}"
                    inputs[_POSITION + clause, where] = IDENTITY
        return Value(inputs)


def changed(value: Value, key: str) -> Value:
    """A stored column whose values differ from the old plan's."""
    return _with(value, (_CHANGED, key))


def _with(value: Value, mark: Source) -> Value:
    members = value.members and {
        key: Field(member.name, _with(member.value, mark)) for key, member in value.members.items()
    }
    return Value({**value.inputs, mark: IDENTITY}, members, value.is_list)


def compare_frames(old: Frame, new: Frame) -> Delta:
    rows = _differ(*({source for source, _ in frame.influences} for frame in (old, new)))
    if _unlisted_from(old) != _unlisted_from(new):
        return Delta(rows=True)
    before, after = old.columns, new.columns
    kept = [key for key in after if key in before]
    values = {
        key
        for key in kept
        if before[key].name != after[key].name
        or _differ(before[key].value.inputs, after[key].value.inputs)
    }
    if old.rest and new.rest and _differ(*(f.any_column().inputs for f in (old, new))):
        values.add(NAMELESS)
    added, removed = frozenset(after.keys() - before), frozenset(before.keys() - after)
    moved = kept != [key for key in before if key in after]
    return Delta(rows, frozenset(values), added, removed, moved)


def deciding_clauses(old: Frame, new: Frame) -> list[str]:
    """The clauses that take other values than before, such as DISTINCT."""
    datasets = {dataset for (dataset, _), _ in old.influences ^ new.influences}
    return sorted(name.removeprefix(_POSITION) for name in datasets if name.startswith(_POSITION))


def _differ(old: Iterable[Source], new: Iterable[Source]) -> bool:
    before, after = ({s for s in sources if not _is_reason(s)} for sources in (old, new))
    return before != after or ANYTHING in after


def _is_reason(source: Source) -> bool:
    return source[0] == UNKNOWN and not source[1].startswith(ANYTHING[1])


def _unlisted_from(frame: Frame) -> list[str] | None:
    return [origin.dataset for origin in frame.rest.origins] if frame.rest else None
