"""What a name means at one place in a statement, by DuckDB's rules of precedence."""

from collections.abc import Mapping, Sequence
from typing import Literal

from sqlglot import exp

from etlxc.dataflow.bindings import Binding, ambiguous, column_of
from etlxc.dataflow.context import Context, Missing, Risk
from etlxc.dataflow.frames import Frame
from etlxc.dataflow.values import (
    CONSTANT,
    TRANSFORMATION,
    Field,
    Influences,
    Value,
    combine,
    influence,
    member,
    struct_of,
    unknown,
)
from etlxc.sql import holes
from etlxc.sql.names import fold_case

# Names that DuckDB supplies when no column has them.
IMPLICIT = frozenset(
    {"current_catalog", "current_role", "current_schema", "current_user", "session_user", "user"}
    | {"file_index", "file_row_number", "filename", "rowid", "snapshot_id"}
)


# `spread` is a call that makes rows, as `unnest` does, or that changes what other calls give.
Trait = Literal["aggregate", "window", "subquery", "spread"]


class QueryScope:
    """One SELECT, or the body of another statement."""

    def __init__(self, context: Context, outer: "QueryScope | None" = None) -> None:
        self.context = context
        self.outer = outer
        self.query: exp.Expr | None = outer.query if outer else None
        self.ctes: Mapping[str, Frame] = outer.ctes if outer else {}
        self.bindings: list[Binding] = []
        self.tables: dict[str, list[Binding]] = {}
        self.aliases: dict[str, Value] = {}
        self.windows: dict[str, exp.Expr] = {}
        self.parameters: Mapping[str, Value] = {}
        self.influences: Influences = set()
        # What the select item that is being read has in it, itself or through an alias.
        self.traits: set[Trait] = set()
        # The aliases of the items that have an aggregate or a window.
        self.aggregate_aliases: set[str] = set()
        # In HAVING, these aliases come before columns, except inside an aggregate.
        self.first_aliases: Mapping[str, Value] = {}
        # A FULL JOIN has merged a column.
        self.coalesces = False
        # The COLUMNS(...) last met, and the column that it stands for at present.
        self.columns_node: exp.Expr | None = None
        self.each_column: Value | None = None

    def bind(self, binding: Binding) -> None:
        self.bindings.append(binding)
        self.tables.setdefault(binding.alias, []).append(binding)

    def unbind(self, start: int) -> list[Binding]:
        """Remove and return the tables from that position on."""
        removed = self.bindings[start:]
        del self.bindings[start:]
        for binding in removed:
            self.tables[binding.alias].remove(binding)
            if not self.tables[binding.alias]:
                del self.tables[binding.alias]
        return removed

    def in_order(self, clause: str, values: Sequence[Value], result: Value) -> Value:
        """A result that also depends on the number and the order of these values."""
        if (marker := self.context.marker) is None:
            return result
        marks = marker.positions(self.query, clause, values).inputs
        return Value({**result.inputs, **marks}, result.members)

    def mark_rows(self, clause: str, values: Sequence[Value]) -> None:
        """Tell the marker that the rows depend on which values a clause takes."""
        if marker := self.context.marker:
            influence(self.influences, [marker.positions(self.query, clause, values)], "filter")

    def check_unique(self, name: str, bindings: Sequence[Binding]) -> None:
        key = fold_case(name)
        if sum(binding.get(key) is not None for binding in bindings) > 1:
            text = "names {}, which two of its tables may now have"
            self.context.risks.append(Risk("fails", text, name))

    def observed(self, name: exp.Expr, value: Value) -> Value:
        """Note a name that was looked up by other rules than those of `resolve`."""
        if observer := self.context.observer:
            observer([name.this if type(name) is exp.Column else name], value, self)
        return value

    def named_column(
        self, name: exp.Expr, bindings: Sequence[Binding], qualified: bool = False
    ) -> Field | None:
        """For a name that can only be a column of these tables."""
        found = column_of(bindings, name.name, qualified)
        self.observed(name, found.value if found else unknown("there is no such column"))
        return found

    def resolve(self, path: Sequence[exp.Expr], quiet: bool = False) -> Field:
        """The column, alias, struct member or whole row that a dotted name means."""
        found = self._resolve(path, quiet)
        if observer := self.context.observer:
            observer(path, found.value, self)
        return found

    def _resolve(self, path: Sequence[exp.Expr], quiet: bool) -> Field:
        first = path[0].name
        key = fold_case(first)
        # Most names are `table.column`, for a listed column of a table in this very query.
        named = self.tables.get(key) if len(path) == 2 else None
        if named and (found := named[0].frame.columns.get(fold_case(path[1].name))):
            return found
        candidates: list[Binding] = []
        scope: QueryScope | None = self
        while scope is not None:
            if key in scope.parameters:
                return scope._parameter(path, key)
            if len(path) > 1 and (found := scope._qualified(path, key)):
                return found
            if found := scope._unqualified(first, key, candidates, len(path) == 1):
                if not candidates:
                    return _descend(found, path, 1)
                if len(path) == 1:
                    return ambiguous(first, candidates, "something else of that name", found.value)
            scope = scope.outer
        return self._unlisted(path, candidates, quiet)

    def _parameter(self, path: Sequence[exp.Expr], key: str) -> Field:
        """In `lambda s: s.f`, DuckDB prefers a table or a column called `s` to the parameter."""
        own = _descend(Field(path[0].name, self.parameters[key]), path, 1)
        if len(path) == 1:
            return own
        if found := self._qualified(path, key):
            return found
        if found := self.listed(key):
            return _descend(found, path, 1)
        candidates = [binding for binding in self.bindings if binding.may_have(key)]
        return ambiguous(path[0].name, candidates, "a parameter", own.value) if candidates else own

    def _qualified(self, path: Sequence[exp.Expr], key: str) -> Field | None:
        """`table.column`, with up to two more names before it."""
        bindings: Sequence[Binding] = self.tables.get(key, ())
        for position in range(1, min(len(path), 4)):
            name = path[position].name
            if bindings and (found := column_of(bindings, name, qualified=True)):
                return found if position + 1 == len(path) else _descend(found, path, position + 1)
            qualifier, key = key, fold_case(name)
            named = [b for b in self.tables.get(key, ()) if b.qualifiers]
            exact = [binding for binding in named if qualifier in binding.qualifiers]
            bindings = exact or ([] if self.listed(fold_case(path[0].name)) else named)
        return None

    def listed(self, key: str) -> Field | None:
        """The column of that name that one of the tables here is certain to have."""
        for binding in self.bindings:
            if found := binding.get(key):
                return found
        return None

    def _unqualified(
        self, name: str, key: str, candidates: list[Binding], alone: bool
    ) -> Field | None:
        """What is certain to have the name here. Open tables that may have it join `candidates`."""
        if found := self.listed(key):
            if len(self.bindings) > 1:
                self.check_unique(name, self.bindings)
            return found
        candidates += [binding for binding in self.bindings if binding.may_have(key)]
        if alone and key in self.tables:
            return Field(name, self._whole_row(self.tables[key][0].frame))
        if key in self.aliases:
            if key in self.aggregate_aliases:
                self.traits.add("aggregate")
            return Field(name, self.aliases[key])
        return None

    def _whole_row(self, frame: Frame) -> Value:
        values = frame.values()
        row = combine(values, TRANSFORMATION) if frame.rest else struct_of(frame.columns)
        return self.in_order("a whole row", values, row)

    def _unlisted(self, path: Sequence[exp.Expr], candidates: list[Binding], quiet: bool) -> Field:
        first, last = path[0].name, path[-1].name
        if holes.OPEN in first + last:
            bare = len(path) == 1 and first[0] == holes.OPEN and not path[0].args.get("quoted")
            return Field("", CONSTANT if bare else unknown("a name is known only at run time"))
        named = self._named(fold_case(first)) if len(path) > 1 else []
        if fold_case(last) in IMPLICIT and (named or len(path) == 1):
            if named or not candidates:
                return Field(last, CONSTANT)
            return ambiguous(last, candidates, "DuckDB's own value of that name")
        if len({id(binding.frame) for binding in candidates}) == 1 and not named:
            return _descend(candidates[0].frame.assume(first), path, 1)
        if candidates and not named:
            return Field(last, ambiguous(first, candidates).value)
        absent = path[1] if named else path[0]
        if not quiet and (named or len(path) == 1):
            self.report_missing(absent, named or self.bindings)
        return Field(last, unknown(f"no table here is known to have a column `{absent.name}`"))

    def _named(self, alias: str) -> list[Binding]:
        scope: QueryScope | None = self
        while scope is not None and alias not in scope.tables:
            scope = scope.outer
        return scope.tables[alias] if scope else []

    def report_missing(self, identifier: exp.Expr, bindings: Sequence[Binding]) -> None:
        frames = tuple(binding.frame for binding in bindings)
        self.context.missing.append(Missing(identifier, frames))


def _descend(found: Field, path: Sequence[exp.Expr], start: int) -> Field:
    for part in path[start:]:
        found = Field(part.name, member(found.value, part.name))
    return found
