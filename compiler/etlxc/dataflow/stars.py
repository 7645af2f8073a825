"""What stands for columns without naming them: `*`, `* LIKE ...`, `COLUMNS(...)` and `#n`."""

import fnmatch
import re
from collections.abc import Callable, Sequence

from sqlglot import exp

from etlxc.dataflow.bindings import Binding, column_of
from etlxc.dataflow.builder import frame_of
from etlxc.dataflow.context import Risk
from etlxc.dataflow.frames import Rest, StarColumns, unknown_rest
from etlxc.dataflow.scope import QueryScope
from etlxc.dataflow.values import NAMELESS, TRANSFORMATION, Field, Value, combine, unknown
from etlxc.sql import holes
from etlxc.sql.names import fold_case

Evaluate = Callable[[exp.Expr, QueryScope], Value]
NameTest = Callable[[str], object]

_PATTERNS = (exp.Like, exp.ILike, exp.Glob, exp.RegexpFullMatch)
_LIKE = {"%": ".*", "_": "."}


def is_star(node: exp.Expr) -> bool:
    """Whether a select item is a star of any form but COLUMNS."""
    if type(node) is exp.Not:
        node = node.this
    if type(node) is exp.Escape:
        node = node.this
    if type(node) in _PATTERNS:
        node = node.this
    if type(node) is exp.Column:
        node = node.this
    elif type(node) is exp.Dot:
        node = node.expression
    return type(node) is exp.Star


def expand(node: exp.Expr, scope: QueryScope, evaluate: Evaluate) -> list[StarColumns]:
    if type(node) is exp.Columns:
        node = node.this
    if type(node) is exp.Star:
        return _modified(node, scope.bindings, scope, evaluate)
    if type(node) is exp.Column and type(node.this) is exp.Star:
        return _modified(node.this, [_qualifier(node, scope)], scope, evaluate)
    if type(node) is exp.Dot and type(node.expression) is exp.Star:
        return [members_of(evaluate(node.this, scope))]
    if regex := regex_of(node):
        return _matching(expand(node.this, scope, evaluate), _name_test(regex))
    # But for a regex, DuckDB tests a merged column by the text of its COALESCE, not by its name.
    test = _name_test(node) if node.is_string or not scope.coalesces else None
    if is_star(node):
        star = node
        while type(star) not in (exp.Star, exp.Column, exp.Dot):
            star = star.this
        return _matching(expand(star, scope, evaluate), test)
    if type(node) is exp.Array:
        for name in node.expressions:
            if name.is_string:
                column_of(scope.bindings, name.name)
    return _matching(expand(exp.Star(), scope, evaluate), test)


def regex_of(node: exp.Expr) -> exp.Expr | None:
    """DuckDB reads a plain `* SIMILAR TO 'x'` as `COLUMNS('x')`, which matches a part of a name."""
    if type(node) is not exp.RegexpFullMatch or not is_star(node):
        return None
    star = node.this.this if type(node.this) is exp.Column else node.this
    return None if star.args.get("except_") else node.args["expression"]


def together(node: exp.Expr, scope: QueryScope, evaluate: Evaluate) -> Value:
    """One value computed from all the columns."""
    values = [value for run in expand(node, scope, evaluate) for value in run.values()]
    return scope.in_order("a whole row", values, combine(values, TRANSFORMATION))


def members_of(struct: Value) -> StarColumns:
    if struct.members is None:
        return StarColumns([], Rest(value=combine([struct], TRANSFORMATION)))
    return StarColumns(list(struct.members.values()))


def positional(node: exp.Expr, scope: QueryScope) -> Field:
    """`#n` counts through the tables of FROM, with the columns that USING hides."""
    position = int(node.name) - 1
    for binding in scope.bindings:
        fields = binding.frame.in_place()
        if 0 <= position < len(fields):
            name, value = fields[position].name, fields[position].value
            return Field(name, scope.in_order(f"#{node.name}", [value], value))
        if binding.frame.rest is not None:
            return Field("", binding.frame.unlisted())
        position -= len(fields)
    scope.context.risks.append(Risk("fails", "reads {}", f"#{node.name}"))
    return Field("", unknown(f"there is no column #{node.name}"))


def name_after(column: str, alias: str, selector: exp.Expr) -> str:
    r"""An alias of COLUMNS may hold `\0` for the column's name, and `\1` for a group of a regex."""
    match = _regex(selector.name, "search")(column) if selector.is_string else None

    def group(reference: re.Match[str]) -> str:
        number = int(reference[1])
        if number and isinstance(match, re.Match) and number <= match.re.groups:
            return match[number] or ""
        return column

    return re.sub(r"\\(\d)", group, alias) or column


def _qualifier(node: exp.Expr, scope: QueryScope) -> Binding:
    """The table or the struct before `.*`."""
    table = node.args["table"]
    if bindings := scope.tables.get(fold_case(table.name)):
        schema = fold_case(node.text("db"))
        binding = next((b for b in bindings if schema in b.qualifiers), bindings[0])
        return Binding(binding.alias, binding.frame)
    return Binding("", frame_of([members_of(scope.resolve([table]).value)]))


