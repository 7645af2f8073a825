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
from etlx_console.recording import Recording
from etlx_console.registry import Registry
from etlx_console.registry.runs import Ending, Run
from etlx_console.targets import EVERYTHING

_VANISHED = "Its process vanished: it was killed or ran out of memory, or the machine went down."


@dataclass
class _Followed:
    process: RunProcess
    recording: Recording

    @property
    def lacked_its_plan(self) -> bool:
        """Whether the console that started the process died before it had sent the plan."""
        refusal = self.recording.refusal
        return self.process.is_adopted and bool(refusal and refusal.cause == "plan")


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
            self._orders.check_at_start(run, folder)
            self._readers.make_way(run)
            arguments = ["-C", str(folder), *_arguments(run, workflow)]
            id = process.start(arguments, self._registry.pipelines.variables(run.pipeline))
        except (Refused, OSError, ValueError) as error:
            self._registry.runs.end(run, Ending("refused", str(error)))
            process.discard(keep_log=False)
            return
        self._watch(run, process)
        # Record the process before sending the plan, so that an unrecorded process never runs
        # anything.
        plan = b""
        try:
            self._registry.runs.set_process(run.id, id)
            plan = workflow.json
        finally:
            process.give(plan)

    def _watch(self, run: Run, process: RunProcess) -> _Followed:
        self._followed[run.id] = _Followed(process, Recording(self._registry, self._workflows))
        return self._followed[run.id]

    def _follow(self, run: Run) -> None:
        followed = self._followed.get(run.id) or self._watch(
            run, RunProcess(self._folder.runs, run.id)
        )
        alive = followed.process.is_alive()  # asked first, so that no last event is lost
        try:
            with self._registry.database.transaction():
                for event in followed.process.new_events():
                    followed.recording.add(run, event)
                if not alive:
                    self._settle(self._registry.runs.get(run.id), followed)
                run = self._registry.runs.get(run.id)
        except Exception:
            followed.process.rewind()
            raise
        if not alive:
            del self._followed[run.id]
            has_vanished = run.status == "interrupted" and not followed.recording.ended
            followed.process.discard(keep_log=has_vanished)
        elif run.stop and run.process:
            followed.process.stop(run.process, run.stop)

    def _settle(self, run: Run, followed: _Followed) -> None:
        if not run.stop and (run.process is None or followed.lacked_its_plan):
            self._registry.runs.put_back(run.id)  # nothing can have run
        else:
            lost = f"{_VANISHED}\nWhat it printed is in {followed.process.log}."
            followed.recording.close(run, lost=lost)


def _arguments(run: Run, workflow: Workflow) -> list[str]:
    """Each value is joined to its option, so none can be taken for an option itself."""
    left_out = [f"--skip=id:{node}" for node in run.left_out]
    if run.continues_journal and (resumes := run.resumes):
        done = [f"--assume-done=id:{node}" for node in resumes.assume_done]
        return ["--resume", *left_out, *done, *(f"--repeat=id:{node}" for node in resumes.repeat)]
    starts = run.resumes.starts if run.resumes else ()
    is_whole = run.target == EVERYTHING and not run.items
    return [
        f"--date={run.date}",
        "--stale" if run.mode == "run" else f"--{run.mode}",
        *(["--all"] if is_whole else tools.only(node.id for node in workflow.chosen(run))),
        *left_out,
        *(f"--start-at={node}={step}" for node, step in starts if node not in run.left_out),
    ]
