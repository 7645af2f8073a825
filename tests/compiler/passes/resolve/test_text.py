"""SQL text arrives at DuckDB as the author meant it."""

from datetime import date

import pytest

from etlx_plan.statement import Sql
from etlx_plan.text import display_lines
from etlx_plan.walk import find_all
from etlxc.diagnostics import limits
from support import etl, item, section

ENDINGS = [
    "",
    ";",
    " -- note",
    "; -- note",
    " -- note;",
    " /* note */",
    " /* a */ ; /* b */",
    ";;\n",
]


def statements(plan):
    return [display_lines(sql.sql) for sql in find_all(Sql, plan.nodes[0].steps)]


def value_of(project, expression, *, environment=None, in_querydoc=False, **keys):
    text = etl(item("a", {"b": "CREATE OR REPLACE TABLE t AS [[Q]]"}, load_sql="b", **keys))
    if in_querydoc:
        text += section("Q", item("v", {"select": f"SELECT {expression} AS v"}))
    else:
        text = text.replace("[[Q]]", f"SELECT {expression} AS v")
    result = project.run(text, date=date(2024, 3, 9), environment=environment or {})
    assert result.exit_status == 0, result.nodes
    return project.query("FROM t")[0][0]


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("kind", ["block", "querydoc", "file"])
def test_what_follows_an_insertion_still_counts(project, kind, ending):
    query = f"SELECT 1 AS v{ending}"
    blocks = {"Q": query} if kind == "block" else {}
    text = etl(item("a", blocks, load_sql="CREATE TABLE t AS [[Q]] LIMIT 0"))
    if kind == "querydoc":
        text += section("Q", item("v", {"select": query}))
    if kind == "file":
        project.write("sql/q.sql", query)
        text += section("REQUIRES", item("Q", path="sql/q.sql"))
    assert project.run(text).exit_status == 0
    assert project.query("FROM t") == []


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_fragment_may_end_in_a_comment_or_a_semicolon(project, ending):
    fragments = {
        "cte": "WITH n AS (FROM range(6) AS r(i))",
        "select": "SELECT i % 2 AS odd",
        "from": "FROM n",
        "where": "WHERE i > 0",
        "group_by": "GROUP BY odd",
        "order_by": "ORDER BY odd",
    }
    fields = [
        item("odd", {name: sql + ending for name, sql in fragments.items()}),
        item("n", {"select": f", count(*) AS n{ending}", "where": f"AND i < 5{ending}"}),
        item("twice", {"select": ", @n * 2 AS twice"}),
    ]
    assert project.run(etl(a="CREATE TABLE t AS [[Q]]") + section("Q", *fields)).exit_status == 0
    assert project.query("FROM t") == [(0, 2, 4), (1, 2, 4)]


def test_inserted_scripts_stay_separate_statements(project):
    blocks = {"one": "CREATE TABLE t (v INT);", "two": "INSERT INTO t VALUES (1); -- done"}
    plan = project.compile(
        etl(item("a", blocks | {"all": "[[one]]\n[[two]]\n[[two]]"}, load_sql="all"))
    )
    assert len(statements(plan)) == 3
    assert project.run().exit_status == 0
    assert project.query("SELECT count(*) FROM t") == [(2,)]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 'p;q' AS v /* ; */; -- done; really",
        'SELECT 1 AS "p;q";',
        "SELECT $$p;q$$, $x$;$x$",
        r"SELECT E'p\';q'",
        "-- a; b\nSELECT 1 /* /* ; */ ; */",
        "CALL range(length('p;q'));",
    ],
)
def test_a_semicolon_in_a_string_or_comment_splits_nothing(project, sql):
    text = etl(item("a", {"b": sql}, load_sql="b"), connection="duckdb:")
    assert len(statements(project.compile(text))) == 1
    assert project.run().exit_status == 0


