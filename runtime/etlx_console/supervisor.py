"""Start queued runs, follow those that are going, and record how they end."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from etlx_console import tools
from etlx_console.clock import Clock
from etlx_console.errors import Refused
from etlx_console.folder import DataFolder
from etlx_console.orders import Orders
from etlx_console.plans import Workflow, Workflows
from etlx_console.process import RunProcess
from etlx_console.readers import Readers
from etlx_console.registry import Registry
from etlx_console.registry.results import Result
from etlx_console.registry.runs import Ending, Run, RunStatus
from etlx_console.targets import EVERYTHING
from etlx_plan.events import NodeEnded, NodeStarted, Refusal, RunEnded, RunStarted


@dataclass
class _Followed:
    process: RunProcess
    ended: RunEnded | None = None
    refusal: Refusal | None = None

    @property
    def lacked_its_plan(self) -> bool:
        """Whether the console that started the process died before it had sent the plan."""
        return self.process.is_adopted and bool(self.refusal and self.refusal.cause == "plan")


class Supervisor:
    """Keeps all its state in the registry and the runs' files, so a restart loses nothing."""

    def __init__(
        self,
        registry: Registry,
        workflows: Workflows,
        orders: Orders,
        readers: Readers,
        folder: DataFolder,
        clock: Clock,
        max_runs: int,
    ) -> None:
        self._registry = registry
        self._workflows = workflows
        self._orders = orders
        self._readers = readers
        self._folder = folder
        self._clock = clock
        self._max_runs = max_runs
        self._followed: dict[int, _Followed] = {}

    def tick(self) -> None:
        # ExitStack runs every callback, in reverse, so an error with one run does not hold up the
        # others.
        with ExitStack() as tasks:
            tasks.callback(self._start_what_can)
            for run in self._registry.runs.active():
                if run.status == "running":
                    tasks.callback(self._follow, run)

    def _start_what_can(self) -> None:
        while run := self._next_in_line():
            self._start(run)

    def _next_in_line(self) -> Run | None:
        """The oldest queued run whose folder is free. Two pipelines may share a folder."""
        with self._registry.database.transaction():
            runs = self._registry.runs.active()
            busy = {self._folder_of(run) for run in runs if run.status == "running"}
            ready = (run for run in runs if self._folder_of(run) not in busy)
            run = next(ready, None) if len(busy) < self._max_runs else None
            if run:
                self._registry.runs.begin(run.id, self._clock())
            return run

    def _folder_of(self, run: Run) -> Path:
        return self._folder.working_folder(self._registry.pipelines.get(run.pipeline))

    def _start(self, run: Run) -> None:
        process, folder = RunProcess(self._folder.runs, run.id), self._folder_of(run)
        try:
            workflow = self._workflows.get(run.pipeline, run.version)
            if not self._registry.pipelines.get(run.pipeline).folder:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._orders.check_scheduled(run)
            self._check_resumable(run, folder)
            self._readers.make_way(run)
            arguments = ["-C", str(folder), *_arguments(run, workflow)]
            id = process.start(arguments, self._registry.pipelines.variables(run.pipeline))
        except (Refused, OSError, ValueError) as error:
            self._registry.runs.end(run, Ending("refused", str(error)))
            process.discard(keep_log=False)
            return
        self._followed[run.id] = _Followed(process)
        # Record the process before sending the plan, so that an unrecorded process never runs
        # anything.
        plan = b""
        try:
            self._registry.runs.set_process(run.id, id)
            plan = workflow.json
        finally:
            process.give(plan)

    def _check_resumable(self, run: Run, folder: Path) -> None:
        """A run from a terminal, or of another pipeline, may have done some of what is left."""
        if run.resumes is None:
            return
        last = self._registry.runs.last_to_change_data(run.pipeline)
        expected = last.runtime_id if last and run.items else run.resumes.runtime_id
        if tools.run_to_resume(folder) != expected:
            raise Refused(f"Another run has used the folder since run {run.resumes.run}.")

    def _follow(self, run: Run) -> None:
        followed = self._followed.get(run.id) or _Followed(RunProcess(self._folder.runs, run.id))
        self._followed[run.id] = followed
        alive = followed.process.is_alive()  # asked first, so that no last event is lost
        try:
            with self._registry.database.transaction():
                self._record_events(run, followed)
                if not alive:
                    self._settle(self._registry.runs.get(run.id), followed)
                run = self._registry.runs.get(run.id)
        except Exception:
            followed.process.rewind()
            raise
        if not alive:
            del self._followed[run.id]
            followed.process.discard(keep_log=run.status == "interrupted" and not followed.ended)
        elif run.stop and run.process:
            followed.process.stop(run.process, run.stop)

    def _record_events(self, run: Run, followed: _Followed) -> None:
        results = self._registry.results
        for event in followed.process.new_events():
            match event:
                case RunStarted():
                    renames = self._registry.pipelines.renames_since(run.pipeline, run.version)
                    results.begin_run(run, event, renames)
                    self._registry.runs.set_runtime_id(run.id, event.run_id)
                case NodeStarted():
                    results.begin_node(run, event)
                case NodeEnded():
                    results.end_node(run, event, wrote=self._has_written(run, event))
                case RunEnded():
                    followed.ended = event
                case Refusal():
                    followed.refusal = event

    def _has_written(self, run: Run, ended: NodeEnded) -> bool:
        try:
            workflow = self._workflows.get(run.pipeline, run.version)
        except Refused:  # an upgrade during the run has made its plan unreadable
            return True
        return workflow.effects[ended.node].has_written(ended)

    def _settle(self, run: Run, followed: _Followed) -> None:
        if not run.stop and (run.process is None or followed.lacked_its_plan):
            self._registry.runs.put_back(run.id)  # nothing can have run
            return
        self._registry.results.abandon(run.id)
        if run.stop:
            self._registry.results.mark_cancelled(run.id)
        if followed.ended:
            results = self._registry.results.of_run(run.id)
            ending = _reported_ending(run, followed.ended, results, self._rows(run, results))
        else:
            ending = _silent_ending(run, followed)
        self._registry.runs.end(run, ending)

    def _rows(self, run: Run, results: list[Result]) -> int | None:
        """The sum over the run's items, less the records that LOGS saves."""
        try:
            nodes = self._workflows.get(run.pipeline, run.version).plan.nodes
        except Refused:  # an upgrade during the run has made its plan unreadable
            return None
        logs = {node.id for node in nodes if node.saves_records}
        counts = [each.rows for each in results if each.rows is not None and each.node not in logs]
        return sum(counts) if counts else None


