"""CREATE FUNCTION in SQL, as a DuckDB macro.

DuckDB pastes each argument into a macro's body, where its names could mean the columns of a query.
So a body that has a query gets its arguments as the columns of an outer row.
"""

from sqlglot import exp

from etlxc.passes.resolve.bigquery import casts
from etlxc.passes.resolve.bigquery.calls import macro_name
from etlxc.passes.resolve.bigquery.parsing import name_of
from etlxc.passes.resolve.bigquery.printer import Printer, quoted
from etlxc.passes.resolve.bigquery.values import UntranslatedError, Value
from etlxc.sql.translation import Declared


def create_function(
    printer: Printer, node: exp.Create, properties: dict[type, exp.Expr], *, is_temporary: bool
) -> str:
    if exp.LanguageProperty in properties:
        raise UntranslatedError("a function in JavaScript or another language")
    returns = properties.pop(exp.ReturnsProperty, None)
    is_table = (
        isinstance(node.expression, exp.Query) and "TABLE" in printer.text.upper().split()[:4]
    )
    is_plain = not properties.keys() - {exp.Property} and node.expression
    if not is_plain or (is_table and (returns or is_temporary)):
        raise UntranslatedError("this CREATE FUNCTION")
    kinds = [each.args["kind"] for each in node.this.expressions]
    types = tuple("" if kind.is_type("variant") else casts.type_of(kind) for kind in kinds)
    arguments = {
        name_of(each.this).lower(): casts.coerced(Value(f"_{n}"), types[n])
        for n, each in enumerate(node.this.expressions)
    }
    # A function sees no variables, so its parameters may have their names.
    printer.declared = {key: each for key, each in printer.declared.items() if key.endswith("()")}
    has_query = bool(node.expression.find(exp.Select))
    with printer.seeing({} if has_query else arguments):
        body = printer.value(node.expression)
    body = casts.coerced(body, casts.type_of(returns.this) if returns else "")
    sql = body.operand
    if has_query and arguments:
        row = ", ".join(f"{value.sql} AS {quoted(name)}" for name, value in arguments.items())
        sql = (
            f"SELECT _rows.* FROM (SELECT {row}), LATERAL ({sql}) AS _rows"
            if is_table
            else f"(SELECT {sql} FROM (SELECT {row}))"
        )
    parameters = ", ".join(f"_{n}" for n in range(len(types)))
    definition = f"({parameters}) AS {'TABLE ' if is_table else ''}{sql}"

    parts = [name_of(part) for part in node.this.this.parts]
    if not is_temporary:
        return _stored(printer, node, parts) + definition
    may_query = has_query or any(each.has_query for each in printer.declared.values())
    printer.declares = {f"{parts[-1].lower()}()": Declared(body.known_type, types, may_query)}
    return f"CREATE OR REPLACE TEMP MACRO {macro_name(parts[-1])}{definition}"


def _stored(printer: Printer, node: exp.Create, parts: list[str]) -> str:
    if len(parts) < 2:
        raise UntranslatedError("a stored function with no dataset")
    name = ".".join(quoted(part) for part in printer.locate(parts) if part)
    replace = " OR REPLACE" if node.args.get("replace") else ""
    return f"CREATE{replace} MACRO{' IF NOT EXISTS' if node.args.get('exists') else ''} {name}"
