"""Run hand-written SQL against a store of `each_store`."""

from support import etl, item


def attempt(store, sql, connection=None, **keys):
    """Run one step. Returns its node's result."""
    text = etl(item("a", load_sql=sql, **keys), connection=connection or store.connection)
    return store.project.run(text).nodes["S.a"]


def run(store, sql, **keys):
    node = attempt(store, sql, **keys)
    assert node.status == "ok", node.message
    return node


def refusal(store, sql, **keys):
    node = attempt(store, sql, **keys)
    assert node.status == "failed"
    return node.message


def read(store, query, **keys):
    """The rows that a query gives in a step, each as its cells' text joined by `|`."""
    run(store, f"COPY ({query}) TO 'read.csv' (HEADER false, DELIMITER '|', QUOTE '')", **keys)
    return sorted((store.project.root / "read.csv").read_text().splitlines())


def generated(sql):
    """The keys of an item that runs this SQL from a generator."""
    literal = sql.replace("'", "''")
    return {"sql": "get_dyn_queries[writer]", "blocks": {"writer": f"SELECT '{literal}' AS query"}}
