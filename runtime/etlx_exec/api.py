"""`run_plan`: all that `etlx-exec` does, for Python callers."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from etlx_exec.call import Call, Day, Every, date_range
from etlx_exec.errors import UsageError
from etlx_exec.executor import Executor
from etlx_exec.scheduling import preflight
from etlx_exec.scheduling.dry_run import DryRunExecutor
from etlx_exec.scheduling.run import Listener
from etlx_exec.scheduling.series import RunResult, Series
from etlx_exec.settings import Settings
from etlx_exec.state import folder
from etlx_exec.stopping import Stop, stopping_on_signals
from etlx_plan.events import Reason
from etlx_plan.plan import Maintenance, Plan
from etlx_plan.storage import PlanError, read_plan

if TYPE_CHECKING:
    from etlx_exec.freshness.tracker import Tracker
    from etlx_exec.local import LocalExecutor

__all__ = ["RunResult", "run_plan", "what_is_stale"]

PlanSource = Plan | str | os.PathLike[str]
Names = str | Iterable[str]


def run_plan(
    plan: PlanSource,
    *,
    directory: str | os.PathLike[str] = ".",
    date: Day | None = None,
    date_from: Day | None = None,
    date_to: Day | None = None,
    every: Every | None = None,
    only: Names = (),
    skip: Names = (),
    steps: Names = (),
    start_at: Names = (),
    file: str | os.PathLike[str] | None = None,
    clean: bool = False,
    drop: bool = False,
    rows: bool = False,
    all_items: bool = False,
    full_refresh: bool = False,
    stale: bool = False,
    force: bool = False,
    changed_since: PlanSource | None = None,
    env: str | None = None,
    dry_run: bool = False,
    resume: bool = False,
    assume_done: Names = (),
    repeat: Names = (),
    jobs: int | None = None,
    cluster: str | None = None,
    threads: int | None = None,
    memory_limit: str | None = None,
    lock_wait: float = Settings().lock_wait,
    retry_pause: float = 1,
    environment: Mapping[str, str] | None = None,
    on_event: Listener | None = None,
    on_progress: Callable[[str, float], None] | None = None,
    stop: Stop | None = None,
    executor: Executor | None = None,
) -> RunResult:
    """Run a plan. The options are those of `etlx-exec`; a wrong call raises UsageError.

    `environment` is laid over the process's own. That and the working folder change for the whole
    process until the run ends, so a process runs one plan at a time.
    """
    plan = _read(plan)
    old = None if changed_since is None else _read(changed_since)
    first, last = date_range(date, date_from, date_to, every)
    call = Call(
        first=first,
        last=last,
        every=every,
        only=_names(only),
        skip=_names(skip),
        assume_done=_names(assume_done),
        repeat=_names(repeat),
        steps=tuple(name.strip() for names in _names(steps) for name in names.split(",")),
        start_at=_names(start_at),
        file=None if file is None else _file_name(file),
        maintenance=_maintenance({"clean": clean, "drop": drop, "rows": rows}),
        full_refresh=full_refresh,
        stale=stale,
        force=force,
    )
    if call.maintenance and (call.steps or full_refresh):
        raise UsageError(f"--{call.maintenance} takes neither --steps nor --full-refresh")
    if call.start_at and (call.maintenance or old or env is not None):
        raise UsageError(
            "--start-at does not go with --changed-since, --env, --clean, --drop or --rows"
        )
    if call.maintenance and stale:
        raise UsageError(f"--{call.maintenance} does not go with --stale")
    if (clean or drop) and not (call.only or all_items or resume):
        raise UsageError(f"--{call.maintenance} removes data: name items with --only, or say --all")
    if (assume_done or repeat) and not (resume or old):
        raise UsageError("--assume-done and --repeat go with --resume or --changed-since")
    if env is not None and (resume or cluster or executor or call.maintenance):
        raise UsageError("--env does not go with --resume, --cluster, --clean, --drop or --rows")
    if jobs is not None and jobs < 1:
        raise UsageError("--jobs must be 1 or more")

    series = Series(plan, stop or Stop(), retry_pause, stored=not dry_run)
    series.listeners += [on_event] if on_event else []
    settings = Settings(threads=threads, memory_limit=memory_limit, lock_wait=lock_wait)
    with ExitStack() as stack:
        stack.enter_context(folder.working_in(Path(directory), environment or {}))
        if env is not None:
            from etlx_exec.environments.running import EnvironmentRun

            stack.enter_context(stopping_on_signals(series.stop))
            run = EnvironmentRun(
                plan, call, settings, series.stop, retry_pause, series.listeners, on_progress
            )
            return run.perform(env, old, dry_run=dry_run)
        if not dry_run:
            stack.enter_context(folder.exclusive_use())
        if resume:
            series.resume(call)
        else:
            series.begin(call, old)
        preflight.check_plan(series.nodes)
        preflight.check_translated(series.nodes)
        if cluster is not None:
            import etlx_exec.cluster as many_machines

            many_machines.check_portable(plan, series.nodes)
        if os.environ.get("OPENLINEAGE_URL") and not (dry_run or series.call.maintenance):
            from etlx_exec.reporting.openlineage import reporting

            series.listeners.append(stack.enter_context(reporting(plan)))
        stack.enter_context(stopping_on_signals(series.stop))
        tracker = None
        if dry_run:
            executor = DryRunExecutor()
            if series.call.stale and cluster is None:
                from tempfile import TemporaryDirectory

                settings = replace(settings, instances=stack.enter_context(TemporaryDirectory()))
                tracker = _tracker(plan, series, _local(stack, settings), dry=True)
        elif executor is None and cluster is not None:
            remote = many_machines.connect(cluster, plan, series.nodes, settings, series.stop)
            executor, jobs = stack.enter_context(closing(remote)), jobs or remote.threads
        elif executor is None:
            preflight.check_machine(plan, series.nodes)
            executor = local = _local(stack, settings, on_progress)
            tracker = _tracker(plan, series, local, dry=False) if series.call.stale else None
        return series.run(executor, 1 if dry_run else jobs or 1, tracker)


def what_is_stale(plan: PlanSource, **options: Any) -> dict[str, tuple[Reason, ...]]:
    """The nodes that `--stale` would run, in order, and why. It changes nothing.

    The options are those of `run_plan`.
    """
    nodes = run_plan(plan, stale=True, dry_run=True, **options).nodes
    return {id: node.reasons for id, node in nodes.items() if node.reasons}


def _local(
    stack: ExitStack, settings: Settings, on_progress: Callable[[str, float], None] | None = None
) -> "LocalExecutor":
    from etlx_exec.local import LocalExecutor

    return stack.enter_context(closing(LocalExecutor(settings, on_progress)))


def _tracker(plan: Plan, series: Series, local: "LocalExecutor", *, dry: bool) -> "Tracker":
    from etlx_exec.freshness.tracker import Tracker

    return Tracker(plan, local, series.stop, force=series.call.force, dry=dry)


def _read(source: PlanSource) -> Plan:
    try:
        return source if isinstance(source, Plan) else read_plan(source)
    except PlanError as error:
        raise UsageError(str(error), cause="plan") from error


def _names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _file_name(file: str | os.PathLike[str]) -> str:
    name = os.fspath(file)
    if not name or name != name.encode(errors="replace").decode():
        raise UsageError(f"--file {name!r} is empty, or is not UTF-8")
    return name


def _maintenance(flags: dict[Maintenance, bool]) -> Maintenance | None:
    chosen = [task for task, wanted in flags.items() if wanted]
    if len(chosen) > 1:
        raise UsageError("give only one of --clean, --drop and --rows")
    return chosen[0] if chosen else None
