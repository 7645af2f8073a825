"""What the tests of the console's states and questions share."""

import re

DAY = "2024-05-15"
TABLE = "CREATE TABLE IF NOT EXISTS t (day TEXT); "
APPEND = TABLE + "INSERT INTO t VALUES ('{YYYY-MM-DD}')"
QUESTION = "Load this date twice?"


def states(site, date=DAY):
    """As the page shows them, once the runtime has said what is stale."""
    site.read("/pipelines/1", date=date)
    site.console.staleness.tick()
    page = site.client.get("/pipelines/1", query_string={"date": date}).text
    return dict(re.findall(r'data-item="S\.(\w+)" data-status="(\w*)"', page))


def asks(site, target="all", date=DAY):
    """Whether a run would be asked about. If not, it is cancelled before it starts."""
    form = {"target": target, "date": date, "version": site.registry.pipelines.get(1).version}
    response = site.client.post("/pipelines/1/run", data=form)
    if response.status_code == 303:
        site.post(f"{response.location}/cancel")
        return False
    assert QUESTION in response.text
    return True
