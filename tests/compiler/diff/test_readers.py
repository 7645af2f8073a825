"""The table `a` changes. Which readers does that reach, and what does it do to them?"""

import pytest

from compiler.diff.compared import affected, classes, compare, edited, pipeline, said, table
from support import etl, item, section

GAIN = ("100 AS y", "100 AS y, 7 AS k")
RECOMPUTE = ("100 AS y", "101 AS y")
LOSE = (", 100 AS y", "")


@pytest.mark.parametrize(
    ("reader", "expected", "is_affected"),
    [
        ("SELECT x FROM a", "additive", False),
        ("SELECT count(*) AS n FROM a", "additive", False),
        ("SELECT c.k FROM a JOIN c USING (id)", "additive", False),
        ("SELECT c.* FROM a JOIN c USING (id)", "additive", False),
        ("SELECT x FROM (SELECT * FROM a)", "additive", False),
        ("SELECT id FROM b WHERE EXISTS (SELECT * FROM a)", "additive", False),
        ("FROM a", "additive", True),
        ("CREATE VIEW r AS SELECT * EXCLUDE (x) FROM a", "additive", True),
        ("COPY a TO 'a.csv'", "additive", True),
        ("SELECT DISTINCT * FROM a", "data", True),
        ("SELECT count(*) AS n FROM (SELECT DISTINCT * FROM a)", "data", True),
        ("SELECT x FROM a NATURAL JOIN c", "data", True),
        ("SELECT * FROM a JOIN c USING (id)", "data", True),
        ("SELECT *, 1 AS k FROM a", "data", True),
        ("SELECT hash(a) AS h FROM a", "data", True),
        ("SELECT x + 1 AS k, k * 2 AS v FROM a", "data", True),
        ("SELECT (SELECT max(x + k) FROM a) AS v FROM c", "data", True),
        ("SELECT * FROM a UNION ALL BY NAME SELECT id, k FROM c", "data", True),
        ("SELECT count(*) AS n FROM information_schema.columns", "data", True),
        ("SELECT * FROM (DESCRIBE a)", "unknown", True),
        ("SELECT * FROM query_table('a')", "unknown", True),
        ("SELECT k FROM a JOIN c USING (id)", "breaking", True),
        ("SELECT * FROM a UNION ALL SELECT * FROM b", "breaking", True),
        ("SELECT * FROM b UNION ALL SELECT * FROM a", "breaking", True),
        ("SELECT id FROM b WHERE (id, x, z) IN (FROM a)", "breaking", True),
        ("SELECT * FROM a GROUP BY id, x, y", "breaking", True),
        ("INSERT INTO b SELECT * FROM a", "breaking", True),
        ("INSERT INTO b WITH s AS (FROM a) FROM s", "breaking", True),
        ("INSERT INTO outside BY NAME FROM a", "breaking", True),
        ("INSERT INTO a VALUES (1, 2, 3)", "breaking", True),
        ("CREATE TEMP TABLE s AS FROM a; INSERT INTO b FROM s", "breaking", True),
    ],
)
def test_a_new_column(project, reader, expected, is_affected):
    diff = edited(project, pipeline(r=reader), *GAIN)
    assert (classes(diff), "r" in affected(diff)) == ({"a": expected}, is_affected), said(diff)


