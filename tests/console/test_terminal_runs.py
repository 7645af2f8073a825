"""Runs that the console did not start, in a project folder."""

import pytest

from console_state import APPEND, DAY, asks, states
from support import etl, item

pytestmark = pytest.mark.extra

LATE = "CREATE OR REPLACE TABLE u AS FROM 'late.csv'"


def noticed(site, date=DAY):
    site.console.terminal_runs.tick()
    return states(site, date)


def test_a_run_and_a_drop_from_a_terminal_set_the_state(site, project):
    site.add(project, etl(t=APPEND), in_folder=True)
    project.run(date_from="2024-05-14", date_to=DAY)
    assert (asks(site), asks(site, date="2024-05-16")) == (True, False)
    assert states(site) == states(site, "2024-05-14") == {"t": "ok"}
    page = site.read("/runs/2")
    assert ("Run from a terminal" in page, "Run again" in page) == (True, False)

    project.run(date=DAY, drop=True, all_items=True)
    assert noticed(site) == {"t": "dropped"}
    assert not asks(site)


def test_a_run_that_is_resumed_from_a_terminal_is_finished(site, project):
    site.add(project, etl(t=APPEND, u=LATE), in_folder=True)
    site.run(1)
    project.write("late.csv", "n\n7\n")
    project.run(resume=True)
    assert noticed(site) == {"t": "ok", "u": "ok"}
    assert "Finished by #2" in site.read("/runs/1")

    site.restart()
    site.console.terminal_runs.tick()
    assert [run.id for run in site.registry.runs.newest(9)] == [2, 1]


def test_resume_leaves_out_what_a_terminal_has_done_since(site, project):
    load = APPEND.replace("VALUES ('{YYYY-MM-DD}')", "FROM 'late.csv'")
    site.add(project, etl(t=load, u=LATE), in_folder=True)
    site.run(1)
    project.write("late.csv", "n\n7\n")
    project.run(date=DAY, only="t")
    assert site.statuses(site.finish(site.create("/runs/1/resume")).id) == {"S.u": "ok"}
    assert project.query("FROM t") == [("7",)]


def test_a_waiting_run_does_not_repeat_what_a_terminal_did_meanwhile(site, project):
    site.add(project, etl(t=APPEND), in_folder=True)
    waiting = site.order(1)
    project.run(date=DAY)
    assert "from a terminal, came first" in site.finish(waiting).message
    assert project.query("FROM t") == [(DAY,)]


def test_another_store_and_some_of_the_steps_leave_an_item_undone(site, project):
    two_steps = item("a", extract_sql=APPEND, load_sql=LATE)
    site.add(project, etl(two_steps), in_folder=True)
    project.run(date="2024-05-16", steps="extract")
    project.run(etl(a=APPEND, connection="duckdb:dev.duckdb"), date=DAY)
    assert (noticed(site), states(site, "2024-05-16")) == ({"a": ""}, {"a": "blocked"})
    assert (asks(site), asks(site, date="2024-05-16")) == (False, True)


def test_a_folder_that_was_added_twice_shares_the_question_and_not_the_runs(site, project):
    for name in "pq":
        site.add(project, etl(t=APPEND), name, in_folder=True)
    site.run(2)
    assert asks(site)
    assert site.registry.runs.newest(9, pipeline=1) == []
