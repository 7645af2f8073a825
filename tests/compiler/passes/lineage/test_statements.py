"""Lineage through each kind of statement, and across steps, views and files."""

# ruff: noqa: E501

import pytest

from compiler.passes.lineage.traced import TABLES, Traced, trace
from support import etl, item

CHANGES = {
    "INSERT INTO t SELECT x, y FROM a": "p <- a.x; q <- a.y",
    "INSERT INTO t (q, p) SELECT x AS p, y AS q FROM a": "p <- a.y; q <- a.x",
    "INSERT INTO t BY NAME SELECT x AS Q FROM a": "p <-; q <- a.x",
    "WITH w AS (FROM c) INSERT INTO t FROM w": "p <- c.id; q <- c.k",
    "INSERT INTO t VALUES (DEFAULT, (SELECT max(k) FROM c))": "p <-; q <- c.k",
    "INSERT INTO t FROM outside": "p <- ?; q <- ?",
    "INSERT INTO t BY NAME FROM outside WHERE p > 0": "p <- outside.p; q <- ?",
    "INSERT INTO t FROM c ON CONFLICT (p) DO UPDATE SET q = excluded.p + q": "p <- c.id; q <- c.id c.k t.q",
    "UPDATE t SET p = (SELECT max(k) FROM c)": "p <- c.k; q <-",
    "UPDATE t SET (p, q) = (x, p) FROM a": "p <- a.x; q <- t.p",
    "UPDATE t SET p = DEFAULT, q = q": "p <-; q <-",
    "MERGE INTO t USING c ON p = id WHEN MATCHED THEN UPDATE SET q = k": "p <-; q <- c.k",
    "MERGE INTO t USING c ON p = id WHEN NOT MATCHED THEN INSERT *": "p <- c.id; q <- c.k",
    "MERGE INTO t USING (SELECT x AS p FROM a) s USING (p) WHEN NOT MATCHED THEN INSERT (q) VALUES (p)": "p <-; q <- a.x",
    "INSERT INTO t FROM c; ALTER TABLE t ADD COLUMN r INT": "p <- c.id; q <- c.k; r <-",
    "INSERT INTO t FROM c; ALTER TABLE t DROP COLUMN p": "q <- c.k",
    "INSERT INTO t FROM c; ALTER TABLE t DROP p": "q <- c.k",
    "INSERT INTO t FROM c; ALTER TABLE t RENAME COLUMN p TO r": "r <- c.id; q <- c.k",
    "INSERT INTO t FROM c; ALTER TABLE t RENAME p TO r": "r <- c.id; q <- c.k",
    "ALTER TABLE t ALTER p TYPE TEXT USING q::TEXT": "p <- t.q; q <-",
    "DROP TABLE t; ALTER TABLE c RENAME TO t": "id <- c.id; k <- c.k",
    "CREATE TABLE IF NOT EXISTS t AS FROM c": "p <-; q <-",
    "DROP TABLE t; CREATE TABLE IF NOT EXISTS t AS FROM c": "id <- c.id; k <- c.k",
    "CREATE OR REPLACE TABLE t (u) AS FROM c": "u <- c.id; k <- c.k",
    "CREATE OR REPLACE TABLE t (p INT, d AS (p * 2), q INT); INSERT INTO t FROM c": "p <- c.id; d <- t.p; q <- c.k",
    "INSERT INTO t FROM c; CREATE OR REPLACE TABLE t AS SELECT DISTINCT * FROM t": "p <- c.id; q <- c.k",
    "INSERT INTO t FROM c; CREATE OR REPLACE TABLE t AS SELECT p + 1 AS r FROM t": "r <- t.p; p <- c.id",
    "CREATE TEMP TABLE w AS SELECT x + y AS v FROM a; INSERT INTO w SELECT k FROM c; INSERT INTO t SELECT v, 1 FROM w": "p <- a.x a.y c.k; q <-",
    "CREATE MACRO first_of(u, v) AS u + 1; INSERT INTO t SELECT first_of(x, y), 1 FROM a": "p <- a.x; q <-",
    "CREATE MACRO plus_k(u) AS u + (SELECT k FROM c); INSERT INTO t SELECT plus_k(x), 1 FROM a": "p <- ?; q <-",
    "SET VARIABLE v = (SELECT k FROM c WHERE id = 1); INSERT INTO t SELECT getvariable('v'), getvariable('w')": "p <- c.id c.k; q <- ?",
    "COPY (SELECT * EXCLUDE (u) FROM one) TO 'g.csv'; INSERT INTO t (p) SELECT u FROM read_csv(['f.csv', 'g.csv'])": "p <- f.csv.u ?; q <-",
    "COPY (SELECT k AS q, id FROM c) TO 'f.json'; COPY t FROM 'f.json'": "p <-; q <- f.json.q",
    "ALTER TABLE t DROP IF EXISTS p CASCADE": "q <-",
    "CREATE MACRO m(u, v := 1) AS v; INSERT INTO t (p) SELECT m(x) FROM a": "p <- ?; q <-",
    "MERGE INTO t USING (SELECT x AS q, y AS p FROM a) s ON false WHEN NOT MATCHED THEN INSERT BY NAME": "p <- a.y; q <- a.x",
    "MERGE INTO t USING c ON false WHEN NOT MATCHED THEN INSERT BY POSITION": "p <- c.id; q <- c.k",
    "MERGE INTO t USING c ON false WHEN NOT MATCHED THEN INSERT DEFAULT VALUES": "p <-; q <-",
    "MERGE INTO t USING (FROM t) s ON true WHEN MATCHED THEN UPDATE BY NAME": "p <- ?; q <- ?",
    "COPY t FROM 'in.csv'": "p <- ?; q <- ?",
    "COPY c TO 'f.csv'; COPY t (q, p) FROM 'f.csv'": "p <- f.csv.k; q <- f.csv.id",
    "COPY c TO 'f.csv' (HEADER false); INSERT INTO t SELECT column1, 1 FROM 'f.csv'": "p <- ?; q <-",
    "COPY c TO 'f.csv'; INSERT INTO t BY NAME FROM read_csv('f.csv', names = ['q', 'p'])": "p <- f.csv.k; q <- f.csv.id",
    "INSERT INTO t FROM read_csv('in.csv', columns = {'u': 'INT', 'v': 'INT'})": "p <- in.csv.u; q <- in.csv.v",
    "INSERT INTO t SELECT u, filename FROM read_csv(['f.csv', 'g.csv'], filename = true)": "p <- f.csv.u g.csv.u; q <-",
    "INSERT INTO t SELECT content, 1 FROM read_text('f.txt')": "p <- ?; q <-",
    "INSERT INTO t SELECT f.u, 1 FROM 'f.csv'": "p <- f.csv.u; q <-",
}


