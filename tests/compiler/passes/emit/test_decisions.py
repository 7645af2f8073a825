"""What the compiler decides for the runtime: transactions, staging, repeats and locks."""

import pytest

from etlx_plan.listing import list_step
from support import etl, item

ATTACH = "ATTACH 'a.db' AS DB (TYPE SQLITE)"


def node_of(project, sql, **keys):
    return project.compile(etl(item("a", load_sql=sql, **keys))).nodes[0]


def in_memory(sql, **keys):
    return etl(item("a", load_before_sql=ATTACH, load_sql=sql, **keys), connection="duckdb:")


@pytest.mark.parametrize(
    ("sql", "atomic", "codes"),
    [
        (
            "ATTACH 'b.duckdb' AS b; SET threads = 1; DELETE FROM b.t; DELETE FROM b.u; DETACH b",
            True,
            [],
        ),
        ("CREATE TEMP TABLE s AS SELECT 1; INSERT INTO t FROM s", True, []),
        ("CREATE TABLE memory.s AS SELECT 1; INSERT INTO t FROM memory.s", False, []),
        ("DELETE FROM t; CHECKPOINT", False, []),
        ("DELETE FROM t; CHECKPOINT; DELETE FROM u", False, ["W209"]),
        ("ATTACH 'b.duckdb' AS b; DELETE FROM b.t; DELETE FROM t", False, ["W209"]),
        ("BEGIN; DELETE FROM t; COMMIT", False, []),
    ],
)
def test_atomicity(project, sql, atomic, codes):
    assert node_of(project, sql).steps[0].atomic == atomic
    assert project.codes() == codes


@pytest.mark.parametrize(
    ("sql", "repeatable"),
    [
        ("CREATE OR REPLACE TABLE t AS FROM u", True),
        ("DELETE FROM t; INSERT INTO t FROM u", True),
        ("COPY u TO 'x.csv'", True),
        ("CREATE OR REPLACE TABLE t AS SELECT v + 1 AS v FROM t", False),
        ("INSERT INTO t FROM u", False),
        ("UPDATE t SET v = v + 1", False),
        ("CREATE OR REPLACE TABLE old AS FROM t; CREATE OR REPLACE TABLE t AS FROM u", False),
        ("CALL something()", False),
    ],
)
def test_whether_a_step_is_safe_to_repeat(project, sql, repeatable):
    assert node_of(project, sql).steps[0].repeatable == repeatable


@pytest.mark.extension
@pytest.mark.parametrize(
    ("sql", "total"),
    [
        ("CREATE OR REPLACE TABLE DB.t AS FROM DB.t WHERE i > 0 -- keep", 3),
        ("CREATE OR REPLACE TABLE DB.t (j) AS (FROM t)", 3),
        ("CREATE OR REPLACE TABLE DB.t AS FROM DB.outside", 3),
        ("CREATE TEMP VIEW v AS FROM DB.t; CREATE OR REPLACE TABLE DB.t AS FROM v", 3),
        ("CREATE OR REPLACE TABLE DB.t AS FROM query_table('DB.t')", 3),
        ("INSERT INTO DB.t (i) SELECT i FROM DB.t", 6),
        ("INSERT INTO t BY NAME FROM t", 6),
        ("WITH c AS (FROM DB.t) INSERT INTO DB.t WITH d AS (FROM c) FROM d", 6),
    ],
)
def test_a_write_that_reads_its_own_sqlite_table_keeps_the_rows(project, sql, total):
    import sqlite3
    from contextlib import closing

    with closing(sqlite3.connect(project.root / "a.db", isolation_level=None)) as database:
        database.executescript(
            "CREATE TABLE t (i INT); INSERT INTO t VALUES (1), (2);"
            "CREATE VIEW outside AS SELECT i FROM t"
        )
    assert project.run(in_memory(sql)).exit_status == 0
    with closing(sqlite3.connect(project.root / "a.db")) as database:
        assert sum(row[0] for row in database.execute("SELECT * FROM t")) == total


