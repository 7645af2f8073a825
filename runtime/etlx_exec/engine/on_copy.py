"""Make a model's post-operations and checks work on the copy that will replace its table."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from etlx_exec.engine.session import Session
from etlx_exec.statements.renaming import renamed
from etlx_exec.statements.tokens import Tokens
from etlx_plan import operations as ops
from etlx_plan.graph import invert, reachable
from etlx_plan.statement import Sql
from etlx_stores import Refused, Table


class OnCopy:
    def __init__(self, session: Session, table: Table, copy: str, views: Mapping[str, str]) -> None:
        self._session = session
        self._table = table
        self._copy = copy
        views = {**views, **dict(_defined_by(session.exact.definitions))}
        readers = invert({name.lower(): _names(sql) for name, sql in views.items()})
        own = {table.name.lower()}
        # The views over the table, which go on showing its old rows.
        self._views = reachable(readers, own) - own

    def operation(self, operation: ops.Operation) -> ops.Operation:
        match operation:
            case Sql():
                return self._statement(operation)
            case ops.Assert():
                guards = (replace(g, query=self._statement(g.query)) for g in operation.assertions)
                return ops.Assert(tuple(guards))
            case ops.Generate():
                raise self._refusal("generated SQL")
        return operation

    def _statement(self, statement: Sql) -> Sql:
        attempt = self._session.attempt
        sql = attempt.values.fill_lines(statement.sql)
        for view in sorted(self._views & _names(sql)):
            raise self._refusal(f"SQL that reads the view {view}")
        if renamed(sql, self._table, self._copy) == sql:
            return statement
        redirected = attempt.values.fill_lines(statement.sql, self._session.outputs.redirect)
        if (changed := renamed(redirected, self._table, self._copy)) is None:
            raise self._refusal(f"`{' '.join(sql.split()[:3])} ...`")
        lines = tuple(map(attempt.mask.with_holes, changed.split("\n")))
        return replace(statement, sql=lines, empty_arrays=())

    def _refusal(self, what: str) -> Refused:
        return Refused(
            f"{self._table.name} is built and checked in a copy, on which {what} cannot run:"
            " move it to `after_sql`, or to an item of its own"
        )


def _defined_by(statements: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The name and the SQL of each view and macro that the step has created."""
    for sql in statements:
        tokens = Tokens(sql)
        at = tokens.find({"VIEW", "MACRO", "FUNCTION"}, 0, len(tokens)) + 1
        if tokens.word(0) == "CREATE" and at < len(tokens):
            yield tokens.dotted(at + 3 * (tokens.word(at) == "IF"))[0][-1], sql


def _names(sql: str) -> set[str]:
    return {name.lower() for name in Tokens(sql.replace("`", '"')).names}
