"""Compare two documents."""

from etlxc.diff.compare import diff_plans
from support import etl

TABLES = {
    "a": "CREATE OR REPLACE TABLE a AS SELECT 1 AS id, 10 AS x, 100 AS y",
    "b": "CREATE OR REPLACE TABLE b AS SELECT 1 AS id, 20 AS x, 200 AS z",
    "c": "CREATE OR REPLACE TABLE c AS SELECT 1 AS id, 5 AS k",
}


def compare(project, old, new):
    return diff_plans(project.compilation(old).plan, project.compilation(new).plan)


def edited(project, text, old, new):
    assert old in text
    return compare(project, text, text.replace(old, new))


def table(name, query):
    return f"CREATE OR REPLACE TABLE {name} AS {query}"


def pipeline(*items, **queries):
    """The tables a, b and c, and a node for each keyword. A bare query builds a table."""
    statements = {
        name: table(name, sql) if sql.upper().startswith(("SELECT", "FROM", "WITH")) else sql
        for name, sql in queries.items()
    }
    return etl(**TABLES | statements) + "".join(items)


def classes(diff):
    return {change.node.removeprefix("S."): change.class_ for change in diff.changes}


def affected(diff):
    return {name.removeprefix("S.") for name in diff.affected}


def said(diff):
    return [cause.text for change in diff.changes for cause in change.causes]
