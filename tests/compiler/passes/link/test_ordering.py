"""The DAG."""

import pytest

from compiler.passes.link.linked import W, make, needs, quality, rule
from etlx_plan.graph import reachable
from support import etl, item, section


def reads(project, sql):
    return [
        dataset.partition("#")[2] or dataset
        for dataset in project.compile(etl(x=sql)).nodes[0].reads
    ]


def later(**statements):
    return etl(**statements).replace("# S", "# T")


def querydoc(table, **keys):
    return section("Q", item("v", {"select": "v", "from": table}), **keys)


def attaching(title, attach, sql):
    return item(title, load_before_sql=f"ATTACH {attach}", load_sql=sql)


@pytest.mark.parametrize(
    ("sql", "tables"),
    [
        ("WITH a AS (SELECT 0 AS id) SELECT id FROM a UNION ALL SELECT id FROM s.a", ["s.a"]),
        ("WITH a AS (FROM a) FROM a", ["main.a"]),
        ("WITH x AS (FROM a), a AS (FROM b) FROM x, a", ["main.a", "main.b"]),
        ("FROM (WITH a AS (SELECT 1) FROM a), a", ["main.a"]),
        (
            "WITH RECURSIVE r(n) AS (FROM c UNION ALL SELECT n + 1 FROM r WHERE n < 3) FROM r",
            ["main.c"],
        ),
        ("WITH RECURSIVE r AS (FROM r UNION ALL SELECT 1) FROM r", ["main.r"]),
        ("WITH a AS (SELECT 1) INSERT INTO t FROM a", []),
        ("UPDATE a SET x = (SELECT max(k) FROM c)", ["main.a", "main.c"]),
        ("FROM a JOIN b ON a.x IN (FROM c)", ["main.a", "main.b", "main.c"]),
        ("SELECT 1 FROM a HAVING count(*) > (FROM c)", ["main.a", "main.c"]),
        ("DELETE FROM a USING b WHERE a.x = b.x", ["main.a", "main.b"]),
        ("MERGE INTO a USING b ON a.x = b.x WHEN MATCHED THEN DELETE", ["main.a", "main.b"]),
        ("ALTER TABLE a RENAME p TO r", ["main.a"]),
        ("SUMMARIZE 'x.csv'", ["file:x.csv"]),
        ("FROM a, LATERAL read_csv('x.csv')", ["main.a", "file:x.csv"]),
        ("WITH RECURSIVE r USING KEY (i) AS (FROM a UNION FROM recurring.r) FROM r", ["main.a"]),
        ("INSERT INTO t (FROM a)", ["main.a"]),
        ("CREATE TABLE t AS PIVOT a ON k USING sum(x)", ["main.a"]),
        ("SET VARIABLE m = (SELECT max(x) FROM a)", ["main.a"]),
        ("COPY a TO 'x.csv'", ["main.a"]),
        ("COPY t FROM './x.csv'", ["file:x.csv"]),
        (
            "FROM 'd/x.csv', \"y.parquet\", read_json('z')",
            ["file:d/x.csv", "file:y.parquet", "file:z"],
        ),
        ("FROM sqlite_scan('a.db', 'T')", ["main.t"]),
        ("FROM duckdb_tables(), information_schema.columns, sqlite_master, range(3)", []),
        ("CREATE TEMP TABLE a AS FROM b; FROM a", ["main.b"]),
    ],
)
def test_reads_are_found_wherever_they_stand(project, sql, tables):
    assert reads(project, sql) == tables


def test_a_reader_follows_the_writers_above_and_precedes_those_below(project):
    text = etl(
        a=make("t"), b="INSERT INTO T VALUES (2)", c=make("u", "FROM t"), d=make("t"), e=make("z")
    )
    assert needs(project, text) == {"a": [], "b": ["a"], "c": ["a", "b"], "d": ["b", "c"], "e": []}


def test_a_dataset_is_known_by_its_store_and_not_by_an_alias(project):
    text = etl(
        attaching("one", "'one.db' AS DB (TYPE SQLITE)", make("DB.t")),
        attaching("two", "'./one.db' AS SRC (TYPE SQLITE)", "FROM SRC.t"),
        attaching("three", "'two.db' AS DB (TYPE SQLITE)", "FROM DB.t"),
        attaching("four", "'sqlite:x/../one.db'", 'FROM one.main."T"'),
        attaching("five", "'one.db' AS X", "FROM t"),
        item("six", load_conn="sqlite3:one.db", load_sql="FROM t"),
        connection="duckdb:",
    )
    expected = {"one": [], "three": []} | {name: ["one"] for name in ("two", "four", "five", "six")}
    assert needs(project, text) == expected


