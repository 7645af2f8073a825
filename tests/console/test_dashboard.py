import re

import pytest

from etlx_console.registry.runs import Ending, Order
from support import etl

pytestmark = pytest.mark.extra


@pytest.fixture
def record(site, project):
    id = site.add(project, etl(a="SELECT 1"))

    def record(*ending):
        order = Order(pipeline=id, version=1, mode="run", target="all", date=site.clock().date())
        runs = site.registry.runs
        runs.end(runs.get(runs.add(order, site.clock())), Ending(*ending))

    return record


def test_figures_and_plots(site, record):
    record("ok", "", 30, 1000)
    record("failed", "S.a: no luck", 120, None)
    record("warned", "", 90, 4000)
    page = site.read("/pipelines/1/runs")
    assert (
        "runs3 Succeeded2 Failed, interrupted or missed1 Median duration of a success1 min" in page
    )
    assert "Duration 2 min1 min 30 s1 min30 s0" in page
    heights = re.findall(r'<rect .* height="([\d.]+)%"', site.client.get("/runs").text)
    assert list(map(float, heights)) == [25, 100, 75, 25, 1.5, 100]


def test_failures_and_older_runs(site, record):
    record("failed", "S.a: no luck")
    for _ in range(25):
        record("ok", "", 0, 0)
    assert "Older runs" in site.read("/runs")
    assert "no luck" not in site.read("/runs")
    assert "no luck" in site.read("/runs", before=2)
    assert re.findall(r"#(\d+) Run", site.read("/runs", show="failures")) == ["1"]


def test_the_stamp_changes_only_when_something_has(site, record):
    before = site.read("/changes")
    site.console.scheduler.tick()
    site.console.supervisor.tick()
    assert site.read("/changes") == before
    record("ok")
    assert site.read("/changes") != before


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.0123, "12 ms"), (0.9999, "1 s"), (59.96, "1 min"), (610, "10 min 10 s"), (7200, "2 h")],
)
def test_durations(seconds, text):
    pytest.importorskip("cronsim")
    from etlx_console.web.formats import duration

    assert duration(seconds) == text
