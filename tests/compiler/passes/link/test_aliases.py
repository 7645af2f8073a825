"""Two names may be one dataset until they are shown to differ."""

import pytest

from compiler.passes.link.linked import W, follows, make, model, needs, quality, rule
from etlx_plan.operations import Attach
from etlx_plan.walk import find_all
from servers import postgres, postgres_server  # noqa: F401
from support import etl, item

COPY = "COPY (SELECT 1 AS v, 2 AS w) TO "
PARTS = " (FORMAT parquet, PARTITION_BY v)"


@pytest.mark.parametrize(
    ("written", "read", "may_be_same"),
    [
        ("'s_{YYYY-MM-DD}.csv'", "s_2024*.csv", True),
        ("'s_{YYYY-MM-DD}.csv'", "s_*-0[1-6]-??.csv", True),
        ("'s_{YYYY-MM-DD}.csv'", "s_[a-z]*.csv", False),
        ("'s_{YYYY-MM-DD}.csv'", "s_2024*.parquet", False),
        ("'s_@ENV.A.csv'", "*_eu.csv", True),
        ("'out/x.csv'", "/srv/app/out/x.csv", True),
        ("'out/x.csv'", "/srv/app/in/x.csv", False),
        ("'out/x.csv'", "file:///srv/out/x.csv", True),
        ("'out/x.csv'", "~/out/x.csv", True),
        ("'out/x.csv'", "../app/out/x.csv", True),
        ("'out/x.csv'", "OUT/X.csv", True),
        ("'out/x.csv'", "x.csv", False),
        ("'out/x.csv'", "out", True),
        ("'out/x.csv'", "s3://bucket/out/x.csv", False),
        ("'<tmp>/x.csv'", "/tmp/*.csv", True),
        ("'<tmp>/x.csv'", "x.csv", True),
        ("'<tmp>/x.csv'", "raw_x.csv", False),
        ("'@ENV.D/x.csv'", "x.csv", True),
        ("'@ENV.D/x.csv'", "s3://bucket/x.csv", True),
        ("'@ENV.D/x.csv'", "@ENV.D/old/x.csv", False),
        ("'@ENV.D/../x.csv'", "/srv/data/x.csv", True),
        ("'s3://b/x.csv'", "s3a://b/**/x.csv", True),
        ("'s3://b/x.csv'", "s3://c/x.csv", False),
        ("'/lake/t'" + PARTS, "t/*/*.parquet", True),
        ("'/lake/t'" + PARTS, "raw/x.csv", False),
        ("'t'" + PARTS, "/lake/t/v=1/*.parquet", True),
        ("'t'" + PARTS, "t/summary.parquet", True),
        ("'t'" + PARTS, "@ENV.D/v=1/*.parquet", True),
        ("'t'" + PARTS, "@ENV.D/raw/*.parquet", False),
        ("'t'" + PARTS, "@ENV.D/x.parquet", False),
        ("'t' (PER_THREAD_OUTPUT, FILENAME_PATTERN 'x')", "@ENV.D/x0.parquet", True),
        ("'t'" + PARTS, "t2/**/*.parquet", False),
    ],
)
def test_paths(project, written, read, may_be_same):
    text = etl(a=COPY + written, b=make("t", f"FROM read_parquet('{read}')"))
    assert needs(project, text)["b"] == ["a"] * may_be_same


def on(title, connection, sql):
    return item(title, load_conn=connection, load_sql=sql)


