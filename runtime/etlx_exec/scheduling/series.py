"""The runs of one call: one for each date, oldest first, stopping at the first failure."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from etlx_exec.call import Call, yesterday
from etlx_exec.executor import Executor, RunFacts
from etlx_exec.scheduling.run import Listener, RunContext
from etlx_exec.scheduling.scheduler import Scheduler
from etlx_exec.scheduling.selection import Selectors, select
from etlx_exec.state import folder, resume
from etlx_exec.state.journal import FORMAT, Header, Journal, Mark, free_numbers
from etlx_exec.state.resume import LastRun
from etlx_exec.stopping import Stop
from etlx_plan.events import Event, NodeEnded, RunEnded
from etlx_plan.graph import run_order
from etlx_plan.plan import Node, Plan


@dataclass(frozen=True)
class RunResult:
    # The nodes of the last date that ran, in the order in which they ended.
    nodes: dict[str, NodeEnded]
    # One for each date that ran.
    runs: tuple[RunEnded, ...]

    @property
    def exit_status(self) -> int:
        return 0 if all(run.status == "ok" for run in self.runs) else 1


class Series:
    """Call `begin` or `resume`, which change nothing, and then `run`."""

    def __init__(self, plan: Plan, stop: Stop, retry_pause: float, *, stored: bool) -> None:
        self.stop = stop
        self.nodes: list[Node] = []
        self.listeners: list[Listener] = []
        self._plan = plan
        self._retry_pause = retry_pause
        self._stored = stored
        self.call = Call()
        self._last: LastRun | None = None
        self._decisions: list[Mark] = []
        self._numbers = free_numbers()

    def begin(self, call: Call) -> None:
        day = yesterday(datetime.now())
        self.call = call if call.first else replace(call, first=day, last=day)
        self.nodes = select(self._plan, call)

    def resume(self, call: Call, *, done: Sequence[str], repeat: Sequence[str]) -> None:
        self._last = resume.last_run()
        self.call = resume.continued_call(self._last.journal.header.call, call)
        self.nodes = select(self._plan, self.call)
        if not self._last.succeeded:
            selectors = Selectors(self._plan)
            self._decisions = resume.settle_doubts(
                self._last.journal,
                self.nodes,
                done=selectors.resolve(done),
                repeat=selectors.resolve(repeat),
            )

    def run(self, executor: Executor, jobs: int = 1) -> RunResult:
        runs, nodes = [], {}
        for journal in self._journals():
            with closing(journal):
                to_run = [node for node in self.nodes if resume.has_work_left(journal, node)]
                run = self._new_run(journal, executor, jobs)
                scheduler = Scheduler(run, self._graph(), to_run)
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
        started = datetime.now().astimezone()
        run_id = f"{started.astimezone(UTC):%Y%m%dT%H%M%S}-{os.urandom(3).hex()}"
        header = Header(format=FORMAT, run_id=run_id, date=date, started=started, call=self.call)
        journal = Journal(header)
        if self._stored:
            with folder.storing_state():
                folder.claim(f"run {run_id}")
                # Not on --rows, after which the run before can still be resumed.
                if date == self.call.first and self.call.maintenance != "rows":
                    folder.prune(date)
                journal.create(next(self._numbers))
        return journal

    def _reopened(self, last: LastRun) -> Journal:
        if self._stored:
            with folder.storing_state():
                folder.claim(f"run {last.journal.header.run_id}")
                last.journal.append_to(last.path)
        for decision in self._decisions:
            last.journal.add(decision)
        return last.journal

    def _new_run(self, journal: Journal, executor: Executor, jobs: int) -> RunContext:
        return RunContext(
            facts=run_facts(self._plan, journal.header),
            journal=journal,
            executor=executor,
            listener=self._announce,
            stop=self.stop,
            jobs=1 if self.call.maintenance else jobs,
            retry_pause=self._retry_pause,
            keeps_records=any(node.saves_records for node in self._plan.nodes),
        )

    def _announce(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    def _graph(self) -> Sequence[Node]:
        if not self.call.maintenance:
            return self._plan.nodes
        # Each item is tried whatever befalls the others, and dependants are emptied first.
        nodes = {node.id: replace(node, needs=(), edges=()) for node in self._plan.nodes}
        order = run_order({node.id: node.needs for node in self._plan.nodes})
        return [nodes[id] for id in (order if self.call.maintenance == "rows" else order[::-1])]


def run_facts(plan: Plan, header: Header) -> RunFacts:
    return RunFacts(
        run_id=header.run_id,
        date=header.date,
        started=header.started,
        file=header.call.file,
        full_refresh=header.call.full_refresh and header.date == header.call.first,
        variables=plan.variables,
        stores={store.id: store for store in plan.stores},
        conf=plan.conf,
    )
