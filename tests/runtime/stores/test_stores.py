"""PostgreSQL, DuckLake, HTTP and S3, for real and on loopback."""

# ruff: noqa: F401, F811 - fixtures are imported by name
import pytest

from runtime.parts import logs, scripts, statuses
from servers import bucket, postgres, postgres_server, s3_server, site
from support import etl, item

pytestmark = [pytest.mark.extension, pytest.mark.extra]


@pytest.mark.parametrize("form", ["dsn", "url"])
def test_a_postgres_connection_commits_whole_or_not_at_all(project, postgres, form):
    document = etl(
        a="CREATE TABLE t AS SELECT 1 AS n",
        b="INSERT INTO t SELECT n + 1 FROM t",
        c="DELETE FROM t; SELECT error('no')",
        connection="postgres:@ENV.PG",
    )
    result = project.run(document, environment={"PG": getattr(postgres, form)})
    assert statuses(result) == {"a": "ok", "b": "ok", "c": "failed"}
    assert postgres.sql("SELECT n FROM t ORDER BY n") == ["1", "2"]


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_step_sees_tables_that_another_connection_made(project, postgres, jobs):
    def step(name, alias, sql):
        return item(name, before_sql=f"ATTACH '@ENV.PG' AS {alias} (TYPE postgres)", script_sql=sql)

    postgres.sql("CREATE TABLE seed AS SELECT 1 AS n")
    document = scripts(
        step("holds", "pg", "SELECT count(*) FROM pg.seed, range(30000000) WHERE hash(range) = n"),
        step("a", "pg", "CREATE TABLE pg.a AS FROM pg.seed"),
        step("b", "other", "CREATE TABLE other.b AS FROM other.a"),
        step("c", "pg", "CREATE TABLE pg.c AS FROM pg.b"),
        connection="duckdb:",
    )
    assert project.run(document, jobs=jobs, environment={"PG": postgres.dsn}).exit_status == 0
    assert postgres.sql("SELECT n FROM c") == ["1"]


@pytest.mark.parametrize("wrong", ["wrong-zq", "wrong zq-word"])
@pytest.mark.parametrize("typed", [True, False])
def test_a_refused_password_is_not_shown(project, postgres, wrong, typed):
    spelt = f"'{wrong}'" if typed else "@ENV.PW"
    dsn = postgres.dsn.replace(postgres.server.password, spelt)
    result = project.run(etl(a="SELECT 1", connection=f"postgres:{dsn}"), environment={"PW": wrong})
    assert "Unable to connect" in result.nodes["S.a"].message
    journals = "".join(path.read_text() for path in project.root.glob(".etlx/runs/*"))
    assert "zq" not in repr(result) + journals


def test_a_server_that_goes_away_mid_step_loses_nothing(project, postgres, start):
    postgres.sql("CREATE TABLE t AS SELECT 0::BIGINT AS n")
    project.write("rows.csv", "n\n10000000000000\n")
    node = item(
        "a",
        load_before_sql="SET VARIABLE n = (FROM 'rows.csv')",
        load_sql="DELETE FROM t; INSERT INTO t FROM range(1, getvariable('n'))",
    )
    project.compile(etl(node, connection="postgres:@ENV.PG") + logs())
    run = start(env={"PG": postgres.dsn})
    run.wait_until(lambda: postgres.sql("SELECT 1 FROM pg_stat_progress_copy"))
    postgres.server.stop()
    status, nodes = run.finish()
    postgres.server.start()
    assert (status, nodes["S.a"]["status"]) == (1, "failed")
    assert nodes["LOG"]["status"] == "ok"
    assert "connection" in nodes["S.a"]["message"]
    assert postgres.sql("SELECT n FROM t") == ["0"]
    project.write("rows.csv", "n\n3\n")
    assert project.run(resume=True, environment={"PG": postgres.dsn}).exit_status == 0
    assert postgres.sql("SELECT n FROM t") == ["1", "2"]


