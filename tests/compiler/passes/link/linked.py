"""Short ways to write items and to read the DAG."""

from etlx_plan.graph import reachable
from etlx_plan.plan import GATE
from support import item, section

W = "duckdb:w.duckdb"


def needs(project, text=None):
    """What each item directly needs, by heading. An edge through a gate counts as direct."""
    nodes = {node.id: node for node in project.compile(text).nodes}

    def items(names):
        for node in map(nodes.__getitem__, names):
            yield from items(node.needs) if node.kind == GATE else [node.item or node.id]

    return {n.item or n.id: list(items(n.needs)) for n in nodes.values() if n.kind != GATE}


def follows(project, text, later, earlier):
    return earlier in reachable(needs(project, text), [later])


def make(table, query="SELECT 1 AS v"):
    return f"CREATE OR REPLACE TABLE {table} AS {query}"


def model(title, query="SELECT 1 AS v", **keys):
    return item(title, materialize="table", query=query, **keys)


def rule(title, table, **keys):
    return item(title, query=f"SELECT count(*) FROM {table} WHERE v < 0", **keys)


def quality(*rules):
    return section("QUALITY", *rules, connection=W)