def _modified(
    star: exp.Expr, bindings: Sequence[Binding], scope: QueryScope, evaluate: Evaluate
) -> list[StarColumns]:
    """A star with its EXCLUDE, REPLACE and RENAME."""
    excluded = {pair for c in star.args.get("except_") or () for pair in _named(c, bindings, scope)}
    renames = {
        pair: rename.alias
        for rename in star.args.get("rename") or ()
        for pair in _named(rename.this, bindings, scope)
    }
    replacements: dict[str, Field | None] = {}
    for entry in star.args.get("replace") or ():
        scope.named_column(entry.args["alias"], bindings)
        replacements[fold_case(entry.alias)] = Field(entry.alias, evaluate(entry.this, scope))
    runs = []
    for position, binding in enumerate(bindings):
        frame = binding.frame
        changed = {key for owner, key in [*excluded, *renames] if owner is binding} | {
            *replacements
        }
        fields, placed = [], 0
        for index, (key, own) in enumerate(list(frame.columns.items())):
            field = binding.get(key)
            if field is None and _twin_excluded(key, bindings[:position], excluded):
                field = own
            if field is None or (
                binding.maybe_merged and any(b.get(key) for b in bindings[:position])
            ):
                continue
            if (binding, key) in excluded:
                continue
            if key in replacements:
                # DuckDB keeps only the first of the columns that have a replaced name.
                field, replacements[key] = replacements[key], None
            if field is not None:
                name = renames.get((binding, key))
                fields.append(Field(name, field.value) if name else field)
                placed += index < frame.placed
        runs.append(
            StarColumns(fields, frame.rest and frame.rest.without(changed | binding.hidden), placed)
        )
    # With several open tables, a replaced column is certain although its place is not.
    runs.append(StarColumns([field for field in replacements.values() if field]))
    if pattern := star.args.get("ilike"):
        test = exp.ILike(this=exp.Star(), expression=pattern.copy())
        return _matching(runs, None if scope.coalesces else _name_test(test))
    return runs


def _twin_excluded(
    key: str, earlier: Sequence[Binding], excluded: set[tuple[Binding, str]]
) -> bool:
    """`* EXCLUDE (a.id)` after `a JOIN b USING (id)` shows `b.id`."""
    return any((binding, key) in excluded for binding in earlier)


def _named(
    column: exp.Expr, bindings: Sequence[Binding], scope: QueryScope
) -> list[tuple[Binding, str]]:
    """The tables that a name in EXCLUDE or RENAME applies to, each with the column's key."""
    table, schema = fold_case(column.text("table")), fold_case(column.text("db"))
    among = [binding for binding in bindings if table in ("", binding.alias)]
    if schema:
        exact = [binding for binding in among if schema in binding.qualifiers]
        among = exact or [binding for binding in among if not any(binding.qualifiers)] or among
    if scope.named_column(column, among, qualified=bool(table)) is None and among:
        scope.report_missing(column.this, among)
    return [(binding, fold_case(column.name)) for binding in among]


def _matching(runs: list[StarColumns], test: NameTest | None) -> list[StarColumns]:
    if test is None or any(f.name[:1] in ("", NAMELESS) for run in runs for f in run.fields):
        return [
            StarColumns(
                [], unknown_rest("the columns that this COLUMNS picks cannot be worked out")
            )
        ]
    return [
        StarColumns(
            [field for field in run.fields if test(field.name)],
            run.rest and Rest(value=run.rest.any_column()),
            sum(bool(test(field.name)) for field in run.fields[: run.placed]),
        )
        for run in runs
    ]


def _name_test(node: exp.Expr) -> NameTest | None:
    """A test of a column's name, for the selectors that need no database to be run."""
    try:
        if node.is_string:
            return _regex(node.name, "search")
        if type(node) is exp.Array:
            keys = {fold_case(name) for name in _strings(node.expressions)}
            return lambda name: fold_case(name) in keys
        return _predicate(node.this if type(node) is exp.Lambda else node)
    except (ValueError, re.error):
        return None


def _predicate(node: exp.Expr) -> NameTest:
    """A condition on the name, which stands on its left as a star or a lambda's parameter."""
    node = node.unnest()
    if isinstance(node, exp.And | exp.Or):
        tests, join = [_predicate(part) for part in node.flatten()], type(node) is exp.And
        return lambda name: (all if join else any)(test(name) for test in tests)
    test = _predicate(node.this) if type(node) is exp.Not else _comparison(node)
    negated = isinstance(node, exp.Not | exp.NEQ) or node.args.get("negate")
    return (lambda name: not test(name)) if negated else test


def _comparison(node: exp.Expr) -> NameTest:
    subject = node.this
    if not isinstance(subject, exp.Expr) or not (
        type(subject) is exp.Identifier or is_star(subject)
    ):
        raise ValueError
    texts = _strings(node.expressions or [node.expression])
    if isinstance(node, exp.In | exp.EQ | exp.NEQ):
        return texts.__contains__
    if isinstance(node, exp.Like | exp.ILike):
        pattern = "".join(_LIKE.get(char) or re.escape(char) for char in texts[0])
        return _regex(("(?si)" if type(node) is exp.ILike else "(?s)") + pattern, "fullmatch")
    if type(node) is exp.Glob:
        return lambda name: fnmatch.fnmatchcase(name, texts[0])
    if type(node) is exp.RegexpFullMatch:
        return _regex(texts[0], "fullmatch")
    raise ValueError


def _strings(nodes: Sequence[exp.Expr | None]) -> list[str]:
    texts = [node.name for node in nodes if node is not None and node.is_string]
    if len(texts) < len(nodes) or any(holes.OPEN in text for text in texts):
        raise ValueError
    return texts


def _regex(pattern: str, method: str) -> NameTest:
    # Python reads a POSIX class as something else.
    if "[:" in pattern or holes.OPEN in pattern:
        raise ValueError
    test: NameTest = getattr(re.compile(pattern, re.ASCII), method)
    return test
