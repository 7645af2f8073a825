"""Turn analysed statements into operations."""

from collections.abc import Mapping, Sequence, Set
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace
from sqlglot import exp

from etlx_plan.datasets import Store
from etlx_plan.operations import (
    Attach,
    Generate,
    LoadExtension,
    Operation,
    Operations,
    RunGenerated,
)
from etlx_plan.plan import Work
from etlx_plan.staging import DROP_STAGED
from etlx_plan.statement import Sql
from etlx_stores import adapter_for
from etlxc.diagnostics import Problem, Report, codes
from etlxc.ir.effects import MAKES, Effects
from etlxc.ir.footprints import Analysis
from etlxc.ir.jobs import Script, Wrapped
from etlxc.passes.emit.guarantees import is_atomic
from etlxc.passes.emit.sources import stored_reads
from etlxc.passes.emit.staging import needs_staging, staged
from etlxc.sql import holes
from etlxc.sql.attachments import Attachment
from etlxc.sql.text import SqlText

_COUNTED_VERBS = frozenset({"COPY", "CREATE", "DELETE", "INSERT", "MERGE", "UPDATE", "WITH"})


class Facts(NamedTuple):
    """What lowering a step needs to know of the whole pipeline."""

    stores: Mapping[str, Store]
    store_aliases: Mapping[str, Set[str]]
    # The datasets that the pipeline creates as tables, and never as views.
    tables: frozenset[str]
    report: Report

    @staticmethod
    def of(analysis: Analysis, report: Report) -> "Facts":
        jobs = analysis.footprints
        writes = [write for job in jobs for each in job.writes.values() for write in each]
        tables = {write.relation.id for write in writes if write.change in MAKES}
        views = {write.relation.id for write in writes if write.kind == "view"}
        return Facts(analysis.stores, analysis.store_aliases, frozenset(tables - views), report)


def lower_attach(attachment: Attachment, facts: Facts, *, use: bool = False) -> Attach:
    assert attachment.store
    store = facts.stores[attachment.store.id]
    read_only = attachment.says_read_only
    if read_only is None:
        read_only = store.path is not None and not store.written
    sql = attachment.read_only_sql() if read_only else attachment.sql
    alias = holes.value_text(attachment.alias)
    return Attach(store.id, alias, holes.to_lines(sql), read_only, attachment.if_absent, use)