@pytest.mark.parametrize("statement", CHANGES)
def test_changes(project, statement):
    traced = trace(project, statement)
    assert traced.lineage("t") == CHANGES[statement]
    assert not traced.diagnostics


@pytest.mark.parametrize(
    ("statement", "influences"),
    [
        ("DELETE FROM t USING c WHERE p = k", "c.k:filter t.p:filter"),
        ("UPDATE t SET p = 1 WHERE q > 0", "t.q:filter"),
        ("MERGE INTO t USING c ON p = id WHEN MATCHED AND k > 0 THEN DELETE", "c.id:join c.k:filter t.p:join"),
        ("INSERT OR IGNORE INTO t FROM c", "?"),
    ],
)  # fmt: skip
def test_influences_of_changes(project, statement, influences):
    assert trace(project, statement).influences("t") == influences


def test_stars_expand_through_views_and_files(project):
    traced = trace(
        project,
        "CREATE VIEW v AS SELECT * EXCLUDE (id) FROM a",
        "COPY (FROM v) TO 'f.parquet'",
        "CREATE TABLE out AS FROM './f.parquet'",
    )
    assert (traced["v"].kind, traced.lineage("v")) == ("view", "x <- a.x; y <- a.y")
    assert traced.lineage("f.parquet") == "x <- v.x; y <- v.y"
    assert traced.lineage() == "x <- f.parquet.x; y <- f.parquet.y"