@pytest.mark.parametrize(
    ("one", "other", "may_be_same"),
    [
        (W, "duckdb:/srv/w.duckdb", True),
        (W, "duckdb:~/w.duckdb", True),
        (W, "duckdb:@ENV.DB", True),
        (W, "duckdb:old/w.duckdb", False),
        (W, "sqlite3:@ENV.DB", False),
        ("sqlite3:s.db", "ATTACH '/srv/s.db' AS s", True),
        ("postgres:dbname=a", "ATTACH '@ENV.DB' AS s", True),
        ("postgres:host=h dbname=a", "postgres:dbname='a' host=h", True),
        (
            "postgres:host=h dbname=a",
            "postgres:postgresql://u@127.0.0.1:5433/a?sslmode=allow",
            True,
        ),
        ("postgres:host=h dbname=a", "postgres:host=h dbname = a", True),
        ("postgres:host=h dbname=a", "postgres:host=h", True),
        ("postgres:@ENV.DSN user=u", "postgres:user=u @ENV.DSN", True),
        ("postgres:dbname=a", "postgres:dbname=b @ENV.MORE", True),
        ("postgres:dbname=a", "postgres:@ENV.MORE dbname=b", False),
        ("postgres:dbname=a password=@ENV.P", "postgres:postgresql://u:@ENV.P@h/b", False),
        ("postgres:dbname=a", "ATTACH '' AS s (TYPE postgres, SECRET p)", True),
        ("postgres:dbname=a", "mysql:database=a", False),
        ("mysql:host=h database=a", "mysql:mysql://h/a", True),
        ("mysql:host=h database=a", "mysql:host=h database=b", False),
        ("ATTACH 'ducklake:l.ducklake' AS l", "ATTACH 'ducklake:/srv/l.ducklake' AS l", True),
        ("ATTACH 'ducklake:l.ducklake' AS l", "ATTACH 'ducklake:m.ducklake' AS l", False),
    ],
)
def test_stores(project, one, other, may_be_same):
    text = etl(on("a", one, make("t")), on("b", other, "FROM t"), on("c", other, "FROM u"))
    assert needs(project, text) == {"a": [], "b": ["a"] * may_be_same, "c": []}


@pytest.mark.parametrize(
    ("connection", "written", "read", "may_be_same"),
    [
        (W, '"@ENV.S".t', "prod.t", True),
        (W, '"raw_@ENV.S".t', "prod.t", False),
        (W, '"t_{YYYYMM}"', "t_202401", True),
        (W, '"t_{YYYYMM}"', "t_old", False),
        (W, "Ärzte", "ÄRZTE", True),
        (W, "Ärzte", "ärzte", False),
        ("mysql:database=a", "t", "a.t", True),
        ("mysql:database=a", "t", "b.t", False),
        ("ATTACH 'dbname=a' AS p (TYPE postgres, SCHEMA 's')", "t", "s.t", True),
        ("postgres:host=h dbname=a", "t", "postgres_scan('dbname=a', 'public', 't')", True),
        ("postgres:host=h dbname=a", "t", "postgres_scan('dbname=a', 'public', 'u')", False),
        ("postgres:host=h dbname=a", "t", "postgres_scan(getvariable('d'), 'public', 't')", True),
        ("sqlite3:s.db", "t", "sqlite_scan('/srv/s.db', 't')", True),
        (W, "t", "read_duckdb('/srv/w.duckdb')", True),
    ],
)
def test_tables(project, connection, written, read, may_be_same):
    text = etl(on("a", connection, make(written)), on("b", connection, f"FROM {read}"))
    assert needs(project, text)["b"] == ["a"] * may_be_same


def test_writers_and_readers_keep_their_order_across_spellings(project):
    there = "duckdb:/srv/w.duckdb"
    text = etl(
        on("a", W, make("t")),
        on("b", there, "INSERT INTO t VALUES (1)"),
        on("c", W, "CREATE VIEW v AS FROM t"),
        on("d", there, "FROM v"),
        on("e", W, "DELETE FROM t"),
    )
    assert all(follows(project, text, *pair) for pair in ("ba", "cb", "dc", "ed"))
    may_be = {dataset.id: dataset.may_be for dataset in project.compile().datasets}
    assert may_be[f"{W}#main.t"] == (f"{there}#main.t",)


@pytest.mark.parametrize("is_written", [True, False])
def test_a_rule_blocks_a_reader_of_another_spelling(project, is_written):
    project.write("definitions/a.md", etl(on("out", "duckdb:~/w.duckdb", "COPY t TO 'x.csv'")))
    project.write("definitions/b.md", etl(load=make("t" if is_written else "u")))
    project.write("definitions/c.md", quality(rule("check", "t")))
    assert "check" in needs(project)["out"]


