"""`--cluster` gives what a local run gives."""

import json
import subprocess
import sys

import pytest

from runtime.cluster.conftest import WORKER_SECRET
from runtime.parts import scripts, statuses
from support import etl, item, reference, section

pytestmark = [pytest.mark.extension, pytest.mark.extra]


def lake(dsn, bucket, name):
    options = f"DATA_PATH 's3://{bucket.name}/{name}/', METADATA_SCHEMA '{name}'"
    return f"ATTACH 'ducklake:postgres:{dsn}' AS lake ({options})"


def test_a_generated_project_on_ducklake_gives_the_tables_of_a_local_run(
    project, cluster, postgres, dsn, bucket
):
    generator = [sys.executable, reference("bench/make_project.py"), "--format", "etlx"]
    subprocess.run([*generator, "--models", "10", "--out", project.root], check=True)
    document = (project.root / "pipeline.md").read_text()
    local = project.run(document)
    names = [name for (name,) in project.query("SHOW TABLES", "warehouse.duckdb")]
    assert (local.exit_status, len(names)) == (0, 10)

    secret = bucket.create_secret.replace(bucket.secret, "@ENV.S3_SECRET")
    shared = json.dumps(lake(dsn, bucket, "lake"))
    document = document.replace('"duckdb:warehouse.duckdb"', shared).replace(
        "transform_sql:", f"transform_before_sql: {json.dumps(secret)}\ntransform_sql:"
    )
    remote = project.run(document, cluster=cluster.address)
    assert statuses(remote) == statuses(local)
    assert sum(key.endswith(".parquet") for key in bucket.keys()) >= 6  # noqa: SIM118

    copies = [f"CREATE TABLE copy.{name} AS FROM lake.{name}" for name in names]
    before = [bucket.create_secret, "ATTACH 'copy.duckdb' AS copy"]
    fetch = item("fetch", before_sql=before, script_sql=copies)
    fetched = project.run(scripts(fetch, connection=lake(postgres.dsn, bucket, "lake")))
    assert fetched.exit_status == 0
    for name in names:
        rows = f"FROM {name} ORDER BY id"
        assert project.query(rows, "copy.duckdb") == project.query(rows, "warehouse.duckdb") != []


def test_events_logs_history_and_resume_are_those_of_a_local_run(project, cluster, postgres, dsn):
    connection = f"postgres:{dsn}"
    project.compile(
        etl(
            a="INSERT INTO t VALUES ('{YYYY-MM-DD}')",
            b="CREATE TABLE b AS FROM late",
            c="CREATE TABLE c AS FROM b",
            connection=connection,
        )
        + section(
            "LOG",
            runs_as="LOGS",
            connection=connection,
            save_log_sql="INSERT INTO log SELECT name, success FROM read_json('<fname>')",
        )
    )

    def story(*options, env=None):
        postgres.sql("DROP TABLE IF EXISTS t, b, c, late, log")
        postgres.sql("CREATE TABLE t (day TEXT); CREATE TABLE log (name TEXT, success BOOL)")
        call = ("etlx-exec", "plan.json", "--json", "--jobs", "1", *options)
        first = project.command(*call, "--date", "2024-03-09", env=env)
        postgres.sql("CREATE TABLE late AS SELECT 1 AS n")
        second = project.command(*call, "--resume", env=env)
        history = project.command("etlx-exec", "--history", "last", "--json")
        assert history.stdout == first.stdout + second.stdout
        keys = ("event", "node", "step", "status", "rows", "message", "counts")
        events = [list(map(json.loads(line).get, keys)) for line in history.stdout.splitlines()]
        tables = [postgres.sql(f"SELECT * FROM {table}") for table in ("t", "c", "log")]
        return (first.returncode, second.returncode), tables, events

    codes, tables, events = story("--cluster", cluster.address)
    assert (codes, tables[:2]) == ((1, 0), [["2024-03-09"], ["1"]])
    assert {"S->b|f", "S->c|f", "S->b|t", "S->c|t"} < set(tables[2])
    assert (codes, tables, events) == story(env={"PGPASSWORD": postgres.server.password})


