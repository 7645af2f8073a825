"""A run-time value stays one value, wherever its hole stands."""

import shutil

import pytest
from hypothesis import example, given

from runtime.parts import logs, scripts
from runtime.values.drawn_values import leaks, messages, values
from support import etl, examples, item

INNER = {"inner": "SELECT '@ENV.V'"}
QUERIES = [
    "SELECT '@ENV.V'",
    "SELECT E'@ENV.V'",
    """SELECT column_name[2:] FROM (DESCRIBE SELECT 1 AS "c@ENV.V")""",
    "FROM query('SELECT ''@ENV.V''')",
    "FROM query(E'SELECT E\\'@ENV.V\\'')",
    "FROM query('FROM query(''SELECT ''''@ENV.V'''''')')",
    "FROM query('SELECT ''' || '@ENV.V' || ''' FROM ' || lower('RANGE(1)'))",
    """FROM query('SELECT column_name[2:] FROM (DESCRIBE SELECT 1 AS "c@ENV.V")')""",
    "FROM query('[[inner]]')",
]
GENERATORS = [
    "SELECT 'INSERT INTO t SELECT NUMBER, ''@ENV.V''' AS query",
    "SELECT 'INSERT INTO ' || x || ' SELECT NUMBER, ''@ENV.V''' query FROM (SELECT 't' AS x)",
    "SELECT CASE WHEN '@ENV.V' <> '' THEN 'INSERT INTO t SELECT NUMBER, ''@ENV.V''' END AS query",
    "FROM (VALUES ('INSERT INTO t SELECT NUMBER, ''' || '@ENV.V' || '''')) AS v(query)",
    "SELECT 'INSERT INTO t SELECT NUMBER, * FROM query(''SELECT ''''@ENV.V'''''')' AS query",
    "SELECT 'INSERT INTO t SELECT NUMBER, v FROM t WHERE n = 0' AS query FROM t "
    "WHERE n = 0 AND v IS NOT DISTINCT FROM '@ENV.V'",
]
# These may refuse a value, but must never change it.
MAY_REFUSE = [
    "INSERT INTO t SELECT NUMBER, $$@ENV.V$$",
    "INSERT INTO t SELECT NUMBER, * FROM query($$[[inner]]$$)",
    "INSERT INTO t SELECT NUMBER, * FROM query(format('SELECT ''{}''', '@ENV.V'))",
    "SELECT format('INSERT INTO t SELECT NUMBER, ''{}''', '@ENV.V') AS query",
]
FAILING = [
    "SELECT '@ENV.V@ENV.V@ENV.V@ENV.V'::JSON",
    "SELECT error(left('@ENV.V', -2) || '...' || right('@ENV.V', -3))",
    "FROM query('SELECT nope, ''@ENV.V''::INTEGER')",
    'FROM "@ENV.V"',
    "FROM read_csv('missing/@ENV.V.csv')",
]


def inserting(number, sql):
    sql = sql.replace("NUMBER", str(number))
    main = "b" if sql.startswith("INSERT") else "get_dyn_queries[b]"
    return item(f"n{number}", INNER | {"b": sql}, script_sql=main)


def test_generated_values_come_back_from_every_place_in_sql(project):
    exact = [f"INSERT INTO t SELECT NUMBER, * FROM ({sql})" for sql in QUERIES] + GENERATORS
    items = [inserting(number, sql) for number, sql in enumerate(exact + MAY_REFUSE)]
    failing = [item(f"f{n}", {"b": sql}, script_sql="b") for n, sql in enumerate(FAILING)]
    project.compile(scripts(*items, *failing) + logs())

    @examples(8)
    @given(values())
    @example("Zqx_Jvq-Qzk")
    def check(value):
        project.query("CREATE OR REPLACE TABLE t (n INTEGER, v TEXT); DROP TABLE IF EXISTS run_log")
        rows, shown = {}, []
        # A refusal would block the later writers of `t`, so each of those has a run of its own.
        groups = [range(len(exact)), *([n] for n in range(len(exact), len(items)))]
        runs = [[f"n{n}" for n in group] for group in groups]
        for only in (*runs, [f"f{n}" for n in range(len(FAILING))]):
            result = project.run(only=only, environment={"V": value})
            rows |= {id.removeprefix("S."): node for id, node in result.nodes.items()}
            shown += messages(result)
        stored = dict(project.query("FROM t"))
        for number in range(len(items)):
            node = rows[f"n{number}"]
            is_refused = number >= len(exact) and node.message.startswith("@ENV.V ")
            assert stored.get(number) == (None if is_refused else value), node.message
        assert {rows[f"f{n}"].status for n in range(len(FAILING))} == {"failed"}
        assert leaks(value, project, shown, project.query("FROM run_log")) == []

    check()


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 'DELETE FROM t WHERE n = @ENV.V' AS query",
        "SELECT 'SELECT 1 -- @ENV.V' AS query",
        "WITH p AS (SELECT '@ENV.V' AS v) SELECT 'DELETE FROM t WHERE n = ' || v AS query FROM p",
        "SELECT 'DELETE FROM t WHERE n = ' || CASE WHEN true THEN '@ENV.V' END AS query",
    ],
)
@pytest.mark.parametrize("value", ["0 OR true", "\n;DELETE FROM t"])
def test_a_value_that_would_become_code_is_refused(project, sql, value):
    project.query("CREATE TABLE t AS SELECT 1 AS n")
    document = scripts(item("a", {"g": sql}, script_sql="get_dyn_queries[g]"))
    result = project.run(document, environment={"V": value})
    assert result.nodes["S.a"].message.startswith("@ENV.V stands")
    assert project.query("FROM t") == [(1,)]


