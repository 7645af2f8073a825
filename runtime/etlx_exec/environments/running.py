"""Build in an environment what differs from the real stores, and evict what no longer does."""

import dataclasses
import os
from collections.abc import Collection, Sequence
from contextlib import closing
from datetime import datetime

from msgspec.structs import replace

from etlx_exec.call import Call
from etlx_exec.engine.watchdog import ProgressListener
from etlx_exec.environments import baseline
from etlx_exec.environments.deliveries import leaves_this_machine
from etlx_exec.environments.executor import EnvironmentExecutor
from etlx_exec.environments.folder import Environment
from etlx_exec.scheduling import preflight
from etlx_exec.scheduling.dry_run import DryRunExecutor
from etlx_exec.scheduling.run import Listener
from etlx_exec.scheduling.series import RunResult, Series
from etlx_exec.settings import Settings
from etlx_exec.stopping import Stop
from etlx_plan.operations import Write
from etlx_plan.plan import Node, Plan
from etlx_plan.walk import find_all


@dataclasses.dataclass(frozen=True)
class EnvironmentRun:
    """Use it in the working folder. It keeps no journal, so the real runs' state stays as it is."""

    plan: Plan
    call: Call
    settings: Settings
    stop: Stop
    retry_pause: float = 1
    listeners: Sequence[Listener] = ()
    on_progress: ProgressListener | None = None
    # The value of `{TSTAMP}`, for runs that are to be compared.
    started: datetime | None = None

    def perform(self, name: str, old: Plan | None, *, dry_run: bool) -> RunResult:
        """`old` is the plan of `--changed-since`."""
        environment, series = Environment.named(name), self._series()
        refreshed = [n.id for n in series.nodes if self.call.full_refresh and _is_incremental(n)]
        if old:
            differing = baseline.differing_from_plan(self.plan, old, series.call, refreshed)
        else:
            differing = baseline.differing_from_state(
                self.plan, series.call, refreshed, self.settings, self.stop
            )
        if dry_run:
            environment.manifest = environment.read_manifest()
            self._choose(series, environment, differing)
            return series.run(DryRunExecutor())
        with environment.locked():
            return self.build(environment, differing)

    def build(self, environment: Environment, differing: Collection[str]) -> RunResult:
        """Run those of the selected nodes that differ."""
        series = self._series()
        series.failures = environment.failures
        void = self._choose(series, environment, differing)
        preflight.check_translated(series.nodes)
        preflight.check_machine(self.plan, [n for n in series.nodes if not _is_held_back(n)])
        environment.evict(void)
        executor = EnvironmentExecutor(environment, self.settings, self.on_progress, self.started)
        with closing(executor):
            result = series.run(executor)
        events = ["the events for the catalog"] * bool(os.environ.get("OPENLINEAGE_URL"))
        return dataclasses.replace(result, held_back=(*dict.fromkeys(executor.held_back), *events))

    def _series(self) -> Series:
        series = Series(self.plan, self.stop, self.retry_pause, stored=False)
        series.listeners += self.listeners
        series.begin(replace(self.call, stale=False, force=False))
        preflight.check_plan(series.nodes)
        return series

    def _choose(
        self, series: Series, environment: Environment, differing: Collection[str]
    ) -> set[str]:
        """Leave the series the nodes that must run. Returns those whose old work is void."""
        is_forced = self.call.force or self.call.file is not None
        chosen = {
            n.id: n for n in series.nodes if is_forced or n.id in differing or n.saves_records
        }
        undone = {node for node in environment.manifest.nodes if node not in differing}
        # A node starts from the real data again, unless the call asks for only some of its steps.
        void = environment.with_other_writers(undone if self.call.steps else {*undone, *chosen})
        series.nodes = [
            chosen.get(node.id, node)
            for node in self.plan.nodes
            if node.id in chosen or (node.id in void and node.id in differing)
        ]
        return void


def _is_incremental(node: Node) -> bool:
    return not node.protected and any(write.incremental for write in find_all(Write, node.steps))


def _is_held_back(node: Node) -> bool:
    operations = (operation for step in node.steps for operation in step.main.operations)
    return node.saves_records or any(map(leaves_this_machine, operations))
