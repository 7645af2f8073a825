"""Workers, callers and schedulers that die, and runs that are told to stop."""

import signal
from contextlib import closing

import pytest

from etlx_exec import UsageError
from runtime.cluster.dask_cluster import Cluster, wait_until
from runtime.parts import ENDLESS, SAY_STARTED, statuses
from support import etl, item

pytestmark = [pytest.mark.extension, pytest.mark.extra]

IMPATIENT = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "2s"}


def slow(statements, name="a", **options):
    """Runs the statements, and then is busy for as long as the table `delay` said at its start."""
    before = ["SET VARIABLE delay = (FROM delay)", *([SAY_STARTED] if name == "a" else [])]
    busy = "SELECT count(*) FROM range(getvariable('delay')) WHERE hash(range) = 1"
    return item(name, load_before_sql=before, load_sql=[*statements, busy], **options)


def busy_worker(cluster, run):
    def find():
        return [each for each in cluster.workers if (each.folder / "started.csv").exists()]

    run.wait_until(find)
    return find()[0]


@pytest.fixture
def tables(postgres):
    postgres.sql("CREATE TABLE t AS SELECT -1::BIGINT AS n")
    postgres.sql("CREATE TABLE delay AS SELECT 10000000000000 AS n")
    return postgres


def rows(postgres):
    return postgres.sql("SELECT count(*), count(DISTINCT n) FROM t")


def has_written(postgres):
    """Whether a transaction that is still open has changed something."""
    open_writers = "backend_xid IS NOT NULL AND datname = current_database()"
    return postgres.sql(f"SELECT 1 FROM pg_stat_activity WHERE {open_writers}")


def test_a_repeatable_step_is_repeated_when_its_worker_is_killed(
    project, cluster, tables, dsn, start
):
    first = slow(["DELETE FROM t", "INSERT INTO t FROM range(1000)"])
    project.compile(etl(first, b="INSERT INTO t VALUES (1000)", connection=f"postgres:{dsn}"))
    run = start("--cluster", cluster.address)
    victim = busy_worker(cluster, run)
    run.wait_until(lambda: has_written(tables))
    tables.sql("UPDATE delay SET n = 0")
    cluster.remove(victim)
    status, nodes = run.finish()
    assert status == 0
    assert nodes["S.a"]["message"].startswith("repeated, because its worker was lost")
    assert rows(tables) == ["1001|1001"]


@pytest.mark.parametrize("committed", [False, True])
def test_an_append_is_in_doubt_when_its_worker_is_killed(
    project, cluster, tables, dsn, start, committed
):
    append = "INSERT INTO t FROM range(1000)"
    node = slow([append], retries=3)
    if committed:
        node = item("a", load_sql=append, load_after_sql=[SAY_STARTED, ENDLESS], retries=3)
    project.compile(etl(node, b="CREATE TABLE u AS FROM t", connection=f"postgres:{dsn}"))
    run = start("--cluster", cluster.address)
    victim = busy_worker(cluster, run)
    run.wait_until(lambda: committed or has_written(tables))
    tables.sql("UPDATE delay SET n = 0")
    cluster.remove(victim)
    status, nodes = run.finish()
    assert (status, nodes["S.a"]["status"], nodes["S.b"]["status"]) == (1, "failed", "blocked")
    assert "its worker was lost, so the step is in doubt" in nodes["S.a"]["message"]
    assert rows(tables) == ["1001|1001" if committed else "1|1"]

    with pytest.raises(UsageError, match=r"S\.a, step load: it is in doubt"):
        project.run(resume=True, cluster=cluster.address)
    decision = {"assume_done" if committed else "repeat": "a"}
    assert project.run(resume=True, cluster=cluster.address, **decision).exit_status == 0
    assert rows(tables) == ["1001|1001"]


def test_a_node_whose_worker_dies_with_its_file_makes_it_again(
    project, cluster, tables, dsn, start
):
    node = slow(
        ["DELETE FROM t", "INSERT INTO t FROM '<fname>'"],
        to_csv=True,
        extract_sql="FROM range(1000)",
    )
    project.compile(etl(node, connection=f"postgres:{dsn}"))
    run = start("--cluster", cluster.address)
    victim = busy_worker(cluster, run)
    tables.sql("UPDATE delay SET n = 0")
    cluster.remove(victim)
    assert run.finish()[0] == 0
    assert rows(tables) == ["1000|1000"]


def test_ctrl_c_rolls_back_withdraws_what_waits_and_can_be_resumed(
    project, cluster, tables, dsn, start
):
    for name in "uv":
        tables.sql(f"CREATE TABLE {name} (n BIGINT)")
    nodes = [slow([f"INSERT INTO {name} FROM range(1000)"], name=name) for name in "tuv"]
    project.compile(etl(*nodes, connection=f"postgres:{dsn}"))
    run = start("--cluster", cluster.address, "--jobs", "3")
    run.wait_until(lambda: len(has_written(tables)) == 2)  # one on each worker
    run.process.send_signal(signal.SIGINT)
    status, nodes = run.finish()
    assert (status, run.events[-1]["status"]) == (1, "interrupted")
    assert all("interrupted by SIGINT" in node["message"] for node in nodes.values())
    count = "SELECT count(*) FROM (TABLE t UNION ALL TABLE u UNION ALL TABLE v) AS rows"
    assert tables.sql(count) == ["1"]
    tables.sql("UPDATE delay SET n = 0")
    assert project.run(resume=True, cluster=cluster.address).exit_status == 0
    assert tables.sql(count) == ["3001"]


def test_a_timeout_stops_the_step_on_its_worker_and_a_retry_follows(project, cluster):
    events = []
    document = etl(item("a", load_sql=ENDLESS, timeout=0.2, retries=1), connection="duckdb:")
    result = project.run(document, cluster=cluster.address, retry_pause=0, on_event=events.append)
    assert statuses(result) == {"a": "failed"}
    attempts = [(event.attempt, event.message) for event in events if hasattr(event, "attempt")]
    assert attempts == [(1, "timed out after 0.2 s"), (2, "timed out after 0.2 s")]


def test_a_step_is_rolled_back_when_its_caller_is_killed(project, cluster, tables, dsn, start):
    project.compile(etl(slow(["INSERT INTO t FROM range(1000)"]), connection=f"postgres:{dsn}"))
    run = start("--cluster", cluster.address)
    run.wait_until(lambda: has_written(tables))
    run.process.kill()
    run.process.wait()
    wait_until(lambda: not has_written(tables))
    assert rows(tables) == ["1|1"]
    with pytest.raises(UsageError, match="in doubt"):
        project.run(resume=True, cluster=cluster.address)


@pytest.mark.parametrize("lost", ["scheduler", "worker"])
def test_a_run_ends_when_its_cluster_does(project, tmp_path, start, lost):
    pytest.importorskip("distributed")
    node = item("a", load_before_sql=SAY_STARTED, load_sql=ENDLESS)
    project.compile(etl(node, b="SELECT 1", connection="duckdb:"))
    with closing(Cluster(tmp_path / "cluster")) as cluster:
        cluster.add_workers()
        run = start("--cluster", cluster.address, env=IMPATIENT)
        worker = busy_worker(cluster, run)
        (worker if lost == "worker" else cluster.scheduler).kill()
        status, nodes = run.finish()
    assert (status, nodes["S.a"]["status"], nodes["S.b"]["status"]) == (1, "failed", "blocked")
    assert lost in nodes["S.a"]["message"]
    assert "Traceback" not in run.stderr
