"""Follow a delta through a query, from its tables to its result.

Lineage says where stored values come from. This also sees what lineage has no words for: stars,
positions, names that a new column captures, and queries that store nothing.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from sqlglot import exp

from etlxc.dataflow.values import fold
from etlxc.diff.delta import ANY_VALUE, NOTHING, ROWS, Delta, union, values
from etlxc.diff.sql.mentions import Hazards, Mentions, Scope, Source
from etlxc.diff.sql.selects import (
    RowKeys,
    column_keys,
    is_bracketed_join,
    is_star,
    keys_of,
    sources_of,
)

_SOURCE_ARGS = ("from_", "joins", "with_", "using")


class QueryFlow:
    def __init__(
        self,
        table: Callable[[exp.Table], Delta],
        seeds: Mapping[int, Delta],
        is_fresh: Callable[[exp.Expr], bool],
        hazards: Hazards,
    ) -> None:
        """`seeds` holds, by a select's `id()`, what an edit of its own list does."""
        self._table = table
        self._seeds = seeds
        self._hazards = hazards
        self.touches = Mentions(self.query, is_fresh, hazards).touches

    def query(self, node: exp.Expr, scope: Scope) -> Delta:
        scope = self.with_ctes(node, scope)
        if isinstance(node, exp.Select):
            return self._select(node, scope)
        if isinstance(node, exp.SetOperation):
            result = self._set_operation(node, scope)
        elif isinstance(node, exp.Subquery | exp.Lateral) and not is_bracketed_join(node):
            result = self.query(node.this, scope)
        elif isinstance(node, exp.Func) and isinstance(node.parent, exp.Lateral):
            result = self._named(exp.Table(this=node.copy()), scope)
        elif isinstance(node, exp.Table):
            result = self._named(node, scope)
        else:
            return self.opaque(node, scope)
        is_reworked = any(node.args.get(clause) for clause in ("order", "limit", "pivots"))
        if is_reworked and (result or self._touches_clauses(node, scope, "this", "expression")):
            if result.reshapes:
                self._hazards.differs("sorts or pivots all the columns")
            self._touches_clauses(node, scope.enter([Source("", result)]), "this", "expression")
            return result | ROWS
        return result

    def with_ctes(self, node: exp.Expr, scope: Scope) -> Scope:
        if not (clause := node.args.get("with_")):
            return scope
        ctes = dict(scope.ctes)
        scope = scope._replace(ctes=ctes)
        for cte in clause.expressions:
            result = self._renamed(self.query(cte.this, scope), cte)
            # A recursive CTE feeds on its own columns.
            ctes[fold(cte.alias)] = result | ROWS if result and _recurs(cte) else result
        return scope

    def opaque(self, node: exp.Expr, scope: Scope) -> Delta:
        """For SQL that is not followed in detail: anything that it reads may change everything."""
        inner = node.walk(prune=lambda each: each is not node and isinstance(each, exp.Query))
        sources = [
            Source(fold(each.alias_or_name), self.query(each, scope))
            for each in inner
            if each is not node and isinstance(each, exp.Query | exp.Table)
        ]
        read = union([source.delta for source in sources])
        if read.reshapes:
            self._hazards.add("unknown", "reads the columns in a way that is not followed")
        own = scope.enter(sources)
        touched = [self.touches(part, own, subqueries=False) for part in node.iter_expressions()]
        return ROWS if read or any(touched) else NOTHING

    def bind_sources(self, node: exp.Expr, outer: Scope) -> tuple[Scope, Delta]:
        """The scope of a statement's clauses, and what its sources and joins do to its rows."""
        sources: list[Source] = []
        joins = []
        for source, join in sources_of(node):
            delta = self._renamed(self.query(source, outer.enter(sources)), source)
            sources.append(Source(fold(source.alias_or_name), delta))
            joins += [join] if join else []
        scope = outer.enter(sources)
        read = union([source.delta for source in sources])
        touched = [self._touches_clauses(join, scope, "this") for join in joins]
        if read and any(join.method == "NATURAL" for join in joins):
            if read.reshapes:
                self._hazards.differs("has a NATURAL join")
            touched.append(True)
        return scope, Delta(rows=read.rows or any(touched))

    def by_position(self, delta: Delta, query: exp.Expr | None, names: list[str] | None) -> Delta:
        """The values of a query, under the names that its columns get by their places."""
        keys = column_keys(query)
        if not delta.values:
            return delta.contents
        if keys is None or names is None or len(keys) > len(names) or not delta.values <= {*keys}:
            return ROWS if delta.rows else ANY_VALUE
        changed = (name for key, name in zip(keys, names, strict=False) if key in delta.values)
        return Delta(delta.rows, frozenset(changed))

    def _renamed(self, delta: Delta, source: exp.Expr) -> Delta:
        """Apply the list in `AS t(a, b)`."""
        names = [fold(name) for name in source.alias_column_names]
        if not names or not delta:
            return delta
        if delta.reshapes:
            self._hazards.breaks("names the columns by position")
            return ROWS
        return self.by_position(delta, source.this if source.this else None, names)

    def _named(self, table: exp.Table, scope: Scope) -> Delta:
        if not table.db and isinstance(table.this, exp.Identifier):
            if (cte := scope.ctes.get(fold(table.name))) is not None:
                return cte
            return self._table(table)
        delta = self._table(table)
        if isinstance(table.this, exp.Func):
            if delta.reshapes and len(list(table.this.iter_expressions())) > 1:
                self._hazards.add("unknown", "reads the file with options that may fix its columns")
                delta |= ROWS
            if self.touches(table.this, scope):
                delta |= ROWS
        return delta

    def _touches_clauses(self, node: exp.Expr, scope: Scope, *others: str) -> bool:
        skipped = (*others, "alias", *(() if isinstance(node, exp.Join) else _SOURCE_ARGS))
        clauses = [part for part in node.iter_expressions() if part.arg_key not in skipped]
        return any([self.touches(clause, scope) for clause in clauses])  # noqa: C419

    def _select(self, select: exp.Select, outer: Scope) -> Delta:
        scope, joined = self.bind_sources(select, outer)
        seed = self._seeds.get(id(select), NOTHING)
        parts, row_keys = [joined, seed], None
        stars = [index for index, item in enumerate(select.expressions) if is_star(item)]
        for index, (key, item) in enumerate(zip(keys_of(select), select.expressions, strict=True)):
            if index in stars:
                delta = self._star(item, scope, is_last=index == len(select.expressions) - 1)
            else:
                is_changed = self.touches(item.unalias(), scope) or key in seed.values
                # After a star, a repeated name may get any number.
                names = (key, fold(item.alias_or_name) or key) if stars and item.alias else (key,)
                delta = values(*names) if is_changed else NOTHING
                if is_changed and item.alias:
                    scope.aliases.add(fold(item.alias))
            if delta and (why := (row_keys := row_keys or RowKeys(select)).why(index)):
                if delta.reshapes:
                    self._hazards.differs(f"has `*` with {why}")
                delta |= ROWS
            parts.append(delta)
        if self._touches_clauses(select, scope, "expressions"):
            parts.append(ROWS)
        return union(parts)

    def _star(self, item: exp.Expr, scope: Scope, *, is_last: bool) -> Delta:
        star = item.this if isinstance(item, exp.Column) else item
        qualifier = fold(item.table) if isinstance(item, exp.Column) else ""
        sources = [source for source in scope.own if qualifier in ("", source.alias)]
        if not isinstance(star, exp.Star) or not sources or star.args.get("rename"):
            if not self.touches(item, scope):
                return NOTHING
            shape = union([source.delta for source in scope.own]).shape
            if shape.reshapes:
                self._hazards.differs("picks its columns by a pattern")
            return shape | (ROWS if shape or not sources else ANY_VALUE)
        delta = union([source.delta for source in sources])
        excluded = star.args.get("except_") or ()
        for column in excluded:
            self.touches(column, scope)
        if len(sources) == 1:
            hidden = {fold(column.name) for column in excluded}
            delta = replace(delta, values=delta.values - hidden, added=delta.added - hidden)
        for column in star.args.get("replace") or ():
            if self.touches(column.this, scope) or fold(column.alias) in delta.removed:
                delta |= values(fold(column.alias))
        is_ahead = not is_last or any(source.delta.added for source in sources[:-1])
        if delta.added and is_ahead:
            delta = self._ahead_of_others(delta, item, has_sources=len(sources) > 1)
        return delta

    def _ahead_of_others(self, delta: Delta, star: exp.Expr, *, has_sources: bool) -> Delta:
        """Of two columns with one name, the first keeps it."""
        assert star.parent is not None
        later = star.parent.expressions[(star.index or 0) + 1 :]
        if taken := delta.added & {fold(item.alias_or_name) for item in later}:
            self._hazards.differs("has a column of the same name after its `*`")
        shadows = delta.shadows or has_sources or any(map(is_star, later))
        return replace(delta, values=delta.values | taken, shadows=shadows)

    def _set_operation(self, node: exp.SetOperation, scope: Scope) -> Delta:
        chain = [node]  # a long one leans left
        while isinstance(chain[-1].this, exp.SetOperation):
            chain.append(chain[-1].this)
        result, keys = self.query(chain[-1].this, scope), column_keys(chain[-1].this)
        for link in reversed(chain):
            arm = self.query(link.expression, scope)
            if link.args.get("by_name"):
                result = _by_name(result, keys, arm, column_keys(link.expression))
                keys = None
            else:
                result |= self._aligned(result, keys, arm, link.expression)
            if result and (link.args.get("distinct") or not isinstance(link, exp.Union)):
                if result.reshapes:
                    self._hazards.differs(f"compares whole rows in {link.key.upper()}")
                result |= ROWS
        return result

    def _aligned(self, first: Delta, keys: list[str] | None, arm: Delta, query: exp.Expr) -> Delta:
        """What a later arm adds to a union by position."""
        if not (first.reshapes or arm.reshapes):
            return self.by_position(arm, query, keys)
        own = column_keys(query)
        if keys is None or own is None or len(keys) != len(own):
            self._hazards.breaks("unions the columns by position")
            return ROWS
        in_step = [key in first.added for key in keys] == [key in arm.added for key in own]
        is_shuffled = first.moved or arm.moved or first.removed or arm.removed
        return self.by_position(arm, query, keys) if in_step and not is_shuffled else ROWS


def _by_name(one: Delta, its_keys: list[str] | None, other: Delta, keys: list[str] | None) -> Delta:
    """A column that is new to one arm fills in NULLs, if the other had it already."""
    filled = [key for key in one.added - other.added if keys is None or key in keys]
    filled += [key for key in other.added - one.added if its_keys is None or key in its_keys]
    return one | other | values(*filled, *one.removed, *other.removed)


def _recurs(cte: exp.Expr) -> bool:
    names = (fold(table.name) for table in cte.this.find_all(exp.Table))
    return bool(cte.parent and cte.parent.args.get("recursive")) and fold(cte.alias) in names
