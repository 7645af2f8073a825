"""All that a delivery operation may ask of the runtime."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from etlx_exec.engine.outputs import Outputs
from etlx_exec.engine.session import Rows
from etlx_plan.operations import Operation
from etlx_plan.statement import Sql
from etlx_plan.text import Text

if TYPE_CHECKING:
    from etlx_exec.engine.interpreter import Interpreter


class DeliveryContext:
    """To fail, raise a StepError; with `in_doubt=True` if the other side may have accepted it."""

    def __init__(self, interpreter: "Interpreter") -> None:
        self._interpreter = interpreter
        self._attempt = interpreter.attempt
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

    def count(self, rows: int) -> None:
        """Add to the step's row count."""
        self._interpreter.count(rows)

    def query(self, statement: Sql) -> AbstractContextManager[Rows]:
        """Stream a query's rows. No other statement may run until the block ends."""
        return self._interpreter.session.query(statement)

    def run(self, operations: Iterable[Operation]) -> None:
        self._interpreter.run(operations)

    def transaction(self) -> AbstractContextManager[None]:
        session = self._interpreter.session
        return nullcontext() if session.in_transaction else session.transaction()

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
        self._interpreter.stores.flush()
