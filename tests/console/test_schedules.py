import pytest

from support import etl

pytestmark = pytest.mark.extra


@pytest.fixture
def add_job(site, project):
    pipeline = site.add(project, etl(a="CREATE TABLE a AS SELECT 1"))

    def add_job(cron, zone="UTC", status=303, **more):
        form = {"cron": cron, "zone": zone, "target": "all", "days_back": 1} | more
        return site.refusal(f"/pipelines/{pipeline}/jobs/new", status, **form)

    return add_job


def tick(site, time=None):
    """Then let every queued run succeed at once. Returns all runs, oldest first."""
    from etlx_console.registry.runs import Ending

    if time:
        site.clock.set(time)
    site.console.scheduler.tick()
    for run in site.registry.runs.active():
        site.registry.runs.end(run, Ending("ok"))
    return history(site)


def history(site):
    return [f"{run.due_at:%m-%d %H:%M} {run.status}" for run in site.registry.runs.newest(999)][
        ::-1
    ]


def pass_hours(site, hours):
    for _ in range(hours * 6):
        site.clock.advance(minutes=10)
        tick(site)
    return history(site)


def test_a_time_is_taken_once_across_restarts(site, add_job):
    add_job("0 6 * * *")
    assert tick(site, "2024-05-16 05:59:59") == []
    site.clock.set("2024-05-16 06:00")
    site.console.scheduler.tick()
    site.restart()
    site.console.scheduler.tick()
    assert history(site) == ["05-16 06:00 queued"]
    assert site.finish(1).status == "ok"
    site.restart()
    assert tick(site, "2024-05-16 06:00:30") == ["05-16 06:00 ok"]


def test_after_a_long_stop_the_latest_time_runs_and_the_rest_are_missed(site, add_job):
    add_job("0 6 * * *")
    runs = tick(site, "2024-05-18 09:00")
    assert runs == ["05-16 06:00 missed", "05-18 06:00 ok"]
    assert "was not running" in site.read("/runs", show="failures")
    assert "2024-05-15 missed Run it now 2024-05-16 missed Run it now" in site.read("/runs/1")
    made_up = site.registry.runs.get(site.create("/runs/1/repeat", date="2024-05-16"))
    assert (str(made_up.date), made_up.status) == ("2024-05-16", "queued")


def test_decades_of_missed_minutes_are_one_row_with_the_last_dates(site, add_job):
    add_job("* * * * *")
    assert tick(site, "2074-01-01 12:00:30") == ["05-16 05:01 missed", "01-01 12:00 ok"]
    stretch = site.registry.runs.get(1).stretch
    assert f"{stretch.until:%Y-%m-%d %H:%M}" == "2074-01-01 11:59"
    assert (len(stretch.dates), str(stretch.dates[-1])) == (100, "2073-12-31")


def test_a_clock_set_back_into_a_missed_stretch_shortens_it(site, add_job):
    add_job("0 6 * * *")
    tick(site, "2024-05-20 07:00")
    tick(site, "2024-05-17 07:00")
    assert [str(day) for day in site.registry.runs.get(1).dates] == ["2024-05-15", "2024-05-16"]
    assert tick(site, "2024-05-18 06:00")[-1] == "05-18 06:00 ok"


def test_a_clock_set_back_repeats_nothing(site, add_job):
    add_job("0 * * * *")
    pass_hours(site, 2)
    tick(site, "2024-05-16 05:30")
    assert pass_hours(site, 3) == ["05-16 06:00 ok", "05-16 07:00 ok", "05-16 08:00 ok"]


def test_a_clock_that_was_wrongly_ahead_does_not_silence_a_job(site, add_job):
    add_job("0 6 * * *")
    tick(site, "2024-06-01 07:00")
    assert tick(site, "2024-05-16 05:10") == ["06-01 06:00 ok"]
    assert tick(site, "2024-05-16 06:00") == ["06-01 06:00 ok", "05-16 06:00 ok"]


@pytest.mark.parametrize(
    ("cron", "start", "times"),
    [
        # New York has no 02:30 on this day, and 01:30 twice on the other.
        ("30 2 * * *", "2024-03-10 05:00", ["03-10 07:00"]),
        ("30 1 * * *", "2024-11-03 04:00", ["11-03 05:30"]),
        ("30 1 * * *", "2024-11-03 06:10", []),
        ("30 * * * *", "2024-11-03 05:00", ["11-03 05:30", "11-03 06:30", "11-03 07:30"]),
    ],
)
def test_daylight_saving(site, add_job, cron, start, times):
    site.clock.set(start)
    add_job(cron, "America/New_York")
    assert pass_hours(site, 3) == [f"{time} ok" for time in times]


