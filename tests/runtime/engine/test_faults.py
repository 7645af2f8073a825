"""When the machine lets a run down, it ends in a clear message with nothing lost."""

import json
import random
import resource
import sqlite3
import time
from contextlib import closing

import duckdb
import pytest

from bench import crash
from etlx_exec import UsageError
from runtime.parts import exports, logs, statuses
from support import etl, item, section

pytestmark = pytest.mark.usefixtures("warehouse")
BIG = "SELECT md5(range::VARCHAR) AS v FROM range(300000)"
SQLITE = pytest.param("sqlite3:s.db", marks=pytest.mark.extension)


def room(size):
    """No file of the process can grow past the size, as on a full disk."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.fixture
def read(project, sqlite):
    return lambda connection, sql: sqlite(sql) if "sqlite" in connection else project.query(sql)


@pytest.mark.parametrize("connection", ["duckdb:w.duckdb", SQLITE])
def test_a_write_that_runs_out_of_space_keeps_the_old_table_and_file(project, read, connection):
    read(connection, "CREATE TABLE t AS SELECT 'old' AS v")
    old = project.write("out.csv", "old")
    export = item("e", path="out.csv", export_sql=f"COPY ({BIG}) TO '<fname>'")
    document = etl(a=f"CREATE OR REPLACE TABLE t AS {BIG}", connection=connection)
    project.compile(document + exports(export, connection="duckdb:"))
    done = project.command("etlx-exec", "plan.json", preexec_fn=room(2**20))
    assert done.returncode == 1
    assert "2 failed" in done.stderr
    assert "File too large" in done.stderr
    assert "Traceback" not in done.stderr
    assert (read(connection, "SELECT * FROM t"), old.read_text()) == ([("old",)], "old")
    assert project.run(resume=True).exit_status == 0
    assert read(connection, "SELECT count(*) FROM t") == [(300000,)]


def test_nothing_unsafe_commits_once_the_journal_cannot_grow(project):
    project.query("CREATE TABLE t (n INTEGER)")
    padding = "x" * 20000
    project.compile(
        etl(**{f"n{n}": f"INSERT INTO t SELECT {n} /* {padding} */ + 0" for n in range(9)})
    )
    done = project.command("etlx-exec", "plan.json", preexec_fn=room(70000))
    assert done.returncode == 1
    assert "cannot keep the run's state" in done.stderr
    assert project.run(resume=True).exit_status == 0
    assert project.query("FROM t") == [(n,) for n in range(9)]


def test_a_locked_duckdb_file_is_waited_for_and_then_named(project, start):
    project.compile(etl(a="CREATE TABLE t AS SELECT 1"))
    with duckdb.connect(project.root / "w.duckdb"):
        status, nodes = start("--lock-wait", "0.1").finish()
        assert status == 1
        assert "another process still holds" in nodes["S.a"]["message"]
        assert "w.duckdb" in nodes["S.a"]["message"]
        patient = start("--resume", "--lock-wait", "600")
        while "node_start" not in patient.process.stdout.readline():
            pass
    assert patient.process.wait() == 0


@pytest.mark.extension
@pytest.mark.parametrize("holding", ["BEGIN IMMEDIATE", "BEGIN; SELECT * FROM t"])
def test_a_locked_sqlite_file_is_waited_for_and_then_named(project, sqlite, start, holding):
    sqlite("CREATE TABLE t (n INTEGER)")
    project.compile(etl(a="INSERT INTO t VALUES (1)", connection="sqlite3:s.db"))
    with closing(sqlite3.connect(project.root / "s.db", isolation_level=None)) as other:
        other.executescript(holding)
        status, nodes = start("--lock-wait", "0").finish()
        assert status == 1
        assert "another process still holds s.db" in nodes["S.a"]["message"]
        patient = start("--resume", "--lock-wait", "600")
        while "node_start" not in patient.process.stdout.readline():
            pass
    assert patient.process.wait() == 0
    assert sqlite("SELECT * FROM t") == [(1,)]


@pytest.mark.extension
@pytest.mark.parametrize(
    "load",
    [
        item("a", load_sql="INSERT INTO t VALUES (1)"),
        item("a", load_before_sql="SET threads = 1", load_sql="INSERT INTO t VALUES (1)"),
        item("t", materialize="table", query="SELECT 1 AS n"),
    ],
    ids=["shared", "private", "model"],
)
def test_a_commit_that_a_sqlite_reader_blocked_is_made_once(project, sqlite, start, load):
    sqlite("CREATE TABLE t (n INTEGER)")
    store = "ATTACH 's.db' AS s (TYPE sqlite, BUSY_TIMEOUT 50)"
    project.compile(etl(load, b="INSERT INTO t VALUES (2)", connection=store))
    with closing(sqlite3.connect(project.root / "s.db", isolation_level=None)) as reader:
        reader.executescript("BEGIN; SELECT * FROM t")
        run = start("--lock-wait", "60")
        while run.process.poll() is None and not (project.root / ".s.db.waiting").exists():
            time.sleep(0.01)
    assert run.finish()[0] == 0
    assert sqlite("SELECT * FROM t") == [(1,), (2,)]


def test_a_missing_extension_says_how_to_get_it(project):
    message = project.run(etl(a="INSTALL spatial; LOAD spatial")).nodes["S.a"].message
    assert "`spatial` is missing" in message
    assert "`offline` extra" in message
    assert "`offline` extra" in project.run(etl(a="FROM read_avro('x')")).nodes["S.a"].message


def test_a_cut_off_plan_runs_nothing(project):
    project.compile(etl(a="CREATE TABLE a AS SELECT 1", b="CREATE TABLE b AS FROM a"))
    whole = (project.root / "plan.json").read_bytes().rstrip()
    for length in range(0, len(whole), 23):
        project.write("plan.json", whole[:length])
        with pytest.raises(UsageError, match=r"plan\.json: (not a valid plan|the plan is empty)"):
            project.run()
    done = project.command("etlx-exec", "plan.json")
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert project.query("SHOW TABLES") == []


def places(value):
    """Every container in a JSON value, with each of its keys."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


