"""Choose what a run in an environment must build, and build it."""

import os
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from dataclasses import replace as with_fields
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from etlx_exec.call import Call
from etlx_exec.engine.watchdog import ProgressListener
from etlx_exec.environments.deliveries import leaves_this_machine
from etlx_exec.environments.executor import EnvironmentExecutor
from etlx_exec.environments.folder import Environment
from etlx_exec.freshness import memory
from etlx_exec.scheduling import preflight
from etlx_exec.scheduling.dry_run import DryRunExecutor
from etlx_exec.scheduling.run import Listener
from etlx_exec.scheduling.selection import select
from etlx_exec.scheduling.series import RunResult, Series
from etlx_exec.settings import Settings
from etlx_exec.stopping import Stop
from etlx_plan.events import Event, NodeEnded
from etlx_plan.plan import Node, Plan


@dataclass(frozen=True)
class EnvironmentRun:
    plan: Plan
    call: Call
    settings: Settings
    stop: Stop
    retry_pause: float = 1
    listeners: Sequence[Listener] = field(default_factory=list)
    on_progress: ProgressListener | None = None

    def perform(self, name: str, old: Plan | None, *, dry_run: bool) -> RunResult:
        environment = Environment.named(name)
        select(self.plan, self.call)  # a wrong call must not create the environment
        differing = self.differing(old)
        if dry_run:
            environment.manifest = environment.read_manifest()
            return self.build(environment, differing, dry_run=True)
        with environment.locked():
            return self.build(environment, differing)

    def differing(self, old: Plan | None) -> set[str]:
        """The nodes that would change the real data: going by the old plan, or else by the state."""
        whole = replace(self.call, only=(), skip=(), steps=(), file=None, force=False)
        series = Series(self.plan, self.stop, 0, stored=False)
        if old or not memory.load().records:
            # Nothing real is at stake, so nobody is asked whether a step may be repeated.
            series.begin(replace(whole, stale=False), old, asks=False)
            return {node.id for node in series.nodes}
        return self._stale(series, replace(whole, stale=True))

    def build(
        self, environment: Environment, differing: Collection[str], *, dry_run: bool = False
    ) -> RunResult:
        """Run the selected nodes that differ. What no longer differs is removed first."""
        series = Series(self.plan, self.stop, self.retry_pause, stored=False)
        series.listeners += self.listeners
        series.begin(replace(self.call, stale=False, force=False))
        is_forced = self.call.force or self.call.file is not None
        chosen = {n.id: n for n in series.nodes if is_forced or n.id in differing}
        # A node starts from the real data again, unless the call asks for some of its steps.
        again = () if self.call.steps else chosen
        void = environment.with_other_writers(
            {*again, *environment.manifest.nodes.keys() - differing}
        )
        lost = {node.id: node for node in self.plan.nodes if node.id in void & {*differing}}
        nodes = lost | chosen
        series.nodes = [nodes[node.id] for node in self.plan.nodes if node.id in nodes]
        preflight.check_plan(series.nodes)
        if dry_run:
            return series.run(DryRunExecutor())
        preflight.check_machine(self.plan, [n for n in series.nodes if not _is_held_back(n)])
        environment.evict(void)
        with closing(EnvironmentExecutor(environment, self.settings, self.on_progress)) as executor:
            result = series.run(executor)
        events = ["the events for the catalog"] * bool(os.environ.get("OPENLINEAGE_URL"))
        return with_fields(result, held_back=(*dict.fromkeys(executor.held_back), *events))

    def _stale(self, series: Series, call: Call) -> set[str]:
        from etlx_exec.freshness.tracker import Tracker
        from etlx_exec.local import LocalExecutor

        stale: set[str] = set()

        def note(event: Event) -> None:
            if isinstance(event, NodeEnded) and event.status != "fresh":
                stale.add(event.node)

        series.listeners.append(note)
        series.begin(call)
        with (
            TemporaryDirectory() as spill,
            closing(LocalExecutor(replace(self.settings, instances=spill))) as inspector,
        ):
            tracker = Tracker(self.plan, inspector, self.stop, force=False, dry=True)
            series.run(DryRunExecutor(), 1, tracker)
        return stale


def _is_held_back(node: Node) -> bool:
    operations = (operation for step in node.steps for operation in step.main.operations)
    return node.saves_records or any(map(leaves_this_machine, operations))
