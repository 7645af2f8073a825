"""Every page shows one state, and asks before harm. Runs move only when the test says so."""

from urllib.parse import urljoin

import pytest

from browser import chromium, expect, page  # noqa: F401
from console_browser import address, field, follow, press, row, tab  # noqa: F401
from support import etl, item, section

# ruff: noqa: F811
pytestmark = pytest.mark.extra

APPEND = "CREATE TABLE IF NOT EXISTS t (day TEXT); INSERT INTO t VALUES ('{YYYY-MM-DD}')"
# It fails until the test writes the file.
COPY = "CREATE OR REPLACE TABLE c AS FROM t, 'late.csv'"
OTHER = "CREATE OR REPLACE TABLE o AS SELECT 1 AS x"
WORKFLOW = "/pipelines/1?date=2024-05-15"


def visit(tab, path):
    tab.goto(urljoin(tab.url, path))


def run_by(site, tab, button):
    """Press a button that queues a run, and let the run end."""
    with tab.expect_response(lambda response: response.status == 303):
        press(tab, button)
    return site.finish(site.registry.runs.newest(1)[0].id)


def add_job(site, cron, target="all"):
    site.post("/pipelines/1/jobs/new", cron=cron, zone="UTC", target=target, days_back=1)


def pass_time(site, time):
    site.clock.set(time)
    site.console.scheduler.tick()
    site.work_until(lambda: not site.registry.runs.active())


def next_step(tab):
    return tab.get_by_role("button", name="step")


def test_a_failure_outlasts_a_single_item_and_resume_finishes_it(tab, site, project):
    site.add(project, etl(a=APPEND, c=COPY, o=OTHER), in_folder=True)
    site.run(1)
    assert site.run(1, target="item:S.o").status == "ok"
    visit(tab, "/")
    expect(tab.locator("tbody")).to_contain_text("failed S.c in #1")

    visit(tab, "/runs/1")
    press(tab, "Run again")
    expect(tab.get_by_role("dialog")).to_contain_text("S.a appends to t, and run #1 did so")
    press(tab, "Go back")
    expect(tab.get_by_role("button", name="Resume")).to_be_visible()

    project.write("late.csv", "n\n1\n")
    visit(tab, WORKFLOW)
    assert site.statuses(run_by(site, tab, "Resume #1").id) == {"S.c": "ok"}
    assert project.query("FROM c") == [("2024-05-15", 1)]
    expect(next_step(tab)).to_have_text("No step left")
    assert "Finished by #3" in site.read("/runs/1")
    assert "Resume" not in site.read("/runs/1")
    assert "succeeded #3" in site.read("/")


def test_missed_times_share_a_row_and_a_date_is_made_up_once(tab, site, project):
    site.add(project, etl(a=APPEND, c=COPY), in_folder=True)
    site.clock.set("2024-05-15 20:00")
    add_job(site, "*/5 * * * *", "item:S.a")
    site.run(1, target="item:S.c")
    pass_time(site, "2024-05-16 02:00")
    visit(tab, "/runs?show=failures")
    expect(tab.locator("tbody tr")).to_have_count(2)
    expect(tab.locator("#run-1")).to_contain_text("failed")
    expect(tab.locator("#run-2")).to_contain_text("2024-05-14 to 2024-05-15")

    visit(tab, "/runs/2")
    expect(tab.locator("#date-2024-05-15")).to_contain_text("made up by #3")
    run_by(site, tab, "Run it now")
    expect(tab.get_by_role("heading", level=1)).to_contain_text("#4")
    tab.go_back()
    expect(tab.locator("#date-2024-05-14")).to_contain_text("made up by #4")
    expect(tab.get_by_role("button", name="Run it now")).to_have_count(0)
    assert "made up #2" in site.read("/pipelines/1/runs")
    # A tab that still shows the button.
    assert "Load this date twice?" in site.refusal("/runs/2/repeat", 409, date="2024-05-14")
    assert project.query("FROM t ORDER BY day") == [("2024-05-14",), ("2024-05-15",)]


def test_after_a_clean_and_a_load_the_rule_and_the_readers_come_next(tab, site, project):
    load = item(
        "t",
        load_sql=APPEND + "; INSERT INTO t VALUES ('bad')",
        clean_sql="DELETE FROM t WHERE day IN ('{YYYY-MM-DD}', 'bad')",
    )
    rule = item(
        "good",
        query="SELECT count(*) FROM t WHERE day = 'bad'",
        fix_quality_err="DELETE FROM t WHERE day = 'bad'",
    )
    rules = section("Q", rule, runs_as="DATA_QUALITY", connection="duckdb:w.duckdb")
    reader = etl(r="CREATE OR REPLACE TABLE r AS FROM t").replace("# S", "# R", 1)
    site.add(project, etl(load) + rules + reader, in_folder=True)
    site.run(1)
    visit(tab, WORKFLOW)
    field(tab, "More for S.t").click()
    press(tab, "Clean…")
    expect(tab.locator("pre")).to_contain_text("DELETE FROM t WHERE day IN ('2024-05-15', 'bad')")
    run_by(site, tab, "Clean 1 item")

    visit(tab, WORKFLOW)
    expect(row(tab, "S.t")).to_contain_text("cleaned")
    run_by(site, tab, "Next step: t")
    expect(row(tab, "Q.good")).to_contain_text("out of date")
    expect(row(tab, "R.r")).to_contain_text("S.t was cleaned after it, in run #2")
    assert "out of date" in site.read("/")
    run_by(site, tab, "Next step: good")
    run_by(site, tab, "Next step: r")
    expect(row(tab, "R.r")).to_contain_text("up to date")
    expect(next_step(tab)).to_have_text("No step left")
    assert project.query("FROM t") == [("2024-05-15",)]


