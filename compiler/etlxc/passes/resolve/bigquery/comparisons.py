"""Rules for comparisons, LIKE, BETWEEN and IN."""

from sqlglot import exp

from etlxc.passes.resolve.bigquery import guards
from etlxc.passes.resolve.bigquery import values as v
from etlxc.passes.resolve.bigquery.expressions import operands_of, unnamed
from etlxc.passes.resolve.bigquery.printer import Printer, rule
from etlxc.passes.resolve.bigquery.values import UntranslatedError, Value, fill, listed

_ORDERINGS: dict[type[exp.Expr], str] = {exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_IDENTITIES: dict[type[exp.Expr], str] = {
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
    exp.Is: "IS",
}


def _compared(left: Value, operator: str, right: Value) -> Value:
    first, second = left.bare_if("+", "-", "*"), right.bare_if("+", "-", "*")
    return Value(f"{first} {operator} {second}", v.BOOL, "=")


@rule("this expression", exp.EQ, exp.NEQ)
def _equality(printer: Printer, node: exp.Expr) -> Value:
    if equal := _fields_equal(node.this, node.expression):
        return printer.value(equal if isinstance(node, exp.EQ) else exp.Not(this=equal))
    left, right = operands_of(printer, node)
    return _compared(guards.equated(left, [right]), "=" if type(node) is exp.EQ else "<>", right)


@rule("this expression", *_ORDERINGS)
def _ordering(printer: Printer, node: exp.Expr) -> Value:
    """DuckDB is wrong about NaN only when it stands on the greater side."""
    operator = _ORDERINGS[type(node)]
    greater, less = operands_of(printer, node)[:: 1 if ">" in operator else -1]
    operator = operator.replace("<", ">")
    if less.type not in (*v.UNKNOWN, v.FLOAT64, v.INT64, v.NUMERIC):
        return _compared(greater, operator, less)
    if less.literal and guards.may_be_nan(greater):
        template = f"«(»{{0}} {operator} {{1}}« AND NOT ({guards.IS_NAN}))»"
        return fill(template, v.BOOL, greater, less)
    return _compared(guards.ordered(greater), operator, less)


@rule("this expression", *_IDENTITIES)
def _identity(printer: Printer, node: exp.Expr) -> Value:
    left, right = operands_of(printer, node)
    return guards.of_one_type(_compared(left, _IDENTITIES[type(node)], right), [left, right])


def _fields_equal(left: exp.Expr, right: exp.Expr) -> exp.Expr | None:
    """DuckDB compares structs by name, and takes two NULL fields to be equal."""
    if not all(isinstance(each, exp.Struct | exp.Tuple) for each in (left, right)):
        return None
    if not left.expressions or len(left.expressions) != len(right.expressions):
        raise UntranslatedError("a comparison of these structs")
    pairs = zip(map(unnamed, left.expressions), map(unnamed, right.expressions), strict=True)
    equal = exp.and_(*(exp.EQ(this=a.copy(), expression=b.copy()) for a, b in pairs), copy=False)
    equal.parent = left.parent
    return equal


@rule("this expression negate", exp.Like)
def _like(printer: Printer, node: exp.Like) -> Value:
    text, pattern = operands_of(printer, node)
    operator = "NOT LIKE" if node.args.get("negate") else "LIKE"
    escape = " ESCAPE '\\'" if pattern.string is None or "\\" in pattern.string else ""
    return Value(f"{text.operand} {operator} {pattern.operand}{escape}", v.BOOL, "=")


@rule("this low high", exp.Between)
def _between(printer: Printer, node: exp.Between) -> Value:
    value, low, high = printer.values([node.this, node.args["low"], node.args["high"]])
    if guards.may_be_nan(high):
        value, high = guards.ordered(value), guards.ordered(high)
    return Value(f"{value.operand} BETWEEN {low.operand} AND {high.operand}", v.BOOL, "=")


@rule("this expressions query unnest", exp.In)
def _in(printer: Printer, node: exp.In) -> Value:
    rows = [_fields_equal(node.this, each) for each in node.expressions]
    if rows and all(rows):
        operands = [printer.value(row).operand for row in rows if row]
        return Value(" OR ".join(operands), v.BOOL, "OR")
    others = printer.values(node.expressions)
    if unnest := node.args.get("unnest"):
        among = f"(SELECT unnest({listed(printer.values(unnest.expressions))}))"
    elif query := node.args.get("query"):
        if isinstance(node.this, exp.Struct | exp.Tuple) and _unpack(query.unnest()):
            return _row_in(printer, node, query)
        among = printer.sql(query)
    else:
        among = f"({listed(others)})"
    value = guards.equated(printer.value(node.this), others or [Value("")])
    return Value(f"{value.operand} IN {among}", v.BOOL, "=")


def _unpack(query: exp.Expr) -> bool:
    """Make the fields of the struct that it selects its columns, if that changes no row."""
    if not isinstance(query, exp.Select):
        return False
    first = query.expressions[0]
    if query.args.get("kind") == "STRUCT":
        query.set("kind", None)
    elif len(query.expressions) == 1 and isinstance(first, exp.Struct | exp.Tuple):
        if query.args.get("group") or query.args.get("order"):
            return False
        query.set("expressions", [*map(unnamed, first.expressions)])
    return len(query.expressions) > 1


def _row_in(printer: Printer, node: exp.In, query: exp.Expr) -> Value:
    """With a NULL field, DuckDB may give NULL for FALSE. Only a filter treats them alike."""
    fields = listed(
        [guards.equated(printer.value(unnamed(each))) for each in node.this.expressions]
    )
    sql = f"({fields}) IN {printer.sql(query)}"
    around = node.parent
    while isinstance(around, exp.And | exp.Or | exp.Paren):
        around = around.parent
    if isinstance(around, exp.Where | exp.Having | exp.Qualify | exp.Join):
        return Value(sql, v.BOOL, "=")
    return Value(f"coalesce({sql}, error('IN on structs with a NULL field: use EXISTS'))", v.BOOL)
