"""Rules for function calls and their windows."""

from sqlglot import exp

from etlx_plan.filling import quote_identifier
from etlxc.passes.resolve.bigquery import casts, dates
from etlxc.passes.resolve.bigquery.aggregates import AGGREGATES, aggregate
from etlxc.passes.resolve.bigquery.functions import FUNCTIONS, PARAMETERS
from etlxc.passes.resolve.bigquery.parsing import name_of
from etlxc.passes.resolve.bigquery.printer import Printer, mark, rule
from etlxc.passes.resolve.bigquery.values import UntranslatedError, Value, listed

# The names that `parse` must leave as plain calls.
CALLS = frozenset({*FUNCTIONS, *AGGREGATES, "WEEK"})
_NO_BRACKETS: dict[type[exp.Expr], str] = {
    exp.CurrentDate: "CURRENT_DATE",
    exp.CurrentDatetime: "CURRENT_DATETIME",
    exp.CurrentTimestamp: "CURRENT_TIMESTAMP",
}


@rule("this expressions", exp.Anonymous)
def _call(printer: Printer, node: exp.Anonymous) -> Value:
    name = name_of(node).upper()
    if declared := printer.declared.get(f"{name.lower()}()"):
        if len(declared.parameters) != len(node.expressions):
            raise UntranslatedError(f"this form of {name}")
        # Pasted into a subquery, `COUNT(*)` would count that query's rows.
        if declared.has_query and any(map(has_aggregate, node.expressions)):
            raise UntranslatedError(f"an aggregate as an argument of {name}")
        arguments = map(casts.coerced, _pasted(printer, node), declared.parameters)
        value = Value(f"{macro_name(name)}({listed([*arguments])})", declared.type)
    elif "." in name:
        value = Value(stored_call(printer, [], node))
    elif name in AGGREGATES:
        value = aggregate(printer, name, node.expressions)
    else:
        value = _scalar(printer, name, node.expressions)
    return Value(mark(node, node) + value.sql, value.type, value.operator)


def stored_call(printer: Printer, path: list[str], call: exp.Expr) -> str:
    """A function of a dataset. Only one that `ref()` has named is known to exist here."""
    parts = ".".join([*path, name_of(call)]).split(".")
    if not (parts[1:] and isinstance(call, exp.Anonymous) and (name := printer.find_action(parts))):
        raise UntranslatedError("a function of a dataset that ref() does not name")
    if any(map(has_aggregate, call.expressions)):
        raise UntranslatedError(f"an aggregate as an argument of {name.name}")
    local = ".".join(quote_identifier(part) for part in name if part)
    return f"{local}({listed(_pasted(printer, call))})"


def _pasted(printer: Printer, call: exp.Expr) -> list[Value]:
    """The arguments of a macro, which computes one anew for each use."""
    arguments = printer.values(call.expressions)
    if any(each.is_volatile for each in arguments):
        raise UntranslatedError("a random value as an argument of a function in SQL")
    return arguments


def has_aggregate(node: exp.Expr) -> bool:
    return any(map(is_aggregate, node.walk(prune=lambda each: isinstance(each, exp.Query))))


def is_aggregate(node: exp.Expr) -> bool:
    return isinstance(node, exp.Anonymous) and name_of(node).upper() in AGGREGATES


def macro_name(function: str) -> str:
    """With a prefix, so that it cannot hide a DuckDB function that a translation calls."""
    return quote_identifier(f"temp_{function.lower()}")


@rule("this", exp.SafeFunc)
def _safe_call(printer: Printer, node: exp.SafeFunc) -> Value:
    is_plain = isinstance(node.this, exp.Anonymous)
    name = name_of(node.this).upper() if is_plain else printer.describe(node.this)
    return _scalar(printer, f"SAFE.{name}", node.this.expressions)


@rule("", *_NO_BRACKETS)
def _call_without_brackets(printer: Printer, node: exp.Expr) -> Value:
    return _scalar(printer, _NO_BRACKETS[type(node)], [])


def _scalar(printer: Printer, name: str, nodes: list[exp.Expr]) -> Value:
    if name not in FUNCTIONS:
        raise UntranslatedError(name)
    form = FUNCTIONS[name].get(len(nodes)) or (nodes and FUNCTIONS[name].get(None))
    if not form:
        raise UntranslatedError(f"this form of {name}")
    parameters = form.parameters + form.parameters[-1:] * (len(nodes) - len(form.parameters))
    arguments = [
        dates.part(node) if parameter == "part" else PARAMETERS[parameter](printer.value(node))
        for parameter, node in zip(parameters, nodes, strict=True)
    ]
    return form.build(*arguments)


@rule("this partition_by order spec alias over", exp.Window)
def _window(printer: Printer, node: exp.Window) -> Value | str:
    base, partition = node.args.get("alias"), node.args.get("partition_by")
    clauses = [
        printer.clause("", base),
        f"PARTITION BY {printer.each(partition)}" if partition else "",
        printer.clause("", node.args.get("order")),
        printer.clause("", node.args.get("spec")),
    ]
    window = clauses[0] if base and not any(clauses[1:]) else f"({' '.join(filter(None, clauses))})"
    if isinstance(node.this, exp.Identifier):
        return f"{printer.sql(node.this)} AS ({' '.join(filter(None, clauses))})"
    if not isinstance(node.this, exp.Anonymous):
        raise UntranslatedError(printer.describe(node.this))
    if (name := name_of(node.this).upper()) not in AGGREGATES:
        raise UntranslatedError(name)
    return aggregate(printer, name, node.this.expressions, f" OVER {window}")


@rule("kind start start_side end end_side", exp.WindowSpec)
def _frame(printer: Printer, node: exp.WindowSpec) -> str:
    def bound(name: str) -> str:
        limit = node.args.get(name) or "CURRENT ROW"
        text = limit if isinstance(limit, str) else printer.sql(limit)
        return f"{text} {node.text(name + '_side').upper()}".strip()

    return f"{node.text('kind').upper()} BETWEEN {bound('start')} AND {bound('end')}"


@rule("this expression", exp.Extract)
def _extract(printer: Printer, node: exp.Extract) -> Value:
    moment = node.expression
    if isinstance(moment, exp.AtTimeZone):
        zone = dates.zone(printer.value(moment.args["zone"]))
        value = dates.local(printer.value(moment.this), zone)
    else:
        value = printer.value(moment)
    return dates.extract(dates.part(node.this), value)


@rule("this unit", exp.Interval)
def _interval(printer: Printer, node: exp.Interval) -> Value:
    # sqlglot turns the number of `INTERVAL 1 DAY` into a string.
    amount = node.this
    if amount.is_string and amount.name.removeprefix("-").isdecimal():
        amount = exp.Literal.number(amount.name)
    elif amount.is_string:
        raise UntranslatedError("an interval of this form")
    return dates.interval(printer.value(amount), node.text("unit").upper())