JUNK = [None, True, -1, 0, 1e300, "", "x", "(", "\0", "S.a", [], [[]], {}, {"op": "x"}]
JUNK += [[{"hole": "env", "name": "UNSET"}]]


def test_a_damaged_plan_is_refused_or_fails_cleanly(project):
    loader = item(
        "a",
        date_ref="2020-01-01",
        timeout=60,
        extract_sql="SELECT '{YYYY}' AS n",
        to_csv=True,
        load_before_sql="get_dyn_queries[g]",
        load_validation=[{"type": "throw_if_not_empty", "sql": "FROM a WHERE false"}],
        load_sql="INSERT INTO a FROM '<fname>'",
        load_on_err_match_patt="exist",
        load_on_err_match_sql="CREATE TABLE a AS FROM '<fname>'",
        blocks={"g": "SELECT 'SELECT 1' AS query"},
    )
    rule = item("r", query="SELECT count(*) FROM a", fix_quality_err="DELETE FROM a")
    checks = section("Q", rule, runs_as="DATA_QUALITY", connection="duckdb:w.duckdb")
    project.compile(etl(loader) + checks + logs())
    text, chance, outcomes = (project.root / "plan.json").read_text(), random.Random(5), set()
    for number in range(200):
        plan = json.loads(text)
        everywhere = [place for place in places(plan) if place[0] is not plan.get("datasets")]
        parent, key = chance.choice(everywhere)
        if chance.random() < 0.3:
            del parent[key]
        else:
            other, other_key = chance.choice(everywhere)
            parent[key] = json.loads(json.dumps(chance.choice([*JUNK, *[other[other_key]] * 8])))
        project.write("plan.json", json.dumps(plan))
        try:
            outcomes |= set(statuses(project.run(dry_run=number % 2 == 0)).values())
        except UsageError as error:
            assert "\n" not in str(error) or "cannot start" in str(error)
            outcomes.add("refused")
    assert {"refused", "ok", "failed"} <= outcomes


@pytest.mark.parametrize("store", ["duckdb", pytest.param("sqlite", marks=pytest.mark.extension)])
def test_a_killed_run_loses_nothing(store):
    assert crash.measure(store, kills=4, seed=1, rows=500)["kills"] == 4
