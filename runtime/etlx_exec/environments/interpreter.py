"""Adapt the operations that are more than one statement, and then perform them as any run does."""

from collections.abc import Iterator
from contextlib import AbstractContextManager

from msgspec.structs import replace

from etlx_exec.engine.interpreter import Interpreter
from etlx_exec.engine.link import linked
from etlx_exec.environments import deliveries, guard
from etlx_exec.environments.connection import OverlayConnection
from etlx_exec.environments.definitions import Key
from etlx_exec.environments.files import RedirectedOutputs
from etlx_exec.environments.overlay import Overlay
from etlx_exec.environments.rewriting import adds_files
from etlx_exec.statements.running import transaction
from etlx_exec.statements.tokens import Tokens
from etlx_plan import operations as ops
from etlx_plan.delivery import Delivery
from etlx_plan.filling import quote_identifier
from etlx_plan.statement import Sql
from etlx_plan.text import Text
from etlx_plan.walk import find_all


class OverlayInterpreter(Interpreter):
    """For a session whose `exact` is an `OverlayConnection`."""

    @property
    def _connection(self) -> OverlayConnection:
        assert isinstance(self.session.exact, OverlayConnection)
        return self.session.exact

    def _perform(self, operation: ops.Operation) -> None:
        with linked(self.session):  # so that a refusal fails the step
            for each in self._adapted(operation):
                super()._perform(each)

    def _adapted(self, operation: ops.Operation) -> Iterator[ops.Operation]:
        """What follows a `yield` runs only if that operation succeeds."""
        connection, fill = self._connection, self.attempt.values.fill
        match operation:
            case ops.Attach():
                connection.attaching = operation
                yield Sql(operation.sql, transient=True)
                connection.attaching = None
                if operation.use:
                    yield Sql((f"USE {quote_identifier(fill(operation.alias))}",), transient=True)
            case ops.Detach():
                command = f"DETACH {'DATABASE IF EXISTS ' * operation.if_present}"
                yield Sql((command + quote_identifier(fill(operation.alias)),), transient=True)
            case ops.LoadExtension():
                guard.check_extension(operation.name)
                yield operation
            case ops.RunGenerated():
                connection.is_generated = True
                yield operation
                connection.is_generated = False
            case ops.IfExists():
                yield self._seeing_through(operation)
            case ops.Write():
                yield from self._model(operation)
            case Sql() if isinstance(outputs := self.session.outputs, RedirectedOutputs):
                outputs.adds = adds_files(Tokens(self.attempt.values.fill_lines(operation.sql)))
                yield operation
            case _ if isinstance(operation, Delivery):
                yield from deliveries.contained(operation, connection, self.attempt.values)
            case _:
                yield operation

    def _seeing_through(self, choice: ops.IfExists) -> ops.IfExists:
        """A real table is a view in the overlay."""
        with self._reporting():
            if not (found := self._locate(choice.database, choice.schema, choice.name)):
                return choice
            overlay, key = found
            choice = replace(choice, database=overlay.alias, schema=key.schema)
            if not overlay.passes_through(self._connection, key):
                return choice
        return replace(choice, relation="view" if choice.relation == "table" else "table")

    def _model(self, write: ops.Write) -> Iterator[ops.Write]:
        """The writer must find a table where the real store has one."""
        connection = self._connection
        with self._reporting():
            found = self._locate(write.database, write.schema, write.name)
        if not found:  # it is in memory
            yield write
            return
        overlay, key = found
        with self._reporting():
            if overlay.passes_through(connection, key):
                with_rows = bool(write.incremental) or self._reads_itself(write, key)
                with transaction(connection, is_begun=self.session.in_transaction):
                    overlay.copy(connection, key, with_rows=with_rows)
                overlay.count_as_mirror(key)
        yield replace(write, database=overlay.alias, schema=key.schema)
        overlay.touched.add(key)

    def _reads_itself(self, write: ops.Write, key: Key) -> bool:
        lines = [line for each in find_all(Sql, write.full.before) for line in each.sql]
        sql = self.attempt.values.fill_lines((*lines, *write.full.query.sql[1:]))
        return self._connection.overlays.may_read(sql, key.name)

    def _locate(self, database: Text, schema: Text, name: Text) -> tuple[Overlay, Key] | None:
        parts = map(self.attempt.values.fill, (database, schema, name))
        return self._connection.locate(tuple(filter(None, parts)))

    def _reporting(self) -> AbstractContextManager[None]:
        return self.session.reporting(Sql(("-- the environment's copy of a table",)))