def _arguments(run: Run, workflow: Workflow) -> list[str]:
    """Each value is joined to its option, so none can be taken for an option itself."""
    if run.continues_journal and (resumes := run.resumes):
        done = [f"--assume-done=id:{node}" for node in resumes.assume_done]
        return ["--resume", *done, *(f"--repeat=id:{node}" for node in resumes.repeat)]
    is_whole = run.target == EVERYTHING and not run.items
    return [
        f"--date={run.date}",
        "--stale" if run.mode == "run" else f"--{run.mode}",
        *(["--all"] if is_whole else tools.only(node.id for node in workflow.chosen(run))),
        *(f"--skip=id:{node}" for node in run.left_out),
    ]


def _reported_ending(run: Run, ended: RunEnded, results: list[Result], rows: int | None) -> Ending:
    status: RunStatus = ended.status
    if status == "ok" and ended.counts.get("warned"):
        status = "warned"
    elif status == "interrupted" and run.stop:
        status = "cancelled"
    wanted = "warned" if status == "warned" else "failed"
    notable = [result for result in results if result.status == wanted]
    message = "\n".join(f"{result.node}: {result.headline}" for result in notable[:3])
    return Ending(status, message, ended.duration, rows)


def _silent_ending(run: Run, followed: _Followed) -> Ending:
    """The process is gone, and never said that the run had ended."""
    if run.stop:
        return Ending("cancelled")
    if followed.refusal and not run.runtime_id:
        return Ending("refused", followed.refusal.message, refusal=followed.refusal)
    cause = "Its process vanished: it was killed or ran out of memory, or the machine went down."
    return Ending("interrupted", f"{cause}\nWhat it printed is in {followed.process.log}.")