@pytest.mark.parametrize(
    ("reader", "expected"),
    [
        ("SELECT x FROM a", None),
        ("SELECT * EXCLUDE (y) FROM a", None),
        ("SELECT o.y FROM a JOIN outside AS o USING (id)", None),
        ("SELECT x FROM (SELECT x, y FROM a)", None),
        ("DELETE FROM a WHERE x < 0", None),
        ("INSERT INTO a (id) VALUES (2)", None),
        ("FROM a", ("y",)),
        ("SELECT x, y * 2 AS v, v + 1 AS w FROM a", ("v", "w")),
        ("SELECT x, sum(y) AS s FROM a GROUP BY ALL", ("s",)),
        ("SELECT x, rank() OVER (ORDER BY y) AS n FROM a", ("n",)),
        ("SELECT id, z FROM b UNION ALL SELECT id, y FROM a", ("z",)),
        ("SELECT * FROM b UNION ALL SELECT * FROM a", ("z",)),
        ("INSERT INTO c SELECT id, y FROM a", ("k",)),
        ("UPDATE c SET k = a.y FROM a WHERE a.id = c.id", ("k",)),
        ("CREATE TEMP TABLE s AS SELECT x, y AS v FROM a; CREATE TABLE r AS FROM s", ("v",)),
        ("SELECT x, (SELECT max(k) FROM c WHERE k < y) AS v FROM a", ("v",)),
        ("SELECT u, y FROM a, one, two", ("y",)),
        ("CREATE TEMP TABLE a AS SELECT 1 AS y; DROP TABLE a; CREATE TABLE r AS FROM a", ("y",)),
        (
            "CREATE TEMP TABLE s (v INT); CREATE TEMP VIEW w AS FROM s; "
            "INSERT INTO s SELECT y FROM a; CREATE TABLE r AS FROM w",
            ("v",),
        ),
        ("SELECT x FROM a WHERE y > 1", "rows"),
        ("SELECT x FROM a ORDER BY y LIMIT 1", "rows"),
        ("SELECT z FROM a JOIN b ON a.y = b.z", "rows"),
        ("SELECT x, unnest(range(y)) AS u FROM a", "rows"),
        ("SELECT x FROM a, unnest(range(y))", "rows"),
        ("SELECT x FROM (SELECT DISTINCT x, y FROM a)", "rows"),
        ("SELECT z FROM b WHERE z IN (SELECT y FROM a)", "rows"),
        ("DELETE FROM c USING a WHERE k = y", "rows"),
        ("INSERT OR IGNORE INTO c SELECT y, x FROM a", "rows"),
        ("MERGE INTO c USING a ON c.id = a.y WHEN MATCHED THEN DELETE", "rows"),
        (
            f"SET VARIABLE v = (SELECT y FROM a); {table('r', 'SELECT getvariable($$v$$) AS v')}",
            "rows",
        ),
    ],
)
def test_a_recomputed_column(project, reader, expected):
    diff = edited(project, pipeline(r=reader), *RECOMPUTE)
    assert classes(diff) == {"a": "data"}
    outputs = [output for each in diff.impacts if each.node == "S.r" for output in each.outputs]
    found = ["rows" if output.rows else output.columns for output in outputs]
    assert found == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("reader", "breaks"),
    [
        ("SELECT y FROM a", True),
        ("SELECT x FROM (SELECT x, y FROM a)", True),
        ("SELECT * EXCLUDE (y) FROM a", True),
        ("INSERT INTO a (id, y) VALUES (1, 2)", True),
        ("FROM a", False),
    ],
)
def test_a_lost_column(project, reader, breaks):
    diff = edited(project, pipeline(r=reader, bystander="SELECT x FROM a"), *LOSE)
    assert classes(diff) == {"a": "breaking"}
    assert {each.node: each.breaks for each in diff.impacts}["S.r"] == breaks


def test_harm_is_laid_at_the_door_of_the_change_however_far_down_it_is(project):
    text = pipeline(
        v="CREATE VIEW v AS FROM a",
        out="COPY (FROM v) TO 'v.parquet'",
        back="FROM 'v.parquet'",
        named="SELECT x FROM back",
        r="INSERT INTO b FROM back",
    )
    diff = edited(project, text, *GAIN)
    assert affected(diff) == {"v", "out", "back", "r"}
    assert said(diff)[0] == "`S.r` would break: it inserts the columns by position"


@pytest.mark.parametrize(
    "reader",
    [
        "SELECT f.y FROM c, LATERAL read_csv('a.csv') AS f",
        "SELECT * FROM (SUMMARIZE 'a.csv')",
        "COPY b FROM 'a.csv'",
    ],
)
def test_every_way_to_read_a_file_is_followed(project, reader):
    diff = edited(project, pipeline(out="COPY a TO 'a.csv'", r=reader), *RECOMPUTE)
    assert affected(diff) == {"out", "r"}


def test_a_reader_may_take_up_a_new_column_in_the_same_change(project):
    old = pipeline(r="SELECT x FROM a JOIN c USING (id)")
    new = pipeline(r="SELECT x, w FROM a JOIN c USING (id)", n="SELECT DISTINCT * FROM a")
    diff = compare(project, old, new.replace("100 AS y", "100 AS y, 7 AS w"))
    assert classes(diff) == {"a": "additive", "r": "additive", "n": "additive"}


