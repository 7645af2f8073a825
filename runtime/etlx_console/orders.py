"""Take requests for runs. Refuse those that no longer make sense, and ask before one does harm."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from etlx_console import cron, repeats, tools
from etlx_console.clock import Clock
from etlx_console.errors import Choice, Conflict, Refused, Unconfirmed
from etlx_console.plans import Workflows
from etlx_console.registry import Registry
from etlx_console.registry.runs import Order, Resumption, Run
from etlx_console.repeats import Earlier, Repeat
from etlx_console.state.states import States
from etlx_console.terminal_runs import TerminalRuns
from etlx_plan.graph import invert, needs_of, reachable


class Answer(NamedTuple):
    """What a person chose to do about repeated work."""

    # It holds for the work of runs before this one. Later work is asked about again.
    before: int = 0
    leave_out: bool = False


class Orders:
    def __init__(
        self,
        registry: Registry,
        workflows: Workflows,
        states: States,
        terminal_runs: TerminalRuns,
        clock: Clock,
    ) -> None:
        self._registry = registry
        self._workflows = workflows
        self._states = states
        self._terminal_runs = terminal_runs
        self._clock = clock

    def place(self, order: Order, answer: Answer) -> int:
        """Queue a run, and return its id. One transaction, so two requests cannot both pass."""
        self._workflows.get(order.pipeline, order.version).select(order.target)
        self._catch_up(order.pipeline)
        with self._registry.database.transaction():
            latest = self._registry.pipelines.get(order.pipeline).version
            if order.version != latest:
                raise Conflict(f"Version {latest} was saved just now. Look at it, and try again.")
            active = self._registry.runs.active(order.pipeline)
            for run in active:
                if _as_order(run) == order and not run.stop:
                    raise Conflict(f"Run {run.id} is doing just that already.")
            found = self._repeats(order, active)
            is_answered = all(each.run < answer.before for each in found)
            # While other runs are under way, nobody can tell what would be left as it is.
            if found and (not is_answered or (answer.leave_out and active)):
                raise _question(found, can_leave_out=not active)
            if answer.leave_out:
                order = replace(order, left_out=tuple(each.item for each in found))
            id = self._registry.runs.add(order, self._clock())
        assert id is not None
        return id

    def repeat(self, run: Run, day: date, answer: Answer) -> int:
        """The same again, with the latest version."""
        if run.from_terminal:
            raise Refused("It was started from a terminal, so its options are not known.")
        if run.mode in ("clean", "drop"):
            raise Refused("Cleaning and dropping need a new confirmation.")
        return self.place(replace(self._renewed(run), date=day), answer)

    def resume(
        self, run: Run, answer: Answer, assume_done: Sequence[str], repeat: Sequence[str]
    ) -> int:
        """Finish a run, with the latest version.

        The runtime can continue only the last run in its folder. After other runs, the items'
        states say what is left.
        """
        self._catch_up(run.pipeline)
        if not self._states.can_resume(run):
            raise Conflict(f"Run {run.id} has nothing left to resume.")
        order, runs = self._renewed(run), self._registry.runs
        active = runs.active(run.pipeline)
        if rival := next((each for each in active if each.resumes), None):
            raise Conflict(f"Run {rival.id} is resuming already.")
        nodes = self._workflows.get(order.pipeline, order.version).nodes
        if unknown := {*assume_done, *repeat} - nodes.keys():
            raise Conflict(f"The pipeline has no item “{min(unknown)}”.")
        resumes = Resumption(run.id, run.runtime_id, tuple(assume_done), tuple(repeat))
        if active or not self._is_last_in_folder(run):
            left, starts = self._unfinished(run)
            if not left:
                raise Conflict(f"Run {run.id} has nothing left to resume.")
            order = replace(order, items=left)
            resumes = Resumption(run.id, run.runtime_id, starts=starts)
        return self.place(replace(order, resumes=resumes), answer)

    def check_at_start(self, run: Run, folder: Path) -> None:
        """Refuse a run if others have done some of its work since it was asked for."""
        if self._catch_up(run.pipeline):
            raise Refused("A run from a terminal is using the folder.")
        chosen = self._workflows.get(run.pipeline, run.version).chosen(run)
        own = {node.id for node in chosen if not node.reports}
        for other in self._registry.runs.from_terminal_since(run):
            if run.mode != "rows" and own.intersection(other.items):
                raise Refused(f"Run {other.id}, from a terminal, came first while this one waited.")
        resumes = run.resumes if run.continues_journal else None
        if resumes and tools.run_to_resume(folder) != resumes.runtime_id:
            raise Refused(f"Another run has used the folder since run {resumes.run}.")
        self._check_scheduled(run)

    def _catch_up(self, pipeline: int) -> bool:
        """This may take a process, so hold no lock."""
        return self._terminal_runs.catch_up(self._registry.pipelines.get(pipeline))

    def _is_last_in_folder(self, run: Run) -> bool:
        last = self._registry.runs.last_to_change_data(run.pipeline)
        if not last or last.runtime_id != run.runtime_id:
            return False
        # Other pipelines may run in a project folder.
        folder = self._registry.pipelines.get(run.pipeline).folder
        return not folder or tools.run_to_resume(Path(folder)) == run.runtime_id

    def _check_scheduled(self, run: Run) -> None:
        """Refuse a job's run if a person has done by hand what the job does only once.

        A job that is due several times for the same load is meant to run again.
        """
        if run.job is None:
            return
        order = self._renewed(run)
        workflow = self._workflows.get(order.pipeline, order.version)
        if not workflow.has(order.target):
            return
        others = cron.dates_beside(self._registry.jobs.get(run.job), run.due_at)
        by_hand = [
            each.text
            for each in self._repeats(order, [])
            if not self._registry.runs.get(each.run).job
            and not any(workflow.effects[each.item].is_same_load(run.date, day) for day in others)
        ]
        if by_hand:
            raise Refused("\n".join(("It would repeat what was run by hand.", *by_hand)))

    def _unfinished(self, run: Run) -> tuple[tuple[str, ...], tuple[tuple[str, str], ...]]:
        """The run's items that are not done for its date, and those of them that come after.

        Also those that go on at a later step, which none does if its input is written again.
        """
        day = self._states.on(run.pipeline, run.date)
        own = [node.id for node in self._states.items_of(run)]
        left = [id for id in own if not day.items[id].is_done]
        dependants = invert(needs_of(day.workflow.plan.nodes))
        after = reachable(dependants, [other for id in left for other in dependants[id]])
        starts = ((id, day.items[id].resumes_at) for id in left if id not in after)
        items = tuple(id for id in own if id in after or not day.items[id].is_done)
        return items, tuple((id, step) for id, step in starts if step)

    def _repeats(self, order: Order, ahead: list[Run]) -> list[Repeat]:
        if order.mode != "run":
            return []
        day = self._states.on(order.pipeline, order.date)
        items = day.workflow.chosen(order)
        if order.continues_journal:  # The runtime asks about all but the hooks.
            items = [node for node in items if not day.items[node.id].is_done]
            return repeats.find(day.workflow, items, repeats.in_hooks(day, (n.id for n in items)))
        going_on = dict(order.resumes.starts if order.resumes else ())
        earlier = [work for work in repeats.committed(day) if work.item not in going_on]
        earlier += repeats.in_hooks(day, going_on)
        earlier += repeats.moved(day, self._registry, self._workflows)
        earlier += self._done_by_neighbours(order)
        for run in ahead:
            if run.mode == "run":
                earlier += repeats.under_way(
                    day.workflow, run, self._states.items_of(run), order.date
                )
        return repeats.find(day.workflow, items, earlier)

    def _done_by_neighbours(self, order: Order) -> Iterator[Earlier]:
        """A project folder may have been added twice."""
        pipelines = self._registry.pipelines
        for other in pipelines.in_folder(pipelines.get(order.pipeline).folder):
            if other.id != order.pipeline:
                with suppress(Refused):  # Its plan cannot be read.
                    yield from repeats.committed(self._states.on(other.id, order.date))

    def _renewed(self, run: Run) -> Order:
        pipelines = self._registry.pipelines
        return Order(
            pipeline=run.pipeline,
            version=pipelines.get(run.pipeline).version,
            mode=run.mode,
            target=pipelines.target_now(run.pipeline, run.target, run.version),
            date=run.date,
        )


def _question(found: list[Repeat], *, can_leave_out: bool) -> Unconfirmed:
    before = str(max(each.run for each in found) + 1)
    them, they_are = ("them", "they are") if found[1:] else ("it", "it is")
    choices = [Choice(f"Leave {them} as {they_are}", "leave_out", before)] if can_leave_out else []
    return Unconfirmed(
        "Load this date twice?",
        [*(each.text for each in found), "A second run may add or change the same rows again."],
        [*choices, Choice(f"Run {them} anyway", "repeat", before, is_harmful=True)],
    )


def _as_order(run: Run) -> Order:
    return Order(**{field: getattr(run, field) for field in Order.__struct_fields__})