@pytest.mark.parametrize("in_querydoc", [False, True])
@pytest.mark.parametrize(
    ("expression", "value"),
    [
        (r"regexp_replace('k9', '(\d)', '<\1>')", "k<9>"),
        ("{'MM': 1}", {"MM": 1}),
        ("'ann@EXAMPLE.com'", "ann@EXAMPLE.com"),
        (r"'\d{2}'", r"\d{2}"),
        ("format('{} {}', 1, 2)", "1 2"),
        ("'YYYY-MM-DD'", "YYYY-MM-DD"),
        ("'<b>{x}</b> ${y}'", "<b>{x}</b> ${y}"),
        ("[[1]]", [[1]]),
        ("[[1, 2]]", [[1, 2]]),
        ("'[[a]] [[:alpha:]]'", "[[a]] [[:alpha:]]"),
        ("@(-3)", 3),
        ("'{YYYY-MM}' || ' ' || '{YYYY-MM-DD}'", "2024-03 2024-03-09"),
        ("'{DD/MM/AAAA HH:mm:SS}'", "09/03/2024 00:00:00"),
        ("{YYYYMMDD} + 1", 20240310),
        ("'<table> {table_name}'", "a a"),
        ("1 /* {YYYY} @ENV.UNSET [[nothing]] */", 1),
        ("'<!table> {!YYYY} @!ENV.X [![Q]] {!TS} hi!'", "<table> {YYYY} @ENV.X [[Q]] {TS} hi!"),
    ],
)
def test_only_exact_spellings_are_placeholders(project, expression, value, in_querydoc):
    assert value_of(project, expression, in_querydoc=in_querydoc) == value


def test_the_text_around_a_date_stays(project):
    plan = project.compile(etl(a="SET VARIABLE d = '{YYYY-MM-DD}'"))
    assert statements(plan) == ["SET VARIABLE d = '{YYYY-MM-DD}'"]


@pytest.mark.parametrize("value", ["o'neil", 'say "hi"', "back\\slash'", "'; DROP TABLE t; --"])
@pytest.mark.parametrize("expression", ["'@ENV.V'", "E'@ENV.V'", "$$@ENV.V$$"])
def test_an_environment_value_stays_a_value(project, expression, value):
    assert value_of(project, expression, environment={"V": value}) == value


@pytest.mark.parametrize("name", ["o'neil", 'say "hi"'])
def test_a_table_name_is_escaped_for_where_it_stands(project, name):
    sql = """CREATE TABLE "<table>" AS SELECT '<table>' AS v"""
    assert project.run(etl(item("a", table=name, load_sql=sql))).exit_status == 0
    assert project.query("SELECT table_name FROM duckdb_tables()") == [(name,)]


def test_has_placeholders_lets_any_key_stand_in_sql_and_metadata(project):
    keys = {"who": "o'neil {YYYY}", "test": "2 > 1 AND '{MM}' = '03'", "has_placeholders": True}
    assert value_of(project, "'<who>' || (<test>) || '<other>'", **keys) == "o'neil 2024true<other>"


def test_a_block_inserted_in_a_string_is_that_string(project):
    blocks = {
        "inner": "SELECT 'x' || '{YYYY}' AS v",
        "b": "CREATE TABLE t AS FROM query('[[inner]]')",
    }
    project.run(etl(item("a", blocks, load_sql="b")), date=date(2024, 3, 9))
    assert project.query("FROM t") == [("x2024",)]


@pytest.mark.parametrize(
    ("path", "dataset"),
    [
        ("out/sales_YYYYMMDD.csv", "out/sales_{YYYYMMDD}.csv"),
        ("SALESYYYY-MM.csv", "SALES{YYYY-MM}.csv"),
        ("year=YYYY/month=MM/x.csv", "year={YYYY}/month={MM}/x.csv"),
        ("SUMMARY_DD.csv", "SUMMARY_DD.csv"),
        ("comm_ADDRESS_YYYY.csv", "comm_ADDRESS_{YYYY}.csv"),
        ("Y!YYYMM.csv", "YYYYMM.csv"),
        ("$DIR/@NAME.csv", "@ENV.DIR/@ENV.NAME.csv"),
    ],
)
def test_paths_take_the_loose_spellings(project, path, dataset):
    in_key = item("a", file=path, load_sql="COPY (SELECT 1) TO '<file>'")
    in_sql = item("b", load_sql=f"COPY (SELECT 1) TO '{path}'")
    reader = item("c", load_sql=f"CREATE TABLE t AS FROM read_csv(['{path}'])")
    a, b, c = project.compile(etl(in_key, in_sql, reader)).nodes
    assert a.writes == b.writes == c.reads == (f"file:{dataset}",)


