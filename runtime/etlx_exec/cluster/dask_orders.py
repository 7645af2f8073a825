"""What passes through the Dask scheduler. It holds the names of variables, never their values."""

# mypy: allow-untyped-calls

from distributed import Client, Queue
from msgspec import Struct

from etlx_exec.executor import StepRequest, StepResult
from etlx_exec.settings import Settings
from etlx_plan.plan import Plan

_TICKET = "go"


class Inspection(Struct, frozen=True, kw_only=True):
    """Asks a worker whether it could run a plan."""

    plan: Plan
    settings: Settings


class Order(Struct, frozen=True, kw_only=True):
    # Identifies this `etlx-exec` process among the cluster's users.
    caller: str
    # The name of the Dask task, and of its ticket.
    key: str
    settings: Settings
    request: StepRequest


class Reply(Struct, frozen=True, kw_only=True):
    worker: str
    # `None` if the ticket was gone: Dask is repeating a task whose worker it lost.
    result: StepResult | None


class Ticket:
    """The right to run an order, which only one party can take.

    Dask runs a task again when it loses the worker, and cannot be told not to. So a task first
    takes its ticket from a queue on the scheduler. If the caller takes it back instead, the step
    has not begun and never will. Once it is taken, the queue carries a request to stop.
    """

    def __init__(self, client: Client, key: str) -> None:
        self._queue = Queue(key, client)

    def issue(self) -> None:
        self._queue.put(_TICKET)

    def take(self) -> bool:
        return _TICKET in self._queue.get(batch=True)

    def ask_to_stop(self, reason: str) -> None:
        self._queue.put(reason)

    def reason_to_stop(self) -> str:
        return "".join(self._queue.get(batch=True))

    def close(self) -> None:
        self._queue.close()
