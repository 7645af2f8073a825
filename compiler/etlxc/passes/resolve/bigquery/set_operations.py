"""Rules for UNION, INTERSECT and EXCEPT.

BigQuery gives a literal the type of the other operands' column, and matches the fields of structs
by position. DuckDB does neither. Where the types are known, the literal is cast. Otherwise each
operand gains a NULL column that has the type of its rows, and a guard compares those types.
"""

import re
from itertools import zip_longest

from sqlglot import exp

from etlxc.passes.resolve.bigquery import guards
from etlxc.passes.resolve.bigquery import values as v
from etlxc.passes.resolve.bigquery.ordering import AROUND, closing
from etlxc.passes.resolve.bigquery.printer import Printer, items_of, require_only, rule
from etlxc.passes.resolve.bigquery.values import UntranslatedError, Value, wrapper

_OPERATORS = {exp.Union: "UNION", exp.Intersect: "INTERSECT", exp.Except: "EXCEPT"}
_MOMENT = re.compile(r"\s*\d+[-:]\d")
# By the type of a literal: the types that it can take, and how DuckDB's names for those begin.
_ADOPTED = {
    v.FLOAT64: ({v.NUMERIC: "NUMERIC"}, "DECIMAL"),
    v.STRING: (
        {v.DATE: "DATE", v.TIME: "TIME", v.DATETIME: "DATETIME", v.TIMESTAMP: "TIMESTAMP"},
        "DATE|TIME",
    ),
}
_CAST_IT = "a literal here must have the type of the other queries: cast it"
_CHECKING = "SELECT * EXCLUDE (_types, _ok) FROM (SELECT *, {} AS _ok FROM ("

# The items of each operand; `None` where a `*` hides them.
_Items = list[list[Value] | None]


@rule(f"{AROUND} this expression distinct", *_OPERATORS)
def _set_operation(printer: Printer, node: exp.SetOperation) -> str:
    operator = f"\n{_OPERATORS[type(node)]}{'' if node.args.get('distinct') else ' ALL'}\n"
    opening, operands = printer.clause("", node.args.get("with_")), _operands(node)
    with printer.seeing({}):
        texts = [printer.sql(each) for each in operands]
        for changed in _cast_literals(operands, _items(operands)):
            texts[changed] = printer.sql(operands[changed])
        before, after = closing(printer, node)
    faults = _faults(operands)
    cte = node.parent if isinstance(node.parent, exp.CTE) else None
    if cte and cte.parent and cte.parent.args.get("recursive"):
        if any(t.name.lower() == cte.alias.lower() for t in node.find_all(exp.Table) if not t.db):
            texts[-1] = with_fields_of(printer.sql(cte.args["alias"]), texts[-1])
            return opening + operator.join(texts) + after
        # DuckDB would give it the first operand's types, as if it were recursive.
        before, after = wrapper("SELECT * FROM (") + before, after + wrapper(")")
    body = _checked(texts, operator, faults) if faults else operator.join(texts)
    return opening + before + body + after


def _operands(node: exp.SetOperation) -> list[exp.Expr]:
    """BigQuery needs brackets between different operators, so precedence does not arise."""
    operands, left = [node.expression], node.this
    while type(left) is type(node) and left.args.get("distinct") == node.args.get("distinct"):
        require_only(left, {"this", "expression", "distinct"})
        operands.append(left.expression)
        left = left.this
    operands.append(left)
    if any(isinstance(each, exp.SetOperation) for each in operands):
        raise UntranslatedError("a mix of set operators without brackets")
    return operands[::-1]


def _items(operands: list[exp.Expr]) -> _Items:
    queries = [each.unnest() for each in operands]
    return [
        None if each.is_star or each.args.get("kind") else items_of(each) or None
        for each in queries
    ]


def _adapts(value: Value) -> bool:
    """Whether it is a literal that may take another type."""
    if value.literal is None:
        return False
    return value.type == v.FLOAT64 or bool(value.string and _MOMENT.match(value.string))


def _cast_literals(operands: list[exp.Expr], items: _Items) -> set[int]:
    """Cast each literal whose column has a known type. Gives the operands that have changed."""
    changed = set()
    known = [(n, each) for n, each in enumerate(items) if each]
    for at, column in enumerate(zip(*(each for _, each in known), strict=False)):
        types = {each.type for each in column if each.literal is None and each.sql != "NULL"}
        types -= {v.INT64}
        for (n, _), value in zip(known, column, strict=True):
            if len(types) == 1 and _adapts(value) and (to := _ADOPTED[value.type][0].get(*types)):
                literal = operands[n].unnest().expressions[at].unalias()
                cast = literal.replace(exp.Cast(to=exp.DataType.build(to, dialect="bigquery")))
                cast.set("this", literal)
                changed.add(n)
    return changed


def _faults(operands: list[exp.Expr]) -> list[tuple[str, str]]:
    """What the types that are not known yet may turn out to have wrong."""
    items = _items(operands)
    hidden, faults = [Value("")] * items.count(None), []
    columns = [[*each, *hidden] for each in zip_longest(*filter(None, items), fillvalue=Value(""))]
    if any(sum(map(guards.may_hold_struct, each)) > 1 for each in columns or [hidden]):
        faults.append((guards.OTHER_FIELDS, guards.FIELDS_DIFFER))
    for kind, (_, names) in _ADOPTED.items():
        has_type = f"regexp_matches(array_to_string(_c, ','), '(^|,)(\\w+\\(| )?({names})')"
        positions = [
            at
            for at, column in enumerate(columns, 1)
            if any(each.type == kind and _adapts(each) for each in column)
            and any(each.type in v.UNKNOWN and each.sql != "NULL" for each in column)
        ]
        # Beside a `*`, the position of a literal is not known.
        starred = [each.unnest() for each, known in zip(operands, items, strict=True) if not known]
        loose = (value for each in starred for value in items_of(each))
        if any(each.type == kind and _adapts(each) for each in loose):
            is_mixed = f"contains(array_to_string(_c, ','), '{kind}')"
            faults.append((_CAST_IT, f"{has_type} AND {is_mixed}"))
        elif positions:
            faults.append((_CAST_IT, f"{has_type} AND list_contains({positions}, _k)"))
    return faults


def _checked(texts: list[str], operator: str, faults: list[tuple[str, str]]) -> str:
    operands = [
        wrapper(f"SELECT *, cast_to_type(NULL, {{'t{n}': {guards.ROW}}}) AS _types FROM (")
        + text
        + wrapper(")")
        for n, text in enumerate(texts)
    ]
    check = guards.for_no_column([f"_types.t{n}" for n in range(len(texts))], faults)
    return wrapper(_CHECKING.format(check)) + operator.join(operands) + wrapper("))")


def with_fields_of(table: str, query: str) -> str:
    """A query that does not bind if its structs have other fields than those of a CTE."""
    check = guards.same_fields("_types", guards.row_of(table))
    typed = f"SELECT *, cast_to_type(NULL, {guards.ROW}) AS _types FROM ("
    return wrapper(_CHECKING.format(check) + typed) + query + wrapper(")))")
