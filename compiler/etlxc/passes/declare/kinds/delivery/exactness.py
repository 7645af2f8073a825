"""Tell the runtime which tables a copy reads and writes, so that it can keep their values exact."""

from sqlglot import exp

from etlx_plan.delivery import InsertExactly, ReadExactly, TableName
from etlx_plan.operations import Operation
from etlx_plan.statement import Sql
from etlxc.passes.declare.kinds.delivery.inserts import ROWS
from etlxc.sql import holes
from etlxc.sql.parsing import parse_tree
from etlxc.sql.references import name_of, referenced_tables
from etlxc.sql.tokens import tokens_of


def exactly(operation: Operation) -> Operation:
    """Only the statements that fill and empty the TEMP table change."""
    if not isinstance(operation, Sql) or ROWS not in (text := holes.from_lines(operation.sql)):
        return operation
    tree = parse_tree(text, tokens_of(text))
    if isinstance(tree, exp.Create) and tree.expression:
        return _reading(operation, text, tree.expression)
    if isinstance(tree, exp.Insert) and (table := tree.this.find(exp.Table)):
        listed = tree.this.expressions if isinstance(tree.this, exp.Schema) else []
        return InsertExactly(
            operation,
            ROWS,
            _name(table),
            by_name=bool(tree.args.get("by_name")),
            columns=tuple(holes.value_text(column.name) for column in listed),
            upserts=bool(tree.args.get("conflict") or tree.args.get("alternative")),
        )
    return operation


def _reading(statement: Sql, text: str, query: exp.Expr) -> ReadExactly:
    tables = [table for table in referenced_tables(query) if isinstance(table.this, exp.Identifier)]
    qualified = [table for table in tables if table.db]
    for table in sorted(qualified, key=lambda table: -table.this.meta["start"]):
        view = holes.identifier(".".join(filter(None, name_of(table))))
        alias = "" if table.alias else f" AS {holes.identifier(table.name)}"
        start, end = table.parts[0].meta["start"], table.this.meta["end"] + 1
        text = text[:start] + view + alias + text[end:]
    names = tuple(dict.fromkeys(map(_name, tables)))
    return ReadExactly(statement, names, holes.to_lines(text) if qualified else ())


def _name(table: exp.Table) -> TableName:
    database, schema, name = map(holes.value_text, name_of(table))
    return TableName(name, schema, database)
