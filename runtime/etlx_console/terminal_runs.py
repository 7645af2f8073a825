"""Record the runs that people start from a terminal in a project folder, as if they were ours."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from etlx_console import tools
from etlx_console.errors import NotFound, Refused
from etlx_console.plans import Workflow, Workflows
from etlx_console.recording import Recording
from etlx_console.registry import Registry
from etlx_console.registry.pipelines import Pipeline
from etlx_console.registry.runs import Order
from etlx_console.targets import EVERYTHING
from etlx_console.tools import PastRun
from etlx_plan.events import Event, NodeEnded, NodeStarted, RunStarted, StepEnded

# Reading the history takes a process, so a run that goes on is looked at only this often.
_SECONDS_BETWEEN_LOOKS = 2
_VANISHED = "Its process ended before the run did."


class TerminalRuns:
    """Runs count in the order of their ids, so call `catch_up` before one is queued or started."""

    def __init__(self, registry: Registry, workflows: Workflows) -> None:
        self._registry = registry
        self._workflows = workflows
        self._lock = threading.Lock()
        # By pipeline: its folder's stamp when all its runs were recorded, and when to look again.
        self._stamps: dict[int, tuple[int, ...]] = {}
        self._next_look: dict[int, float] = {}

    def tick(self) -> None:
        for pipeline in self._registry.pipelines.all():
            if time.monotonic() >= self._next_look.get(pipeline.id, 0):
                is_going = True
                with suppress(Refused, NotFound):  # Whoever asks for a run is told.
                    is_going = self.catch_up(pipeline)
                self._next_look[pipeline.id] = is_going * (
                    time.monotonic() + _SECONDS_BETWEEN_LOOKS
                )

    def catch_up(self, pipeline: Pipeline) -> bool:
        """Record the runs that have ended. Returns whether one is still going."""
        if not pipeline.folder:
            return False
        with self._lock:
            stamp = tools.history_stamp(Path(pipeline.folder))
            if stamp == self._stamps.get(pipeline.id, ()) or self._is_ours_now(pipeline):
                return False
            history = tools.history(Path(pipeline.folder))
            self._record_new(pipeline, history)
            if any(past.status == "running" for past in history):
                return True
            self._stamps[pipeline.id] = stamp
            return False

    def _is_ours_now(self, pipeline: Pipeline) -> bool:
        """The id of a run that the console has just started may not be recorded yet."""
        sharing = self._registry.pipelines.in_folder(pipeline.folder)
        return any(run.process for each in sharing for run in self._registry.runs.active(each.id))

    def _record_new(self, pipeline: Pipeline, history: list[PastRun]) -> None:
        runs = self._registry.runs
        known, of_others = runs.runtime_ids(pipeline.id), runs.started_by_others(pipeline)
        new: list[PastRun] = []
        for past in history:
            if past.mode == "rows" or past.run_id in of_others:
                continue
            if past.status != "running" and past.resumed >= known[past.run_id]:
                new.insert(0, past)
            if known[past.run_id]:
                break
        if not new:
            return
        starts = _by_start(tools.past_events(Path(pipeline.folder), [past.run_id for past in new]))
        workflow = self._workflows.latest(pipeline)
        for past in new:
            for events in starts[past.run_id][known[past.run_id] :]:
                self._record(workflow, past, events)

    def _record(self, workflow: Workflow, past: PastRun, events: list[Event]) -> None:
        start, *later = events
        assert isinstance(start, RunStarted)
        if not (items := _own_items(workflow, start, later)):
            return
        order = Order(
            pipeline=workflow.pipeline,
            version=workflow.version,
            mode=past.mode,
            target=EVERYTHING,
            date=past.day,
            items=items,
            from_terminal=True,
        )
        runs, began = self._registry.runs, datetime.fromisoformat(start.at)
        with self._registry.database.transaction():
            id = runs.add(order, began)
            assert id is not None
            runs.begin(id, began)
            run, recording = runs.get(id), Recording(self._registry, self._workflows)
            recording.add(run, replace(start, nodes=items))
            for event in _about(workflow, past, {*items}, later):
                recording.add(run, event)
            recording.close(runs.get(id), lost=_VANISHED)


def _by_start(events: list[Event]) -> dict[str, list[list[Event]]]:
    """By run: the events of its first start, and those of each time that it was resumed."""
    starts: dict[str, list[list[Event]]] = defaultdict(list)
    for event in events:
        if isinstance(event, RunStarted):
            starts[event.run_id].append([])
        starts[event.run_id][-1].append(event)
    return starts


def _own_items(workflow: Workflow, start: RunStarted, events: list[Event]) -> tuple[str, ...]:
    """Another document in the folder, or another `--var`, may write elsewhere under the same id."""
    began = {event.node: event.writes for event in events if isinstance(event, NodeStarted)}
    items = [id for id in start.nodes if id in workflow.nodes]
    elsewhere = {
        id for id in items if began.get(id) and {*began[id]}.isdisjoint(workflow.nodes[id].writes)
    }
    # Then nothing shows that a node which never began was this pipeline's.
    return tuple(id for id in items if not elsewhere or (began.get(id) and id not in elsewhere))


def _about(
    workflow: Workflow, past: PastRun, items: set[str], events: list[Event]
) -> Iterator[Event]:
    """The events that concern these items. One whose last step `--steps` left out is not done."""
    tried = {(event.node, event.step) for event in events if isinstance(event, StepEnded)}
    for event in events:
        if isinstance(event, NodeStarted | StepEnded | NodeEnded) and event.node not in items:
            continue
        if isinstance(event, NodeEnded) and past.mode == "run" and event.status == "ok":
            last = workflow.nodes[event.node].steps[-1].name
            if (event.node, last) not in tried:
                yield replace(event, status="blocked", message=f"Its step {last} was left out.")
                continue
        yield event
