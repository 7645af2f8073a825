"""What differs between two versions of a statement."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from etlxc.diff.alignment import align
from etlxc.diff.result import Cause, Class, ColumnFate
from etlxc.diff.sql import phrases
from etlxc.diff.sql.equivalence import parse_alike
from etlxc.diff.sql.selects import is_star, is_taken_by_position
from etlxc.diff.sql.statement import Item, SelectList, Statement
from etlxc.diff.words import code
from etlxc.sql import holes
from etlxc.sql.names import fold_case


class ColumnEdit(NamedTuple):
    """A column that a select list gained, lost, renamed or retyped."""

    change: ColumnFate
    key: str
    name: str
    cause: Cause
    # The list gives the rows of an INSERT, which goes on without a column that it loses.
    is_inserted: bool = False


@dataclass
class Edit:
    causes: list[Cause] = field(default_factory=list)
    columns: list[ColumnEdit] = field(default_factory=list)
    # Something outside the select lists differs.
    rows: bool = False
    # What a star brings may differ too.
    may_reshape: bool = False
    # A star was added, removed or changed.
    has_star: bool = False
    old_tree: exp.Expr | None = None
    # The `id()` of each select item, in either tree, that the other tree does not have.
    items: set[int] = field(default_factory=set)


def compare_statements(old: Statement, new: Statement) -> Edit:
    edit = Edit(old_tree=old.tree)
    if parse_alike(old.whole.words, new.whole.words):
        return edit
    if not parse_alike(old.outline, new.outline) or len(old.lists) != len(new.lists):
        _compare_clauses(old, new, edit)
    if edit.rows or len(old.lists) != len(new.lists):
        pairs = [(old.lists[name], new.lists[name]) for name in new.lists if name in old.lists]
        edit.rows = True
        edit.may_reshape |= old.lists.keys() != new.lists.keys()
    else:
        pairs = list(zip(old.lists.values(), new.lists.values(), strict=True))
    for before, after in pairs:
        _Lists(before, after, edit).compare()
    if old.tree and new.tree:
        _compare_definitions(old.tree, new.tree, edit)
        edit.may_reshape &= _has_star(old.tree) or _has_star(new.tree)
        edit.may_reshape |= new.tree.find(exp.Pivot) is not None
    return edit


def _compare_clauses(old: Statement, new: Statement, edit: Edit) -> None:
    for before, after, is_same in align(old.clauses, new.clauses, lambda each: each.words):
        if not is_same:
            edit.rows = True
            edit.may_reshape |= not all(map(phrases.keeps_columns, [*before, *after]))
            edit.causes += [Cause("data", text) for text in phrases.of_clauses(before, after)]


def _has_star(tree: exp.Expr) -> bool:
    stars = tree.find_all(exp.Star, exp.Columns, exp.Pivot)
    is_whole_table = isinstance(tree, exp.Copy) and isinstance(tree.this, exp.Table)
    return is_whole_table or any(not isinstance(star.parent, exp.Count) for star in stars)


def _is_inserted(select: exp.Expr) -> bool:
    insert = select.find_ancestor(exp.Insert)
    is_outermost = select.find_ancestor(exp.Select, exp.CTE) is None
    return insert is not None and (is_outermost or _has_star(insert))


def _compare_definitions(old: exp.Expr, new: exp.Expr, edit: Edit) -> None:
    """The types in `CREATE TABLE t (x INTEGER)`."""
    before = {fold_case(column.name): column.kind for column in old.find_all(exp.ColumnDef)}
    for column in new.find_all(exp.ColumnDef):
        key, name = fold_case(column.name), holes.display(column.name)
        if column.kind and (was := before.get(key)) and was != column.kind:
            cause = Cause("breaking", phrases.retyped(name, was, column.kind))
            edit.columns.append(ColumnEdit("retyped", key, name, cause))


def _is_same(old: Item, new: Item) -> bool:
    return parse_alike(("SELECT", *old.stretch.words), ("SELECT", *new.stretch.words))


class _Lists:
    """Two versions of one select list."""

    def __init__(self, old: SelectList, new: SelectList, edit: Edit) -> None:
        self._new, self._edit = new, edit
        self._place = f"in {code(new.place.within)}, " if new.place.within else ""
        self._by_position = len(old.items) == len(new.items) and is_taken_by_position(new.select)
        keys = [item.key for item in (new if self._by_position else old).items]
        self._before = dict(zip(keys, old.items, strict=True))
        self._after = {item.key: item for item in new.items}

    def compare(self) -> None:
        before, after = self._before, self._after
        added = [item for key, item in after.items() if key not in before]
        removed = [item for key, item in before.items() if key not in after]
        changed = [
            key for key, item in after.items() if key in before and not _is_same(before[key], item)
        ]
        moved = [key for key in before if key in after] != [key for key in after if key in before]
        for key in changed:
            self._describe_change(before[key], after[key])
        self._describe_shape(added, removed, moved=moved)
        edited = [*added, *removed, *(side[key] for side in (before, after) for key in changed)]
        # To select a column that the query sorts by leaves the sort as it was.
        order = self._new.select.args.get("order")
        sort_keys = [each.this for each in order.expressions] if order else []
        plain = {id(i.node) for i in added if type(i.node) is exp.Column and i.node in sort_keys}
        self._edit.items |= {id(item.node) for item in edited} - plain
        if any(is_star(item.node) for item in edited):
            self._edit.may_reshape = self._edit.has_star = True

    def _say(self, class_: Class, text: str) -> None:
        self._edit.causes.append(Cause(class_, self._place + text))

    def _note(self, change: ColumnFate, item: Item, class_: Class, text: str) -> None:
        cause = Cause(class_, self._place + text)
        name, is_inserted = phrases.name_of(item), _is_inserted(self._new.select)
        self._edit.columns.append(ColumnEdit(change, item.key, name, cause, is_inserted))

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