def test_a_model_follows_a_file_that_its_glob_may_match_below_it(project):
    text = etl(model("m", "FROM 'out/*.csv'"), day=COPY + "'out/{YYYY-MM-DD}.csv'")
    assert needs(project, text) == {"m": ["day"], "day": []}
    meant = etl(model("m", "FROM 'out/*.csv'", reads_previous="x.csv"), x=COPY + "'out/x.csv'")
    assert needs(project, meant) == {"m": [], "x": ["m"]}


def test_a_model_between_two_possible_producers_is_refused(project):
    text = etl(on("a", "duckdb:~/w.duckdb", make("t")), model("m", "FROM t"), b=make("t"))
    assert project.codes(text) == ["E302"]


def test_a_possible_edge_yields_to_certain_ones_and_leaves_the_others_alone(project):
    project.write("definitions/a.md", etl(load=make("t", "FROM 'x.csv'"), late="FROM 'out/*.csv'"))
    project.write("definitions/b.md", etl(out="COPY t TO '<tmp>/x.csv'", y=COPY + "'out/y.csv'"))
    found = needs(project)
    assert (found["load"], found["out"], sorted(found["late"])) == ([], ["load"], ["out", "y"])


def test_a_table_follows_a_step_that_may_create_its_schema(project):
    text = etl(a='CREATE SCHEMA "s_@ENV.S"', b=make("s_prod.t"), c=make("raw.t"))
    assert needs(project, text) == {"a": [], "b": ["a"], "c": []}


def test_two_spellings_of_one_file_never_overlap_in_a_parallel_run(project):
    spellings = [W, f"duckdb:{project.root}/w.duckdb", "duckdb:@ENV.DB"]
    items = [on(f"n{n}", spellings[n % 3], make(f"t{n}", "FROM range(200000)")) for n in range(9)]
    result = project.run(etl(*items), jobs=4, environment={"DB": "w.duckdb"})
    assert result.exit_status == 0
    assert project.query("SELECT count(*) FROM duckdb_tables()") == [(9,)]


def test_a_source_stays_read_only_unless_it_may_have_to_be_created(project):
    text = etl(
        on("idle", f"duckdb:{project.root}/w.duckdb", "SELECT 1"),
        on("load", W, make("t")),
        on("read", "duckdb:@ENV.DB", "FROM t"),
    )
    attached = find_all(Attach, project.compile(text).nodes)
    assert sorted(each.store for each in attached if each.read_only) == ["duckdb:@ENV.DB"]
    assert project.run(environment={"DB": "w.duckdb"}).exit_status == 0


def test_a_file_that_the_step_may_read_back_is_there_in_time(project):
    sql = [COPY + "'x.csv'", make("t", f"FROM '{project.root}/x.csv'")]
    assert project.run(etl(a=sql)).exit_status == 0
    assert project.query("FROM t") == [(1, 2)]


def test_changed_since_undoes_a_removed_writer_of_another_spelling(project):
    first = on("a", W, make("t"))
    second = on("b", f"duckdb:{project.root}/w.duckdb", make("t", "SELECT 2 AS v"))
    old = project.compile(etl(first, second))
    project.run()
    project.run(etl(first), changed_since=old)
    assert project.query("FROM t") == [(1,)]


@pytest.mark.extra
@pytest.mark.extension
def test_the_schema_option_is_the_default_schema(project, postgres):  # noqa: F811
    plain, scoped = "postgres:@ENV.A", "ATTACH '@ENV.A' AS p (TYPE postgres, SCHEMA 's')"
    text = etl(
        on("schema", plain, "CREATE SCHEMA s"),
        on("a", scoped, make("t")),
        on("b", plain, "COPY s.t TO 't.csv'"),
    )
    assert follows(project, text, "b", "a")
    assert project.run(environment={"A": postgres.dsn}).exit_status == 0
    assert (project.root / "t.csv").read_text() == "v\n1\n"
