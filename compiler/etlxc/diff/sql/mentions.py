"""Tell whether an expression mentions a column that differs, is gone, or is new."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp

from etlxc.dataflow.values import fold
from etlxc.diff.delta import Delta
from etlxc.diff.result import Cause, Class
from etlxc.diff.words import code

_WHOLE_ROWS = (exp.Star, exp.Columns, exp.PositionalColumn)


class Hazards:
    """What a change of columns does to a statement. Each text goes on from "it"."""

    def __init__(self) -> None:
        self.found: dict[Cause, None] = {}

    def add(self, class_: Class, text: str) -> None:
        self.found[Cause(class_, text)] = None

    def breaks(self, text: str) -> None:
        self.add("breaking", text)

    def differs(self, text: str) -> None:
        self.add("data", text)


class Source(NamedTuple):
    alias: str
    delta: Delta


class Scope(NamedTuple):
    ctes: Mapping[str, Delta] = {}
    own: Sequence[Source] = ()
    outer: Sequence[Source] = ()
    # The select aliases in sight whose values differ.
    aliases: set[str] = set()

    def enter(self, sources: Sequence[Source]) -> "Scope":
        return Scope(self.ctes, tuple(sources), (*self.own, *self.outer), set(self.aliases))


class Mentions:
    def __init__(
        self,
        query: Callable[[exp.Expr, Scope], Delta],
        is_fresh: Callable[[exp.Expr], bool],
        hazards: Hazards,
    ) -> None:
        """A name `is_fresh` if it was written for the new plan, and so may mean a new column."""
        self._query = query
        self._is_fresh = is_fresh
        self._hazards = hazards

    def touches(self, expression: exp.Expr, scope: Scope, *, subqueries: bool = True) -> bool:
        """Whether the expression's value may differ. All of it is looked at, for hazards."""
        touched = False
        for node in expression.walk(prune=_is_whole):
            if isinstance(node, exp.Query | exp.Table):
                touched |= subqueries and self._subquery(node, scope)
            elif isinstance(node, _WHOLE_ROWS) or (isinstance(node, exp.Column) and node.is_star):
                touched |= self._whole_row(node, scope)
            elif isinstance(node, exp.Column):
                touched |= self._name([fold(part.name) for part in node.parts], node.this, scope)
            elif isinstance(node, exp.Identifier) and _may_be_a_column(node):
                touched |= self._name([fold(node.name)], node, scope)
            elif isinstance(node, exp.Var):  # sqlglot takes some arguments for keywords
                touched |= any(fold(node.name) in source.delta.values for source in scope.own)
        return touched

    def _subquery(self, query: exp.Expr, scope: Scope) -> bool:
        delta = self._query(query, scope)
        if isinstance(query.parent, exp.Exists):
            return delta.rows
        if delta.reshapes:
            self._hazards.breaks("compares the columns of a subquery by position")
        return bool(delta)

    def _whole_row(self, node: exp.Expr, scope: Scope) -> bool:
        if isinstance(node, exp.Star) and isinstance(node.parent, exp.Count):
            return False
        deltas = [source.delta for source in (*scope.own, *scope.outer)]
        if any(delta.reshapes for delta in deltas):
            self._hazards.differs("computes from whole rows, or from columns by their places")
        return any(deltas) or bool(scope.aliases)

    def _name(self, parts: list[str], node: exp.Expr, scope: Scope) -> bool:
        sources = (*scope.own, *scope.outer)
        named = [source for source in sources if source.alias in parts[:-1]]
        touched = not named and parts[0] in scope.aliases
        for source in named or sources:
            if not (delta := source.delta):
                continue
            names = [parts[parts.index(source.alias) + 1]] if named else parts
            if not named and source.alias == parts[-1]:
                touched |= self._whole_row(node, scope._replace(own=[source], outer=()))
            for name in names:
                is_shared = not named and len(scope.own) > 1 and source in scope.own
                touched |= delta.alters(name) or delta.rows
                touched |= self._is_reshaped(name, node, delta, is_shared=is_shared)
        return touched

    def _is_reshaped(self, name: str, node: exp.Expr, delta: Delta, *, is_shared: bool) -> bool:
        if name in delta.removed:
            self._hazards.breaks(f"reads {code(name)}")
            return True
        if name not in delta.added or self._is_fresh(node):
            return False
        shown = code(name)
        if is_shared:
            self._hazards.breaks(f"names {shown}, which two of its tables may now have")
        else:
            self._hazards.differs(f"names {shown}, which may now mean the new column")
        return True


def _is_whole(node: exp.Expr) -> bool:
    return isinstance(node, exp.Query | exp.Table | exp.Column)


def _may_be_a_column(name: exp.Identifier) -> bool:
    """sqlglot leaves some columns as bare names: in USING, before `->` and before `.f()`."""
    if isinstance(name.parent, exp.Dot):
        return name.arg_key == "this" or isinstance(name.parent.parent, exp.Dot)
    is_key = isinstance(name.parent, exp.PropertyEQ | exp.Kwarg) and name.arg_key == "this"
    return not is_key and name.arg_key != "alias" and not isinstance(name.parent, exp.TableAlias)