def test_a_refused_load_stays_failed_after_a_count_and_can_be_passed_over(tab, site, project):
    check = {"type": "throw_if_not_empty", "sql": "FROM t", "msg": "It is loaded already."}
    load = item("t", load_sql=APPEND, load_validation=[check])
    site.add(project, etl(load, o=OTHER), in_folder=True)
    project.query("CREATE TABLE t AS SELECT 'x' AS day")
    site.run(1, target="item:S.t")
    visit(tab, "/pipelines/1/item?node=S.t&date=2024-05-15")
    field(tab, "More for S.t").click()
    run_by(site, tab, "Count rows")
    result = tab.get_by_role("region", name="Result")
    for words in ("1 rowcounted", "failed", "It is loaded already."):
        expect(result).to_contain_text(words)

    visit(tab, WORKFLOW)
    expect(row(tab, "S.t")).to_contain_text("failed")
    follow(tab, "Pass over")
    run_by(site, tab, "Next step: o")
    expect(next_step(tab)).to_have_text("No step left")


def test_a_second_tab_is_asked_and_can_leave_the_append_out(tab, site, project):
    site.add(project, etl(a=APPEND, o=OTHER), in_folder=True)
    visit(tab, WORKFLOW)
    with tab.context.new_page() as second:
        second.route("**/changes", lambda route: route.abort())
        second.goto(tab.url)
        run_by(site, tab, "Next step: a")
        press(second, "Next step: a")
        expect(second.get_by_role("dialog")).to_contain_text("Load this date twice?")
    press(tab, "Run all")
    run = run_by(site, tab, "Leave it as it is")
    assert site.statuses(run.id) == {"S.a": "skipped", "S.o": "ok"}
    expect(row(tab, "S.a")).to_contain_text("Left as it is")
    assert project.query("FROM t") == [("2024-05-15",)]


def test_pausing_a_job_cancels_its_queued_run_and_deleting_it_asks(tab, site, project):
    site.add(project, etl(o=OTHER))
    add_job(site, "0 6 * * SAT-SUN")
    site.clock.set("2024-05-19 06:00")
    site.console.scheduler.tick()
    visit(tab, "/jobs")
    expect(tab.locator("#job-1")).to_contain_text("At 06:00 on Saturday and Sunday")
    expect(tab.locator("#job-1")).to_contain_text("queued")
    press(tab, "Pause")
    expect(tab.locator("#job-1")).to_contain_text("cancelled")
    site.console.supervisor.tick()
    assert [run.started_at for run in site.registry.runs.newest(9)] == [None, None]

    follow(tab, "Edit")
    press(tab, "Delete the job")
    expect(tab.get_by_role("dialog")).to_contain_text("Delete this job?")
    assert site.registry.jobs.all()
    press(tab, "Delete it")
    expect(tab.locator("main")).to_contain_text("No jobs yet")


def test_a_breaking_change_is_shown_before_it_is_in_use(tab, site, project):
    text = etl(a="CREATE OR REPLACE TABLE a AS SELECT 1 AS x, 2 AS y, 3 AS z")
    site.add(project, text)
    visit(tab, "/pipelines/1/edit")
    field(tab, "Markdown").fill(text.replace(", 2 AS y", ""))
    press(tab, "Save")
    expect(tab.locator("#findings")).to_contain_text("column y of a is gone")
    field(tab, "Markdown").fill(text.replace(", 3 AS z", ""))
    press(tab, "Save anyway")
    expect(tab.locator("#findings")).to_contain_text("column z of a is gone")
    assert site.registry.pipelines.get(1).version == 1
    press(tab, "Save anyway")
    expect(tab.get_by_role("heading", level=1)).to_have_text("Version 2 in use")


def test_settings_fit_a_phone_and_keep_a_password(tab, site, project):
    site.add(project, etl(a="SELECT '@ENV.THE_WAREHOUSES_READ_ONLY_PASSWORD', '@ENV.PW'"))
    site.post("/pipelines/1/variables", name="PW", value="made-up")
    tab.set_viewport_size({"width": 340, "height": 700})
    visit(tab, "/pipelines/1/settings")
    assert tab.evaluate("document.documentElement.scrollWidth") == 340
    field(tab, "Variable").fill("PW")
    press(tab, "Set")
    expect(tab.get_by_role("alert")).to_contain_text("PW keeps its value")
    assert site.registry.pipelines.variables(1) == {"PW": "made-up"}
