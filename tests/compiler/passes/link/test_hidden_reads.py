"""Reads and writes that a statement's tree does not show."""

import pytest

from compiler.passes.link.linked import follows, make, model, needs, quality, rule
from etlx_exec import UsageError
from support import etl, item

UP = "SELECT 1 AS id, 'x' AS name, 5 AS amount"


@pytest.mark.parametrize(
    "query",
    [
        "PIVOT up ON name IN ('x') USING sum(amount) GROUP BY id ORDER BY id",
        "PIVOT main.up ON name USING sum(amount) GROUP BY id ORDER BY id LIMIT 3",
        "PIVOT up ON name IN ('x'), id USING sum(amount) ORDER BY 1",
        "PIVOT (SELECT 'é' AS e, * FROM up) ON name ORDER BY id",
        "PIVOT range(2) r JOIN up ON id = range ON name USING sum(amount) ORDER BY id",
        "PIVOT_WIDER up ON name USING sum(amount)",
        "UNPIVOT up ON id, amount ORDER BY 1",
        "WITH other AS (FROM up) FROM (PIVOT_LONGER other ON id, amount ORDER BY 1)",
        "PIVOT query_table('up') ON name ORDER BY id",
        "FROM query('SELECT id FROM up WHERE name = ''x''')",
        "FROM query_table(['up', 'main.up'])",
        "SELECT name FROM pragma_table_info('up')",
        "FROM (DESCRIBE up)",
        "FROM table_macro()",
        "SELECT outer_macro() AS v",
    ],
)
def test_a_model_follows_what_it_reads_and_nothing_else(project, query):
    macros = [
        "CREATE MACRO table_macro() AS TABLE FROM up",
        "CREATE MACRO inner_macro() AS (SELECT max(id) FROM up)",
        "CREATE MACRO outer_macro() AS inner_macro() + 1",
    ]
    below = item("macros", load_sql=macros) if "macro" in query else ""
    text = etl(model("m", query), model("up", UP), below, model("other"))
    found = needs(project, text)
    assert sorted(found["m"]) == ["macros", "up"][not below :]
    assert project.run().exit_status == 0


@pytest.mark.parametrize(
    ("sql", "reads"),
    [
        ("SET VARIABLE v = (SELECT max(id) FROM (PIVOT up ON name ORDER BY id))", ["up"]),
        ("CREATE TEMP MACRO m() AS (FROM (PIVOT_WIDER up ON name)); SELECT m()", ["up"]),
        ("WITH RECURSIVE r USING KEY (i) AS (FROM up UNION FROM recurring.r) "
         "FROM (PIVOT r ON name ORDER BY 1)", ["up"]),
        ("FROM pragma_table_info('my table')", ["my table"]),
        ('FROM "show"', ["show"]),
    ],
)  # fmt: skip
def test_the_tables_that_a_statement_reads(project, sql, reads):
    [node] = project.compile(etl(x=sql)).nodes
    assert ([name.partition("#main.")[2] for name in node.reads], node.steps[0].unanalysed) == (
        reads,
        {},
    )


def test_sql_that_only_duckdb_parses_finds_its_store_and_publishes_its_file(project):
    pivot = "PIVOT up ON name USING sum(amount) ORDER BY id"
    out = item("out", load_conn="duckdb:", load_before_sql="ATTACH 'w.duckdb' AS DB",
               load_sql=f"COPY ({pivot}) TO 'new/x.csv'")  # fmt: skip
    text = etl(model("up", UP), model("other"), out, back=make("t", "FROM 'new/x.csv'"))
    assert needs(project, text) == {"up": [], "other": [], "out": ["up"], "back": ["out"]}
    assert project.run().exit_status == 0
    assert project.query("FROM t") == [(1, 5)]


@pytest.mark.parametrize(
    "query",
    [
        "FROM query_table(getvariable('t'))",
        "FROM some_function()",
        "FROM information_schema.columns",
        "FROM (SHOW TABLES)",
    ],
)
def test_a_model_that_hides_its_reads_must_stand_below_or_name_them(project, query):
    [error] = project.diagnostics(etl(model("m", query), model("up")))
    assert (error.code, "`depends_on`" in error.help) == ("E306", True)
    assert needs(project, etl(model("m", query, depends_on="up"), model("up")))["m"] == ["up"]
    assert needs(project, etl(model("up"), model("m", query), model("down", "FROM m")))["m"] == [
        "up"
    ]


def test_a_model_follows_what_it_reads_through_a_view(project):
    text = etl(item("v", load_sql="CREATE VIEW v AS FROM t"), model("m", "FROM v"), t=make("t"))
    assert follows(project, text, "m", "t")


