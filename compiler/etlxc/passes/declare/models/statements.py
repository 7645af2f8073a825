"""The SQL that the compiler writes for a managed model. `table` is a quoted name, holes marked.

The first line of each check names the table, so that the runtime can point it at the new rows.
"""

from collections.abc import Sequence

from sqlglot import exp
from sqlglot.errors import TokenError

from etlx_plan.assertions import Subject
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
    return Key(sql, columns_in(sql))


def columns_in(expression: str, *, with_qualifiers: bool = False) -> tuple[str, ...]:
    """A qualifier may be a column too, as the struct is in `event.day`."""
    query = f"SELECT {expression}"
    try:
        tree = parse_tree(query, tokens_of(query))
    except TokenError:
        tree = None
    columns = tree.find_all(exp.Column) if tree else ()
    names = (part.name for each in columns for part in (each.parts if with_qualifiers else [each]))
    return tuple(dict.fromkeys(names))


def in_utc(time: str) -> str:
    """A date, a timestamp or its text as a TIMESTAMP in UTC. One with no zone is left as it is."""
    is_text = f"typeof({time}) = 'VARCHAR' AND regexp_matches({time}::VARCHAR, ':.*[-+A-Za-z]')"
    return (
        f"CASE WHEN typeof({time}) = 'TIMESTAMP WITH TIME ZONE' OR {is_text}"
        f" THEN make_timestamp(epoch_us({time}::TIMESTAMPTZ)) ELSE {time}::TIMESTAMP END"
    )


def duplicates(table: str, keys: Sequence[str], among: str = "") -> str:
    listed = ", ".join(map(key_expression, keys))
    where = f" WHERE {among}" if among else ""
    grouped = f"SELECT {listed}, count(*) AS copies{where} GROUP BY ALL HAVING count(*) > 1"
    return f"FROM {table}\n{grouped}"


def no_duplicates(table: str, keys: Sequence[str]) -> Guard:
    message = f"the new rows repeat a value of the unique key ({', '.join(keys)})"
    query = Sql(holes.to_lines(duplicates(table, keys)))
    return Guard(query, "no_rows", "fail", message, show_rows=True, subject=Subject("unique"))
