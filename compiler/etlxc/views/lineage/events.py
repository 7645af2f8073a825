"""A plan as OpenLineage events. Catalogs learn only from runs, so each node is shown as one."""

import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

import orjson

from etlx_plan.openlineage.events import Events
from etlx_plan.openlineage.names import MAPPING_VARIABLE, Names, read_mapping
from etlx_plan.plan import Node, Plan


def as_json_lines(
    plan: Plan,
    nodes: Iterable[Node],
    time: str | None,
    namespace: str | None,
    stores: Sequence[str],
) -> Iterator[bytes]:
    """Takes the options of `etlxc lineage`, and raises ValueError at once if one is wrong."""
    builder = Events(plan, Names(plan, _mapping(plan, stores), environment={}), namespace)
    moment = _time(time).isoformat().replace("+00:00", "Z")
    tags = {"etlx_lineage": "compile-time"}
    jobs = (node for node in nodes if not node.is_gate)
    events = (builder.event(node, "COMPLETE", time=moment, tags=tags) for node in jobs)
    return (orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE) for event in events)


def _mapping(plan: Plan, pairs: Sequence[str]) -> dict[str, str]:
    mapping = read_mapping(os.environ.get(MAPPING_VARIABLE, ""))
    known = sorted({dataset.store for dataset in plan.datasets if dataset.kind != "file"})
    for pair in pairs:
        store, _, address = pair.rpartition("=")
        if store not in known or not address:
            listed = ", ".join(f"`{each}`" for each in known) or "none"
            raise ValueError(f"--store takes ID=ADDRESS, and the plan's stores are: {listed}")
        mapping[store] = address
    return mapping


def _time(given: str | None) -> datetime:
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    try:
        if given:
            moment = datetime.fromisoformat(given)
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
        return datetime.fromtimestamp(int(epoch), UTC) if epoch else datetime.now(UTC)
    except (ValueError, OverflowError, OSError) as error:
        wanted = "a time such as 2025-01-31T12:00:00Z" if given else "a whole number of seconds"
        raise ValueError(f"{'--time' if given else 'SOURCE_DATE_EPOCH'} takes {wanted}") from error
