"""The state of one attempt at a step: its values, its secrets and its way to the journal."""

from etlx_exec.engine.masking import Mask
from etlx_exec.executor import Checkpoint, StepRequest
from etlx_exec.stopping import Stop
from etlx_exec.values import Values
from etlx_stores import adapter_for


class Attempt:
    def __init__(self, request: StepRequest, stop: Stop, checkpoint: Checkpoint) -> None:
        self.request = request
        self.stop = Stop(stop, request.timeout)
        self.values = Values(request.run)
        self.mask = Mask(request)
        # The statements that have been started, safe to print.
        self.statements: list[str] = []
        self._checkpoint = checkpoint
        self._in_doubt = False

    @property
    def may_lose_connection(self) -> bool:
        """Whether a store of the run needs an instance that `survives_errors`."""
        stores = self.request.run.stores.values()
        return any(adapter_for(store.kind).lost_connection for store in stores)

    def mark_in_doubt(self) -> None:
        """Call before a write that may commit, so that the journal shows it after a crash."""
        if not self._in_doubt and not self.request.step.repeatable:
            self._checkpoint("in_doubt")
            self._in_doubt = True

    def note_commit(self) -> None:
        if self._in_doubt:
            self._checkpoint("committed")
            self._in_doubt = False
