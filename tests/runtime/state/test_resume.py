import pytest

from etlx_exec import UsageError
from etlx_exec.stopping import Stop
from runtime.parts import ENDLESS, logs, statuses
from support import etl, item

NEEDS_FILE = {"b": "CREATE TABLE b AS FROM 'in.csv'", "c": "CREATE TABLE c AS FROM b"}


@pytest.fixture(autouse=True)
def table(project):
    project.query("CREATE TABLE t (v VARCHAR)")


def values(project):
    return [value for (value,) in project.query("FROM t")]


def test_resume_runs_what_is_left_and_repeats_no_append(project):
    project.run(etl(a="INSERT INTO t VALUES ('a')", **NEEDS_FILE) + logs())
    project.run(rows=True)
    project.write("in.csv", "n\n1\n")
    assert statuses(project.run(resume=True)) == {"b": "ok", "c": "ok", "LOG": "ok"}
    assert values(project) == ["a"]
    logged = "SELECT name, list(success ORDER BY end_at) FROM run_log WHERE name LIKE 'S->_'"
    assert project.query(f"{logged} GROUP BY name ORDER BY name") == [
        ("S->a", [True]),
        ("S->b", [False, True]),
        ("S->c", [False, True]),
    ]
    with pytest.raises(UsageError, match="nothing to resume"):
        project.run(resume=True)


def test_resume_starts_at_the_failed_step_with_the_same_date_and_clock(project):
    insert = "INSERT INTO t SELECT '{YYYY-MM-DD} {TSTAMP}'"
    node = item("a", extract_sql=insert, load_sql=f"{insert} FROM 'in.csv'")
    project.run(etl(node), date="2020-01-02")
    project.write("in.csv", "n\n1\n")
    with pytest.raises(UsageError, match="the date differs"):
        project.run(resume=True, date="2020-01-03")
    project.run(resume=True, date="2020-01-02")
    first, second = values(project)
    assert first == second
    assert first.startswith("2020-01-02")


def test_a_recompiled_plan_may_change_only_what_has_not_committed(project):
    project.run(etl(a="INSERT INTO t VALUES ('a')", b="INSERT INTO t FROM nope"))
    with pytest.raises(UsageError, match=r"S\.a: it appends to t, where it has"):
        project.run(
            etl(a="INSERT INTO t VALUES ('A')", b="INSERT INTO t VALUES ('b')"), resume=True
        )
    moved = item("a", {"named": "INSERT INTO t VALUES ('a')"}, load_sql="named", retries=2)
    project.run(etl(moved, b="INSERT INTO t VALUES ('b')"), resume=True)
    assert values(project) == ["a", "b"]


@pytest.mark.parametrize(
    ("decision", "expected"),
    [({"assume_done": "a"}, ["one", "b"]), ({"repeat": "a"}, ["one", "one", "two", "b"])],
)
def test_a_half_committed_main_waits_for_a_decision(project, decision, expected):
    main = "INSERT INTO t VALUES ('one'); CHECKPOINT; INSERT INTO t FROM 'in.csv'"
    project.run(etl(item("a", load_sql=main, retries=2), b="INSERT INTO t VALUES ('b')"))
    project.write("in.csv", "v\ntwo\n")
    with pytest.raises(UsageError, match=r"S\.a, step load: it is in doubt"):
        project.run(resume=True)
    assert project.run(resume=True, **decision).exit_status == 0
    assert values(project) == expected


def test_after_a_failed_after_hook_only_the_hooks_run_again(project):
    node = item(
        "a",
        load_before_sql=["SET VARIABLE v = 'hook'", "DELETE FROM t"],
        load_sql="INSERT INTO t VALUES ('main')",
        load_after_sql="INSERT INTO t SELECT getvariable('v') FROM 'in.csv'",
        retries=2,
    )
    assert "main is committed" in project.run(etl(node)).nodes["S.a"].message
    project.write("in.csv", "n\n1\n")
    assert project.run(resume=True).exit_status == 0
    assert values(project) == ["main", "hook"]


