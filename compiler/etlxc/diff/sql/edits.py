"""What differs between two versions of a statement."""

import sys
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from etlxc.dataflow.values import fold
from etlxc.diff.alignment import align
from etlxc.diff.delta import NAMELESS, ROWS, Delta
from etlxc.diff.result import Cause, Class, ColumnFate
from etlxc.diff.sql import phrases
from etlxc.diff.sql.selects import RowKeys, aggregates, is_star, is_taken_by_position
from etlxc.diff.sql.statement import Item, SelectList, Statement
from etlxc.diff.words import code
from etlxc.sql import holes

# Where an alias wins over a table's column of the same name.
_LATE_CLAUSES = ("distinct", "group", "having", "qualify", "order", "windows")


class ColumnEdit(NamedTuple):
    """A column that a select list gained, lost, renamed or retyped."""

    change: ColumnFate
    key: str
    name: str
    cause: Cause


@dataclass
class Edit:
    causes: list[Cause] = field(default_factory=list)
    columns: list[ColumnEdit] = field(default_factory=list)
    # Something outside the select lists differs.
    rows: bool = False
    # What a star brings may differ too.
    may_reshape: bool = False
    # By the `id()` of a select in the new tree.
    seeds: dict[int, Delta] = field(default_factory=dict)
    # The offsets of the text that is new.
    fresh: list[range] = field(default_factory=list)

    def is_fresh(self, name: exp.Expr) -> bool:
        return any(name.meta.get("start", -1) in offsets for offsets in self.fresh)


# For a statement that has no older version.
ALL_NEW = Edit(fresh=[range(sys.maxsize)])


def compare_statements(old: Statement, new: Statement) -> Edit:
    edit = Edit()
    if old.whole.spelling == new.whole.spelling:
        return edit
    _compare_clauses(old, new, edit)
    if edit.rows or len(old.lists) != len(new.lists):
        pairs = [(old.lists[name], new.lists[name]) for name in new.lists if name in old.lists]
        edit.rows = True
        edit.may_reshape |= old.lists.keys() != new.lists.keys()
    else:
        pairs = list(zip(old.lists.values(), new.lists.values(), strict=True))
    for before, after in pairs:
        edit.seeds[id(after.select)] = _Lists(before, after, edit).compare()
    if old.tree and new.tree:
        _compare_definitions(old.tree, new.tree, edit)
        edit.may_reshape &= _has_star(old.tree) or _has_star(new.tree)
        edit.may_reshape |= new.tree.find(exp.Pivot) is not None
    return edit


def _compare_clauses(old: Statement, new: Statement, edit: Edit) -> None:
    for before, after, is_same in align(old.clauses, new.clauses, lambda each: each.spelling):
        if not is_same:
            edit.rows = True
            edit.may_reshape |= not all(map(phrases.keeps_columns, [*before, *after]))
            edit.fresh += [clause.offsets for clause in after]
            edit.causes += [Cause("data", text) for text in phrases.of_clauses(before, after)]


def _has_star(tree: exp.Expr) -> bool:
    stars = tree.find_all(exp.Star, exp.Columns, exp.Pivot)
    is_whole_table = isinstance(tree, exp.Copy) and isinstance(tree.this, exp.Table)
    return is_whole_table or any(not isinstance(star.parent, exp.Count) for star in stars)


def _compare_definitions(old: exp.Expr, new: exp.Expr, edit: Edit) -> None:
    """The types in `CREATE TABLE t (x INTEGER)`."""
    before = {fold(column.name): column.kind for column in old.find_all(exp.ColumnDef)}
    for column in new.find_all(exp.ColumnDef):
        key, name = fold(column.name), holes.display(column.name)
        if column.kind and (was := before.get(key)) and was != column.kind:
            cause = Cause("breaking", phrases.retyped(name, was, column.kind))
            edit.columns.append(ColumnEdit("retyped", key, name, cause))


