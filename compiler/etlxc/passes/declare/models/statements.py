"""The SQL that the compiler writes for a managed model. `table` is a quoted name, holes marked.

The first line of each check names the table, so that the runtime can point it at the new rows.
"""

from collections.abc import Sequence

from sqlglot import exp
from sqlglot.errors import TokenError

from etlx_plan.filling import quote_identifier
from etlx_plan.operations import Guard, Key
from etlx_plan.statement import Sql
from etlxc.sql import holes
from etlxc.sql.parsing import parse_tree
from etlxc.sql.tokens import tokens_of


def key_expression(key: str) -> str:
    """A column's name, quoted; what has brackets, a cast or quotes is an expression already."""
    is_expression = "(" in key or "::" in key or key.startswith('"')
    return key if is_expression else quote_identifier(key)


def read_key(key: str) -> Key:
    sql = key_expression(key)
    if sql != key:
        return Key(sql, (key,))
    query = f"SELECT {sql}"
    try:
        tree = parse_tree(query, tokens_of(query))
    except TokenError:
        tree = None
    names = (column.name for column in tree.find_all(exp.Column)) if tree else ()
    return Key(sql, tuple(dict.fromkeys(names)))


def duplicates(table: str, keys: Sequence[str]) -> str:
    listed = ", ".join(map(key_expression, keys))
    return f"FROM {table}\nSELECT {listed}, count(*) AS copies GROUP BY ALL HAVING count(*) > 1"


def no_duplicates(table: str, keys: Sequence[str]) -> Guard:
    message = f"the new rows repeat a value of the unique key ({', '.join(keys)})"
    query = Sql(holes.to_lines(duplicates(table, keys)))
    return Guard(query, "no_rows", "fail", message, show_rows=True)
