"""A node's steps as one flat list, so that operations of any kind can be compared and followed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from etlx_plan.delivery import Delivery
from etlx_plan.operations import (
    Assert,
    Attach,
    ByExtension,
    Form,
    Generate,
    Guard,
    IfExists,
    Rule,
    Window,
    Write,
)
from etlx_plan.plan import Fallback, Node, Step, Work
from etlx_plan.record import Record
from etlx_plan.statement import BaseOperation, Sql
from etlx_plan.text import BaseHole
from etlxc.diff.sql.statement import Statement
from etlxc.sql import holes
from etlxc.sql.translation import without_wrappers

Path = tuple[str, ...]
BRANCHES = (IfExists, ByExtension)

# These say where SQL came from and how it is scheduled, not what it does. SQL is compared apart.
_NO_SETTINGS: dict[type, set[str]] = {
    Step: {"name", "atomic", "repeatable", "private", "locks", "file"}
    | {"writes", "rebuilds", "hooks_write", "unanalysed", "keeps"},
    Sql: set(Sql.__struct_fields__),
    Attach: {"sql", "read_only"},
    Guard: {"may_be_missing", "show_rows", "where_line", "subject", "key"},
    Form: {"has_ddl"},
    Write: {"view", "remade", "key_check"},
    Window: {"columns", "bounds_full"},
}
_TRACKED = ("TABLE", "VIEW", "SCHEMA", "INDEX")
_PARTS = {"connect": "the connection", "before": "the before hook", "after": "the after hook"}


@dataclass(eq=False)
class Entry:
    """A step, a fallback or an operation, less the operations inside it."""

    record: Record
    # The fields that lead to it from its step.
    path: Path
    holder: "Entry | None"
    # By dotted name. A hole stays a hole, so that it can be masked.
    settings: dict[str, object]

    @cached_property
    def statement(self) -> Statement | None:
        if isinstance(self.record, Sql) and self.record.written:
            return Statement(holes.to_lines(without_wrappers(holes.from_lines(self.record.sql))))
        return Statement(self.record.sql) if isinstance(self.record, Sql | Attach) else None

    @property
    def tree(self) -> exp.Expr | None:
        return self.statement.tree if self.statement else None

    @property
    def query_tree(self) -> exp.Expr | None:
        """The tree of any statement but an ATTACH."""
        return self.tree if isinstance(self.record, Sql) else None

    @property
    def always_runs(self) -> bool:
        """It stands in no branch, fallback or fix."""
        return len(self.path) <= 2

    @property
    def owner(self) -> Record | None:
        """The operation that takes this query's result, if one does."""
        held = self.holder and self.holder.record
        is_run = isinstance(held, (*BRANCHES, Write, Assert)) or (
            isinstance(held, Rule) and self.path[-1] == "fix"
        )
        return held if isinstance(held, BaseOperation) and not is_run else None

    @property
    def unanalysed(self) -> str:
        # The compiler's own generators have no origin.
        if isinstance(self.owner, Generate) and self.owner.query.origin:
            return "SQL that is generated at run time"
        if self.path[-1:] == ("placements_from",):
            return "a workbook's mapping that is read at run time"
        return self.record.unanalysed if isinstance(self.record, Sql) else ""

    @property
    def definition(self) -> str:
        """The name of a macro, type or sequence that it stores. The plan lists no users of one."""
        tree = self.tree
        if not isinstance(tree, exp.Create | exp.Drop) or tree.kind in _TRACKED:
            return ""
        named = tree.find(exp.Table)
        return named.name if named and not tree.find(exp.TemporaryProperty) else ""

    @property
    def sets_columns(self) -> bool:
        tree = self.tree
        if isinstance(tree, exp.Create):
            return tree.kind in ("TABLE", "VIEW")
        return isinstance(tree, exp.Alter) or (isinstance(tree, exp.Copy) and not tree.args["kind"])

    @property
    def role(self) -> str:
        """Where it stands, in words; nothing for the main SQL."""
        subject = self.owner or self.record
        if "window" in self.path:
            return "the window"
        if isinstance(subject, Guard):
            is_condition = subject.expect == "true"
            kind = "validation" if self.path[0] == "guards" else "assertion"
            return "the condition" if is_condition else f"the {kind}"
        if isinstance(subject, Rule):
            return "the rule"
        if "fix" in self.path:
            return "the rule's fix"
        return _PARTS.get(self.path[0], "") if self.path else ""


class Program:
    def __init__(self, node: Node) -> None:
        self.node = node

    @cached_property
    def entries(self) -> list[Entry]:
        return [entry for step in self.node.steps for entry in _entries(step, (), None)]

    @cached_property
    def statements(self) -> list[Entry]:
        return [entry for entry in self.entries if isinstance(entry.record, Sql)]

    @cached_property
    def model(self) -> Write | None:
        """The operation that builds a managed model."""
        return next((e.record for e in self.entries if isinstance(e.record, Write)), None)

    @cached_property
    def stores(self) -> set[str]:
        return {entry.record.store for entry in self.entries if isinstance(entry.record, Attach)}

    @cached_property
    def unanalysed(self) -> str:
        """Why it may read more than the plan lists. A log differs from run to run anyway."""
        reasons = (entry.unanalysed for entry in self.entries if self.node.kind != "logs")
        return next(filter(None, reasons), "")

    @cached_property
    def hides_writes(self) -> bool:
        """It may write more than the plan lists, too."""
        unanalysed = (entry for entry in self.entries if self.unanalysed and entry.unanalysed)
        return not all(
            isinstance(entry.tree, exp.Create | exp.Insert) or isinstance(entry.owner, Delivery)
            for entry in unanalysed
        )


def _entries(record: Record, path: Path, holder: Entry | None) -> Iterator[Entry]:
    entry = Entry(record, path, holder, {})
    inner: list[tuple[Record, Path]] = []
    for name in record.__struct_fields__:
        if name not in _NO_SETTINGS.get(type(record), ()):
            _sort_out(getattr(record, name), (name,), entry.settings, inner)
    yield entry
    for child, steps in inner:
        # A guard follows from the statement after it.
        if not (isinstance(child, Sql) and child.is_guard):
            yield from _entries(child, path + steps, entry)


def _sort_out(
    value: object, path: Path, settings: dict[str, object], inner: list[tuple[Record, Path]]
) -> None:
    if isinstance(value, BaseOperation | Fallback):
        inner.append((value, path))
    elif isinstance(value, Record) and not isinstance(value, BaseHole):
        if not isinstance(value, Work):
            settings[".".join(path)] = value.__struct_config__.tag
        for name in value.__struct_fields__:
            if name not in _NO_SETTINGS.get(type(value), ()):
                _sort_out(getattr(value, name), (*path, name), settings, inner)
    elif isinstance(value, dict):
        for key, member in value.items():
            _sort_out(member, (*path, key), settings, inner)
    elif isinstance(value, tuple) and value and all(map(_is_structure, value)):
        for index, member in enumerate(value):
            place = path if isinstance(member, BaseOperation) else (*path, str(index + 1))
            _sort_out(member, place, settings, inner)
    elif value is not None and value != ():
        settings[".".join(path)] = value


def _is_structure(value: object) -> bool:
    return isinstance(value, Record) and not isinstance(value, BaseHole)
