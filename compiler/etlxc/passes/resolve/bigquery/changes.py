"""Rules for INSERT, UPDATE, DELETE and MERGE."""

from sqlglot import exp

from etlx_plan.filling import quote_identifier
from etlxc.passes.resolve.bigquery import guards
from etlxc.passes.resolve.bigquery.expressions import by_position
from etlxc.passes.resolve.bigquery.parsing import name_of
from etlxc.passes.resolve.bigquery.printer import Printer, items_of, require_only, rule
from etlxc.passes.resolve.bigquery.scopes import no_such_columns
from etlxc.passes.resolve.bigquery.set_operations import with_fields_of
from etlxc.passes.resolve.bigquery.values import UntranslatedError, Value, listed
from etlxc.sql.translation import WRAPPER

_MANY_MATCHES = "UPDATE/MERGE must match at most one source row for each target row"


@rule("this expression", exp.Insert)
def _insert(printer: Printer, node: exp.Insert) -> str:
    target, query = printer.sql(node.this), printer.sql(node.expression)
    # DuckDB would match the fields of a struct with the table's by name.
    if not any(map(guards.may_hold_struct, items_of(node.expression) or [Value("")])):
        return f"INSERT INTO {target}\n{query}"
    has_columns = isinstance(node.this, exp.Schema)
    columns = printer.each(node.this.expressions) if has_columns else "*"
    table = printer.sql(node.this.this) if has_columns else target
    # These name the table, so the compiler parses them. A diff skips them.
    stored = f"WITH _target AS (SELECT {columns} FROM {table})".join(WRAPPER)
    rows = "SELECT * FROM (".join(WRAPPER) + query + ")".join(WRAPPER)
    return f"INSERT INTO {target}\n{stored}\n{with_fields_of('_target', rows)}"


@rule("this expressions", exp.Schema)
def _table_and_columns(printer: Printer, node: exp.Schema) -> str:
    return f"{printer.sql(node.this)} ({printer.each(node.expressions)})"


@rule("expressions", exp.Values)
def _rows(printer: Printer, node: exp.Values) -> str:
    rows = [[_stored(printer, each) for each in row.expressions] for row in node.expressions]
    node.meta["items"] = [value for row in rows for value in row]
    return "VALUES " + ", ".join(f"({listed(row)})" for row in rows)


def _row(printer: Printer, row: exp.Expr) -> str:
    return f"({listed([_stored(printer, each) for each in row.expressions])})"


def _stored(printer: Printer, node: exp.Expr) -> Value:
    """A struct that is built here has no names, so it takes those of its column."""
    is_built = isinstance(node, exp.Struct | exp.Tuple | exp.Array)
    return Value(by_position(printer, node)) if is_built else printer.value(node)


@rule("this tables where", exp.Delete)
def _delete(printer: Printer, node: exp.Delete) -> str:
    target = printer.each([node.this] if node.this else node.args["tables"])
    sql = f"DELETE FROM {target}{_condition(printer, node)}"
    _check_variables(printer, target)
    return sql


def _condition(printer: Printer, node: exp.Expr) -> str:
    if not node.args.get("where"):
        raise UntranslatedError(f"{node.key.upper()} without WHERE")
    return printer.clause("\nWHERE ", node.args["where"])


@rule("this expressions from_ where", exp.Update)
def _update(printer: Printer, node: exp.Update) -> str:
    target, where = printer.sql(node.this), _condition(printer, node)
    sql = f"UPDATE {target}\n{_assignments(printer, node, node.this)}"
    if not node.args.get("from_"):
        _check_variables(printer, target)
        return sql + where
    source = printer.sql(node.args["from_"])
    _check_variables(printer, f"{target} CROSS JOIN {source}")
    _check_matches(printer, node.this, f"{target}, {source}{where}")
    return f"{sql}\nFROM {source}{where}"


