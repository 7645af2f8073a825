import os
import signal

import pytest

from support import etl, item, section

pytestmark = pytest.mark.extra

CHAIN = etl(
    a="CREATE OR REPLACE TABLE a AS FROM range(3)", b="CREATE OR REPLACE TABLE b AS FROM a LIMIT 2"
)
APPEND = "CREATE TABLE IF NOT EXISTS t (x INT); INSERT INTO t VALUES (1)"
# It waits until the test has written to the pipe `gate`.
GATED = "CREATE OR REPLACE TABLE g AS FROM read_csv('gate', columns={x: 'INT'}, auto_detect=false)"
ENDLESS = "CREATE TABLE g AS SELECT sum(hash(range)) AS x FROM range(1000000000000000)"


@pytest.fixture
def gated(site, project):
    os.mkfifo(project.root / "gate")
    return site.add(project, etl(a=APPEND, g=GATED), in_folder=True)


def start_and_hold(site, pipeline, **order):
    id = site.order(pipeline, **order)
    site.work_until(lambda: site.statuses(id).get("S.g") == "running")
    return id


def test_next_step_count_clean_and_drop(site, project):
    id = site.add(project, CHAIN, in_folder=True)

    def overview(date="2024-05-15"):
        return site.read(f"/pipelines/{id}", date=date)

    assert "Next step: a" in overview()
    site.run(id, target="item:S.a")
    assert "Next step: b" in overview()
    assert "Next step: a" in overview("2024-05-16")
    assert site.run(id, target="section:S").rows == 2  # `a` is up to date
    assert "No step left" in overview()

    project.query("INSERT INTO b VALUES (9), (9)")
    site.run(id, "rows")
    assert "4 rowscounted" in overview()

    form = {"target": "all", "date": "2024-05-15", "version": 1}
    for mode in ("clean", "drop"):
        assert "confirmation" in site.refusal(f"/pipelines/{id}/{mode}", **form)
    cleaned = site.run(id, "clean", "item:S.b", confirmed="yes")
    assert project.query("SELECT (SELECT count(*) FROM a), count(*) FROM b") == [(3, 0)]
    assert "Next step: b" in overview()
    assert "confirmation" in site.refusal(f"/runs/{cleaned.id}/repeat")
    site.run(id, "drop", confirmed="yes")
    assert project.query("SHOW TABLES") == []


def test_names_stay_text(site, project):
    odd = "--all, +`<i>x</i>`+"
    text = etl(
        item(odd, load_sql="CREATE TABLE a AS SELECT '<i>y</i>'", description="<i>z</i>"),
        b="SELECT 1",
    )
    id = site.add(project, text, name="../<i>p</i>")
    [node, _] = site.console.workflows.get(id, 1).nodes
    assert "<i>" in node
    run = site.run(id, target=f"item:{node}")
    assert site.statuses(run.id) == {node: "ok"}
    assert [path.name for path in (site.data / "pipelines").iterdir()] == [str(id)]
    own = ("", "/item", "/runs", "/jobs/new", "/edit", "/settings", "/versions/1/graph.svg")
    for path in ("/", "/runs", f"/runs/{run.id}", *(f"/pipelines/{id}{end}" for end in own)):
        response = site.client.get(path, query_string={"node": node})
        assert (response.status_code, "<i>" in response.text) == (200, False), path


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"date": "--drop"}, 422, "run date"),
        ({"target": "item:S.z"}, 404, "no item “S.z”"),
        ({"target": ""}, 404, "The pipeline has no"),
        ({"version": "9" * 30}, 422, "whole number"),
        ({"version": 1}, 409, "Version 2 was saved"),
    ],
)
def test_a_wrong_or_stale_order_is_refused(site, project, change, status, cause):
    from etlx_console.registry.pipelines import Draft

    id = site.add(project, CHAIN)
    draft = Draft("", site.registry.pipelines.plan(id, 1), ())
    site.registry.pipelines.add_version(id, draft, site.clock(), after=1)
    form = {"target": "all", "date": "2024-05-15", "version": 2} | change
    assert cause in site.refusal(f"/pipelines/{id}/run", status, **form)
    assert site.registry.runs.newest(1) == []


