"""A view gives the rows that its query gives, on every store, or it is refused."""

import sqlite3

import pytest

from each_store import every_store, model
from support import etl, item, section

ORDERS = model(
    "t", "FROM (VALUES (1, true, 'a'), (2, false, 'A'), (4, true, NULL)) r(id, is_paid, name)"
)
VIEWS = {
    "SELECT count(*) FROM t": [(3,)],
    "SELECT id FROM t WHERE is_paid = true AND name IS NOT NULL": [(1,)],
    "SELECT id FROM t WHERE name = 'a'": [(1,)],
    "SELECT id / 2 AS half FROM t WHERE id = 1": [(0.5,)],
    "SELECT avg(id) AS mean FROM t": [(pytest.approx(7 / 3),)],
    "SELECT id FROM t WHERE name IS NULL": [(4,)],
    "WITH p AS (FROM t WHERE is_paid) SELECT sum(id) AS total FROM p GROUP BY is_paid": [(5,)],
}


@every_store
def test_common_sql_means_the_same(store):
    views = [model(f"v{n}", query, "view") for n, query in enumerate(VIEWS)]
    assert {node.message for node in store.run(ORDERS, *views).values()} == {""}
    for n, rows in enumerate(VIEWS.values()):
        assert [(float(value),) for (value,) in store.rows(f"v{n}")] == rows


@pytest.mark.parametrize(
    ("store", "query"),
    [
        pytest.param(kind, query, marks=[pytest.mark.extension, pytest.mark.extra])
        for kind, query in [
            ("sqlite", "SELECT CAST(id + 0.9 AS INTEGER) AS n FROM t"),
            ("postgres", "SELECT substring('abc', -id) AS n FROM t"),
            ("mariadb", "SELECT id FROM t WHERE 'a' = 'A'"),
        ]
    ],
    indirect=["store"],
)
def test_a_view_that_the_store_reads_otherwise_is_refused(store, query):
    store.build("SELECT 1 AS kept", "view")
    assert "than DuckDB does" in store.run(ORDERS, model("m", query, "view"))["m"].message
    assert store.rows() == [(1,)]


@pytest.mark.parametrize("connection", ["sqlite3:w.db", "postgres:@ENV.DSN", "mysql:@ENV.DSN"])
def test_a_stores_own_view_cannot_read_a_file(project, connection):
    assert project.codes(etl(model("m", "FROM 'a.csv'", "view"), connection=connection)) == ["E501"]


@pytest.mark.extension
def test_a_model_reads_a_view_that_reads_another_store(project):
    with sqlite3.connect(project.root / "crm.db") as crm:
        crm.executescript("CREATE TABLE accounts (id INTEGER); INSERT INTO accounts VALUES (4)")
    crm.close()
    text = section("SOURCES", item("accounts", connection="sqlite3:crm.db")) + etl(
        model("staging", "FROM ${ref('accounts')}", "view"),
        model("cleaned", "FROM staging", "view"),
        model("mart", "FROM ${ref('cleaned')}"),
        model("elsewhere", "FROM ${ref('cleaned')}", connection="duckdb:other.duckdb"),
        by_hand="CREATE OR REPLACE TABLE by_hand AS FROM cleaned",
    )
    assert {node.message for node in project.run(text).nodes.values()} == {""}
    assert project.query("FROM mart, by_hand") == [(4, 4)]
    assert project.query("FROM elsewhere", "other.duckdb") == [(4,)]
    assert project.run(rows=True, all_items=True).exit_status == 0


@every_store
def test_text_comes_through_a_view_and_into_the_next_model(store):
    nodes = store.run(
        model("t", "SELECT 1 AS id, 'ÿ' AS name"),
        model("v", "SELECT name FROM t WHERE id = 1", "view"),
        model("m", "FROM v"),
    )
    assert ([node.message for node in nodes.values()], store.rows()) == (["", "", ""], [("ÿ",)])
