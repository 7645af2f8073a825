"""An item's state, and the question before work is repeated."""

import pytest

from console_state import APPEND, DAY, QUESTION, TABLE, asks, states
from support import etl, item

pytestmark = pytest.mark.extra


def test_the_runtime_says_what_is_stale(site, project):
    project.write("in.csv", "x\n1\n")
    items = {
        "a": "CREATE OR REPLACE TABLE a AS FROM 'in.csv'",
        "b": "UPDATE a SET x = x + 1",
        "c": "CREATE OR REPLACE TABLE c AS FROM a",
        "d": "CREATE OR REPLACE TABLE d AS SELECT 1 AS x WHERE random() < 2",
        "e": "CREATE OR REPLACE TABLE e AS FROM d",
    }
    site.add(project, etl(**items), in_folder=True)
    site.run(1)
    site.run(1, target="item:S.d")
    assert set(states(site).values()) == {"ok"}
    assert set(states(site, "2024-05-16").values()) == {""}

    project.write("in.csv", "x\n22\n")
    project.query("DELETE FROM e")
    site.clock.advance(minutes=1)
    assert states(site) == {"a": "stale", "b": "ok", "c": "stale", "d": "ok", "e": "stale"}
    assert "in.csv changed" in site.read("/pipelines/1/item", node="S.a", date=DAY)
    assert "out of date S.a" in site.read("/")
    assert not asks(site)
    assert asks(site, "item:S.b")


def test_a_table_that_every_date_replaces_follows_the_other_dates_too(site, project):
    total = "CREATE OR REPLACE TABLE n AS SELECT count(*) AS n, now() AS at FROM t"
    site.add(project, etl(a=APPEND, n=total))
    site.run(1)
    site.run(1, target="item:S.a", date="2024-05-16")
    assert states(site) == {"a": "ok", "n": "stale"}
    site.run(1, target="item:S.n", date="2024-05-16")
    assert states(site) == {"a": "ok", "n": "ok"}


def test_the_check_of_what_is_stale_gives_way_to_a_run(site, project):
    site.add(project, etl(a="CREATE OR REPLACE TABLE a AS SELECT 1 AS x"), in_folder=True)
    site.run(1)
    site.read("/pipelines/1", date=DAY)
    waiting = site.order(1)
    site.console.supervisor.tick()
    site.console.staleness.tick()
    assert site.console.staleness.changes == 0
    assert site.statuses(site.finish(waiting).id) == {"S.a": "fresh"}
    assert "up to date in run #2" in site.read("/pipelines/1/item", node="S.a", date=DAY)
    assert "1 row" in site.read("/pipelines/1", date=DAY)


def test_every_way_to_start_an_append_again_asks(site, project):
    site.add(project, etl(a=APPEND), in_folder=True)
    site.post("/pipelines/1/jobs/new", cron="0 6 * * *", zone="UTC", target="all", days_back=1)
    first = site.order(1, target="item:S.a")
    assert asks(site)  # while it is only queued
    site.finish(first)
    assert all(asks(site, target) for target in ("all", "section:S", "item:S.a"))
    assert not asks(site, date="2024-05-16")
    for path in ("/runs/1/repeat", "/jobs/1/run"):
        assert QUESTION in site.refusal(path, 409)

    site.clock.set("2024-05-16 06:00")
    site.console.scheduler.tick()
    held = site.finish(site.registry.runs.active()[0].id)
    assert (held.status, "run by hand" in held.message) == ("refused", True)
    assert project.query("FROM t") == [(DAY,)]

    again = site.create("/runs/1/repeat", repeat=first + 1)
    assert "already" in site.refusal("/runs/1/repeat", 409, repeat=first + 1)
    site.finish(again)
    assert f"run #{again} did so" in site.refusal("/runs/1/repeat", 409, repeat=first + 1)
    assert project.query("FROM t") == [(DAY,), (DAY,)]


@pytest.mark.parametrize(
    ("cron", "load"), [("0 * * * *", APPEND), ("0 6 * * *", APPEND.replace("-DD", ""))]
)
def test_a_job_that_is_due_several_times_for_a_load_runs_each_time(site, project, cron, load):
    site.add(project, etl(a=load))
    site.post("/pipelines/1/jobs/new", cron=cron, zone="UTC", target="all", days_back=1)
    site.run(1)
    site.clock.advance(hours=1)
    site.console.scheduler.tick()
    assert site.finish(2).status == "ok"


def test_only_an_append_that_committed_is_asked_about(site, project):
    kept = item("kept", load_sql=APPEND, load_after_sql="SELECT error('after')")
    undone = item(
        "undone",
        extract_sql="CREATE OR REPLACE TABLE u0 AS SELECT 1 AS x",
        load_sql="CREATE TABLE IF NOT EXISTS u (x INT); INSERT INTO u SELECT error('no')",
    )
    site.add(project, etl(kept, undone), in_folder=True)
    assert set(site.statuses(site.run(1).id).values()) == {"failed"}
    assert (asks(site, "item:S.kept"), asks(site, "item:S.undone")) == (True, False)


