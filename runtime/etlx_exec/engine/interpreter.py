"""Perform a plan's operations on one connection."""

from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from etlx_exec.engine import assertions, checks, generated, relations
from etlx_exec.engine.context import Deliver, DeliveryContext
from etlx_exec.engine.failing_rows import sample_of
from etlx_exec.engine.link import SessionLink
from etlx_exec.engine.models import ModelBuild
from etlx_exec.engine.session import Rows, Session
from etlx_exec.engine.stores import Stores
from etlx_exec.errors import StepError, Stopped
from etlx_exec.executor import FailingRows
from etlx_plan import operations as ops
from etlx_plan.events import Validation
from etlx_plan.row_copies import InsertExactly, ReadExactly
from etlx_plan.statement import Sql
from etlx_stores.arrays import empty_null_arrays


class Skip(Exception):
    """A guard says that the rest of main must not run. The argument is its message."""


class Undo(Exception):
    """A fix did not help: roll it back, and go on."""


class Interpreter:
    def __init__(self, session: Session, stores: Stores, deliver: Deliver) -> None:
        self.session = session
        self.attempt = session.attempt
        self.stores = stores
        self._deliver = deliver
        self.rows: int | None = None
        self.validations: list[Validation] = []
        # By the check's query, since a transaction that meets a conflict runs its checks again.
        self.failures: dict[Sql, FailingRows] = {}
        # What the step has to say though it does not fail, and whether that is a warning.
        self.remark = ""
        self.warned = False
        # The statements that succeeded, for a fallback to run again after a rollback.
        self.succeeded: list[Sql] = []
        # Whether a statement outside a transaction has changed something, or may have.
        self.changed = False
        self._model_query: Sql | None = None
        self._generated: dict[str, tuple[str, list[str]]] = {}

    def run(self, operations: Iterable[ops.Operation]) -> None:
        for operation in operations:
            self.attempt.stop.check()
            self._perform(operation)

    def count(self, rows: int) -> None:
        self.rows = (self.rows or 0) + rows

    def _perform(self, operation: ops.Operation) -> None:
        match operation:
            case Sql():
                self._statement(operation)
            case ReadExactly() | InsertExactly():
                self._statement(operation.statement)
            case ops.LoadExtension():
                self.session.instance.load(operation.name)
            case ops.Attach():
                self.stores.attach(operation)
            case ops.Detach():
                self.stores.detach(operation)
            case ops.Generate():
                self._generate(operation)
            case ops.RunGenerated():
                self._run_generated(operation.name)
            case ops.Assert():
                self._assert(operation.assertions)
            case ops.Guard(show_rows=True):
                self._assert((operation,))
            case ops.Guard():
                self._guard(operation)
            case ops.Rule():
                self._rule(operation)
            case ops.IfExists():
                self.run(relations.branch(self.session, operation))
            case ops.Write():
                self._model_query = operation.full.query
                ModelBuild(self.session, operation, self.run, self.count).perform()
            case ops.ByExtension():
                self.run(self._by_extension(operation))
            case ops.WriteLog():
                path = Path(self.attempt.values.fill(operation.path))
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(msgspec.json.encode(self.attempt.request.records))
            case _:
                self.attempt.mark_in_doubt()
                context = DeliveryContext(self.session, self.stores, self.count)
                self._deliver(operation, context)

    def _statement(self, statement: Sql) -> None:
        commits_itself = not self.session.in_transaction
        if statement.uses and self.session.use(statement.uses):
            self.attempt.statements.append(self.attempt.values.show_lines(statement.sql))
            return
        if statement is not self._model_query and not statement.transient:
            self.session.instance.notes.notice(self.attempt.values.fill_lines(statement.sql))
        lasts = commits_itself and not statement.transient
        if lasts:
            self.attempt.mark_in_doubt()
        try:
            with self.session.query(statement) as result:
                first = next(iter(result), None)
                deque(result, maxlen=0)  # an error can come with the last row
        except StepError as error:
            # DuckDB undoes a statement that fails; these may have got further.
            unsure = isinstance(error, Stopped) or statement.unanalysed or self.session.uses_server
            self.changed |= lasts and bool(unsure)
            raise
        self.changed |= lasts
        self.succeeded.append(statement)
        if statement.empty_arrays:
            table = self.attempt.values.fill_lines(statement.empty_arrays)
            empty_null_arrays(SessionLink(self.session), table)
        if commits_itself:
            self.session.outputs.publish()
        if statement.counted and (rows := _row_count(result, first)) is not None:
            self.count(rows)

    def _generate(self, operation: ops.Generate) -> None:
        with self.session.query(operation.query) as result:
            names = [name.lower() for name in result.columns]
            if "query" not in names:
                message = f"the generator `{operation.name}` has no column named `query`"
                raise checks.failure(self.session, operation.query, message)
            column = names.index("query")
            texts = [str(row[column]) for row in result if row[column]]
        origin = f"SQL generated by {operation.query.origin or operation.name}"
        self._generated[operation.name] = (origin, texts)

    def _run_generated(self, name: str) -> None:
        if name not in self._generated:
            raise StepError(f"the generator `{name}` has not run")
        origin, texts = self._generated[name]
        for text in texts:
            self.run(generated.statements(self.session, text, origin))

    def _guard(self, guard: ops.Guard) -> None:
        result = checks.check_guard(self.session, guard)
        self.validations.append(result)
        if result.passed:
            return
        if guard.otherwise == "skip":
            raise Skip(result.message)
        raise checks.failure(self.session, guard.query, result.message, result.count)

    def _assert(self, guards: tuple[ops.Guard, ...]) -> None:
        verdicts = assertions.judge(self.session, guards)
        self.validations += (verdict.validation for verdict in verdicts)
        self.failures |= {each.guard.query: each.rows for each in verdicts if each.rows}
        failed = [verdict for verdict in verdicts if verdict.rows]
        if error := next((each for each in failed if each.guard.otherwise == "fail"), None):
            raise checks.failure(self.session, error.guard.query, assertions.describe(failed))
        if failed:
            self.remark, self.warned = assertions.describe(failed), True

    def _rule(self, rule: ops.Rule) -> None:
        found, rows = checks.count_violations(self.session, rule)
        left = found
        fixing = found > 0 and bool(rule.fix)
        if fixing:
            self.run(rule.fix)
            left, rows = checks.count_violations(self.session, rule)
        passed = left <= rule.threshold
        undone = fixing and not passed and (rule.severity == "error" or left >= found)
        self.remark = checks.describe_violations(rule, found, left if fixing else None)
        if undone and self.session.in_transaction:
            self.remark += "; the fix was rolled back"
            left = found
        rows = None if passed else rows
        if rows:
            self.remark += sample_of(rows)
            self.failures[rule.query] = rows
        self.validations.append(
            Validation(
                step=self.attempt.request.step.name,
                passed=passed,
                sql=self.attempt.values.show_lines(rule.query.sql),
                message=self.remark,
                count=found,
                fixed=found - left if fixing else None,
                severity=rule.severity,
                kept=len(rows.rows) if rows else 0,
            )
        )
        if not passed and rule.severity == "error":
            raise checks.failure(self.session, rule.query, self.remark)
        self.warned |= not passed
        if undone and self.session.in_transaction:
            raise Undo

    def _by_extension(self, operation: ops.ByExtension) -> ops.Operations:
        name = self.attempt.values.fill(operation.file).lower()
        endings = [ending for ending in operation.cases if name.endswith(f".{ending}")]
        if endings:
            return operation.cases[max(endings, key=len)]
        if not operation.otherwise:
            raise StepError(f"this step reads {', '.join(operation.cases)} files, and not {name}")
        return operation.otherwise


def _row_count(result: Rows, first: tuple[Any, ...] | None) -> int | None:
    if not first:
        return None
    names = [name.lower() for name in result.columns] if len(first) > 1 else []
    try:
        return int(first[names.index("nrows") if "nrows" in names else 0])
    except (TypeError, ValueError, OverflowError):
        return None
