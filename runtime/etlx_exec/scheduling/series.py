"""The runs of one call: one for each date, oldest first, stopping at the first failure."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from etlx_exec.call import Call, yesterday
from etlx_exec.executor import Executor, RunFacts
from etlx_exec.freshness.deferral import needed_only_at_the_end
from etlx_exec.scheduling.revision import inherited_marks, revise
from etlx_exec.scheduling.run import Listener, RunContext
from etlx_exec.scheduling.scheduler import Scheduler
from etlx_exec.scheduling.selection import check_one_file_user, select
from etlx_exec.state import failures, folder, resume
from etlx_exec.state.journal import FORMAT, Entry, Header, Journal, free_numbers
from etlx_exec.state.marks import Mark
from etlx_exec.state.resume import LastRun
from etlx_exec.stopping import Stop
from etlx_plan.events import Event, NodeEnded, RunEnded
from etlx_plan.graph import nodes_in_order
from etlx_plan.plan import Node, Plan

if TYPE_CHECKING:
    from etlx_exec.freshness.tracker import Tracker


@dataclass(frozen=True)
class RunResult:
    # The nodes of the last date that ran, in the order in which they ended.
    nodes: dict[str, NodeEnded]
    # One for each date that ran.
    runs: tuple[RunEnded, ...]
    # In an environment: what was not done, because it would have reached outside.
    held_back: tuple[str, ...] = ()

    @property
    def exit_status(self) -> int:
        return 0 if all(run.status == "ok" for run in self.runs) else 1


class Series:
    """Call `begin` or `resume`, which change nothing, and then `run`."""

    def __init__(self, plan: Plan, stop: Stop, retry_pause: float, *, stored: bool) -> None:
        self.stop = stop
        # The nodes that have work to do, on any of the dates.
        self.nodes: list[Node] = []
        self.listeners: list[Listener] = []
        self._plan = plan
        self._retry_pause = retry_pause
        self._stored = stored
        self.call = Call()
        self._last: LastRun | None = None
        # For `--changed-since`, each new journal starts with the old plan's marks, then these.
        self._inherited: tuple[Mark, ...] = ()
        self._opening: list[Entry] = []
        # What `--resume` has decided, for the journal that it continues.
        self._decisions: list[Entry] = []
        self._numbers = free_numbers()
        # Where the rows that fail checks are kept.
        self.failures = failures.FAILURES if stored else None

    def begin(self, call: Call, old: Plan | None = None) -> None:
        """`old` is the plan of `--changed-since`."""
        day = yesterday(datetime.now())
        self.call = call if call.first else replace(call, first=day, last=day)
        if old:
            self._inherited = inherited_marks(old, self._plan, call.steps)
        if old and call.maintenance:
            changed = self._changed(self._plan.nodes, None)
            self.call = replace(self.call, changed=tuple(node.id for node in changed))
            self._inherited, self._opening = (), []
        self.nodes = self._changed(select(self._plan, self.call), self.call)
        if call.file is not None and not call.maintenance:
            check_one_file_user(self.nodes)

    def resume(self, given: Call) -> None:
        self._last = last = resume.last_run()
        header = last.journal.header
        self.call = resume.continued_call(header.call, given)
        # The stored `--file` has no secrets.
        last.journal.header = replace(header, call=replace(header.call, file=self.call.file))
        self._inherited = header.inherited
        selected = select(self._plan, self.call)
        needed: list[Node] = []
        if not last.succeeded:
            self._decisions = revise(last.journal, self._plan, selected, given)
            needed += (node for node in selected if resume.has_work_left(last.journal, node))
        if any(self.call.dates_after(header.date)):
            needed += self._changed(selected, self.call)
        self.nodes = list({node.id: node for node in needed}.values())

    def _changed(self, selected: Sequence[Node], answers: Call | None) -> list[Node]:
        """The nodes that a new run has to run: all, unless it has `--changed-since`."""
        if not self._inherited:
            return list(selected)
        assert self.call.first
        journal = Journal(self._header(self.call.first))
        self._opening = revise(journal, self._plan, selected, answers)
        return [node for node in selected if resume.has_work_left(journal, node)]

    def run(self, executor: Executor, jobs: int = 1, tracker: "Tracker | None" = None) -> RunResult:
        runs, nodes = [], {}
        for journal in self._journals():
            with closing(journal):
                to_run = [node for node in self.nodes if resume.has_work_left(journal, node)]
                run = self._new_run(journal, executor, jobs, tracker)
                scheduler = Scheduler(run, self._graph(), to_run)
                with tracker.tracking(run.facts) if tracker else nullcontext():
                    runs.append(scheduler.run())
            nodes = scheduler.nodes
            if runs[-1].status != "ok":
                break
        return RunResult(nodes, tuple(runs))

    def _journals(self) -> Iterator[Journal]:
        last, first = self._last, self.call.first
        assert first
        if last is None:
            yield self._new_journal(first)
        elif not last.succeeded:
            yield self._reopened(last)
        for date in self.call.dates_after(last.journal.header.date if last else first):
            yield self._new_journal(date)

    def _new_journal(self, date: datetime) -> Journal:
        journal = Journal(self._header(date))
        if self._stored:
            with folder.storing_state():
                folder.claim(f"run {journal.header.run_id}")
                # Not on --rows, after which the run before can still be resumed.
                if date == self.call.first and self.call.maintenance != "rows":
                    folder.prune(date)
                    failures.prune(failures.FAILURES)
                journal.create(next(self._numbers))
        for entry in self._opening:
            journal.add(entry)
        return journal

    def _header(self, date: datetime) -> Header:
        started = datetime.now().astimezone()
        return Header(
            format=FORMAT,
            run_id=f"{started.astimezone(UTC):%Y%m%dT%H%M%S}-{os.urandom(3).hex()}",
            date=date,
            started=started,
            call=self.call,
            inherited=self._inherited,
        )

    def _reopened(self, last: LastRun) -> Journal:
        if self._stored:
            with folder.storing_state():
                folder.claim(f"run {last.journal.header.run_id}")
                last.journal.append_to(last.path)
        for decision in self._decisions:
            last.journal.write(decision)
        return last.journal

    def _new_run(
        self, journal: Journal, executor: Executor, jobs: int, tracker: "Tracker | None"
    ) -> RunContext:
        return RunContext(
            facts=run_facts(self._plan, journal.header),
            journal=journal,
            executor=executor,
            listener=self._announce,
            stop=self.stop,
            jobs=1 if self.call.maintenance else jobs,
            retry_pause=self._retry_pause,
            keeps_records=any(node.saves_records for node in self._plan.nodes),
            tracker=tracker,
            failures=None if self.call.maintenance else self.failures,
            deferred=self._deferred if any(self.call.dates_after(journal.header.date)) else (),
        )

    @cached_property
    def _deferred(self) -> set[str]:
        if not self.call.stale or self.call.force:
            return set()
        selected = {node.id for node in self.nodes}
        return needed_only_at_the_end([n for n in nodes_in_order(self._plan) if n.id in selected])

    def _announce(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    def _graph(self) -> Sequence[Node]:
        if not self.call.maintenance:
            return self._plan.nodes
        # Dependants are emptied first.
        nodes = [replace(node, needs=(), edges=()) for node in nodes_in_order(self._plan)]
        return nodes if self.call.maintenance == "rows" else nodes[::-1]


def run_facts(plan: Plan, header: Header) -> RunFacts:
    return RunFacts(
        run_id=header.run_id,
        date=header.date,
        started=header.started,
        file=header.call.file,
        full_refresh=header.refreshes_fully,
        variables=plan.variables,
        stores={store.id: store for store in plan.stores},
        conf=plan.conf,
    )