def test_a_short_variable_counts_only_where_connections_are_made(project):
    hooks = ["ATTACH '@.DIR/a.duckdb' AS a", "SET VARIABLE v = '$NAME'"]
    text = etl(item("a", load_before_sql=hooks, load_sql="SELECT '@OTHER'"))
    assert project.compile(text).variables == ("DIR", "NAME")
    assert project.codes() == ["W208"]


@pytest.mark.parametrize("sql", ["SELECT {YYYY-MM-DD}", "FROM <file>", "FROM read_csv(<tmp>)"])
def test_a_date_or_path_outside_quotes_is_refused(project, sql):
    assert project.codes(etl(a=sql)) == ["E204"]


def test_names_are_local_to_the_item_and_then_the_section(project):
    own = item("a", {"q": "SELECT 1"}, load_sql="CREATE TABLE a AS [[q]]")
    shared = item("b", load_sql="CREATE TABLE b AS [[q]]")
    text = section("ETL", own, shared, blocks={"q": "SELECT 2"}, connection="duckdb:w.duckdb")
    project.run(text)
    assert project.query("FROM a, b") == [(1, 2)]


def test_a_sql_file_is_found_beside_the_document_then_in_the_project(project):
    project.write("near/q.sql", "SELECT 'near'")
    project.write("q.sql", "SELECT 'far'")
    project.write("only.sql", "SELECT 'root'")
    project.write("near/p.md", etl(item("a", load_sql=["q.sql", "only.sql"])))
    assert statements(project.compile(path="near/p.md")) == ["SELECT 'near'", "SELECT 'root'"]


def test_a_sqlx_file_is_ordinary_sql_but_for_dates_and_variables(project):
    texts = ["<table><tr>", "/users/{path}", "<tmp> <!table>", "$USD @HOME", "[[Q]]", "[![Q]]"]
    columns = ", ".join(f"'{text}'" for text in [*texts, "{YYYY} @ENV.V {!YYYY}"])
    sql = f"CREATE TABLE t AS SELECT [{columns}], [[n]] FROM ([[Q]])"
    project.write("workflow_settings.yaml", "connection: duckdb:w.duckdb\n")
    project.write("definitions/a.sqlx", sql)
    project.write("definitions/q.md", section("Q", item("n", {"select": "SELECT 1 AS n"})))
    project.compile(strict=True)
    project.run(date=date(2024, 3, 9), environment={"V": "v"})
    assert project.query("FROM t") == [([*texts, "2024 v {YYYY}"], [[1]])]


@pytest.mark.parametrize("sql", ["COPY (SELECT 1) TO '<tmp>/a.csv'", "ATTACH '$DIR/a.duckdb' AS a"])
def test_markdowns_placeholder_in_a_sqlx_path_gets_a_warning(project, sql):
    project.write("definitions/a.sqlx", sql)
    assert project.codes() == ["W208"]


@pytest.mark.parametrize("parts", [1, 2])
def test_sql_past_the_size_limit_is_refused(project, monkeypatch, parts):
    monkeypatch.setattr(limits, "SQL_CHARACTERS", 1000)
    fields = [item(f"f{n}", {"select": f"'{'x' * (1200 // parts)}' AS f{n}"}) for n in range(parts)]
    assert project.codes(etl(a="Q") + section("Q", *fields)) == ["E003"]


def test_a_sqlx_file_may_ask_for_its_own_keys(project):
    config = 'config { has_placeholders: true, description: "text" }'
    project.write("definitions/a.sqlx", f"{config}\nSELECT '<description> <table>'")
    assert statements(project.compile()) == ["SELECT 'text <table>'"]
