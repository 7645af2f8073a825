"""Decide which of the work in a journal still counts for a plan that may have changed since.

`--resume` asks this of the last run's journal. `--changed-since` asks it of a new journal that
starts with the old plan's steps marked as done, so the two options follow the same rule.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from etlx_exec.call import Call
from etlx_exec.errors import UsageError
from etlx_exec.scheduling.matching import is_same_step, new_ids, steps_in_common
from etlx_exec.scheduling.rerun import Obstacle, Task, what_must_run
from etlx_exec.scheduling.selection import Selectors
from etlx_exec.scheduling.tasks import Tasks
from etlx_exec.state.journal import Entry, Journal
from etlx_exec.state.marks import ANYTHING, Mark, Renamed, Restarted, done_mark
from etlx_exec.state.resume import IN_DOUBT, is_in_doubt
from etlx_plan.changes import DEFINITION, SEQUENCE
from etlx_plan.events import Question
from etlx_plan.graph import nodes_in_order
from etlx_plan.plan import Node, Plan


def inherited_marks(old: Plan, new: Plan, steps: Collection[str]) -> tuple[Mark, ...]:
    """The marks of a full run of the old plan. `steps` are those of `--steps`, if any."""
    unchanged = {_signature(_done_marks(node, new)) for node in new.nodes}
    marks: list[Mark] = []
    for own in (_done_marks(node, old) for node in nodes_in_order(old)):
        if _signature(own) in unchanged:
            marks += (mark for mark in own if not steps or mark.step in steps)
        else:  # None of its steps counts, since the files that passed between them may be gone.
            marks += (replace(mark, fingerprint="") for mark in own)
    return tuple(replace(mark, inherited=True) for mark in marks)


def revise(
    journal: Journal, plan: Plan, selected: Sequence[Node], answers: Call | None
) -> list[Entry]:
    """Restart the nodes that must run again, or raise a UsageError with the questions left.

    `answers` has `--assume-done` and `--repeat`. With None, nothing is asked.
    Only the journal in memory changes. The entries are returned, to be written once the run starts.
    """
    revision = _Revision(journal, plan, selected, answers)
    revision.follow_renames()
    revision.accept_assumed_steps()
    revision.restart_what_must_run()
    return revision.entries


class _Revision:
    def __init__(
        self,
        journal: Journal,
        plan: Plan,
        selected: Sequence[Node],
        answers: Call | None,
    ) -> None:
        self.entries: list[Entry] = []
        self._journal, self._plan = journal, plan
        selectors = Selectors(plan)
        self._asks = answers is not None
        self._assume_done = selectors.resolve(answers.assume_done if answers else ())
        self._repeat = selectors.resolve(answers.repeat if answers else ())
        self._is_new_run = all(mark.inherited for mark in journal.marks.history().values())
        self._names = {dataset.id: dataset.name for dataset in plan.datasets}
        self._selected = {node.id: node for node in selected}
        self._nodes = [self._selected.get(node.id, node) for node in nodes_in_order(plan)]
        self._planned = {node.id: _done_marks(node, plan) for node in self._nodes}

    def follow_renames(self) -> None:
        recorded = self._recorded()
        ids = new_ids(recorded, self._planned)
        # The heading of LOGS is part of its SQL, so a renamed one is known only by its role.
        gone = [id for id in self._journal.saved if id not in self._planned and id not in ids]
        added = [node.id for node in self._nodes if node.saves_records and node.id not in recorded]
        if ids := ids | dict(zip(gone, added, strict=False)):
            self._add(Renamed(nodes=ids))

    def accept_assumed_steps(self) -> None:
        for node in (node for node in self._selected.values() if node.id in self._assume_done):
            for step, planned in zip(node.steps, self._planned[node.id], strict=True):
                mark = self._journal.marks.current.get((node.id, step.name))
                has_changed = mark and mark.has_committed and not is_same_step(mark, planned)
                if mark and (has_changed or is_in_doubt(node, step, mark)):
                    writes = (mark.writes or {}) | (planned.writes or {})
                    self._add(replace(planned, records=mark.records, writes=writes))

    def restart_what_must_run(self) -> None:
        table = self._tasks()
        tasks, recorded = table.tasks, self._recorded()
        stale = [at for at, task in enumerate(tasks) if self._always_runs(task, recorded)]
        verdict = what_must_run(tasks, table.history, stale)
        questions = {question.node: question for question in self._doubts()}
        for obstacle in verdict.obstacles:
            task = tasks[obstacle.task]
            questions.setdefault(task.node, Question(task.node, self._explain(obstacle, task)))
        if assumed := [id for id in questions if id in self._assume_done]:
            for id in assumed:
                for mark in self._planned[id]:
                    self._add(mark)
            self.restart_what_must_run()
            return
        unanswered = tuple(each for each in questions.values() if each.node not in self._repeat)
        if unanswered and self._asks:
            raise _refusal(unanswered)
        kept = {task.node for at, task in enumerate(tasks) if at not in verdict.run}
        left_out = self._planned.keys() - self._selected.keys()
        if again := [id for id in recorded if id not in left_out and id not in kept]:
            self._add(Restarted(nodes=tuple(again)))

    def _tasks(self) -> Tasks:
        header, recorded = self._journal.header, self._recorded()
        table = Tasks(self._plan, self._journal.marks, full_refresh=header.refreshes_fully)
        for node in self._nodes:
            marks = recorded.get(node.id, [])
            if node.id not in self._selected:
                table.add(node, len(node.steps), left_out=True)
            elif node.id in self._assume_done:
                names = {mark.step for mark in marks if mark.has_committed}
                table.add(node, sum(step.name in names for step in node.steps), left_out=True)
            else:
                table.add(node, steps_in_common(marks, self._planned[node.id]))
        return table

    def _always_runs(self, task: Task, recorded: dict[str, list[Mark]]) -> bool:
        node = self._selected.get(task.node)
        if node and node.reports:
            return not all(mark.inherited for mark in recorded.get(node.id, ()))
        return bool(node and node.id in self._repeat and all(s.repeatable for s in node.steps))

    def _doubts(self) -> Iterator[Question]:
        for node in self._selected.values():
            for step in node.steps:
                mark = self._journal.marks.current.get((node.id, step.name))
                if mark and is_in_doubt(node, step, mark):
                    yield Question(node.id, IN_DOUBT, step.name)

    def _explain(self, obstacle: Obstacle, task: Task) -> str:
        if obstacle.dataset.endswith(ANYTHING):
            return "it has SQL that cannot be analysed, which may be unsafe to run a second time"
        name = obstacle.dataset.replace(SEQUENCE, "sequence ").removeprefix(DEFINITION)
        name = self._names.get(obstacle.dataset, name)
        if obstacle.cause == "left_out":
            return f"it needs {name} built again, and {obstacle.other} is left out of this run"
        change = task.writes.get(obstacle.dataset)
        if change is None:
            action = f"reads {name} as it was before {obstacle.other} changed it"
        else:
            action = f"appends to {name}" if change == "appends" else f"changes {name} in place"
            who = "it" if obstacle.other == task.node else obstacle.other
            action += f", where {who} has written already"
        reason = f"it {action}, and no step before it builds {name} whole"
        steps = self._selected[task.node].steps
        if self._is_new_run and any(obstacle.dataset in step.rebuilds for step in steps):
            reason += "; --full-refresh would"
        return reason

    def _recorded(self) -> dict[str, list[Mark]]:
        recorded = defaultdict(list)
        for mark in self._journal.marks.current.values():
            recorded[mark.node].append(mark)
        return dict(recorded)

    def _add(self, entry: Entry) -> None:
        self._journal.recall(entry)
        self.entries.append(entry)


def _done_marks(node: Node, plan: Plan) -> list[Mark]:
    return [done_mark(node, step, plan.conf) for step in node.steps]


def _signature(marks: list[Mark]) -> tuple[tuple[str, str, str], ...]:
    return tuple((mark.step, mark.fingerprint, mark.context) for mark in marks)


def _refusal(questions: tuple[Question, ...]) -> UsageError:
    listed = "".join(
        f"  {each.node}{each.step and f', step {each.step}'}: {each.reason}\n" for each in questions
    )
    return UsageError(
        f"these nodes need to run, and that may not give the result of a full run:\n{listed}"
        "Look at the data. Then add `--assume-done NODE` to leave it as it is, "
        "or `--repeat NODE` to run the node all the same.",
        cause="decision",
        questions=questions,
    )
