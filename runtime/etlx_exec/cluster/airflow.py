"""What a task of an exported DAG calls: the scheduler and the local executor, for one node.

Nothing here imports Airflow. All that a task knows of it comes through the task's context.
"""

import sys
import tempfile
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from etlx_exec.call import Call, yesterday
from etlx_exec.cluster import RELEASE, check_worker, handover
from etlx_exec.cluster.airflow_journal import TaskJournal
from etlx_exec.cluster.airflow_tasks import airflow_id, shape_of, starts_always
from etlx_exec.errors import UsageError
from etlx_exec.executor import Checkpoint, LogRecord, StepRequest, StepResult
from etlx_exec.local import LocalExecutor
from etlx_exec.reporting.terminal import Report
from etlx_exec.scheduling import preflight
from etlx_exec.scheduling.node_run import NodeRun
from etlx_exec.scheduling.run import RunContext
from etlx_exec.scheduling.scheduler import Scheduler
from etlx_exec.scheduling.series import run_facts
from etlx_exec.settings import Settings
from etlx_exec.state.folder import working_in
from etlx_exec.state.journal import FORMAT, Header, Journal
from etlx_exec.stopping import Stop, stopping_on_signals
from etlx_plan.events import Event, NodeEnded, Status
from etlx_plan.graph import needs_of, reachable
from etlx_plan.plan import Node, Plan
from etlx_plan.storage import PlanError, read_plan

Context = Mapping[str, Any]

_XCOM_KEY = "etlx"
# What Airflow's states mean for a node. Any other is a failure.
_STATUSES: dict[str, tuple[Status, ...]] = {
    "success": ("ok", "warned"),
    "skipped": ("skipped",),
    "upstream_failed": ("blocked",),
}


@dataclass(frozen=True)
class Outcome:
    """What Airflow should do with the task."""

    action: Literal["succeed", "skip", "retry", "fail"]
    message: str = ""


class _Summary(Struct, frozen=True):
    """A task's XCom."""

    ended: NodeEnded
    records: list[LogRecord]


def run_task(context: Context, node: str, *, plan: Path, release: str, shape: str) -> Outcome:
    """`release` and `shape` are what the DAG file was exported with."""
    try:
        opened = _read(plan, release, shape)
        with working_in(plan.parent, {}), tempfile.TemporaryDirectory(prefix="etlx-") as folder:
            # Every task looks at the whole plan, so that the first tasks refuse what the last lack.
            preflight.check_plan(opened.nodes)
            preflight.check_translated(opened.nodes, can_skip=False)
            check_worker(opened)
            return _run(context, opened, next(n for n in opened.nodes if n.id == node), folder)
    except (UsageError, PlanError) as error:
        return Outcome("fail", str(error))


def _read(path: Path, release: str, shape: str) -> Plan:
    if release != RELEASE:
        raise UsageError(
            f"this worker runs etlxc {RELEASE}, and {release} exported the DAG; "
            "install that release, or export the DAG again"
        )
    plan = read_plan(path)
    if shape_of(plan) != shape:
        raise UsageError(f"the nodes of {path} are not those of this DAG; export it again")
    return plan


def _run(context: Context, plan: Plan, node: Node, folder: str) -> Outcome:
    if node.is_gate:
        return Outcome("succeed", "it only joins other tasks")
    header, instance = _header(context), context["ti"]
    journal = TaskJournal(header, node, context["task_state_store"], instance.max_tries)
    journal.check_doubts()
    if journal.is_finished:
        return Outcome("succeed", "an earlier try has done all of it")
    with closing(_TaskExecutor(node, folder)) as executor:
        run = RunContext(
            facts=replace(run_facts(plan, header), scratch=Path(folder).as_posix()),
            journal=journal,
            executor=executor,
            listener=_show,
            stop=Stop(),
            keeps_records=any(each.saves_records for each in plan.nodes),
        )
        with stopping_on_signals(run.stop):
            ended = _schedule(run, journal, instance, plan, node)
    instance.xcom_push(_XCOM_KEY, msgspec.to_builtins(_Summary(ended, journal.own_records)))
    if ended.status not in ("failed", "blocked"):
        return Outcome("skip" if ended.status == "skipped" else "succeed", ended.message)
    journal.keep_records()
    return Outcome("retry" if executor.may_retry else "fail", ended.message)