def _assignments(printer: Printer, node: exp.Expr, target: exp.Expr) -> str:
    assignments = []
    for each in node.expressions:
        column = each.this if isinstance(each, exp.EQ) else None
        own = ("", target.alias_or_name.lower())
        if not isinstance(column, exp.Column) or column.db or column.table.lower() not in own:
            raise UntranslatedError("an assignment to something other than a column")
        name, value = printer.sql(column.this), _stored(printer, each.expression)
        old = Value(f"{_row_name(target)}.{name}")
        assignments.append(f"{name} = {guards.of_one_type(value, [old, value]).sql}")
    return "SET " + ", ".join(assignments)


@rule("this using on whens", exp.Merge)
def _merge(printer: Printer, node: exp.Merge) -> str:
    target, source = printer.sql(node.this), printer.sql(node.args["using"])
    on, whens = printer.value(node.args["on"]), node.args["whens"].expressions
    clauses = "".join(_when(printer, when, node.this) for when in whens)
    _check_variables(printer, f"{target} CROSS JOIN {source}")
    for insert in (when.args["then"] for when in whens):
        if isinstance(insert, exp.Insert):
            _check_fields(printer, insert, target, source)
    if matched := [when for when in whens if when.args.get("matched")]:
        conditions = printer.values(when.args.get("condition") or exp.true() for when in matched)
        acts = " OR ".join(condition.operand for condition in conditions)
        _check_matches(printer, node.this, f"{target} JOIN {source} ON {on.sql}\nWHERE {acts}")
    return f"MERGE INTO {target}\nUSING {source}\nON {on.sql}{clauses}"


def _when(printer: Printer, when: exp.When, target: exp.Expr) -> str:
    case = "MATCHED" if when.args.get("matched") else "NOT MATCHED"
    case += " BY SOURCE" if when.args.get("source") else ""
    if condition := when.args.get("condition"):
        case += f" AND {printer.value(condition).operand}"
    then = when.args["then"]
    if isinstance(then, exp.Update):
        require_only(then, {"expressions"})
        action = f"UPDATE {_assignments(printer, then, target)}"
    elif isinstance(then, exp.Insert):
        require_only(then, {"this", "expression"})
        action = f"INSERT ({columns})" if (columns := _inserted_columns(then)) else "INSERT"
        action += f" VALUES {_row(printer, then.expression)}" if then.expression else ""
    elif then.name.upper() == "DELETE":
        action = "DELETE"
    else:
        raise UntranslatedError("this action of MERGE")
    return f"\nWHEN {case} THEN {action}"


def _row_name(target: exp.Expr) -> str:
    return quote_identifier(target.alias or name_of(target.this))


def _check_fields(printer: Printer, insert: exp.Insert, target: str, source: str) -> None:
    values = (
        [_stored(printer, each) for each in insert.expression.expressions]
        if insert.expression
        else [Value("*")]
    )
    if any(map(guards.may_hold_struct, values)):
        old = f"(SELECT {_inserted_columns(insert) or '*'} FROM {target})"
        new = f"(SELECT {listed(values)} FROM {source})"
        printer.checks.append(f"SELECT {guards.same_fields(*map(guards.row_of, (old, new)))}")


def _inserted_columns(insert: exp.Insert) -> str:
    return ", ".join(
        quote_identifier(c.name) for c in (insert.this.expressions if insert.this else ())
    )


def _check_matches(printer: Printer, target: exp.Expr, pairs: str) -> None:
    """DuckDB would use any one of the matching rows."""
    row = f"{_row_name(target)}.rowid"
    check = f"SELECT error('{_MANY_MATCHES}')\nFROM {pairs}\nGROUP BY {row} HAVING count(*) > 1"
    printer.checks.append(check)


def _check_variables(printer: Printer, tables: str) -> None:
    if printer.variables:
        printer.checks.append(f"SELECT 1 FROM {tables}{no_such_columns(printer.variables)} LIMIT 0")


@rule("expressions", exp.TruncateTable)
def _truncate(printer: Printer, node: exp.TruncateTable) -> str:
    return f"DELETE FROM {printer.each(node.expressions)}"
