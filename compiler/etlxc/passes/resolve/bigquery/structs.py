"""Find the structs that the operands of a set operation build."""

from itertools import zip_longest

from sqlglot import exp

from etlxc.passes.resolve.bigquery.expressions import column_name, implicit_name


def have_other_fields(operands: list[exp.Expr]) -> bool:
    columns = zip_longest(*map(_selected, operands), fillvalue=exp.Null())
    return any(len({*map(_field_names, column)} - {()}) > 1 for column in columns)


def _selected(query: exp.Expr) -> list[exp.Expr]:
    """Its columns up to a `*` that cannot be followed, each as its one source defines it."""
    select = query.unnest()
    if not isinstance(select, exp.Select):
        return []
    inner = _selected(source) if (source := _only_source(select)) else []
    defined = {name.lower(): each for each in inner if (name := implicit_name(each))}
    columns: list[exp.Expr] = []
    for each in select.expressions:
        if each.is_star:
            is_plain = isinstance(each, exp.Star) and not any(each.args.values())
            return columns + inner if is_plain else columns
        found = defined.get(column_name(each.unalias()), each).unalias()
        is_struct = isinstance(found, exp.Struct)
        columns.append(exp.alias_(found, implicit_name(each)) if is_struct else each)
    return columns


def _only_source(select: exp.Select) -> exp.Expr | None:
    """The subquery or the earlier CTE that it reads, if it has no join."""
    if not select.args.get("from_") or select.args.get("joins"):
        return None
    source: exp.Expr = select.args["from_"].this
    if not isinstance(source, exp.Table):
        return source
    inside: exp.Expr = select
    visible = list(select.ctes)
    while around := inside.parent:
        if isinstance(around, exp.With):
            visible += around.expressions[: inside.index]
        elif isinstance(around, exp.Query) and not isinstance(inside, exp.With):
            visible += around.ctes
        inside = around
    name = None if source.db else source.name.lower()
    return next((cte.this for cte in visible if cte.alias.lower() == name), None)


def _field_names(column: exp.Expr) -> tuple[str, ...]:
    """Of a struct. BigQuery matches them by position, and DuckDB by name."""
    struct = column.unalias()
    fields = struct.expressions if isinstance(struct, exp.Struct) else ()
    names = tuple(implicit_name(field).lower() for field in fields)
    return names if any(names) else ()