def test_hooks_and_fallbacks_count(project):
    fallback = {"load_on_err_match_patt": "x", "load_on_err_match_sql": make("u")}
    text = etl(
        item("a", load_after_sql=make("t"), load_sql="SELECT 1", **fallback), b="FROM t", c="FROM u"
    )
    assert needs(project, text) == {"a": [], "b": ["a"], "c": ["a"]}


@pytest.mark.parametrize(
    ("written", "read", "depends"),
    [
        ("'x.parquet'", "./x.parquet", True),
        ("'d/x_{YYYYMM}.csv'", "d/x_*.csv", True),
        ("'d/x_{YYYYMM}.csv'", "d/x_202401.csv", True),
        ("'d/x_{YYYYMM}.csv'", "d/x_{YYYY}{MM}.csv", True),
        ("'d' (FORMAT parquet, PARTITION_BY v)", "d/**/*.parquet", True),
        ("'d' (FORMAT parquet, PARTITION_BY v)", "d/v=1/data_0.parquet", True),
        ("'@ENV.DIR/x.csv'", "d/x.csv", True),
        ("'d/x_{YYYY}.csv'", "d/x_y_{YYYY}.csv", False),
        ("'d/x.csv'", "*.csv", False),
    ],
)
def test_files_are_datasets(project, written, read, depends):
    text = etl(a=f"COPY (SELECT 1 AS v, 2 AS w) TO {written}", b=make("t", f"FROM '{read}'"))
    assert needs(project, text)["b"] == (["a"] if depends else [])


def test_reading_a_view_reads_what_it_reads(project):
    text = etl(
        a=make("t"),
        b="CREATE VIEW v AS FROM t",
        c="CREATE VIEW w AS FROM v",
        d="INSERT INTO t VALUES (2)",
        e="FROM w",
        f="DELETE FROM t",
    )
    found = needs(project, text)
    assert {"c", "d"} <= set(found["e"])
    assert "e" in found["f"]


def test_reading_above_the_only_writer_warns_until_it_is_said_to_be_meant(project):
    assert project.codes(etl(old=make("old", "FROM t"), new=make("t"))) == ["W304"]
    text = etl(item("old", load_sql=make("old", "FROM t"), reads_previous=["t"]), new=make("t"))
    assert needs(project, text) == {"old": [], "new": ["old"]}
    assert project.codes() == []


def test_a_declared_source_moves_a_step_down_with_a_warning(project):
    text = etl(a=make("u", "[[Q]]"), b="FROM u", c=make("t")) + querydoc("t", source=["t"])
    assert needs(project, text) == {"a": ["c"], "b": ["a"], "c": []}
    assert project.codes() == ["W305"]
    meant = text.replace("## a\n\n```yaml\n", "## a\n\n```yaml\nreads_previous: t\n")
    assert needs(project, meant) == {"a": [], "b": ["a"], "c": ["a"]}
    assert project.codes() == []


@pytest.mark.parametrize("loader_is_above", [True, False])
def test_a_declared_source_means_the_loader_and_never_a_fix_below(project, loader_is_above):
    steps = [item("load", load_sql=make("t")), item("step", load_sql=make("u", "[[Q]]"))]
    text = etl(*steps[:: 1 if loader_is_above else -1]) + querydoc("t", source=["t"])
    text += quality(rule("fix", "t", fix_quality_err=make("t", "FROM t WHERE v >= 0")))
    found = needs(project, text)
    assert (found["step"], sorted(found["fix"])) == (["load"], ["load", "step"])


def test_a_declared_name_that_may_mean_two_tables_is_an_error(project):
    text = etl(a=make("x.t"), b=make("y.t"), c=make("u", "[[Q]]"))
    assert "E302" in project.codes(text + querydoc("range(1) r(v)", source=["t"]))
    assert needs(project, text + querydoc("y.t", source=["t"]))["c"] == ["b"]


@pytest.mark.parametrize(("name", "found"), [("T.b", ["b"]), ("c", ["c"]), ("T", ["b", "c"])])
def test_depends_on_takes_a_node_an_item_or_a_section(project, name, found):
    text = etl(item("a", load_sql="SELECT 1", depends_on=name)) + later(b="SELECT 1", c="SELECT 1")
    assert needs(project, text)["a"] == found