def test_an_unqualified_name_means_the_only_store_and_the_plan_says_so(project):
    sql = "CREATE TABLE s AS FROM t; WITH c AS (FROM s) INSERT INTO u FROM c, duckdb_tables"
    listing = list_step(project.compile(in_memory(sql)).nodes[0].steps[0])
    assert listing[-2:] == [
        'CREATE TABLE s AS FROM "DB".t;',
        'WITH c AS (FROM s) INSERT INTO "DB".u FROM c, duckdb_tables;',
    ]


def test_a_stored_view_keeps_no_alias_of_the_step_that_made_it(project):
    steps = {
        "DB": "CREATE TABLE DB.t AS SELECT 1; CREATE VIEW DB.v AS FROM t",
        "SRC": "FROM SRC.v",
    }
    items = (
        item(alias, load_before_sql=f"ATTACH 'a.duckdb' AS {alias}", load_sql=sql)
        for alias, sql in steps.items()
    )
    assert project.run(etl(*items, connection="duckdb:")).exit_status == 0


def test_dropping_a_scratch_table_leaves_the_stores_table_of_that_name(project):
    sql = "DROP TABLE IF EXISTS s; CREATE TABLE s AS SELECT 1; INSERT INTO u FROM s"
    assert project.compile(in_memory(sql)).nodes[0].writes == ("sqlite:a.db#main.u",)


@pytest.mark.parametrize(
    ("sql", "codes"),
    [
        ("CREATE TABLE t AS SELECT 1", ["E207"]),
        ("CREATE TABLE t (v INT); INSERT INTO t VALUES (1)", ["E207"]),
        ("CREATE TABLE t AS SELECT 1; COPY t TO 'x.csv'", []),
        ("CREATE TEMP TABLE t AS SELECT 1", []),
        ("USE DB; CREATE TABLE t AS SELECT 1", []),
    ],
)
def test_data_that_would_vanish_is_an_error(project, sql, codes):
    assert project.codes(in_memory(sql)) == codes


def test_a_fallback_sees_the_store_that_main_detaches_at_its_end(project):
    fallback = {"load_on_err_match_patt": "x", "load_on_err_match_sql": "DELETE FROM DB.u"}
    plan = project.compile(in_memory("DELETE FROM DB.t; DETACH DB", **fallback))
    assert plan.nodes[0].writes == ("sqlite:a.db#main.t", "sqlite:a.db#main.u")


def test_a_fallback_sees_the_scratch_tables_that_main_drops_at_its_end(project):
    fallback = {
        "load_on_err_match_patt": "x",
        "load_on_err_match_sql": "CREATE TABLE DB.t AS FROM s",
    }
    sql = "CREATE TEMP TABLE s AS SELECT 1; INSERT INTO DB.t FROM s; DROP TABLE s"
    assert project.compile(in_memory(sql, **fallback)).nodes[0].reads == ()


def test_a_store_that_nothing_writes_is_attached_read_only(project):
    listing = list_step(project.compile(in_memory("FROM t")).nodes[0].steps[0])
    assert "ATTACH 'a.db' AS DB (TYPE SQLITE, READ_ONLY);" in listing


@pytest.mark.parametrize(
    ("sql", "chores"),
    [
        ("CREATE OR REPLACE TABLE t AS SELECT 1", {"clean", "drop", "rows"}),
        ("CREATE TABLE IF NOT EXISTS t (v INT); INSERT INTO t VALUES (1)", {"drop", "rows"}),
        ("CREATE VIEW t AS SELECT 1", {"drop", "rows"}),
        ("UPDATE t SET v = 1", {"rows"}),
        ("DELETE FROM t; DELETE FROM u", set()),
    ],
)
def test_default_maintenance_never_deletes_what_the_item_did_not_make(project, sql, chores):
    assert set(node_of(project, sql).maintenance) == chores
