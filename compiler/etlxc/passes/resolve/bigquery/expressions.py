"""Rules for names, literals, operators other than comparisons, arrays and structs.

An operand that has an operator of its own is put in brackets, unless both dialects bind it tighter.
"""

import re
from functools import lru_cache

from sqlglot import exp

from etlxc.passes.resolve.bigquery import casts, dates, guards, numbers, strings
from etlxc.passes.resolve.bigquery import values as v
from etlxc.passes.resolve.bigquery.calls import stored_call
from etlxc.passes.resolve.bigquery.parsing import name_of
from etlxc.passes.resolve.bigquery.printer import Printer, mark, quoted, rule
from etlxc.passes.resolve.bigquery.scopes import table_names
from etlxc.passes.resolve.bigquery.values import UntranslatedError, Value, fill, listed
from etlxc.sql.translation import WRAPPER

_CONNECTORS = {exp.And: "AND", exp.Or: "OR"}
_BITWISE_OPERATORS: dict[type[exp.Expr], str] = {
    exp.BitwiseAnd: "({0} & {1})",
    exp.BitwiseOr: "({0} | {1})",
    exp.BitwiseXor: "xor({0}, {1})",
}
_NAMED = (exp.Alias, exp.PropertyEQ)
_PATHS = (exp.Column, exp.Dot)
_RESERVED = re.compile(f"[\0\ufdd0-\ufdef]|{re.escape(WRAPPER[0])}")
_NOT_TEXT = "typeof({0}) <> typeof({1}) AND regexp_matches(typeof({0}) || typeof({1}), '%s')"


@rule("this table db catalog", exp.Column)
def _column(printer: Printer, node: exp.Column) -> Value:
    parts = node.parts
    first, last = parts[0], parts[-1]
    if type(last) is exp.Star:
        return _star_of(printer, node)
    name = first.name.lower()
    known = printer.aliases.get(name)
    if known is None and (variable := printer.declared.get(name)):
        printer.variables[name] = None
        known = Value(f"getvariable({v.string(name).sql})", variable.type)
    if known is None or (
        parts[1:] and name in printer.aliases and name in table_names(node.parent_select)
    ):
        if first is last:
            printer.bare_names.add(name)
        sql = quoted(first.name)
        for part in parts if name in printer.elements else parts[1:]:
            sql = f"{sql}.{quoted(part.name)}"
        return Value(mark(first, last) + sql)
    if known.is_volatile:
        raise UntranslatedError("a further use of the alias of a random value")
    return Value(".".join([f"({known.sql})", *map(printer.sql, parts[1:])])) if parts[1:] else known


def _star_of(printer: Printer, node: exp.Column) -> Value:
    """`t.*` of a table, or the fields of a struct."""
    table, *path = node.parts[-2::-1]
    if not path and table.name.lower() not in printer.declared:
        return Value(f"{printer.sql(table)}.{printer.sql(node.this)}")
    struct = exp.Column(this=table, table=node.args.get("db"), db=node.args.get("catalog"))
    return Value(_field(printer, exp.Dot(this=struct, expression=node.this)))


@rule("this expression", exp.Dot)
def _field(printer: Printer, node: exp.Dot) -> str:
    if isinstance(node.expression, exp.Func):
        path = node.this.find_all(exp.Identifier, bfs=False)
        return stored_call(printer, [each.name for each in path], node.expression)
    if isinstance(node.expression, exp.Star):
        if any(node.expression.args.values()):
            raise UntranslatedError("EXCEPT or REPLACE on the fields of an expression")
        return f"unnest({printer.value(node.this).sql})"
    return f"({printer.value(node.this).sql}).{printer.sql(node.expression)}"


@rule("this is_string", exp.Literal, exp.RawString)
def _literal(_: Printer, node: exp.Expr) -> Value:
    return _constant(node.args["this"], is_string=node.args.get("is_string", True))


@lru_cache(maxsize=4096)
def _constant(text: str, *, is_string: bool) -> Value:
    if is_string:
        if _RESERVED.search(text):
            raise UntranslatedError("a string with a NUL, a noncharacter or `/* guard */`")
        return v.string(text)
    if text.isdecimal():
        return v.integer(int(text))
    # sqlglot takes `1e6-1` for one number.
    if re.search(r"\d[+-]", text):
        raise UntranslatedError("a + or - with no space after an exponent")
    return Value(text if "e" in text.lower() else f"{text}e0", v.FLOAT64, literal=text)