def test_a_month_is_one_load_and_a_clean_removes_only_its_own(site, project):
    load = item(
        "t",
        load_sql=TABLE + "INSERT INTO t VALUES ('{YYYY-MM}')",
        clean_sql="DELETE FROM t WHERE day = '{YYYY-MM}'",
    )
    site.add(project, etl(load), in_folder=True)
    for date in (DAY, "2024-06-15"):
        site.run(1, date=date)
    assert [asks(site, date=day) for day in ("2024-05-01", "2024-07-15")] == [True, False]
    assert "Run #1 has done this work" in site.read("/pipelines/1", date="2024-05-01")
    site.run(1, "clean", date="2024-05-20", confirmed="yes")
    assert [asks(site, date=day) for day in (DAY, "2024-06-15")] == [False, True]
    assert (states(site), states(site, "2024-06-15")) == ({"t": "cleaned"}, {"t": "ok"})
    site.run(1, "drop", confirmed="yes")
    assert states(site, "2024-06-15") == {"t": "dropped"}


def test_dropping_a_table_undoes_every_item_that_loads_it(site, project):
    site.add(project, etl(a=APPEND, b=APPEND))
    site.run(1)
    site.run(1, "drop", "item:S.b", confirmed="yes")
    assert states(site) == {"a": "dropped", "b": "dropped"}
    assert not asks(site)


def test_resume_loads_again_what_was_rebuilt_since(site, project):
    items = {
        "a": "CREATE OR REPLACE TABLE t (day TEXT)",
        "b": "INSERT INTO t VALUES ('{YYYY-MM-DD}')",
        "c": "CREATE OR REPLACE TABLE c AS FROM t, 'late.csv'",
    }
    site.add(project, etl(**items), in_folder=True)
    site.run(1)
    assert (asks(site), asks(site, "item:S.b")) == (False, True)
    site.run(1, target="item:S.a")
    project.write("late.csv", "n\n1\n")
    assert site.statuses(site.finish(site.create("/runs/1/resume")).id).keys() == {"S.b", "S.c"}
    assert project.query("FROM c") == [(DAY, 1)]


def test_an_append_to_a_rebuilt_table_belongs_to_the_build_and_not_to_a_date(site, project):
    site.add(project, etl(a="CREATE OR REPLACE TABLE t (x INT)", b="INSERT INTO t VALUES (1)"))
    site.run(1)
    assert asks(site, "item:S.b", "2024-05-16")
    site.run(1, target="item:S.a", date="2024-05-16")
    assert states(site)["b"] == "stale"
    assert not asks(site, "item:S.b")


def test_jobs_state_and_old_runs_follow_a_rename(site, project):
    site.add(project, etl(a=APPEND))
    for target in ("item:S.a", "section:S"):
        site.post("/pipelines/1/jobs/new", cron="@daily", zone="UTC", target=target, days_back=1)
    site.run(1, target="item:S.a")
    queued = site.order(1, date="2024-05-16")
    site.post("/pipelines/1/edit", source=etl(b=APPEND).replace("# S", "# T", 1), base=1)
    site.finish(queued)
    assert [job.target for job in site.registry.jobs.all()] == ["item:T.b", "section:T"]
    assert "T.b appends to t" in site.refusal("/runs/1/repeat", 409)
    assert asks(site, date="2024-05-16")


def test_a_load_is_remembered_after_its_run_would_have_left_the_history(site, project, monkeypatch):
    from etlx_console.registry import runs

    monkeypatch.setattr(runs, "RUNS_KEPT", 1)
    site.add(project, etl(a=APPEND))
    site.run(1)
    for _ in range(2):
        site.run(1, leave_out=2)
    assert [run.id for run in site.registry.runs.newest(9)] == [3, 1]
    assert asks(site)


def test_an_edited_item_is_out_of_date_and_an_earlier_date_hides_no_failure(site, project):
    text = etl(a=TABLE + "INSERT INTO t SELECT if('{DD}' = '15', error('no'), '{MM-DD}')")
    site.add(project, text)
    site.run(1)
    site.run(1, date="2024-05-14")
    assert "failed S.a in #1" in site.read("/")
    site.post("/pipelines/1/edit", source=text.replace("= '15'", "= '16'"), base=1)
    assert "it was changed in version 2" in site.read("/pipelines/1", date="2024-05-14")


def test_an_earlier_date_does_not_hide_that_the_latest_is_cleaned(site, project):
    clean = "DELETE FROM t WHERE day = '{YYYY-MM-DD}'"
    site.add(project, etl(item("t", load_sql=APPEND, clean_sql=clean)))
    site.run(1)
    site.run(1, "clean", confirmed="yes")
    site.run(1, date="2024-05-14")
    assert "cleaned S.t in #2" in site.read("/")
