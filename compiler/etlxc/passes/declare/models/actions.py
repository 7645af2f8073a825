"""Lower a managed model to one `write` operation, and assertions to the queries that test them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import msgspec
from sqlglot import exp

from etlx_plan import operations as ops
from etlx_plan.assertions import AssertionKind, Subject
from etlx_plan.operations import Guard, SchemaChange
from etlx_plan.plan import Work
from etlx_plan.statement import Sql
from etlxc.diagnostics import Problem, codes
from etlxc.ir.jobs import Action, Lowering, Script, Wrapped
from etlxc.ir.targets import Target
from etlxc.passes.declare.models import statements, views
from etlxc.passes.declare.models.remade import attached_by
from etlxc.sql import holes

_CHANGES_ONLY_ROWS = (exp.Insert, exp.Update, exp.Delete, exp.Merge)


class Assertion(NamedTuple):
    """A query for the rows that break it."""

    query: Script
    message: str
    kind: AssertionKind = "query"
    column: str = ""
    # The query is a FROM, and then a WHERE that starts a line.
    is_per_row: bool = False
    # As in the plan's `Guard`.
    key: str = ""
    warns: bool = False
    threshold: int = 0

    def lower(self, sql: Lowering) -> Guard:
        query, reads = sql.query(self.query), sql.reads(self.query)
        # The compiler's own queries read the checked table first.
        is_about_one = bool(reads) and (self.kind != "query" or len({*reads}) == 1)
        return Guard(
            query,
            "no_rows",
            "warn" if self.warns else "fail",
            holes.to_text(self.message),
            show_rows=True,
            threshold=self.threshold,
            where_line=_where_line(query) if self.is_per_row else 0,
            subject=Subject(self.kind, reads[0] if is_about_one else "", self.column),
            key=self.key,
        )


def _where_line(query: Sql) -> int:
    lines = map(holes.from_text, query.sql)
    return next(n for n, line in enumerate(lines) if line.startswith("WHERE "))


class Form(NamedTuple):
    """A model's SQL, for a full build or for an incremental one."""

    pre: Script | None
    # Creates the table; in the incremental form, a TEMP table of the new rows.
    build: Script
    # Finds the new rows that are outside `replace_where`.
    outside: Script | None = None
    # Tells the analysis that the new rows go into the table. It is not run.
    insert: Script | None = None
    post: Script | None = None


class _Lowered(NamedTuple):
    """A form, with what cannot join its transaction."""

    opening: ops.Operations
    form: ops.Form
    closing: ops.Operations
    query: Wrapped


@dataclass(frozen=True)
class Assert(Action):
    assertion: Assertion

    def scripts(self) -> Sequence[Script]:
        return (self.assertion.query,)

    def lower(self, sql: Lowering) -> Work:
        return Work(operations=(self.assertion.lower(sql),))


@dataclass(frozen=True, kw_only=True)
class AssertAll(Action):
    assertions: tuple[Assertion, ...] = ()

    def scripts(self) -> Sequence[Script]:
        return [assertion.query for assertion in self.assertions]

    def relationships(self) -> Sequence[Script]:
        return [each.query for each in self.assertions if each.kind == "relationships"]

    def split(self, scripts: Collection[Script]) -> tuple[Action, Action]:
        rest = tuple(each for each in self.assertions if each.query not in scripts)
        taken = tuple(each for each in self.assertions if each.query in scripts)
        return replace(self, assertions=rest), AssertAll(assertions=taken)

    def lower(self, sql: Lowering) -> Work:
        return Work(operations=(ops.Assert(self._guards(sql)),))

    def _guards(self, sql: Lowering) -> tuple[Guard, ...]:
        return tuple(assertion.lower(sql) for assertion in self.assertions)