def test_depends_on_replaces_the_opposite_edge(project):
    first = item("a", load_sql="INSERT INTO t VALUES (1)", depends_on="b")
    found = needs(project, etl(first, b=make("t"), c="FROM t"))
    assert found == {"a": ["b"], "b": [], "c": ["a", "b"]}


def test_depends_on_warns_of_an_unknown_name_but_not_of_an_inactive_one(project):
    items = item("orders", active=False), item("first", load_sql="SELECT 1")
    text = etl(*items, item("a", load_sql="SELECT 1", depends_on=["orders", "frist"]))
    assert [(d.code, d.help) for d in project.diagnostics(text)] == [
        ("W303", "did you mean `first`?")
    ]


def test_a_cycle_prints_its_path_and_each_reason(project):
    text = etl(item("a", load_sql=make("t"), depends_on="c"), b=make("u", "FROM t"), c="FROM u")
    [error] = project.diagnostics(text)
    assert error.label == "S.a -> S.c -> S.b -> S.a"
    assert "S.c follows S.b: it reads `duckdb:w.duckdb#main.u`" in error.help


def test_a_rule_that_can_fail_precedes_the_readers_below_it(project):
    rules = rule("hard", "t"), rule("soft", "t", severity="warn"), rule("other", "t")
    found = needs(
        project, etl(a=make("t"), above="FROM t") + quality(*rules) + later(below="FROM t")
    )
    assert (found["above"], found["other"], found["below"]) == (
        ["a"],
        ["a"],
        ["a", "hard", "other"],
    )


def test_between_files_readers_follow_writers_and_checks(project):
    project.write("definitions/1.md", etl(reader=make("u", "FROM t")))
    project.write("definitions/2.md", quality(rule("fix", "t", fix_quality_err="DELETE FROM t")))
    project.write("definitions/3.md", etl(load=make("t")))
    project.write("definitions/4.md", etl(more="INSERT INTO t VALUES (1)"))
    project.write("definitions/5.md", quality(rule("check", "t")))
    found = needs(project)
    assert (found["more"], found["fix"]) == (["load"], ["more"])
    assert {"load", "more", "fix", "check"} <= reachable(found, ["reader"])


def test_a_rule_does_not_precede_a_reader_that_it_needs(project):
    project.write("definitions/a.md", etl(load=make("t"), copy=make("u", "FROM t")))
    project.write("definitions/b.md", quality(rule("same", "(FROM t EXCEPT FROM u)")))
    assert needs(project) == {"load": [], "copy": ["load"], "same": ["load", "copy"]}


@pytest.mark.parametrize(
    "sql",
    [
        "get_dyn_queries[statements]",
        "CALL something()",
        "COPY FROM DATABASE memory TO w",
        "FROM postgres_execute('w', 'DELETE FROM t')",
        "CREATE MACRO m(x) AS x + 1",
    ],
)
def test_what_cannot_be_analysed_keeps_its_place_in_its_store(project, sql):
    opaque = item("x", {"statements": "SELECT 'SELECT 1' AS query"}, load_sql=sql)
    other = item("other", load_conn="duckdb:other.duckdb", load_sql=make("t"))
    text = etl(item("a", load_sql=make("t")), opaque, other, b=make("u"))
    assert needs(project, text) == {"a": [], "x": ["a"], "other": [], "b": ["x"]}


def test_a_path_known_only_at_run_time_keeps_its_place_among_file_writers(project):
    text = etl(
        a="COPY (SELECT 1) TO 'a.csv'",
        other=make("u", "FROM 'other.csv'"),
        x=make("t", "FROM read_csv(getvariable('p'))"),
        b="COPY (SELECT 1) TO 'b.csv'",
    )
    assert needs(project, text) == {"a": [], "other": [], "x": ["a"], "b": ["x"]}


def test_a_table_follows_the_step_that_creates_its_schema(project):
    ensure = "CREATE SCHEMA IF NOT EXISTS s"
    text = etl(a=ensure, b=make("s.t"), c=f"{ensure}; {make('s.u')}")
    assert needs(project, text) == {"a": [], "b": ["a"], "c": []}


def test_logs_wait_for_all_above_them_and_for_other_files(project):
    logs = section("LOGS", connection=W, save_log_sql=make("runs", "FROM '<file>'"))
    project.write("definitions/a.md", etl(a="SELECT 1") + logs + later(below="SELECT 1"))
    project.write("definitions/b.md", etl(b="SELECT 1", report="FROM runs"))
    found = needs(project)
    assert (found["LOGS"], found["report"]) == (["a", "b"], ["LOGS"])