@pytest.mark.parametrize(
    ("cron", "start", "loaded"),
    [
        ("30 2 * * *", "2024-03-09 12:00", ["03-09", "03-10"]),
        ("30 1 * * *", "2024-11-02 12:00", ["11-02", "11-03"]),
    ],
)
def test_across_a_change_of_clocks_each_date_is_loaded_once(site, project, cron, start, loaded):
    append = "CREATE TABLE IF NOT EXISTS t (day TEXT); INSERT INTO t VALUES ('{MM-DD}')"
    site.add(project, etl(a=append), in_folder=True)
    site.clock.set(start)
    site.post(
        "/pipelines/1/jobs/new", cron=cron, zone="America/New_York", target="all", days_back=1
    )
    for _ in range(2 * 48):
        site.clock.advance(minutes=30)
        site.console.scheduler.tick()
        site.work_until(lambda: not site.registry.runs.active())
    assert [day for (day,) in project.query("FROM t")] == loaded
    assert [run.status for run in site.registry.runs.newest(9)] == ["ok", "ok"]


def test_the_run_date_is_reckoned_in_the_jobs_zone(site, add_job):
    add_job("@daily", " asia/tokyo ", days_back=0)
    assert "Fri 17 May 2024, 00:00 JST for 2024-05-17" in site.read("/jobs")
    tick(site, "2024-05-16 15:00")
    assert str(site.registry.runs.get(1).date) == "2024-05-17"


def test_behind_a_slow_run_one_waits_for_each_date(site, add_job):
    add_job("0 6,12,15,18 * * *")
    for time in ("16 06:00", "16 12:00", "16 15:00", "16 18:00", "17 06:00"):
        site.clock.set(f"2024-05-{time}")
        site.console.scheduler.tick()
        site.registry.runs.begin(1, site.clock())
    assert [run.split()[-1] for run in history(site)] == ["running", "queued", "missed", "queued"]
    assert site.registry.runs.get(3).stretch.until.hour == 18


def test_a_pause_is_not_made_up_for(site, add_job):
    add_job("0 6 * * *")
    site.post("/jobs/1/pause")
    assert tick(site, "2024-05-18 07:00") == []
    site.post("/jobs/1/unpause")
    assert tick(site) == []
    assert tick(site, "2024-05-19 06:00") == ["05-19 06:00 ok"]
    site.post("/jobs/1/delete", confirmed="yes")
    assert tick(site, "2024-05-20 06:00") == ["05-19 06:00 ok"]


def test_two_edits_of_a_job(site, add_job):
    add_job("0 6 * * *")
    form = {"zone": "UTC", "target": "item:S.a", "days_back": 1, "revision": 1}
    site.post("/jobs/1", cron="0 7 * * *", **form)
    assert "Someone changed" in site.refusal("/jobs/1", 409, cron="0 8 * * *", **form)
    assert "At 07:00 every day" in site.read("/jobs/1")


def test_a_job_whose_item_is_gone_says_so(site, add_job):
    add_job("0 6 * * *", target="item:S.a")
    edit = {"source": etl(b="SELECT 1"), "base": 1}
    assert "A job runs S.a, which this" in site.refusal("/pipelines/1/edit", 409, **edit)
    site.save_anyway("/pipelines/1/edit", **edit)
    site.clock.set("2024-05-16 06:00")
    site.console.scheduler.tick()
    run = site.finish(1)
    assert (run.status, run.message) == ("refused", "The pipeline has no item “S.a”.")
    assert "S.a is gone" in site.read("/jobs/1")


def test_wrong_schedules_are_explained(site, add_job):
    assert "five fields" in add_job("0 0 6 * * *", status=422)
    assert "Bad minute" in add_job("60 * * * *", status=422)
    assert "never comes" in add_job("0 0 */31 2 1#5", status=422)
    assert "not a time zone" in add_job("0 6 * * *", "../UTC", status=422)
    assert "0 to 366" in add_job("0 6 * * *", days_back=10**9, status=422)
    assert site.registry.jobs.all() == []