def _show(event: Event) -> None:
    if isinstance(event, NodeEnded):
        Report(sys.stdout).event(event)


def _header(context: Context) -> Header:
    dag_run, zone = context["dag_run"], context["dag"].timezone

    def in_zone(moment: datetime) -> datetime:
        # Airflow's own kind of datetime cannot be encoded.
        return datetime.fromisoformat(moment.astimezone(zone).isoformat(timespec="seconds"))

    # Unlike the run's `start_date`, it stays the same when a task is cleared.
    started = in_zone(dag_run.run_after)
    logical = dag_run.logical_date
    date = in_zone(logical).replace(tzinfo=None) if logical else yesterday(started)
    call = Call(first=date, last=date)
    return Header(format=FORMAT, run_id=dag_run.run_id, date=date, started=started, call=call)


def _schedule(
    run: RunContext, journal: TaskJournal, instance: Any, plan: Plan, node: Node
) -> NodeEnded:
    """Airflow does the retrying, and has seen to the needs of a task that does not always start."""
    graph, summaries = [replace(node, needs=(), edges=())], {}
    if starts_always(node):
        above = reachable(needs_of(plan.nodes), [node.id])
        graph = [each for each in plan.nodes if each.id in above]
        others = [each for each in graph if each is not node and not each.is_gate]
        summaries = _summaries(run, instance, others)
    journal.take_over([record for summary in summaries.values() for record in summary.records])
    elsewhere = {id: summary.ended for id, summary in summaries.items()}
    run.failed.extend(id for id, ended in elsewhere.items() if ended.status == "failed")
    scheduler = Scheduler(run, graph, [replace(node, retries=0)], elsewhere)
    scheduler.run()
    return scheduler.nodes[node.id]


def _summaries(run: RunContext, instance: Any, nodes: list[Node]) -> dict[str, _Summary]:
    """How other nodes ended. A task's state counts for more than what it said."""
    states = instance.get_task_states(instance.dag_id, run_ids=[instance.run_id])[instance.run_id]
    summaries = {}
    for node in nodes:
        task = airflow_id(node.id)
        state, pushed = states.get(task), instance.xcom_pull(task, key=_XCOM_KEY)
        statuses = _STATUSES.get(state, ("failed", "blocked"))
        summary = msgspec.convert(pushed, _Summary) if pushed else None
        if summary is None or summary.ended.status not in statuses:
            told = _from_state(run, node, statuses[0], f"its Airflow task ended as `{state}`")
            summary = _Summary(told.ended, (summary.records if summary else []) + told.records)
        summaries[node.id] = summary
    return summaries


def _from_state(run: RunContext, node: Node, status: Status, message: str) -> _Summary:
    """For a task that never started, was killed, or was marked by a person."""
    journal = Journal(run.journal.header)
    aside = RunContext(
        facts=run.facts,
        journal=journal,
        executor=run.executor,
        listener=lambda event: None,
        stop=run.stop,
    )
    return _Summary(NodeRun(aside, node).end(status, message), journal.records)


class _TaskExecutor:
    """The local executor, on a machine that may not have run the node's earlier steps."""

    def __init__(self, node: Node, folder: str) -> None:
        self.may_retry = False
        self._node = node
        self._local = LocalExecutor(Settings(instances=folder))
        self._has_files = False

    def run(self, request: StepRequest, stop: Stop, checkpoint: Checkpoint) -> StepResult:
        self.may_retry = False
        result = self._remake(request, stop) or self._local.run(request, stop, checkpoint)
        self._has_files = True
        self.may_retry = result.retryable
        return result

    def close(self) -> None:
        self._local.close()

    def _remake(self, request: StepRequest, stop: Stop) -> StepResult | None:
        if self._has_files or not handover.needs_file(self._node, request):
            return None
        made = self._local.run(handover.remake(self._node, request), stop, lambda progress: None)
        return handover.not_remade(made) if made.status == "failed" else None
