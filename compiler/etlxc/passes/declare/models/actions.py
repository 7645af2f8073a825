"""Build a managed model: one transaction holds the build and its assertions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from etlx_plan.operations import Guard, IfExists, Operations
from etlx_plan.plan import Fallback, Work
from etlx_plan.statement import Sql
from etlxc.diagnostics import Problem, codes
from etlxc.ir.jobs import Action, Lowering, Script
from etlxc.ir.targets import Target
from etlxc.passes.declare.models import postgres, statements
from etlxc.passes.declare.models.statements import NEW_ROWS, SchemaChange, own_sql
from etlxc.sql import holes

_REBUILD = "rebuild the table with --full-refresh"


class Assertion(NamedTuple):
    """A query for the rows that break it."""

    query: Script
    message: str

    def lower(self, sql: Lowering) -> Guard:
        message = holes.to_text(self.message)
        return Guard(sql.query(self.query), "no_rows", "fail", message, show_rows=True)


class Form(NamedTuple):
    """A model's SQL, for a full build or for an incremental one."""

    pre: Script | None
    # Creates the table; in the incremental form, a TEMP table of the new rows.
    build: Script
    # Moves the new rows into the table.
    insert: Script | None
    post: Script | None


@dataclass(frozen=True)
class Assert(Action):
    assertion: Assertion

    def scripts(self) -> Sequence[Script]:
        return (self.assertion.query,)

    def lower(self, sql: Lowering) -> Work:
        return Work(operations=(self.assertion.lower(sql),))


@dataclass(frozen=True)
class BuildModel(Action):
    target: Target
    relation: Literal["table", "view"]
    full: Form
    assertions: tuple[Assertion, ...] = ()
    protected: bool = False
    incremental: Form | None = None
    unique_key: tuple[str, ...] = ()
    partition_by: tuple[str, ...] = ()
    on_schema_change: SchemaChange = "fail"

    @property
    def replaces_rows(self) -> bool:
        return bool(self.unique_key or self.partition_by) and not (self.full.pre or self.full.post)

    def scripts(self) -> Sequence[Script]:
        own = [script for script in (*self.full, *(self.incremental or ())) if script]
        return [*own, *(assertion.query for assertion in self.assertions)]

    def lower(self, sql: Lowering) -> Work:
        work = self._around(self.full, self._full_build(sql), sql)
        if self.incremental:
            addition = self._addition(self.incremental, sql)
            work = self._either(self._around(self.incremental, addition, sql), work)
        checks = tuple(assertion.lower(sql) for assertion in self.assertions)
        return Work(
            work.opening, work.operations + checks, work.closing, self._in_place(sql, checks)
        )

    def _in_place(self, sql: Lowering, checks: Operations) -> Fallback | None:
        store = self.target.attachment and self.target.attachment.store
        create = sql.operations(self.full.build)[-1] if store and store.kind == "postgres" else None
        if not isinstance(create, Sql):
            return None
        rebuild = postgres.refill_table if self.relation == "table" else postgres.redefine_view
        post = sql.trailing(self.full.post) if self.full.post else Work()
        rest = (*rebuild(self.target, create), *self._key_check(), *post.operations, *checks)
        return Fallback(postgres.HAS_DEPENDANTS, Work((), rest, post.closing))

    def _key_check(self, table: str = "") -> Operations:
        keys = self.unique_key
        return (statements.no_duplicates(table or self.target.sql(), keys),) if keys else ()

    def _around(self, form: Form, build: Operations, sql: Lowering) -> Work:
        pre = sql.leading(form.pre) if form.pre else Work()
        post = sql.trailing(form.post) if form.post else Work()
        return Work(pre.opening, pre.operations + build + post.operations, post.closing)

    def _either(self, incremental: Work, full: Work) -> Work:
        if incremental.closing != full.closing and self.full.post:
            label = "what runs after the commit cannot depend on `incremental()`"
            advice = "move the statements that write another store, or DETACH, to another item"
            raise Problem(codes.BAD_MODEL, self.full.post.place, label, advice)
        refreshable = not self.protected
        opening, operations = (
            then if then == otherwise else (self._if_exists("table", then, otherwise, refreshable),)
            for then, otherwise in (
                (incremental.opening, full.opening),
                (incremental.operations, full.operations),
            )
        )
        return Work(opening, operations, full.closing)

    def _full_build(self, sql: Lowering) -> Operations:
        table = self.target.sql()
        other: Literal["table", "view"] = "view" if self.relation == "table" else "table"
        build = sql.operations(self.full.build)
        if not (self.protected and other == "table"):
            build = (self._if_exists(other, (own_sql(f"DROP {other.upper()} {table}"),)), *build)
        return build + self._key_check()

    def _addition(self, form: Form, sql: Lowering) -> Operations:
        assert form.insert
        table = self.target.sql()
        keys = [key for key in (self.unique_key, self.partition_by) if key]
        return (
            *sql.operations(form.build),
            *self._key_check(NEW_ROWS),
            *statements.reconcile_columns(table, self.on_schema_change, _REBUILD),
            *(statements.delete_matching(table, key) for key in keys),
            *sql.operations(form.insert),
            own_sql(f"DROP TABLE {NEW_ROWS}"),
        )

    def _if_exists(
        self,
        relation: Literal["table", "view"],
        then: Operations,
        otherwise: Operations = (),
        refreshable: bool = False,
    ) -> IfExists:
        *database, schema, name = map(holes.value_text, ["", *self.target.parts()])
        return IfExists(
            relation, name, schema, database[-1] if database else "", then, otherwise, refreshable
        )