def test_a_column_that_is_read_late_is_listed_all_the_way(project):
    traced = trace(
        project,
        "CREATE TABLE raw AS FROM 'in.csv'",
        "CREATE TABLE twin AS FROM 'in.csv'",
        "CREATE OR REPLACE TABLE raw AS SELECT DISTINCT * FROM raw",
        "CREATE TABLE out AS SELECT Zone FROM raw",
    )
    assert traced.lineage() == "Zone <- raw.Zone"
    assert traced.lineage("raw") == traced.lineage("twin") == "Zone <- in.csv.Zone; ..."
    assert traced.lineage("in.csv") == "Zone <-; ..."


def test_a_column_that_was_added_does_not_come_from_the_file(project):
    traced = trace(
        project,
        "CREATE TABLE out AS FROM 'in.csv'; ALTER TABLE out ADD COLUMN v INT",
        "UPDATE out SET v = u",
    )
    assert traced.lineage() == "v <- out.u; u <- in.csv.u; ..."
    assert traced.lineage("in.csv") == "u <-; ..."


def test_a_copy_lacks_the_columns_that_are_added_after_it(project):
    traced = trace(
        project,
        "ALTER TABLE one ADD COLUMN early INT; CREATE TABLE out AS FROM one",
        "ALTER TABLE one ADD COLUMN late INT; UPDATE one SET late = early",
    )
    assert traced.lineage() == "early <- one.early; ..."
    assert traced.lineage("one") == "early <-; late <- one.early; ..."


def test_a_temporary_view_shows_what_its_table_holds_when_it_is_read(project):
    traced = trace(
        project,
        "CREATE TEMP TABLE s (v INT); CREATE TEMP VIEW w AS FROM s;"
        "INSERT INTO s SELECT x FROM a; CREATE TABLE out AS FROM w",
    )
    assert traced.lineage() == "v <- a.x"


def test_a_temporary_table_ends_with_its_step(project):
    traced = trace(project, "CREATE TEMP TABLE a AS FROM c", "CREATE TABLE out AS SELECT x FROM a")
    assert traced.lineage() == "x <- a.x"


def test_a_copy_of_the_last_run_has_the_columns_of_this_run(project):
    copy = item("copy", load_sql="CREATE OR REPLACE TABLE old AS FROM w", reads_previous=["w"])
    traced = Traced(project.compilation(etl(copy, w="CREATE OR REPLACE TABLE w AS SELECT 1 AS v")))
    assert traced.lineage("old") == "v <- w.v; ..."


def with_fallback(project, main, fallback, **later):
    keys = {"load_on_err_match_patt": "exist", "load_on_err_match_sql": fallback}
    items = item("tables", load_sql=TABLES), item("load", load_sql=main, **keys)
    return Traced(project.compilation(etl(*items, **later)))


def test_an_append_takes_its_columns_from_the_first_load(project):
    main, fallback = "INSERT INTO out SELECT id, z FROM b", "CREATE TABLE out AS FROM c"
    assert with_fallback(project, main, fallback).lineage() == "id <- b.id c.id; k <- b.z c.k"


def test_an_append_of_the_same_file_keeps_its_names(project):
    query = "SELECT *, 1 AS batch FROM 'in.csv'"
    main, fallback = f"INSERT INTO out {query}", f"CREATE TABLE out AS {query}"
    traced = with_fallback(project, main, fallback, use="CREATE TABLE w AS SELECT u FROM out")
    assert traced.lineage() == "batch <- ?; u <- in.csv.u; ..."


def test_either_of_two_statements_may_have_made_the_table(project):
    main, fallback = "CREATE TABLE out AS SELECT x FROM a", "CREATE TABLE out AS SELECT z FROM b"
    traced = with_fallback(project, main, fallback, use="CREATE TABLE w AS SELECT x FROM out")
    assert traced.lineage() == "z <- b.z; x <- a.x; ..."
    assert not traced.diagnostics