@pytest.mark.parametrize(
    "sql",
    [
        "FROM duckdb_tables()",
        "FROM sqlite_master",
        "SHOW ALL TABLES",
        "PRAGMA show_tables",
        "FROM listing",
    ],
)
def test_a_query_of_the_catalog_keeps_its_place_among_the_writers(project, sql):
    view = item("view", load_sql="CREATE VIEW listing AS FROM duckdb_columns()")
    # `late` runs after `first`, which stands below the query.
    text = etl(
        view, model("late", "FROM first"), item("x", load_sql=sql), model("first"), b=make("u")
    )
    assert follows(project, text, "x", "late")
    assert follows(project, text, "b", "x")


def test_a_rule_blocks_a_reader_that_hides_what_it_reads(project):
    below = etl(x="COPY (FROM query_table(getvariable('t'))) TO 'x.csv'", y="FROM duckdb_tables()")
    found = needs(project, etl(a=make("t")) + quality(rule("r", "t")) + below.replace("# S", "# T"))
    assert ("r" in found["x"], "r" in found["y"]) == (True, False)


@pytest.mark.parametrize(
    "use",
    [
        "SELECT nextval('main.S')",
        "SELECT currval('s')",
        "INSERT INTO keyed (v) VALUES (1)",
        "FROM numbers",
        "SELECT next_id()",
        "SELECT nextval(getvariable('s'))",
    ],
)
def test_the_users_of_a_sequence_keep_their_order(project, use):
    setup = [
        "CREATE SEQUENCE s",
        "CREATE TABLE keyed (id INT DEFAULT nextval('s'), v INT)",
        "CREATE VIEW numbers AS SELECT nextval('s')",
        "CREATE MACRO next_id() AS nextval('s')",
    ]
    take = "SELECT nextval('s') AS v"
    text = etl(setup=setup, a=make("a", take), x=use, b=make("b", take))
    assert follows(project, text, "x", "a")
    assert follows(project, text, "b", "x")


def test_a_temporary_sequence_orders_nothing(project):
    sql = ["CREATE TEMP SEQUENCE s", "SELECT nextval('s')"]
    assert needs(project, etl(a=sql, b=sql)) == {"a": [], "b": []}


@pytest.mark.parametrize(
    ("definition", "query"),
    [
        ("CREATE MACRO twice(x) AS 2 * x", "SELECT twice(1) AS v"),
        ("CREATE TYPE mood AS ENUM ('ok')", "SELECT 'ok'::mood AS v"),
        ("CREATE SEQUENCE s", "SELECT nextval('s') AS v"),
        ("CREATE SEQUENCE s; SELECT nextval('s')", "SELECT nextval('s') AS v"),
    ],
)
def test_a_model_follows_a_definition_below_it(project, definition, query):
    assert project.run(etl(model("m", query), define=definition)).exit_status == 0


def test_a_foreign_key_orders_the_writers_of_both_tables(project):
    text = etl(
        tables="CREATE TABLE p (i INT PRIMARY KEY); CREATE TABLE c (i INT REFERENCES p (i))",
        parent="INSERT INTO p VALUES (1)",
        child="INSERT INTO c VALUES (1)",
        no_child="DELETE FROM c",
        no_parent="DELETE FROM p",
    )
    found = needs(project, text)
    assert ("parent" in found["child"], "no_child" in found["no_parent"]) == (True, True)


def test_changed_since_starts_a_sequence_again_or_asks(project):
    def text(create, factor):
        second = make("b", f"SELECT {factor} * nextval('s') AS v")
        return etl(s=create, a=make("a", "SELECT nextval('s') AS v"), b=second)

    old = project.compile(text("CREATE OR REPLACE SEQUENCE s", 1))
    project.run()
    project.run(text("CREATE OR REPLACE SEQUENCE s", 10), changed_since=old)
    assert project.query("FROM a, b") == [(1, 20)]
    old = project.compile(text("CREATE SEQUENCE IF NOT EXISTS s", 1))
    with pytest.raises(UsageError, match="sequence s"):
        project.run(text("CREATE SEQUENCE IF NOT EXISTS s", 10), changed_since=old)


def test_changed_since_reruns_a_query_of_the_catalog(project):
    count = make("n", "SELECT count(*) FROM duckdb_columns() WHERE table_name = 't'")
    old = project.compile(etl(t=make("t"), more="ALTER TABLE t ADD w INT", n=count))
    project.run()
    project.run(etl(t=make("t"), n=count), changed_since=old)
    assert project.query("FROM n") == [(1,)]