def test_the_plans_locks_hold_across_workers(project, cluster, dsn):
    nodes = {
        name: f"CREATE SCHEMA IF NOT EXISTS w; CREATE TABLE w.{name} AS SELECT 1 AS n"
        for name in "abcd"
    }
    events = []
    document = etl(**nodes, connection=f"postgres:{dsn}")
    assert project.run(document, cluster=cluster.address, on_event=events.append).exit_status == 0
    kinds = [type(event).__name__ for event in events[1:-1]]
    assert kinds == ["NodeStarted", "StepEnded", "NodeEnded"] * 4


def test_secrets_are_the_workers_own_and_stay_there(project, cluster, postgres, dsn):
    document = etl(
        a="CREATE TABLE t AS SELECT '@ENV.WORKER_SECRET' AS v",
        b="SELECT error('login @ENV.WORKER_SECRET')",
        connection=f"postgres:{dsn}",
    )
    result = project.run(document, cluster=cluster.address, environment={"WORKER_SECRET": "mine"})
    assert postgres.sql("SELECT v FROM t") == [WORKER_SECRET]
    assert "login ***" in result.nodes["S.b"].message
    kept = [*project.root.glob(".etlx/runs/*"), *cluster.root.glob("*/dask.log")]
    assert WORKER_SECRET not in "".join(path.read_text() for path in kept)


def test_the_steps_of_a_node_stay_with_their_file(project, cluster, postgres, dsn):
    nodes = [
        item(
            f"n{n}",
            to_csv=True,
            extract_sql=f"SELECT {n} AS n FROM range({10**n})",
            load_sql=f"CREATE TABLE t{n} AS SELECT sum(n)::INTEGER AS n FROM '<fname>'",
        )
        for n in range(1, 6)
    ]
    result = project.run(etl(*nodes, connection=f"postgres:{dsn}"), cluster=cluster.address)
    assert result.exit_status == 0
    assert [postgres.sql(f"SELECT n FROM t{n}") for n in (1, 5)] == [["10"], ["500000"]]
    assert not list(cluster.root.rglob("etlx-*"))


@pytest.mark.parametrize("repeatable", [True, False])
def test_a_resumed_step_gets_its_file_again_only_if_that_is_safe(
    project, cluster, postgres, dsn, repeatable
):
    postgres.sql("CREATE TABLE extracts (n INTEGER)")
    node = item(
        "a",
        to_csv=True,
        extract_sql="SELECT 7 AS n",
        extract_after_sql="SELECT 1" if repeatable else "INSERT INTO extracts VALUES (1)",
        load_sql="INSERT INTO t FROM '<fname>'",
    )
    options = {"cluster": cluster.address}
    assert project.run(etl(node, connection=f"postgres:{dsn}"), **options).exit_status == 1
    postgres.sql("CREATE TABLE t (n INTEGER)")
    resumed = project.run(resume=True, **options).nodes["S.a"]
    if repeatable:
        assert (resumed.status, postgres.sql("SELECT n FROM t")) == ("ok", ["7"])
    else:
        assert "step extract wrote is not at hand" in resumed.message
        assert postgres.sql("SELECT n FROM extracts") == ["1"]


def test_a_file_passes_between_nodes_through_s3(project, cluster, postgres, dsn, bucket):
    secret = bucket.create_secret.replace(bucket.secret, "@ENV.S3_SECRET")
    url = f"s3://{bucket.name}/t.parquet"
    document = scripts(
        item("a", before_sql=secret, script_sql=f"COPY (FROM range(5)) TO '{url}'"),
        item("b", before_sql=secret, script_sql=f"CREATE TABLE t AS FROM '{url}'"),
        connection=f"postgres:{dsn}",
    )
    assert project.run(document, cluster=cluster.address).exit_status == 0
    assert postgres.sql("SELECT count(*) FROM t") == ["5"]
