"""The plan as OpenLineage events: catalogs build lineage only from runs, so each node gets one."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime

from etlx_plan.openlineage.events import Events, Json
from etlx_plan.openlineage.names import Names
from etlx_plan.plan import Node, Plan


def plan_events(
    plan: Plan,
    nodes: Iterable[Node],
    *,
    time: datetime,
    namespace: str | None,
    stores: Mapping[str, str],
) -> Iterator[Json]:
    events = Events(plan, Names(plan, stores, environment={}), namespace)
    moment = time.astimezone(UTC).isoformat().replace("+00:00", "Z")
    for node in nodes:
        yield events.event(node, "COMPLETE", time=moment, tags={"etlx_lineage": "compile-time"})