@rule("this is_integer", exp.HexString)
def _hexadecimal(_: Printer, node: exp.HexString) -> Value:
    return v.integer(int(node.name, 16))


@rule("this", exp.Boolean)
def _boolean(_: Printer, node: exp.Boolean) -> Value:
    return Value("TRUE" if node.this else "FALSE", v.BOOL)


@rule("", exp.Null)
def _null(_: Printer, __: exp.Null) -> str:
    return "NULL"


@rule("this", exp.Paren)
def _brackets(printer: Printer, node: exp.Paren) -> Value:
    return printer.value(node.this)


@rule("this", exp.Neg)
def _negative(printer: Printer, node: exp.Neg) -> Value:
    value = printer.value(node.this)
    literal = f"-{value.literal}" if value.literal and not value.operator else None
    return Value(f"-{value.operand}", value.type, "sign", literal)


@rule("this", exp.Not)
def _not(printer: Printer, node: exp.Not) -> Value:
    return Value(f"NOT {printer.value(node.this).operand}", v.BOOL, "NOT")


@rule("this", exp.BitwiseNot)
def _complement(printer: Printer, node: exp.BitwiseNot) -> Value:
    return Value(f"~{printer.value(node.this).operand}", v.INT64, "~")


def operands_of(printer: Printer, node: exp.Expr) -> tuple[Value, Value]:
    return printer.value(node.this), printer.value(node.expression)


@rule("this expression", *_CONNECTORS)
def _connector(printer: Printer, node: exp.Connector) -> Value:
    word = _CONNECTORS[type(node)]
    operands = [printer.value(each).bare_if("=") for each in node.flatten(unnest=False)]
    return Value(f" {word} ".join(operands), v.BOOL, word)


@rule("this expression", exp.Add, exp.Sub)
def _sum(printer: Printer, node: exp.Expr) -> Value:
    sign = "+" if isinstance(node, exp.Add) else "-"
    return _checked(node, numbers.add(*operands_of(printer, node), sign))


@rule("this expression", exp.Mul)
def _product(printer: Printer, node: exp.Mul) -> Value:
    return _checked(node, numbers.multiply(*operands_of(printer, node)))


def _checked(node: exp.Expr, result: Value) -> Value:
    """Against overflow, unless the operator around it will be."""
    around = node.parent
    while isinstance(around, exp.Paren):
        around = around.parent
    return result if isinstance(around, exp.Add | exp.Sub | exp.Mul) else numbers.checked(result)


@rule("this expression", exp.Div)
def _quotient(printer: Printer, node: exp.Div) -> Value:
    return numbers.quotient(*operands_of(printer, node))


@rule("this expression", *_BITWISE_OPERATORS)
def _bitwise(printer: Printer, node: exp.Expr) -> Value:
    # sqlglot gives these one precedence, and BigQuery three.
    if type(node.this) in _BITWISE_OPERATORS and type(node.this) is not type(node):
        raise UntranslatedError("a mix of &, ^ and | without brackets")
    return fill(_BITWISE_OPERATORS[type(node)], v.INT64, *operands_of(printer, node))


@rule("this expression safe", exp.DPipe)
def _concatenation(printer: Printer, node: exp.DPipe) -> Value:
    left, right = operands_of(printer, node)
    if v.STRING in (left.type, right.type):
        return strings.concat(left, right)
    # These may be arrays, so they cannot be cast to strings.
    needs_cast = _NOT_TEXT % r"^(DOUB|DECI|TIME)[^\]]*$|^VARCHAR(DOUB|DECI|TIME)"
    template = f"«CASE WHEN {needs_cast} THEN error('use CONCAT here') ELSE »({{0}} || {{1}})« END»"
    return guards.of_one_type(fill(template, "", left, right), [left, right])


@rule("this", exp.Exists)
def _exists(printer: Printer, node: exp.Exists) -> Value:
    return Value(f"EXISTS ({printer.sql(node.this)})", v.BOOL, "=")


@rule("this ifs default", exp.Case)
def _case(printer: Printer, node: exp.Case) -> Value:
    branches, default = node.args["ifs"], node.args.get("default") or exp.Null()
    results = numbers.unified(printer.values([*(b.args["true"] for b in branches), default]))
    tests = printer.values([branch.this for branch in branches])
    words = ["CASE", guards.equated(printer.value(node.this), tests).sql] if node.this else ["CASE"]
    for test, result in zip(tests, results, strict=False):
        words += "WHEN", test.sql, "THEN", result.sql
    return numbers.one_of(" ".join([*words, "ELSE", results[-1].sql, "END"]), results)


