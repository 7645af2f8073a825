"""Run one node's steps in turn, with their retries, and record each in the journal."""

import time
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from etlx_exec.call import parse_date
from etlx_exec.errors import StepError
from etlx_exec.executor import Progress, StepRequest, StepResult
from etlx_exec.scheduling import records
from etlx_exec.scheduling.run import RunContext, timestamp
from etlx_exec.state import failures
from etlx_exec.state.journal import Logged
from etlx_exec.state.marks import Mark, done_mark
from etlx_exec.stopping import Stop
from etlx_plan.events import NodeEnded, NodeStarted, Reason, Status, StepEnded
from etlx_plan.plan import Node, Step

_LONGEST_PAUSE = 60


class NodeRun:
    """While there is a `next_step`: `request`, `attempt` in any thread, `finish`. Then `end`."""

    def __init__(self, run: RunContext, node: Node) -> None:
        self.node = node
        self._run = run
        self._facts = replace(
            run.facts,
            date=parse_date(node.date) if node.date else run.facts.date,
            full_refresh=run.facts.full_refresh and not node.protected,
        )
        self._left = [step for step in node.steps if self._before(step) not in ("done", "skipped")]
        self._marks = {step.name: done_mark(node, step, run.facts.conf) for step in self._left}
        self._results: list[tuple[str, StepResult]] = []
        self._attempt = 1
        self._began: datetime | None = None
        self._seconds = 0.0
        self._records_seen = 0
        # Under `--stale`: why the node runs, and what else the user should know of that.
        self._reasons: tuple[Reason, ...] = ()
        self._notice = ""

    @property
    def has_begun(self) -> bool:
        return self._began is not None

    def next_step(self) -> Step | None:
        while self._left and (reason := self._why_skipped(self._left[0])):
            self.finish(StepResult(status="skipped", progress="skipped", message=reason), 0.0)
        return self._left[0] if self._left else None

    def request(self) -> StepRequest:
        run, node, step = self._run, self.node, self._left[0]
        if self._began is None:
            self._began = datetime.now(UTC)
            at = timestamp(self._began)
            run.emit(NodeStarted(run_id=run.facts.run_id, at=at, node=node.id, writes=node.writes))
        unsaved = []
        if node.saves_records:
            self._records_seen = len(run.journal.records)
            unsaved = run.journal.records[run.journal.saved.get(node.id, 0) :]
        return StepRequest(
            run=self._facts,
            node=node.id,
            step=step,
            timeout=node.timeout,
            hooks_only=self._before(step) == "committed",
            records=tuple(unsaved),
            failed=tuple(run.failed) if node.reports else (),
        )

    def attempt(self, request: StepRequest) -> tuple[StepResult, float]:
        """Blocks until the step ends. Returns its result and its duration."""
        run = self._run
        # An interrupted run still saves its logs.
        stop = Stop() if self.node.saves_records else run.stop
        if self._attempt > 1:
            run.stop.sleep(min(run.retry_pause * 2 ** min(self._attempt - 2, 20), _LONGEST_PAUSE))
        began = time.perf_counter()
        try:
            # The executor marks only steps that are unsafe to repeat. A crash must not hide the
            # others' writes either, since the plan may change before the run is resumed.
            if request.step.repeatable and request.step.writes and not request.hooks_only:
                run.journal.add(self._mark(request.step, "in_doubt"))
            # This node overwrites an earlier node's input, so that node must be on disk as done.
            if any(edge.reason == "overwrites" for edge in self.node.edges):
                run.journal.sync()
            result = run.executor.run(request, stop, partial(self._checkpoint, request.step))
        except StepError as error:
            progress: Progress = "committed" if request.hooks_only else "untouched"
            result = StepResult(status="failed", progress=progress, message=error.message)
        return result, time.perf_counter() - began

    def finish(self, result: StepResult, seconds: float) -> None:
        run, step = self._run, self._left[0]
        self._seconds += seconds
        run.journal.add(self._mark(step, result.progress))
        if run.keeps_records:
            for record in records.phase_records(self._facts, self.node, step.name, result):
                run.journal.add(Logged(record=record))
        run.emit(
            StepEnded(
                run_id=run.facts.run_id,
                at=timestamp(),
                node=self.node.id,
                step=step.name,
                status=result.status,
                duration=seconds,
                attempt=self._attempt,
                rows=result.rows,
                message=result.message,
            )
        )
        failed = result.status == "failed"
        tries_left = self._attempt <= self.node.retries and not run.stop.reason
        if failed and result.retryable and tries_left:
            self._attempt += 1
            return
        self._results.append((step.name, result))
        self._attempt = 1
        self._left = [] if failed else self._left[1:]

    def _keep_failures(self, results: list[StepResult]) -> str:
        """Store the rows that failed checks, or forget the last run's. Returns any trouble."""
        run, checks = self._run, [each for result in results for each in result.failures]
        try:
            if run.failures and checks:
                kept = failures.Failures(node=self.node.id, run_id=run.facts.run_id, checks=checks)
                failures.save(run.failures, kept)
            elif run.failures and results and results[-1].status in ("ok", "warned"):
                failures.forget(run.failures, self.node.id)
        except OSError as error:
            return f"\nthe failing rows in {run.failures} could not be replaced: {error.strerror}"
        return ""

    def end(self, status: Status | None = None, message: str = "") -> NodeEnded:
        """Report the node: by its steps' results, or with a status if it did not run."""
        run, results = self._run, [result for _, result in self._results]
        counts = [result.rows for result in results if result.rows is not None]
        message = (message or self._message()) + self._keep_failures(results)
        ended = NodeEnded(
            run_id=run.facts.run_id,
            at=timestamp(),
            node=self.node.id,
            status=status or _worst([result.status for result in results]),
            duration=self._seconds,
            rows=counts[-1] if counts else None,
            sql=tuple(sql for result in results for phase in result.phases for sql in phase.sql),
            validations=tuple(each for result in results for each in result.validations),
            message=message,
            reasons=self._reasons,
            interrupted=bool(run.stop.reason) and message.startswith(run.stop.reason),
            committed=tuple(
                name
                for name, each in self._results
                if each.progress not in ("untouched", "skipped")
            ),
        )
        if ended.status == "failed":
            run.failed.append(self.node.id)
        if run.keeps_records:
            began, last = self._began or datetime.now(UTC), results[-1] if results else None
            record = records.node_record(self._facts, self.node, ended, began, last)
            run.journal.add(Logged(record=record))
        run.emit(ended)
        return ended

    def _before(self, step: Step) -> Progress:
        """How far the step came before the run was resumed."""
        mark = self._run.journal.marks.current.get((self.node.id, step.name))
        return mark.progress if mark and not self.node.reports else "untouched"

    def _why_skipped(self, step: Step) -> str:
        journal = self._run.journal
        earlier = journal.marks.current.get((self.node.id, step.skipped_with))
        if earlier and earlier.progress == "skipped":
            return f"its `{step.skipped_with}` step was skipped"
        # From an empty list DuckDB would create a table with the wrong columns.
        if self.node.saves_records and len(journal.records) == journal.saved.get(self.node.id, 0):
            return "there are no records to save"
        return ""

    def _checkpoint(self, step: Step, progress: Progress) -> None:
        self._run.journal.add(self._mark(step, progress))
        if progress == "in_doubt":
            self._run.journal.sync()

    def _mark(self, step: Step, progress: Progress) -> Mark:
        mark = replace(self._marks[step.name], progress=progress, records=self._records_seen)
        if progress == "untouched":  # Its main part was rolled back, but not its hooks.
            return replace(mark, writes=dict.fromkeys(step.hooks_write, "merges"))
        return mark

    def _message(self) -> str:
        if not self._results:
            return ""
        name, last = self._results[-1]
        if last.status != "failed":
            messages = (result.message for _, result in self._results)
            return "; ".join(filter(None, (*messages, self._notice)))
        place = f"  in step {name} of {self.node.id} ({self.node.file})"
        return "\n".join(filter(None, (last.message, place, last.where)))


def _worst(statuses: list[Status]) -> Status:
    order: tuple[Status, ...] = ("failed", "warned", "ok")
    return next((status for status in order if status in statuses), "skipped")
