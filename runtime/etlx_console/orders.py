"""Take requests for runs. Refuse those that no longer make sense, and ask before one does harm."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from msgspec.structs import replace

from etlx_console import cron
from etlx_console.clock import Clock
from etlx_console.effects import UNKNOWN
from etlx_console.errors import Choice, Conflict, Refused, Unconfirmed
from etlx_console.plans import Workflow, Workflows
from etlx_console.registry import Registry
from etlx_console.registry.results import DONE
from etlx_console.registry.runs import Order, Resumption, Run
from etlx_console.state.states import States
from etlx_plan.graph import invert, needs_of, reachable


class Answer(NamedTuple):
    """What a person chose to do about repeated work."""

    # The last run that the question named. Work of a later run is asked about again.
    seen: int = 0
    leave_out: bool = False


class _Repeat(NamedTuple):
    item: str
    # The run that did the work, or is about to.
    run: int
    text: str


class Orders:
    def __init__(
        self, registry: Registry, workflows: Workflows, states: States, clock: Clock
    ) -> None:
        self._registry = registry
        self._workflows = workflows
        self._states = states
        self._clock = clock

    def place(self, order: Order, answer: Answer) -> int:
        """Queue a run, and return its id. One transaction, so two requests cannot both pass."""
        self._workflows.get(order.pipeline, order.version).select(order.target)
        with self._registry.database.transaction():
            latest = self._registry.pipelines.get(order.pipeline).version
            if order.version != latest:
                raise Conflict(f"Version {latest} was saved just now. Look at it, and try again.")
            active = self._registry.runs.active(order.pipeline)
            for run in active:
                if _as_order(run) == order and not run.stop:
                    raise Conflict(f"Run {run.id} is doing just that already.")
            repeats = self._repeats(order, active)
            # While other runs are under way, nobody can tell what would be left as it is.
            if any(each.run > answer.seen for each in repeats) or (
                repeats and answer.leave_out and active
            ):
                raise _question(repeats, can_leave_out=not active)
            if answer.leave_out:
                order = replace(order, left_out=tuple(each.item for each in repeats))
            id = self._registry.runs.add(order, self._clock())
        assert id is not None
        return id

    def repeat(self, run: Run, day: date, answer: Answer) -> int:
        """The same again, with the latest version."""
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
        with self._registry.database.transaction():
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
            last = runs.last_to_change_data(run.pipeline)
            if active or not last or last.runtime_id != run.runtime_id:
                if not (left := self._unfinished(run)):
                    raise Conflict(f"Run {run.id} has nothing left to resume.")
                order = replace(order, items=left)
                resumes = Resumption(run.id, run.runtime_id)
            return self.place(replace(order, resumes=resumes), answer)

    def check_scheduled(self, run: Run) -> None:
        """Refuse a job's only run for a date if a person has loaded that date by hand.

        A job that is due several times for one date is meant to run again.
        """
        if run.job is None or not (repeats := self._repeats(run, [])):
            return
        by_hand = [each.text for each in repeats if self._registry.runs.get(each.run).job is None]
        if by_hand and cron.is_alone_on_its_day(self._registry.jobs.get(run.job), run.due_at):
            raise Refused("\n".join(("It would repeat what was run by hand.", *by_hand)))

    def _unfinished(self, run: Run) -> tuple[str, ...]:
        """The run's items that are not done for its date, and those of them that come after."""
        day = self._states.on(run.pipeline, run.date)
        own = [node.id for node in self._states.items_of(run)]
        left = [id for id in own if not day.items[id].is_done]
        after = reachable(invert(needs_of(day.workflow.plan.nodes)), left)
        return tuple(id for id in own if id in after)

    def _repeats(self, order: Order, ahead: list[Run]) -> list[_Repeat]:
        """The items that the order would run on top of their own earlier work."""
        if order.mode != "run" or order.continues_journal:  # then the runtime asks
            return []
        day = self._states.on(order.pipeline, order.date)
        workflow = day.workflow
        earlier = {
            id: (
                load.run,
                f"{'did' if load.status in DONE else 'may have done'} so for {load.date}",
            )
            for id, load in day.committed.items()
        }
        for run in (run for run in ahead if run.mode == "run"):
            for node in self._states.items_of(run):
                if workflow.effects[node.id].is_same_load(run.date, order.date):
                    earlier[node.id] = (run.id, f"is about to do so for {run.date}")
        repeats, replaced = [], set[str]()
        for node in workflow.chosen(order):
            effects = workflow.effects[node.id]
            if node.id in earlier and (harmed := sorted(effects.unsafe.keys() - replaced)):
                id, fact = earlier[node.id]
                text = f"{node.id} {_harm(workflow, node.id, harmed[0])}, and run #{id} {fact}."
                repeats.append(_Repeat(node.id, id, text))
            else:  # One that is asked about may be left out, and then replaces nothing.
                replaced.update(effects.replaced)
        return repeats

    def _renewed(self, run: Run) -> Order:
        pipelines = self._registry.pipelines
        return Order(
            pipeline=run.pipeline,
            version=pipelines.get(run.pipeline).version,
            mode=run.mode,
            target=pipelines.target_now(run.pipeline, run.target, run.version),
            date=run.date,
        )


def _harm(workflow: Workflow, item: str, dataset: str) -> str:
    if dataset == UNKNOWN:
        return "runs SQL that cannot be analysed"
    name = workflow.dataset_names.get(dataset, dataset)
    appends = workflow.effects[item].unsafe[dataset] == "appends"
    return f"appends to {name}" if appends else f"changes {name} in place"


def _question(repeats: list[_Repeat], *, can_leave_out: bool) -> Unconfirmed:
    seen, them = str(max(each.run for each in repeats)), "them" if repeats[1:] else "it"
    leave_out = Choice(
        f"Leave {them} as {'they are' if repeats[1:] else 'it is'}", "leave_out", seen
    )
    return Unconfirmed(
        "Load this date twice?",
        [*(each.text for each in repeats), "A second run may add or change the same rows again."],
        [
            *([leave_out] if can_leave_out else []),
            Choice(f"Run {them} anyway", "repeat", seen, True),
        ],
    )


def _as_order(run: Run) -> Order:
    return Order(**{field: getattr(run, field) for field in Order.__struct_fields__})