def test_a_variable_that_holds_a_query_is_escaped_for_that_query(project):
    sql = ["SET VARIABLE q = 'SELECT ''@ENV.V'''", "CREATE TABLE t AS FROM query(getvariable('q'))"]
    project.run(etl(a=sql), environment={"V": "a' || 'b"})
    assert project.query("FROM t") == [("a' || 'b",)]


READS = [
    "FROM '<file>'",
    'FROM "<file>"',
    "SELECT v FROM range(1), '<file>'",
    "FROM read_csv(['<file>'])",
    "FROM read_csv('in/@ENV.V.csv')",
    "FROM query('FROM ''<file>''')",
]


def test_a_file_name_is_never_a_glob(project):
    statements = [f"INSERT INTO t {sql}" for sql in READS] + ["COPY t FROM '<file>' (HEADER)"]
    project.compile(etl(item("a", file="in/*.csv", load_sql=statements)))

    @examples(6)
    @given(values(without="/\\"))
    @example("[Z]qx")
    @example("Z?x")
    @example("*")
    def check(name):
        project.query("CREATE OR REPLACE TABLE t (v TEXT)")
        shutil.rmtree(project.root / "in", ignore_errors=True)
        project.write("in/Zqx.csv", "v\nwrong\n")
        project.write(f"in/{name}.csv", "v\nright\n")
        result = project.run(file=f"in/{name}.csv", environment={"V": name})
        assert project.query("FROM t") == [("right",)] * len(statements), result.nodes

    check()


def test_the_authors_own_globs_stay_globs(project):
    for name in ("in[1]/a", "in[1]/b", "in1/c"):
        project.write(f"{name}.csv", f"v\n{name[-1]}\n")
    by_key = item("a", file="@ENV.DIR/*.csv", load_sql="CREATE TABLE a AS FROM '<file>'")
    whole = "CREATE TABLE b AS FROM read_csv('@ENV.PATTERN')"
    project.run(etl(by_key, b=whole), environment={"DIR": "in[1]", "PATTERN": "in?/*.csv"})
    assert project.query("FROM a ORDER BY v") == [("a",), ("b",)]
    assert project.query("FROM b") == [("c",)]


def test_a_file_name_outside_a_path_is_not_escaped(project):
    sql = "CREATE TABLE t AS SELECT trim('/' FROM '<file>'), '<file>'"
    project.run(etl(item("a", file="a.csv", load_sql=sql)), file="[1].csv")
    assert project.query("FROM t") == [("[1].csv", "[1].csv")]


@pytest.mark.extension
def test_a_workbook_name_is_never_a_glob(project):
    write = "COPY (SELECT '{}' AS v) TO '{}.xlsx' (FORMAT xlsx, HEADER true)".format
    written = project.run(etl(a=[write("right", "[1]"), write("wrong", "1")], connection="duckdb:"))
    assert written.exit_status == 0, messages(written)
    read = item("b", file="a.xlsx", load_sql="CREATE TABLE t AS FROM read_xlsx('<file>')")
    result = project.run(etl(read), file="[1].xlsx")
    assert result.exit_status == 0, messages(result)
    assert project.query("FROM t") == [("right",)]


def test_a_table_named_query_holds_no_sql(project):
    sql = ["CREATE TABLE query (v TEXT)", "INSERT INTO query (SELECT '@ENV.V')"]
    project.run(etl(a=sql), environment={"V": "a 'b"})
    assert project.query("FROM query") == [("a 'b",)]