def test_a_range_stops_at_its_first_failure_and_resumes_there(project):
    project.write("01.csv", "v\none\n")
    project.write("03.csv", "v\nthree\n")
    document = etl(a="INSERT INTO t FROM '{DD}.csv'")
    result = project.run(document, date_from="2024-01-01", date_to="2024-01-03")
    assert [run.status for run in result.runs] == ["ok", "failed"]
    project.write("02.csv", "v\ntwo\n")
    assert [run.date for run in project.run(resume=True).runs] == ["2024-01-02", "2024-01-03"]
    assert values(project) == ["one", "two", "three"]


def test_a_journal_that_a_crash_cut_off_can_be_resumed(project):
    project.run(etl(a="INSERT INTO t VALUES ('a')", **NEEDS_FILE))
    [journal] = project.root.glob(".etlx/runs/*")
    journal.write_bytes(journal.read_bytes()[:-20])
    project.write("in.csv", "n\n1\n")
    assert statuses(project.run(resume=True)) == {"b": "ok", "c": "ok"}


@pytest.mark.parametrize(("text", "message"), [('{"format": 99}', "format 99"), ("{", "damaged")])
def test_a_journal_that_cannot_be_read_is_named(project, text, message):
    project.run(etl(**NEEDS_FILE))
    [journal] = project.root.glob(".etlx/runs/*")
    journal.write_text(text)
    with pytest.raises(UsageError, match=message):
        project.run(resume=True)
    assert statuses(project.run()) == {"b": "failed", "c": "blocked"}


def attempts(project, node, on_failure=lambda: None):
    seen = []

    def listen(event):
        if hasattr(event, "attempt"):
            seen.append(f"{event.step} {event.attempt} {event.status}")
            if event.status == "failed":
                on_failure()

    project.run(etl(node), on_event=listen, retry_pause=0)
    return seen


def test_a_retry_repeats_only_the_failed_step(project):
    steps = {
        "extract_sql": "INSERT INTO t VALUES ('extract')",
        "load_sql": "INSERT INTO t VALUES ('load'); FROM 'in.csv'",
    }
    seen = attempts(project, item("a", retries=5, **steps), lambda: project.write("in.csv", "n\n1"))
    assert seen == ["extract 1 ok", "load 1 failed", "load 2 ok"]
    assert values(project) == ["extract", "load"]


@pytest.mark.parametrize(
    ("keys", "count"),
    [
        ({"load_sql": "FROM nope"}, 3),
        ({"load_sql": ENDLESS, "timeout": 0.05}, 3),
        ({"load_sql": "CHECKPOINT; FROM nope"}, 1),
        ({"load_sql": "SELECT 1", "load_after_sql": "FROM nope"}, 1),
        (
            {
                "load_sql": "SELECT 1",
                "load_validation": [{"type": "throw_if_empty", "sql": "FROM t"}],
            },
            1,
        ),
    ],
)
def test_what_is_retried(project, keys, count):
    assert len(attempts(project, item("a", retries=2, **keys))) == count


def test_a_timeout_rolls_back_and_lets_the_after_hook_and_other_nodes_run(project):
    slow = item(
        "a",
        load_sql=f"INSERT INTO t VALUES ('main'); {ENDLESS}",
        load_after_sql="INSERT INTO t VALUES ('after')",
        timeout=1,
    )
    result = project.run(etl(slow, b="SELECT 1"))
    assert result.nodes["S.a"].message.startswith("timed out after 1 s")
    assert statuses(result)["b"] == "ok"
    assert values(project) == ["after"]


def test_the_pause_between_retries_grows_to_a_limit(project, monkeypatch):
    pauses = []
    monkeypatch.setattr(Stop, "sleep", lambda stop, seconds: pauses.append(seconds))
    project.run(etl(item("a", load_sql="FROM nope", retries=8)))
    assert pauses == [1, 2, 4, 8, 16, 32, 60, 60]


@pytest.mark.parametrize(
    "keys",
    [
        {"load_sql": "get_dyn_queries[g]"},
        {"load_sql": "SELECT 1", "load_after_sql": "INSERT INTO t VALUES ('a'); FROM nope"},
    ],
)
def test_work_that_partly_lasted_is_never_repeated_unasked(project, keys):
    generator = "SELECT $$INSERT INTO t VALUES ('a'); FROM nope$$ AS query"
    project.run(etl(item("a", {"g": generator}, **keys)))
    with pytest.raises(UsageError, match="in doubt"):
        project.run(resume=True)
    assert values(project) == ["a"]
