"""Make one job's SQL mean what it did, after some of its tables have a column renamed.

The job is traced against the new names. The first name that now means something else is respelt,
and it is traced again, until nothing differs. So the rules of SQL are those of `dataflow` alone.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from etlx_plan.datasets import FILE_STORE
from etlxc.dataflow.values import Field, Source, Value
from etlxc.ir.effects import MAKES, AnalysedJob
from etlxc.ir.querydoc import Field as DocumentedField
from etlxc.lsp.worker.rename.change import Change, copied_steps, refusal
from etlxc.lsp.worker.rename.doubts import (
    check_name_is_not_taken,
    check_names_are_not_data,
    check_understood,
)
from etlxc.lsp.worker.rename.respelling import Respelling
from etlxc.lsp.worker.rename.shapes import MATCHED_OTHERWISE, check_same_shape
from etlxc.lsp.worker.rename.using import UsingClause
from etlxc.lsp.worker.snapshot import Snapshot
from etlxc.lsp.worker.sql_names import listed_columns
from etlxc.lsp.worker.tracing import NOT_KNOWN, Item, Sql, Trace, Traced, Use, origins
from etlxc.passes.lineage.querydocs import find_querydoc
from etlxc.sql.names import fold_case
from etlxc.sql.relations import Relation

_Origins = frozenset[Source]
# The kinds of job that find a query's columns by name, or show those names.
_SHOWING_KINDS = ("exports", "notify", "actions")
_COUNTING_KIND = "data_quality"
# An identifier in one of these is not a column of a stored table.
_OTHER_NAMES = (exp.Table, exp.TableAlias, exp.Alias, exp.PropertyEQ, exp.Lambda, exp.Window)


class _Meaning(NamedTuple):
    use: Use
    # Each is its origins, and the table that it is read from. A name in USING has two.
    origins: list[tuple[_Origins, tuple[int, str]]]


class Repair:
    def __init__(self, job: AnalysedJob, change: Change, snapshot: Snapshot) -> None:
        self._job, self._change, self._snapshot = job, change, snapshot
        self._old, self._new = fold_case(change.old), fold_case(change.new)
        self.steps = copied_steps(job)
        # The tables that the job makes, and that now have the column under its new name.
        self.spread: set[str] = set()
        self._spelling = Respelling(change.old, change.new)
        self._before = Trace(self.steps, snapshot)
        self._meanings = self._meanings_in(self._before)
        self._unexplained = [pair for each in self._before.statements for pair in self._check(each)]
        self._fields = self._documented(self._before)
        after = self._run()
        self._check_result(after)
        self.edits = dict(self._spelling.edits(after.items))
        # The QueryDoc fields whose column has the new name.
        self.fields = [
            field
            for key, field in self._documented(after, self._new).items()
            if key in self._fields
        ]

    def _check(self, traced: Traced) -> Iterator[tuple[Sql, exp.Expr]]:
        """Refuse what is not followed. Give the old name's identifiers that no scope resolves."""
        sql = traced.sql
        uses = [use for use in self._before.uses if use.sql is sql]
        if traced.context is None and self._old in sql.effects.statement.sql.text.lower():
            check_understood(sql._replace(tree=None))
        if sql.effects.reads:
            check_understood(sql)
            check_names_are_not_data(sql, self._job, self._snapshot)
        if self._change.tables.intersection(traced.filled_by_name):
            raise refusal(f"this fills `{self._change.old}` by its name, from outside", sql)
        for use in (use for use in uses if NOT_KNOWN in origins(use.value)):
            if fold_case((name := use.identifier).name) in (self._old, self._new):
                raise refusal(f"it is not sure which table has `{name.name}`", sql, name)
        known = {id(part) for use in uses for part in use.path}
        listed = {id(name) for name in listed_columns(sql)}
        is_renamed = any(write.relation.id in self._change.tables for write in sql.effects.writes)
        items = {id(item.identifier) for item in self._before.items}
        for name in [*sql.tree.find_all(exp.Identifier)] if sql.tree else ():
            if fold_case(name.name) != self._old or id(name) in known or id(name) in items:
                continue
            if id(name) in listed:
                if is_renamed:
                    self._spelling.toggle(sql, name)
            elif isinstance(name.parent, _OTHER_NAMES) or name.arg_key == "table":
                yield sql, name
            else:
                raise refusal(f"it is not known what `{name.name}` means here", sql, name)

    def _run(self) -> Trace:
        names = {(dataset, self._old): self._change.new for dataset in self._change.tables}
        while True:
            trace = Trace(self.steps, self._snapshot, names)
            if not (self._repair_use(trace) or self._repair_output(trace)):
                return trace

    def _origins(self, value: Value) -> _Origins:
        """With the renamed columns under their old name."""
        return frozenset((s[0], self._old) if self._was_renamed(s) else s for s in origins(value))

    def _meaning(self, use: Use) -> tuple[_Origins, tuple[int, str]]:
        return self._origins(use.value), (use.depth, use.table)

    def _was_renamed(self, source: Source) -> bool:
        dataset, key = source
        table = self._snapshot.dataset(dataset) if key == self._new else None
        return bool(table and not table.open and not self._snapshot.column(dataset, key))

    def _meanings_in(self, trace: Trace) -> dict[object, _Meaning]:
        found: dict[object, _Meaning] = {}
        for use in trace.uses:
            # The names of a NATURAL join are made afresh for each trace.
            key = id(use.path[0]) if use.path[0].parent else ("natural", id(use.sql))
            meanings = found.setdefault(key, _Meaning(use, [])).origins
            if (meaning := self._meaning(use)) not in meanings:
                meanings.append(meaning)
        return found

    def _repair_use(self, trace: Trace) -> bool:
        now = self._meanings_in(trace)
        for key in {**self._meanings, **now}:
            before, after = self._meanings.get(key), now.get(key)
            if before and after and before.origins == after.origins:
                continue
            use = (before or now[key]).use
            name = use.identifier
            if not (before and name.parent):
                raise refusal(MATCHED_OTHERWISE, use.sql)
            if self._spelling.attempts[id(name)] == 1 and (
                clause := UsingClause.around(use, self._before)
            ):
                self._join_on(clause)
            elif self._spelling.attempts[id(name)] < 2 and self._is_respellable(name):
                self._spelling.toggle(use.sql, name)
            else:
                raise refusal(f"`{name.name}` would mean something else", use.sql, name)
            return True
        return False

    def _is_respellable(self, name: exp.Expr) -> bool:
        return id(name) in self._spelling.renamed or fold_case(name.name) == self._old

    def _join_on(self, clause: UsingClause) -> None:
        """Only one side of a USING has the new name, so the join needs an ON."""
        self._spelling.replace_using(clause)
        for name in clause.names:
            del self._meanings[id(name)]
        for use in clause.rewrite():
            self._meanings[id(use.path[0])] = _Meaning(use, [self._meaning(use)])

    def _repair_output(self, trace: Trace) -> bool:
        for before, after in zip(self._before.statements, trace.statements, strict=True):
            for (target, was), (_, now) in zip(before.outputs, after.outputs, strict=False):
                if self._name_column(target, was, now, trace, after.sql):
                    return True
                if [self._origins(f.value) for f in was] != [self._origins(f.value) for f in now]:
                    raise refusal("the query would give other columns", after.sql)
        return False

    def _name_column(
        self, target: Relation | None, was: list[Field], now: list[Field], trace: Trace, sql: Sql
    ) -> bool:
        """Give the first column whose name is wrong its right one."""
        kind = self._job.job.kind
        if len(was) != len(now) or (
            target is None and kind not in (*_SHOWING_KINDS, _COUNTING_KIND)
        ):
            return False
        is_strict = target is not None or kind in _SHOWING_KINDS
        for earlier, field in zip(was, now, strict=True):
            wanted = self._wanted_name(earlier.name, field.name, target, sql)
            if fold_case(field.name) == fold_case(wanted) and (
                wanted or not is_strict or not self._has_renamed(field, trace)
            ):
                continue
            # A new name starts where the old one did. An old one is kept as late as possible.
            find = trace.definers if wanted == self._change.new else trace.namers
            items = [each for each in find(field.value, field.name) if isinstance(each, Item)]
            if self._old == fold_case(earlier.name) and self._name_items(items, wanted, sql):
                return True
            if is_strict:
                whose = f"`{target.name}`" if target else "the result"
                column = f"`{earlier.name}`" if earlier.name else "a column"
                raise refusal(
                    f"{column} of {whose} needs an alias first, in a list with no `*`", sql
                )
        return False

    def _wanted_name(self, was: str, now: str, target: Relation | None, sql: Sql) -> str:
        if fold_case(was) != self._old or target is None or target.store == FILE_STORE:
            return was
        if target.id in self._change.tables or target.id in self.spread:
            return self._change.new
        if fold_case(now) == self._new and any(w.change in MAKES for w in sql.effects.writes):
            self.spread.add(target.id)
            return now
        return was

    def _has_renamed(self, field: Field, trace: Trace) -> bool:
        """DuckDB names an item that has no alias after its text."""
        items = (each for each in trace.namers(field.value, "") if isinstance(each, Item))
        return any(
            id(node) in self._spelling.renamed for item in items for node in item.node.walk()
        )

    def _name_items(self, items: list[Item], wanted: str, sql: Sql) -> bool:
        if items:
            results = [self._spelling.name_item(item, wanted) for item in items]
            return any(results)
        # The name may be one of `AS t(a, b)`, or that of a star's RENAME.
        others = [name for own, name in self._unexplained if own is sql and _names_a_column(name)]
        if is_found := len(others) == 1 and not self._spelling.attempts[id(others[0])]:
            self._spelling.toggle(sql, others[0])
        return is_found

    def _check_result(self, trace: Trace) -> None:
        for before, after in zip(self._before.statements, trace.statements, strict=True):
            check_same_shape(before, after, (self._before, trace), self._change.new)
        for use in trace.uses:
            if use.is_beside_open and id(use.path[0]) in self._spelling.renamed:
                reason = f"another table here may have a `{self._change.new}`: qualify the name"
                raise refusal(reason, use.sql, use.path[0])
        for sql, name, _ in self._spelling.renamed.values():
            check_name_is_not_taken(name, sql)

    def _documented(self, trace: Trace, key: str = "") -> dict[tuple[int, str], DocumentedField]:
        """The fields whose column has the old name, or else this one."""
        found = {}
        for traced in trace.statements:
            statement = traced.sql.effects.statement
            for used in statement.querydocs if traced.context else ():
                assert traced.context
                select = find_querydoc(used.document, statement.sql, traced.context.selects)
                for each in select[1] if select else ():
                    if fold_case(each.column.name) == (key or self._old):
                        found[id(traced.sql), each.field.id] = each.field
        return found


def _names_a_column(name: exp.Expr) -> bool:
    return name.arg_key == "columns" or type(name.parent) is exp.Alias
