"""Nothing outside an environment changes."""

import sys

import pytest
from msgspec.structs import replace

from etlx_exec import run_plan
from etlx_exec.environments import guard
from etlx_exec.environments.rewriting import Rewriter
from in_environment import changing_nothing, rows_in, run_in
from support import etl, item, section


def generating(sql):
    make = f"SELECT $sql${sql}$sql$ AS query"
    return etl(
        item("a", {"make": make}, load_before_sql="get_dyn_queries[make]", load_sql="SELECT 1")
    )


@pytest.mark.parametrize(
    ("sql", "named"),
    [
        ("CALL postgres_execute('w', 'DELETE FROM t')", "`postgres_execute`"),
        ("COPY t TO 's3://bucket/t.csv'", "a COPY to a URL"),
        ("COPY t TO ('ht' || 'tp://127.0.0.1:1/t.csv')", "a COPY to a URL"),
        ("EXPLAIN ANALYZE COPY t TO 't.csv'", "EXPLAIN of COPY"),
        ("PREPARE p AS COPY t TO 't.csv'", "PREPARE of COPY"),
        ("EXPORT DATABASE 'dump'", "EXPORT DATABASE"),
        ("CREATE PERSISTENT SECRET (TYPE http)", "CREATE PERSISTENT"),
        ("LOAD shellfs", "the extension `shellfs`"),
    ],
)
def test_what_cannot_be_contained_is_refused_by_name(project, sql, named):
    project.query("CREATE TABLE t AS SELECT 1 AS n")
    message = run_in(project, generating(sql), failing=True)["a"].message
    assert named in message and "cannot be contained" in message


def test_a_plan_that_says_nothing_of_its_writes_is_contained_all_the_same(project):
    project.query("CREATE TABLE t AS SELECT 1 AS n")
    plan = project.compile(etl(a=["INSERT INTO t VALUES (2)", "COPY t TO 'new/t.csv'"]))
    [node] = plan.nodes
    silent = replace(node, writes=(), steps=tuple(replace(step, writes={}) for step in node.steps))
    with changing_nothing(project.root):
        result = run_plan(replace(plan, nodes=(silent,)), directory=project.root, env="dev")
    assert result.exit_status == 0
    assert rows_in(project, "FROM 'new/t.csv'") == [("1",), ("2",)]


def test_a_write_that_is_not_noticed_fails(project, monkeypatch):
    project.query("CREATE TABLE t AS SELECT 1 AS n")
    monkeypatch.setattr("etlx_exec.environments.connection.targets", lambda tokens: ())
    assert (
        "t is not an table"
        in run_in(project, etl(a="INSERT INTO t VALUES (2)"), failing=True)["a"].message
    )


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has Landlock")
@pytest.mark.parametrize("sql", ["COPY t TO 'kept.csv'", "EXPORT DATABASE 'dump'"])
def test_the_kernel_stops_a_file_that_is_not_noticed(project, monkeypatch, sql):
    landlock = pytest.importorskip("landlock")
    try:
        landlock.landlock_abi_version()
    except landlock.LandlockError:
        pytest.skip("this kernel has no Landlock")
    project.query("CREATE TABLE t AS SELECT 1 AS n")
    project.write("kept.csv", "n\n7\n")
    monkeypatch.setattr(guard, "check_statement", lambda tokens: None)
    monkeypatch.setattr(Rewriter, "with_output_redirected", lambda _, tokens, **__: tokens.sql)
    assert "Permission denied" in run_in(project, generating(sql), failing=True)["a"].message


def test_mail_uploads_logs_and_catalog_events_are_held_back_and_listed(project):
    mail = item("tell", to="ann@example.com", subject="Done", body="Hello")
    upload = {"url": "http://127.0.0.1:1/in", "method": "PUT", "source": "a.csv"}
    logs = section(
        "LOGS",
        runs_as="LOGS",
        connection="duckdb:w.duckdb",
        table="runs",
        save_log_sql="CREATE TABLE runs AS FROM read_json('<fname>')",
    )
    project.compile(
        etl(a="COPY (SELECT 1) TO 'a.csv'")
        + section("N", mail, runs_as="NOTIFY")
        + section("A", item("send", type="http_upload", params=upload), runs_as="ACTIONS")
        + logs
    )
    with changing_nothing(project.root):
        result = project.run(env="dev", environment={"OPENLINEAGE_URL": "http://127.0.0.1:1"})
    assert result.exit_status == 0
    assert sorted(result.held_back) == [
        "copy a.csv to http://127.0.0.1:1/in (PUT)",
        'mail "Done" to ann@example.com',
        "the events for the catalog",
        "the run's log records",
    ]


def test_an_environment_whose_run_was_killed_is_not_shown_and_starts_again(project):
    run_in(project, etl(a="CREATE TABLE a AS SELECT 1"))
    manifest = project.root / ".etlx/envs/dev/manifest.json"
    manifest.write_text(manifest.read_text().replace('"running":""', '"running":"S.a"'))
    with pytest.raises(Exception, match="cut short"):
        rows_in(project, "FROM a")
    run_in(project)
    assert rows_in(project, "FROM a") == [("1",)]