@pytest.mark.parametrize("name", ["clean.orders", "orders"])
def test_tables_of_one_name_in_two_schemas_are_told_apart(project, name):
    text = etl(
        raw=table("raw.orders", "SELECT 1 AS id, 2 AS y"),
        clean=table(name, "SELECT id, y AS kept FROM raw.orders WHERE y > 0"),
        r=table("r", f"SELECT id FROM {name}"),
    )
    diff = edited(project, text, "y AS kept", "y AS kept, y")
    assert (classes(diff), affected(diff)) == ({"clean": "additive"}, set())


def test_a_reader_above_the_writer_sees_the_change_on_the_next_run(project):
    text = etl(copy=table("copy", "SELECT y FROM a"), a=table("a", "SELECT 100 AS y"))
    assert affected(edited(project, text, *RECOMPUTE)) == {"copy"}


def test_checks_that_read_a_changed_column_are_affected(project):
    rules = section(
        "Q",
        item("on_x", query="SELECT count(*) FROM a WHERE x < 0"),
        item("on_y", query="SELECT count(*) FROM a WHERE y < 0"),
        runs_as="DATA_QUALITY",
        connection="duckdb:w.duckdb",
    )
    gated = item(
        "gated", load_sql=table("g", "SELECT 1 AS n"), load_condition="SELECT y > 100 FROM a"
    )
    diff = edited(
        project, pipeline(gated, item("r", load_sql=table("r", "FROM g")), rules), *RECOMPUTE
    )
    assert affected(diff) == {"gated", "r", "Q.on_y"}


def test_a_changed_macro_reaches_everything_in_its_store(project):
    text = pipeline(f="CREATE OR REPLACE MACRO f(n) AS n + 1", r="SELECT f(2) AS v")
    assert "r" in affected(edited(project, text, "n + 1", "n + 2"))


@pytest.mark.parametrize(
    ("body", "expected"), [("n + 1", "additive"), ("sum(n)", "data"), ("unnest([n, n])", "data")]
)
def test_a_macro_in_a_new_column_may_change_the_rows(project, body, expected):
    text = pipeline(f=f"CREATE MACRO f(n) AS {body}", m="SELECT 1 AS one FROM a")
    assert classes(edited(project, text, "AS one", "AS one, f(x) AS v")) == {"m": expected}


def test_a_table_in_memory_does_not_hide_a_stored_one_after_use(project):
    script = (
        "ATTACH 'w.duckdb' AS w; CREATE TABLE memory.a AS SELECT x FROM w.a; USE w;"
        "CREATE TABLE r AS SELECT y FROM a"
    )
    other = section("T", item("r", load_sql=script), runs_as="ETL", connection="duckdb:")
    assert affected(edited(project, pipeline(other), *RECOMPUTE)) == {"T.r"}


def test_generated_sql_may_read_and_write_anything_in_its_store(project):
    blocks = {"make": "SELECT 'UPDATE c SET k = (SELECT y FROM a)' AS query"}
    dynamic = item("dynamic", blocks, load_sql=["get_dyn_queries[make]"])
    text = pipeline(dynamic, item("r", load_sql=table("r", "FROM c")))
    assert {"dynamic", "r"} <= affected(edited(project, text, *RECOMPUTE))
    assert classes(edited(project, text, *GAIN)) == {"a": "unknown"}


def test_owners_come_from_nodes_and_from_the_columns_that_differ(project):
    fields = [
        item(name, {"select": name, "from": "FROM a"}, owner=f"owner of {name}") for name in "xy"
    ]
    reader = item("r", load_sql=table("r", "[[Q]]"), owner="sales")
    diff = edited(project, pipeline(reader, section("Q", *fields, is_query=True)), *RECOMPUTE)
    assert [(each.owners, each.via) for each in diff.impacts] == [
        (("sales", "owner of y"), ("S.a",))
    ]


def test_a_long_chain_needs_no_recursion(project):
    chain = {f"t{n}": table(f"t{n}", f"SELECT y FROM t{n - 1}") for n in range(1, 1200)}
    diff = edited(project, etl(t0=table("t0", "SELECT 100 AS y"), **chain), *RECOMPUTE)
    assert len(diff.affected) == 1199