@rule("this to safe", exp.Cast, exp.TryCast)
def _cast(printer: Printer, node: exp.Cast) -> Value:
    to = casts.type_of(node.to)
    # `STRUCT<a INT64>(1)` and `ARRAY<INT64>[1]` are parsed as casts.
    if isinstance(node.this, exp.Struct | exp.Array | exp.Tuple):
        return casts.coerced(Value(by_position(printer, node.this)), to)
    return casts.cast(printer.value(node.this), to, is_safe=isinstance(node, exp.TryCast))


@rule("this format safe", exp.StrToDate)
def _cast_with_format(printer: Printer, node: exp.StrToDate) -> Value:
    text, pattern = printer.values([node.this, node.args["format"]])
    return dates.cast_by_format(text, pattern, is_safe=bool(node.args.get("safe")))


def by_position(printer: Printer, node: exp.Expr) -> str:
    """DuckDB matches the fields of structs by name, unless they have none."""
    if isinstance(node, exp.Struct | exp.Tuple):
        fields = (by_position(printer, unnamed(field)) for field in node.expressions)
        return f"row({', '.join(fields)})"
    if isinstance(node, exp.Array) and not node.find(exp.Select):
        return f"[{', '.join(by_position(printer, each) for each in node.expressions)}]"
    return printer.value(node).sql


def unnamed(field: exp.Expr) -> exp.Expr:
    return field.expression if isinstance(field, exp.PropertyEQ) else field


def implicit_name(node: exp.Expr) -> str:
    """The name that BigQuery gives a column or a field; empty if it has none."""
    if isinstance(node, _NAMED):
        return name_of(node.args.get("alias") or node.this)
    return node.name if isinstance(node, _PATHS) and not node.is_star else ""


def column_name(node: exp.Expr) -> str:
    """In lower case; empty for anything but a column."""
    return node.name.lower() if isinstance(node, exp.Column) else ""


def struct_of(names: list[str], values: list[Value]) -> str:
    if not any(names):
        return f"row({listed(values)})"
    names = [name or f"_field_{position}" for position, name in enumerate(names, 1)]
    fields = zip(names, map(numbers.widened, values), strict=True)
    return "{" + ", ".join(f"{v.string(name).sql}: {value.sql}" for name, value in fields) + "}"


@rule("expressions", exp.Struct, exp.Tuple)
def _struct(printer: Printer, node: exp.Expr) -> str:
    # In an array, the first element names the fields.
    first = node.parent.expressions[0] if isinstance(node.parent, exp.Array) else node
    if not isinstance(first, exp.Struct | exp.Tuple) or len(first.expressions) != len(
        node.expressions
    ):
        return by_position(printer, node)
    is_named = isinstance(first, exp.Struct)
    names = [implicit_name(field) if is_named else "" for field in first.expressions]
    return struct_of(names, printer.values(map(unnamed, node.expressions)))


@rule("expressions struct_name_inheritance", exp.Array)
def _array(printer: Printer, node: exp.Array) -> Value | str:
    match node.expressions:
        case [exp.Select() | exp.SetOperation() as query]:
            return f"ARRAY({printer.sql(query)})"
    elements = numbers.unified(printer.values(node.expressions))
    # The structs that it builds itself have the first one's names.
    is_built = [isinstance(each, exp.Struct | exp.Tuple) for each in node.expressions]
    checked = [each for n, each in enumerate(elements) if not (n and is_built[n])]
    return guards.of_one_type(Value(f"[{listed(elements)}]"), checked)


@rule("this expressions offset safe", exp.Bracket)
def _element(printer: Printer, node: exp.Bracket) -> Value:
    array, *indexes = printer.values([node.this, *node.expressions])
    if len(indexes) != 1 or indexes[0].type == v.STRING:
        raise UntranslatedError("this subscript")
    position = "{1}" if node.args.get("offset") else "{1} + 1"
    element = f"list_extract({{0}}, {position})"
    if not node.args.get("safe"):
        outside = f"{position} NOT BETWEEN 1 AND array_length({{0}})"
        element = (
            f"«CASE WHEN {outside} THEN error('array index out of bounds') ELSE »{element}« END»"
        )
    elif (indexes[0].integer or 0) < 0 or indexes[0].integer is None:
        # DuckDB counts a negative index from the end.
        element = f"«CASE WHEN {position} > 0 THEN »{element}« END»"
    return fill(element, "", array, indexes[0])