class ScriptLowering:
    """Lowers a step's scripts, and notes which statements a transaction would have to hold."""

    def __init__(
        self, scripts: Mapping[Script, list[Effects]], facts: Facts, database: str = ""
    ) -> None:
        """`database` is the key of the step's connection."""
        self._database = database
        self._scripts = scripts
        self._facts = facts
        self.enclosed: list[Effects] = []
        self._local_views = {
            write.relation.id
            for statements in scripts.values()
            for effects in statements
            for write in effects.writes
            if write.kind == "view" and write.relation.local
        }

    def work(self, script: Script) -> Work:
        statements = self._scripts[script]
        start, end = 0, len(statements)
        while start < end and statements[start].category in ("setup", "use"):
            start += 1
        while end > start and statements[end - 1].category in ("detach", "use"):
            end -= 1
        return self._work(statements, script, start, end)

    def leading(self, script: Script) -> Work:
        statements = self._scripts[script]
        start = max(self._outsiders(statements), default=-1) + 1
        while start < len(statements) and statements[start].category in ("setup", "use"):
            start += 1
        return self._work(statements, script, start, len(statements))

    def trailing(self, script: Script) -> Work:
        return self._trailing(self._scripts[script], script)

    def wrapped(self, script: Script) -> Wrapped:
        statements = self._scripts[script]
        at = next(n for n, each in enumerate(statements) if each.statement.is_wrapped)
        ahead, effects = statements[:at], statements[at]
        before = self._work(ahead, script, max(self._outsiders(ahead), default=-1) + 1, at)
        loads = tuple(map(LoadExtension, effects.extensions if script.alternative else ()))
        self.enclosed.append(effects)
        _check_names(effects, self._facts)
        return Wrapped(
            Work(before.opening, before.operations + loads),
            self._sql(effects, _edited(effects), transient=False, counted=not script.alternative),
            self._trailing(statements[at + 1 :], script),
            effects.statement.tree,
            frozenset(read.relation.store for read in effects.reads),
        )

    def store_changes(self, script: Script) -> Sequence[exp.Expr | None]:
        return [
            effects.statement.tree
            for effects in self._scripts[script]
            if (self._database in effects.databases or effects.unanalysed)
            and not effects.statement.is_wrapped
        ]

    def _trailing(self, statements: list[Effects], script: Script) -> Work:
        end = min(self._outsiders(statements), default=len(statements))
        # An ATTACH for the sake of what is outside goes out with it.
        while 0 < end < len(statements) and statements[end - 1].category in ("setup", "use"):
            end -= 1
        return self._work(statements, script, 0, end)

    def _outsiders(self, statements: list[Effects]) -> list[int]:
        """Which statements cannot share a transaction with a write to the step's own store."""
        return [
            index
            for index, effects in enumerate(statements)
            if not is_atomic([effects]) or set(effects.databases) - {self._database}
        ]

    def _work(self, statements: list[Effects], script: Script, start: int, end: int) -> Work:
        self.enclosed += statements[start:end]
        return Work(
            self.lower(statements[:start], script),
            self.lower(statements[start:end], script, is_main=True),
            self.lower(statements[end:], script),
        )

    def operations(self, script: Script) -> Operations:
        self.enclosed += self._scripts[script]
        return self.lower(self._scripts[script], script, is_main=True)

    def hook(self, script: Script) -> Work:
        return Work(operations=self.lower(self._scripts[script], script))

    def query(self, script: Script) -> Sql:
        match self._scripts[script]:
            case [effects] if effects.category == "work":
                query = self._sql(effects, _edited(effects), transient=False)
                return replace(query, reads=tuple(sorted(self._stored_reads[effects])))
        advice = "move the other statements to a before hook"
        raise Problem(codes.NOT_A_QUERY, script.place, "this must be exactly one query", advice)

    @cached_property
    def _stored_reads(self) -> dict[Effects, set[str]]:
        return dict(stored_reads(chain.from_iterable(self._scripts.values())))

    def reads(self, script: Script) -> Sequence[str]:
        return [read.relation.id for effects in self._scripts[script] for read in effects.reads]

    def lower(
        self, statements: Sequence[Effects], script: Script, *, is_main: bool = False
    ) -> Operations:
        operations: list[Operation] = []
        for effects in statements:
            # The step loads the other scripts' extensions as it connects.
            if script.alternative:
                operations += map(LoadExtension, effects.extensions)
            operations += self._statement(effects, is_main=is_main)
        return tuple(operations)

    def _statement(self, effects: Effects, *, is_main: bool) -> Sequence[Operation]:
        statement, known = effects.statement, effects.operation
        if known is not None:
            return [lower_attach(known, self._facts) if isinstance(known, Attachment) else known]
        if statement.role == "generated":
            return [RunGenerated(statement.name)]
        sql = _edited(effects)
        if statement.role == "generator":
            return [Generate(statement.name, self._sql(effects, sql, transient=False))]
        _check_names(effects, self._facts)
        stored = [write for write in effects.writes if not write.relation.local]
        returns_rows = (tree := statement.tree) and tree.args.get("returning")
        counted = (
            is_main and bool(stored) and not returns_rows and statement.words[0] in _COUNTED_VERBS
        )
        transient = not effects.written_stores()
        if needs_staging(effects, self._facts.tables, self._local_views) and (parts := staged(sql)):
            return [
                self._sql(effects, parts[0], transient=True),
                self._sql(effects, parts[1], transient=transient, counted=counted),
                DROP_STAGED,
            ]
        operation = self._sql(effects, sql, transient=transient, counted=counted)
        for write in effects.writes if operation.written else ():
            if write.kind == "table" and write.change not in ("drop", "clear"):
                operation = replace(operation, empty_arrays=holes.to_lines(write.spelling))
        return [operation]

    def _sql(
        self, effects: Effects, sql: SqlText, *, transient: bool, counted: bool = False
    ) -> Sql:
        statement = effects.statement
        return Sql(
            holes.to_lines(sql.text),
            statement.origin,
            sql.fields_by_line() if statement.querydocs else (),
            counted,
            transient,
            effects.uses,
            effects.unanalysed,
            tuple(statement.written.splitlines()) if statement.translations else (),
            tuple(statement.untranslated) if statement.translations else (),
            is_guard=any(each.is_guard for each in statement.translations),
        )


def _check_names(effects: Effects, facts: Facts) -> None:
    """Two names that a store cuts to the same length would be one table."""
    for write in effects.writes:
        store = facts.stores.get(write.relation.store)
        if store and write.change in MAKES and not holes.has_holes(write.spelling):
            for name in (write.relation.schema, write.name):
                if fault := adapter_for(store.kind).name_fault(name):
                    raise Problem(codes.BAD_NAME, write.place, *fault)


def _edited(effects: Effects) -> SqlText:
    return effects.statement.sql.edit(effects.edits)