class _Lists:
    """Two versions of one select list."""

    def __init__(self, old: SelectList, new: SelectList, edit: Edit) -> None:
        self._old, self._new, self._edit = old, new, edit
        self._place = f"in {code(new.place.within)}, " if new.place.within else ""
        self._by_position = len(old.items) == len(new.items) and is_taken_by_position(new.select)
        keys = [item.key for item in (new if self._by_position else old).items]
        self._before = dict(zip(keys, old.items, strict=True))
        self._after = {item.key: item for item in new.items}

    def compare(self) -> Delta:
        before, after = self._before, self._after
        added = [item for key, item in after.items() if key not in before]
        removed = [item for key, item in before.items() if key not in after]
        changed = [
            key
            for key, item in after.items()
            if key in before and before[key].stretch.spelling != item.stretch.spelling
        ]
        moved = [key for key in before if key in after] != [key for key in after if key in before]
        if not (added or removed or changed or moved):
            return Delta()
        self._edit.fresh += [
            item.stretch.offsets for item in [*added, *(after[key] for key in changed)]
        ]
        for key in changed:
            self._describe_change(before[key], after[key])
        self._describe_shape(added, removed, moved=moved)
        delta = Delta(
            values=frozenset(changed),
            added=_keys(added),
            removed=_keys(removed),
            moved=moved,
            shadows=self._shadows(added),
        )
        if why := self._why_rows_differ({*changed, *(item.key for item in [*added, *removed])}):
            self._say("data", f"rows may differ too, because of {why}")
            delta |= ROWS
        edited = [*added, *removed, *(side[key] for side in (before, after) for key in changed)]
        if any(is_star(item.node) for item in edited):
            self._edit.may_reshape = True
            delta |= ROWS
        return delta

    def _say(self, class_: Class, text: str) -> None:
        self._edit.causes.append(Cause(class_, self._place + text))

    def _note(self, change: ColumnFate, item: Item, class_: Class, text: str) -> None:
        cause = Cause(class_, self._place + text)
        self._edit.columns.append(ColumnEdit(change, item.key, phrases.name_of(item), cause))

    def _describe_change(self, old: Item, new: Item) -> None:
        is_named = not (self._by_position or is_star(new.node))
        if is_named and phrases.name_of(old) != phrases.name_of(new):
            self._note("renamed", new, "breaking", phrases.renamed(old, new))
            if old.node.unalias() == new.node.unalias() or not new.node.alias:
                return
        if retyped := phrases.of_new_type(old, new):
            self._note("retyped", new, "breaking", retyped)
        else:
            self._say("data", phrases.of_new_value(old, new))

    def _describe_shape(self, added: list[Item], removed: list[Item], *, moved: bool) -> None:
        by_value = {item.node.unalias(): item for item in added}
        for item in removed:
            if is_star(item.node):
                self._say("data", f"{code(item.stretch.text)} is no longer selected")
            elif successor := by_value.pop(item.node.unalias(), None):
                added = [other for other in added if other is not successor]
                self._note("renamed", item, "data", phrases.renamed(item, successor))
                self._note("renamed", successor, "data", phrases.renamed(item, successor))
            else:
                self._note("removed", item, "data", f"{code(phrases.name_of(item))} is gone")
        for item in added:
            if is_star(item.node):
                self._say("data", f"{code(item.stretch.text)} is now selected")
            else:
                self._note("added", item, "additive", phrases.of_new_column(item))
        if moved:
            self._say("data", "the columns are in another order")

    def _shadows(self, added: list[Item]) -> bool:
        stars = [item.node.index or 0 for item in self._new.items if is_star(item.node)]
        return bool(stars) and any((item.node.index or 0) < stars[-1] for item in added)

    def _why_rows_differ(self, edited: set[str]) -> str:
        old, new = self._old.select, self._new.select
        for select, items in ((old, self._before), (new, self._after)):
            row_keys = RowKeys(select)
            for index, key in enumerate(items):
                if key in edited and (why := row_keys.why(index)):
                    return why
        keys = [*self._before], [*self._after]
        if any(keys[0][n : n + 1] != keys[1][n : n + 1] for n in row_keys.ordinals):
            return "a column's number"
        if row_keys.sorts_by_all and keys[0] != keys[1]:
            return "the order of the sort keys"
        is_summary = [any(map(aggregates, select.expressions)) for select in (old, new)]
        if is_summary[0] != is_summary[1] and not new.args.get("group"):
            return "an aggregate with no GROUP BY"
        return self._captured_name()

    def _captured_name(self) -> str:
        """An alias that comes or goes can change what a name elsewhere in the query means."""
        select = self._new.select
        before, after = _rival_names(self._old.select), _rival_names(select)
        is_correlated = self._new.place.is_lateral
        come_or_gone = {*(before - after), *(after - before)}
        # Of two aliases with one name, the later wins.
        gone = come_or_gone & before.keys()
        for part in select.iter_expressions():
            names = come_or_gone if is_correlated or part.arg_key in _LATE_CLAUSES else gone
            if names and part.arg_key not in ("from_", "with_"):
                for column in part.find_all(exp.Column):
                    is_rival = not column.table and fold(column.name) in names
                    if is_rival and not self._edit.is_fresh(column.this):
                        return f"another use of the name {code(column.name)}"
        return ""


def _rival_names(select: exp.Select) -> Counter[str]:
    """The names of items that may differ from the table's column of that name."""
    merges = any(join.args.get("using") or join.method for join in select.find_all(exp.Join))
    return Counter(fold(item.alias_or_name) for item in select.expressions if item.alias or merges)


def _keys(items: list[Item]) -> frozenset[str]:
    return frozenset(item.key for item in items if not item.key.startswith(NAMELESS + "*"))
