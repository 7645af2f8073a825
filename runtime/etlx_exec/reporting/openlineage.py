"""Send a run's events to an OpenLineage catalog, from a thread, so that no step waits for it."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING

from msgspec.structs import replace

from etlx_exec.call import parse_date
from etlx_exec.scheduling.run import Listener
from etlx_plan.events import Event, NodeEnded, NodeStarted, RunStarted
from etlx_plan.openlineage.events import Events, Json
from etlx_plan.openlineage.names import MAPPING_VARIABLE, Names, read_mapping
from etlx_plan.plan import Plan

if TYPE_CHECKING:
    from openlineage.client import OpenLineageClient
    from openlineage.client.event_v2 import RunEvent

WAIT_VARIABLE = "ETLX_OPENLINEAGE_WAIT"
# How long to wait at the end of a run, in seconds: in total, and for any one response.
_LONGEST_WAIT, _RESPONSE_WAIT = 10.0, 2.0

_log = logging.getLogger(__name__)


@contextmanager
def reporting(plan: Plan) -> Iterator[Listener]:
    """A listener for the runs of a plan. Whatever goes wrong with the catalog is one warning."""
    try:
        waits = _waits()
        sender = _Sender(_Translator(plan), _client())
    except ValueError as error:
        _log.warning("warning: no OpenLineage events are sent: %s", error)
        sender = None
    if sender is None:
        yield lambda event: None
        return
    try:
        yield sender.add
    finally:
        if trouble := sender.finish(*waits):
            _log.warning("warning: %s", trouble)


class _Translator:
    def __init__(self, plan: Plan) -> None:
        environment = dict(os.environ)
        names = Names(plan, read_mapping(environment.get(MAPPING_VARIABLE, "")), environment)
        self._events = Events(plan, names, environment.get("OPENLINEAGE_NAMESPACE"))
        self._nodes = {node.id: node for node in plan.nodes}

    def translate(self, date: str, start: NodeStarted, end: NodeEnded | None) -> Json:
        node = self._nodes[start.node]
        status = end.status if end else None
        if status == "skipped":
            node = replace(node, reads=(), writes=())
        return self._events.event(
            node,
            "START" if end is None else "FAIL" if status == "failed" else "COMPLETE",
            time=(end or start).at,
            # A resumed run keeps its id.
            run=f"{start.run_id} {start.at}",
            tags={"etlx_run_id": start.run_id} | ({"etlx_status": status} if status else {}),
            date=f"{parse_date(node.date or date):%Y-%m-%dT%H:%M:%S}Z",
            # The later lines may show rows of data.
            error=end.message.partition("\n")[0] if end and status == "failed" else "",
            rows=end.rows if end and status != "failed" else None,
            validations=end.validations if end else (),
        )


class _Sender:
    def __init__(self, translator: _Translator, client: "OpenLineageClient") -> None:
        self._translator = translator
        self._client = client
        self._queue: SimpleQueue[tuple[str, NodeStarted, NodeEnded | None] | None] = SimpleQueue()
        self._date = ""
        self._started: dict[str, NodeStarted] = {}
        self._added = self._delivered = 0
        self._cause = ""
        self._sending_since: float | None = None
        self._abandoned = False
        self._thread = threading.Thread(target=self._send_all, daemon=True)
        self._thread.start()

    def add(self, event: Event) -> None:
        match event:
            case RunStarted():
                self._date = event.date
            case NodeStarted():
                self._started[event.node] = event
                self._put(event, None)
            case NodeEnded() if event.node in self._started:
                self._put(self._started.pop(event.node), event)

    def finish(self, longest: float, per_response: float) -> str:
        """Wait while the catalog keeps answering, and say what it did not get."""
        self._queue.put(None)
        deadline = time.monotonic() + longest
        while self._thread.is_alive() and (now := time.monotonic()) < deadline:
            if now - (self._sending_since or now) > per_response:
                break
            self._thread.join(0.05)
        self._abandoned = True
        if lost := self._added - self._delivered:
            cause = self._cause or f"it did not answer in time ({WAIT_VARIABLE} sets how long)"
            return f"the OpenLineage catalog did not take {lost} of {self._added} events: {cause}"
        return ""

    def _put(self, start: NodeStarted, end: NodeEnded | None) -> None:
        self._added += 1
        self._queue.put((self._date, start, end))

    def _send_all(self) -> None:
        while (entry := self._queue.get()) and not self._abandoned:
            self._sending_since = time.monotonic()
            try:
                self._client.emit(_for_client(self._translator.translate(*entry)))
                self._delivered += 1
            except Exception as error:
                # The message is left out: it holds the URL, which may hold a password.
                status = getattr(getattr(error, "response", None), "status_code", None)
                self._cause = f"HTTP status {status}" if status else type(error).__name__
            self._sending_since = None
        with suppress(Exception):
            self._client.close()


def _waits() -> tuple[float, float]:
    if not (seconds := os.environ.get(WAIT_VARIABLE)):
        return _LONGEST_WAIT, _RESPONSE_WAIT
    if not seconds.replace(".", "", 1).isdecimal():
        raise ValueError(f"{WAIT_VARIABLE} is not a number of seconds")
    return float(seconds), float(seconds)


def _client() -> "OpenLineageClient":
    before = set(os.environ)
    try:
        from openlineage.client import OpenLineageClient

        return OpenLineageClient()
    except ImportError:
        raise ValueError("run `pip install 'etlxc[openlineage]'`") from None
    except Exception:
        raise ValueError("OPENLINEAGE_URL, or another setting of the client, is invalid") from None
    finally:
        # The client copies its settings into new environment variables. Remove those.
        for name in os.environ.keys() - before:
            del os.environ[name]


def _for_client(event: Json) -> "RunEvent":
    from openlineage.client import event_v2 as ol
    from openlineage.client.facet_v2 import tags_job, tags_run

    run, job = event["run"], event["job"]
    # The client adds tags of its own, so it needs these two facets in its own types.
    for owner, facet, tag in (
        (run, tags_run.TagsRunFacet, tags_run.TagsRunFacetFields),
        (job, tags_job.TagsJobFacet, tags_job.TagsJobFacetFields),
    ):
        if ours := owner["facets"].get("tags"):
            tags: list[object] = [tag(**each) for each in ours["tags"]]
            owner["facets"]["tags"] = facet(tags, producer=event["producer"])  # type: ignore[arg-type]
    return ol.RunEvent(
        eventType=ol.RunState(event["eventType"]),
        eventTime=event["eventTime"],
        producer=event["producer"],
        run=ol.Run(**run),
        job=ol.Job(**job),
        inputs=[ol.InputDataset(**dataset) for dataset in event["inputs"]],
        outputs=[ol.OutputDataset(**dataset) for dataset in event["outputs"]],
    )