def test_a_table_of_2000_columns(project):
    wide = ", ".join(f"x + {n} AS c{n}" for n in range(2000))
    traced = trace(project, f"CREATE TABLE w AS SELECT {wide} FROM a", "CREATE TABLE out AS FROM w")
    assert traced.lineage() == "; ".join(f"c{n} <- w.c{n}" for n in range(2000))


@pytest.mark.parametrize(
    ("export", "path"),
    [
        ("COPY a TO 'parts/a.parquet'", "parts/*.parquet"),
        ("COPY a TO 'parts' (FORMAT parquet, PARTITION_BY (id))", "parts/*/*.parquet"),
    ],
)
def test_a_glob_leads_back_to_the_files_that_it_matches(project, export, path):
    traced = trace(project, export, f"CREATE TABLE out AS SELECT x FROM '{path}'")
    assert traced.lineage() == f"x <- {path}.x"
    written = export.split("'")[1]
    assert traced.spelt(traced.column(path, "x").inputs) == [f"{written}.x"]


def test_sql_that_is_nested_too_deeply_is_unknown(project):
    query = "(SELECT 1 + " * 190 + "x" + ")" * 190
    traced = trace(project, f"INSERT INTO t (p) SELECT {query} FROM a")
    assert traced.lineage("t") in ("p <- ?; q <- ?", "p <- a.x; q <-")


@pytest.mark.parametrize(
    "statement", ["UPDATE t SET p = 1, q", "MERGE INTO t USING c ON 1 WHEN NOT UPDATE *"]
)
def test_malformed_sql_that_sqlglot_accepts_is_unknown(project, statement):
    assert trace(project, statement).lineage("t") == "p <- ?; q <- ?"


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ("ALTER TABLE t ADD COLUMN r INT", "p <- t.p; q <- t.q; r <- t.r"),
        ("CREATE OR REPLACE TABLE t (q INT, p INT)", "p <- t.p t.q; p_1 <- t.p"),
        ("CREATE OR REPLACE TABLE t (p INT, q INT)", "p <- t.p; q <- t.q"),
    ],
)
def test_a_stored_view_follows_its_table_to_other_columns(project, later, expected):
    traced = trace(project, "CREATE VIEW out(p) AS FROM t; CREATE VIEW top AS FROM out", later)
    project.compile()
    assert project.run().exit_status == 0
    names = [row[0] for row in project.query("DESCRIBE FROM top")]
    assert [column.name for column in traced["top"].columns][: len(names)] == names
    assert set(traced.lineage().split("; ")) == set(expected.split("; "))


@pytest.mark.parametrize(
    "sql",
    [
        "PREPARE fill AS INSERT INTO t SELECT x, y FROM a; EXECUTE fill",
        'EXPLAIN ANALYZE UPDATE main."T" SET p = (SELECT max(x) FROM a)',
    ],
)
def test_a_write_that_is_not_followed_leaves_its_table_unknown(project, sql):
    traced = trace(project, sql)
    assert traced.column("t", "p").status == "unknown"
    assert traced.column("a", "x").status == "resolved"


def test_a_view_means_the_table_in_its_own_schema_if_there_is_one(project):
    made = "CREATE SCHEMA s; CREATE TABLE s.a AS SELECT 7 AS x"
    traced = trace(project, made, "CREATE VIEW s.out AS SELECT x, k FROM a LEFT JOIN c ON true")
    project.compile()
    assert project.run().exit_status == 0
    assert project.query("FROM s.out") == [(7, None)]
    inputs = [each.dataset for column in traced["out"].columns for each in column.inputs]
    assert [dataset.partition("#")[2] for dataset in inputs] == ["s.a", "main.c"]


def test_columns_that_are_rolled_back_are_not_relied_on(project):
    undone = "BEGIN; CREATE OR REPLACE TABLE t (q INT, p INT); ROLLBACK; INSERT INTO t FROM c"
    traced = trace(project, undone, "CREATE TABLE out AS SELECT p FROM t")
    assert traced.column("t", "p").status == "unknown"