@dataclass(frozen=True)
class BuildModel(AssertAll):
    target: Target
    relation: Literal["table", "view"]
    full: Form
    protected: bool = False
    incremental: Form | None = None
    unique_key: tuple[str, ...] = ()
    partition_by: tuple[str, ...] = ()
    on_schema_change: SchemaChange = "fail"
    # As in the plan's `Write`.
    replacing: Script | None = None
    history: ops.History | None = None
    # The step runs it. It is here for what it attaches to the table.
    after_hook: Script | None = None

    @property
    def replaces_rows(self) -> bool:
        window = self.incremental and self.incremental.outside
        has_scope = bool(self.unique_key or self.partition_by or window)
        return has_scope and not (self.full.pre or self.full.post)

    def scripts(self) -> Sequence[Script]:
        own = filter(None, (*self.full, *(self.incremental or ()), self.replacing))
        return [*own, *super().scripts()]

    def lower(self, sql: Lowering) -> Work:
        target, attachment = self.target, self.target.attachment
        assert attachment
        full = _lower_form(self.full, sql)
        incremental = self.incremental and _lower_form(self.incremental, sql)
        is_view = self.relation == "view"
        write = ops.Write(
            relation=self.relation,
            database=holes.value_text(attachment.alias),
            schema=holes.value_text(target.stored_schema),
            name=holes.value_text(target.name),
            full=full.form,
            incremental=incremental.form if incremental else None,
            unique_key=tuple(map(statements.read_key, self.unique_key)),
            partition_by=tuple(map(statements.read_key, self.partition_by)),
            replacing=_uncounted(sql.operations(self.replacing)) if self.replacing else (),
            on_schema_change=self.on_schema_change,
            protected=self.protected,
            remade=tuple(dict.fromkeys(self._remade(sql, full))),
            view=views.translate(full.query, attachment, self.full.build.place)
            if is_view
            else None,
            key_check=statements.no_duplicates(target.sql(), self.unique_key)
            if self.unique_key and not self.replacing
            else None,
            checks=self._guards(sql),
            history=self.history,
            window=self._window(sql, full.form, incremental.form) if incremental else None,
            empty_arrays=self.full.build.scope.is_bigquery and not is_view,
            same_fields=self.full.build.scope.is_bigquery and incremental is not None,
        )
        if incremental and incremental.closing != full.closing:
            label = "what runs after the commit cannot depend on `incremental()`"
            advice = "move the statements that write another store, or DETACH, to another item"
            raise Problem(codes.BAD_MODEL, (self.full.post or self.full.build).place, label, advice)
        opening = full.opening
        if incremental and incremental.opening != opening:
            names = write.name, write.schema, write.database
            branches = incremental.opening, opening
            opening = (
                ops.IfExists("table", *names, *branches, not self.protected, with_rows=True),
            )
        return Work(opening, (write,), full.closing)

    def _window(self, sql: Lowering, full: ops.Form, incremental: ops.Form) -> ops.Window | None:
        if not (self.incremental and (outside := self.incremental.outside)):
            return None
        query = sql.query(outside)
        condition = holes.from_lines(query.sql[2:-1])
        if not (columns := statements.columns_in(condition, with_qualifiers=True)):
            advice = "write a condition such as `day = '{YYYY-MM-DD}'`"
            raise Problem(codes.BAD_MODEL, outside.place, "no column is found in this", advice)
        message = f"the new rows must be in the window {' '.join(condition.split())}"
        check = Guard(query, "no_rows", "fail", holes.value_text(message), show_rows=True)
        return ops.Window(check, columns, full.query.sql[1:] == incremental.query.sql[1:])

    def _remade(self, sql: Lowering, full: "_Lowered") -> Iterator[str]:
        hook = sql.hook(self.after_hook).operations if self.after_hook else ()
        for each in (*full.form.after, *full.closing, *hook):
            if isinstance(each, Sql):
                text = holes.from_lines(each.sql)
                entries = attached_by(text, self.target.name, in_hook=each in hook)
                yield from map(holes.display, entries)


def _uncounted(operations: ops.Operations) -> ops.Operations:
    """A row that is deleted and added again is one row of the model's count."""
    return tuple(
        msgspec.structs.replace(each, counted=False) if isinstance(each, Sql) else each
        for each in operations
    )


def _lower_form(form: Form, sql: Lowering) -> _Lowered:
    pre = sql.leading(form.pre) if form.pre else Work()
    query = sql.wrapped(form.build)
    post = sql.trailing(form.post) if form.post else Work()
    opening, before = pre.opening, pre.operations + query.before.operations
    if query.before.opening:
        opening, before = opening + pre.operations + query.before.opening, query.before.operations
    after, closing = query.after.operations + post.operations, post.closing
    if query.after.closing:
        after, closing = query.after.operations, query.after.closing + post.operations + closing
    scripts = filter(None, (form.pre, form.build, form.post))
    changes = (tree for script in scripts for tree in sql.store_changes(script))
    has_ddl = not all(isinstance(tree, _CHANGES_ONLY_ROWS) for tree in changes)
    lowered = ops.Form(before=before, query=query.query, after=after, has_ddl=has_ddl)
    return _Lowered(opening, lowered, closing, query)