def test_runs_in_one_folder_take_turns_and_others_do_not_wait(site, project, gated):
    neighbour = site.add(project, CHAIN, name="neighbour", in_folder=True)
    elsewhere = site.add(project, CHAIN, name="elsewhere")
    first = start_and_hold(site, gated)
    form = {"target": "all", "date": "2024-05-15", "version": 1}
    assert "already" in site.refusal(f"/pipelines/{gated}/run", 409, **form)
    assert "still going" in site.refusal(f"/pipelines/{gated}/delete", 409, name="p")
    waiting = [site.order(gated, target="item:S.a", date="2024-05-16"), site.order(neighbour)]
    assert site.run(elsewhere).status == "ok"
    assert [site.registry.runs.get(id).status for id in waiting] == ["queued", "queued"]
    (project.root / "gate").write_text("1\n")
    assert [site.finish(id).status for id in (first, *waiting)] == ["ok", "ok", "ok"]


def test_the_limit_on_runs_holds_and_a_waiting_run_can_be_cancelled(site, project, gated):
    site.restart(max_runs=1)
    waiting_pipeline = site.add(project, CHAIN, name="q")
    start_and_hold(site, gated)
    waiting = site.order(waiting_pipeline)
    site.console.supervisor.tick()
    site.post(f"/runs/{waiting}/cancel")
    run = site.registry.runs.get(waiting)
    assert (run.status, run.started_at) == ("cancelled", None)


def test_cancel_then_mend_and_resume(site, project):
    id = site.add(project, etl(a=APPEND, g=ENDLESS), in_folder=True)
    run = start_and_hold(site, id)
    site.restart()
    site.post(f"/runs/{run}/cancel")
    assert site.finish(run).status == "cancelled"
    assert site.statuses(run) == {"S.a": "ok", "S.g": "cancelled"}
    project.write("pipeline.md", etl(a=APPEND, g="CREATE TABLE g AS SELECT 1 AS x"))
    site.post(f"/pipelines/{id}/edit", base=1)
    resumed = site.finish(site.create(f"/runs/{run}/resume"))
    assert site.statuses(resumed.id) == {"S.g": "ok"}
    assert project.query("FROM t") == [(1,)]
    assert "nothing left" in site.refusal(f"/runs/{run}/resume", 409)


def test_a_step_in_doubt_waits_for_a_decision(site, project):
    id = site.add(project, etl(a=APPEND, b="SELECT error('no')"), in_folder=True)
    failed = site.run(id)
    project.write("pipeline.md", etl(a=APPEND.replace("(1)", "(2)"), b="SELECT 1"))
    site.post(f"/pipelines/{id}/edit", base=1)
    refused = site.finish(site.create(f"/runs/{failed.id}/resume"))
    assert "decide S.aIt must run, but: it appends to t" in site.read(f"/runs/{refused.id}")
    decided = site.create(f"/runs/{failed.id}/resume", **{"S.a": "assume-done"})
    assert site.finish(decided).status == "ok"
    assert project.query("FROM t") == [(1,)]


def test_a_restart_picks_up_the_run_and_the_queue(site, project, gated):
    going = start_and_hold(site, gated)
    waiting = site.order(gated, "rows", "item:S.g")
    site.restart()
    site.console.supervisor.tick()
    assert [run.status for run in site.registry.runs.active()] == ["running", "queued"]
    (project.root / "gate").write_text("1\n")
    assert [site.finish(id).status for id in (going, waiting)] == ["ok", "ok"]
    assert project.query("FROM t") == [(1,)]
    assert list((site.data / "runs").iterdir()) == []


