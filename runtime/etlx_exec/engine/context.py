"""What the engine offers to a delivery operation, such as a mail or a transfer."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from etlx_exec.engine.outputs import Outputs
from etlx_exec.engine.session import Rows, Session
from etlx_exec.engine.stores import Stores
from etlx_plan.delivery import Delivery
from etlx_plan.statement import Sql
from etlx_plan.text import Text


class DeliveryContext:
    """To fail, raise a StepError; with `in_doubt=True` if the other side may have accepted it."""

    def __init__(self, session: Session, stores: Stores, count: Callable[[int], None]) -> None:
        self._session = session
        self._stores = stores
        self._attempt = session.attempt
        # Adds to the step's row count.
        self.count = count
        request = self._attempt.request
        # The run's id, date and start, and the plan's `conf`.
        self.facts = request.run
        # The nodes that have failed so far.
        self.failed = request.failed
        # Call `check()` between pieces of long work: it raises on Ctrl-C and on a timeout.
        self.stop = self._attempt.stop

    def fill(self, text: Text) -> str:
        return self._attempt.values.fill(text)

    def hide(self, secret: str) -> None:
        """Mask a value that came through no hole, such as SMTP_PASSWORD."""
        self._attempt.mask.add(secret)

    def masked(self, text: str) -> Text:
        """SQL made at run time, as a line of a statement that is safe to log."""
        return self._attempt.mask.with_holes(text)

    def query(self, statement: Sql) -> AbstractContextManager[Rows]:
        """Stream a query's rows. No other statement may run until the block ends."""
        return self._session.query(statement)

    @contextmanager
    def publish(self, path: str | Path) -> Iterator[Path]:
        """A place to write a file or a folder, which moves to the path if the block succeeds."""
        outputs = Outputs()
        try:
            yield outputs.stage(Path(path).expanduser())
            self.stop.check()
            outputs.publish()
        finally:
            outputs.discard()

    def release_stores(self) -> None:
        """Call before reading or replacing local files: any of them may be a database."""
        self._stores.flush()


# Performs a delivery operation. The engine is handed one, so it need not import `delivery`.
Deliver = Callable[[Delivery, DeliveryContext], None]