def test_a_timeout_stops_a_query_that_the_server_is_busy_with(project, postgres):
    sleep = "FROM postgres_query('pg', 'SELECT pg_sleep(1000)::text')"
    attach = "ATTACH '@ENV.PG' AS pg (TYPE postgres)"
    node = item("a", before_sql=attach, script_sql=sleep, timeout=0.5)
    result = project.run(scripts(node, connection="duckdb:"), environment={"PG": postgres.dsn})
    assert result.nodes["S.a"].message.startswith("timed out")


def test_a_commit_whose_answer_is_lost_is_in_doubt_and_never_retried(project, postgres):
    postgres.sql(
        """CREATE TABLE t (n INTEGER);
        CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS
          'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON t DEFERRABLE INITIALLY DEFERRED
          FOR EACH ROW EXECUTE FUNCTION hang_up()"""
    )
    node = item("a", load_sql="INSERT INTO t VALUES (1)", retries=3)
    project.compile(etl(node, connection="postgres:@ENV.PG"))
    done = project.command("etlx-exec", "plan.json", env={"PG": postgres.dsn})
    assert "the commit failed" in done.stderr
    assert "attempt 2" not in done.stderr
    resumed = project.command("etlx-exec", "plan.json", "--resume", env={"PG": postgres.dsn})
    assert resumed.returncode == 2
    assert "S.a, step load: it is in doubt" in resumed.stderr


@pytest.mark.parametrize(
    "catalog", ["lake/catalog.ducklake", "sqlite:catalog.db", "postgres:@ENV.PG"]
)
def test_ducklake(project, postgres, catalog):
    document = etl(
        a="CREATE TABLE t AS SELECT range AS n FROM range(100)",
        b="CREATE TABLE u AS SELECT 1 AS n",
        c="INSERT INTO t SELECT n + 100 FROM t",
        d="COPY (SELECT count(*) AS n FROM t, u) TO 'count.csv'",
        e="DELETE FROM t; SELECT error('no')",
        connection=f"ducklake:{catalog}".join(("ATTACH '", "' AS lake (DATA_PATH 'files/')")),
    )
    options = {"environment": {"PG": postgres.dsn}, "jobs": 2}
    assert list(statuses(project.run(document, **options)).values()) == ["ok"] * 4 + ["failed"]
    (project.root / "count.csv").unlink()
    project.run(only="d", **options)
    assert (project.root / "count.csv").read_text() == "n\n200\n"


def test_parquet_over_http(project, site):
    project.query(f"COPY (FROM range(5)) TO '{site.folder}/2024-03.parquet'")
    document = etl(a=f"CREATE OR REPLACE TABLE t AS FROM '{site.url}/{{YYYY-MM}}.parquet'")
    assert project.run(document, date="2024-03-09").nodes["S.a"].rows == 5
    assert "404" in project.run(date="2024-04-09").nodes["S.a"].message
    assert len(project.query("FROM t")) == 5


def test_a_url_in_a_variable_finds_its_extension(project, site):
    (site.folder / "a.csv").write_text("n\n1\n")
    result = project.run(
        etl(a="CREATE TABLE t AS FROM '@ENV.URL'"), environment={"URL": f"{site.url}/a.csv"}
    )
    assert statuses(result) == {"a": "ok"}


def test_parquet_on_s3(project, bucket):
    secret = bucket.create_secret.replace(bucket.secret, "@ENV.S3_SECRET")
    url = f"s3://{bucket.name}/day={{DD}}/t.parquet"
    document = scripts(
        item("a", before_sql=secret, script_sql=f"COPY (FROM range(5)) TO '{url}'"),
        item("b", before_sql=secret, script_sql=f"CREATE TABLE t AS FROM '{url}'"),
    )
    project.run(document, date="2024-03-09", jobs=2, environment={"S3_SECRET": bucket.secret})
    assert bucket.keys() == ["day=09/t.parquet"]
    assert len(project.query("FROM t")) == 5