def test_a_run_that_died_with_the_machine_is_interrupted_and_not_repeated(site, gated):
    id = start_and_hold(site, gated)
    os.kill(site.registry.runs.get(id).process, signal.SIGKILL)
    site.restart()
    assert site.finish(id).status == "interrupted"
    assert site.statuses(id) == {"S.a": "ok", "S.g": "interrupted"}
    assert len(site.registry.runs.newest(9)) == 1
    assert "Resume" in site.read(f"/runs/{id}")


def test_a_console_that_died_before_starting_a_run_has_not_lost_it(site, project):
    id = site.order(site.add(project, CHAIN))
    site.registry.runs.begin(id, site.clock())
    site.restart()
    assert site.finish(id).status == "ok"


def test_nor_has_one_that_died_while_handing_over_the_plan(site, project, monkeypatch):
    from etlx_console.process import RunProcess

    id, give = site.order(site.add(project, CHAIN)), RunProcess.give
    with monkeypatch.context() as patch:
        patch.setattr(RunProcess, "give", lambda process, plan: give(process, plan[:50]))
        site.console.supervisor.tick()
    site.restart()
    assert site.finish(id).status == "ok"


def test_force_stops_a_run_that_will_not_end(site, gated):
    id = start_and_hold(site, gated)
    site.post(f"/runs/{id}/cancel", force="yes")
    assert site.finish(id).status == "cancelled"


def test_events_survive_a_failed_write(site, project, monkeypatch):
    id = site.order(site.add(project, CHAIN))
    with monkeypatch.context() as patch:
        patch.setattr(site.registry.runs, "end", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            site.finish(id)
    assert (site.finish(id).status, site.statuses(id)) == ("ok", {"S.a": "ok", "S.b": "ok"})


def test_a_count_too_large_to_keep_does_not_jam_the_queue(site, project):
    huge = item("a", load_sql="CREATE TABLE a (x INT)", rows_sql=f"SELECT {10**30} AS nrows")
    run = site.run(site.add(project, etl(huge)), "rows")
    assert (run.status, run.rows) == ("ok", None)


def test_variables_reach_the_run_and_no_page(site, project):
    secret = "made-up-o'value"
    steps = {"a": "CREATE TABLE a AS SELECT '@ENV.PW' AS x", "b": "SELECT error('login @ENV.PW')"}
    id = site.add(project, etl(**steps), in_folder=True)
    refused = site.run(id)
    assert refused.status == "refused"
    assert "PW is not set" in site.read(f"/runs/{refused.id}")
    assert "letters" in site.refusal(f"/pipelines/{id}/variables", name="A=B", value="x")
    site.post(f"/pipelines/{id}/variables", name="PW", value=secret)
    run = site.run(id)
    assert project.query("FROM a") == [(secret,)]
    assert "login ***" in run.message
    own = ("", "/item", "/runs", "/settings", "/edit", "/versions/1")
    for path in (f"/runs/{run.id}", *(f"/pipelines/{id}{end}" for end in own)):
        assert "made-up" not in site.read(path, node="S.b"), path
    site.post(f"/pipelines/{id}/variables/unset", name="PW")
    assert site.registry.pipelines.variables(id) == {}


def test_a_password_in_a_project_folder_is_masked(site, project):
    attach = "ATTACH 'e.duckdb' AS e (ENCRYPTION_KEY 'made-up-word')"
    text = section("S", item("a", load_before_sql=attach, load_sql="SELECT 1"), runs_as="ETL")
    project.write("pipeline.md", text)
    id = site.save_anyway("/pipelines/new", name="p", folder=project.root, **{"from": "folder"})
    project.write("pipeline.md", text.replace("word", "other"))
    site.post(f"/pipelines/{id}/edit", base=1)
    for end in ("/item", "/versions/1", "/versions/1/sql", "/versions/2"):
        page = site.read(f"/pipelines/{id}{end}", node="S.a")
        assert ("ENCRYPTION_KEY" in page, "made-up" in page) == (True, False), end
