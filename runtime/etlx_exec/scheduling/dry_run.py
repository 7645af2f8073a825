"""The executor of `--dry-run`: it lists what a step would do, and touches nothing."""

from datetime import UTC, datetime

from etlx_exec.executor import Checkpoint, Phase, StepRequest, StepResult
from etlx_exec.stopping import Stop
from etlx_exec.values import Values
from etlx_plan.listing import list_step


class DryRunExecutor:
    def run(self, request: StepRequest, stop: Stop, checkpoint: Checkpoint) -> StepResult:
        listing = list_step(request.step, Values(request.run).show)
        now = datetime.now(UTC)
        phase = Phase(name="Main", began=now, ended=now, sql=tuple(listing))
        return StepResult(status="ok", progress="done", message="dry run", phases=(phase,))

    def close(self) -> None:
        pass
