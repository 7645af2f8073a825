"""Rules for variables, transactions, CREATE, ALTER and DROP."""

from sqlglot import exp

from etlx_plan.filling import quote_identifier
from etlxc.passes.resolve.bigquery import casts, numbers
from etlxc.passes.resolve.bigquery.parsing import name_of
from etlxc.passes.resolve.bigquery.printer import Printer, require_only, rule
from etlxc.passes.resolve.bigquery.routines import create_function
from etlxc.passes.resolve.bigquery.values import UntranslatedError, Value, string
from etlxc.sql.translation import Declared

# These tune storage, or describe a table.
_IGNORED = (exp.PartitionedByProperty, exp.ClusterProperty, exp.Property)


@rule("expressions", exp.Declare)
def _declare(printer: Printer, node: exp.Declare) -> str:
    if len(node.expressions) != 1:
        raise UntranslatedError("this DECLARE")
    [item] = node.expressions
    require_only(item, {"this", "kind", "default"})
    first, *others = names = [name.name.lower() for name in item.this]
    printer.declares = dict.fromkeys(names, Declared(""))
    value = numbers.widened(printer.value(item.args.get("default") or exp.Null()))
    if kind := item.args.get("kind"):
        value = casts.coerced(value, casts.type_of(kind))
    printer.declares = dict.fromkeys(names, Declared(value.known_type))
    copy = Value(f"getvariable({string(first).sql})")
    return ";\n".join([_assign(first, value), *(_assign(name, copy) for name in others)])


def _assign(name: str, value: Value) -> str:
    return f"SET VARIABLE {quote_identifier(name)} = {value.operand}"


@rule("expressions", exp.Set)
def _set(printer: Printer, node: exp.Set) -> str:
    match [item.this for item in node.expressions]:
        case [exp.EQ(this=exp.Column() as column) as assignment] if not column.table:
            name = column.name.lower()
        case _:
            raise UntranslatedError("SET of anything but one variable")
    if name not in printer.declared:
        raise UntranslatedError(f"SET of {name}, which is not declared")
    value = printer.value(assignment.expression)
    if kind := printer.declared[name].type:
        return _assign(name, casts.coerced(value, kind))
    return _assign(name, Value(f"cast_to_type({value.sql}, getvariable({string(name).sql}))"))


@rule("this kind replace exists expression properties", exp.Create)
def _create(printer: Printer, node: exp.Create) -> str:
    listed = node.args.get("properties")
    properties = {type(each): each for each in (listed.expressions if listed else ())}
    is_temporary = properties.pop(exp.TemporaryProperty, None) is not None
    if node.kind == "FUNCTION":
        return create_function(printer, node, properties, is_temporary=is_temporary)
    if node.kind not in ("TABLE", "VIEW", "SCHEMA"):
        raise UntranslatedError(f"CREATE {node.kind}")
    for kind, each in properties.items():
        if kind not in _IGNORED:
            raise UntranslatedError(printer.describe(each))
    words = ["CREATE", "OR REPLACE" if node.args.get("replace") else ""]
    words += "TEMP" if is_temporary else "", node.kind
    words.append("IF NOT EXISTS" if node.args.get("exists") else "")
    if node.kind == "SCHEMA":
        name = printer.locate([*".".join(map(name_of, node.this.parts)).split("."), ""])
        words.append(".".join(quote_identifier(part) for part in name if part))
    elif node.expression and isinstance(node.this, exp.Schema):
        raise UntranslatedError("CREATE with both columns and a query")
    else:
        words.append(printer.sql(node.this))
    return " ".join(filter(None, words)) + printer.clause(" AS\n", node.expression)


@rule("this kind constraints", exp.ColumnDef)
def _column_definition(printer: Printer, node: exp.ColumnDef) -> str:
    kinds = {type(each.args.get("kind")) for each in node.args.get("constraints") or ()}
    if kinds - {exp.NotNullColumnConstraint, exp.Properties}:
        raise UntranslatedError("a column's default or constraint")
    not_null = " NOT NULL" if exp.NotNullColumnConstraint in kinds else ""
    return f"{printer.sql(node.this)} {casts.type_of(node.args['kind'])}{not_null}"


@rule("this kind exists actions", exp.Alter)
def _alter(printer: Printer, node: exp.Alter) -> str:
    if node.kind not in ("TABLE", "VIEW"):
        raise UntranslatedError(f"ALTER {node.kind}")
    table, exists = printer.sql(node.this), " IF EXISTS" if node.args.get("exists") else ""
    if all(map(_only_describes, node.actions)):
        return "SELECT 1" if exists else f"SELECT 1 FROM {table} LIMIT 0"
    if not all(isinstance(each, exp.ColumnDef) for each in node.actions):
        raise UntranslatedError("this ALTER statement")
    statements = []
    for column in node.actions:
        unless = " IF NOT EXISTS" if column.args.pop("exists", None) else ""
        statements.append(f"ALTER TABLE{exists} {table} ADD COLUMN{unless} {printer.sql(column)}")
    return ";\n".join(statements)


def _only_describes(action: exp.Expr) -> bool:
    """Of the options, only the rounding mode changes a value."""
    is_options = isinstance(action, exp.AlterSet) and bool(action.expressions)
    return is_options and "rounding_mode" not in action.sql().lower()


@rule("tables kind exists", exp.Drop)
def _drop(printer: Printer, node: exp.Drop) -> str:
    if node.kind not in ("TABLE", "VIEW"):
        raise UntranslatedError(f"DROP {node.kind}")
    exists = " IF EXISTS" if node.args.get("exists") else ""
    return f"DROP {node.kind}{exists} {printer.each(node.args['tables'])}"


@rule("", exp.Transaction, exp.Commit, exp.Rollback)
def _transaction(printer: Printer, node: exp.Expr) -> str:
    if isinstance(node, exp.Transaction):
        if "TRANSACTION" not in printer.text.upper().split():
            raise UntranslatedError("a BEGIN ... END block")
        return "BEGIN"
    return node.key.upper()
