"""Compare what two versions of a node run."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from etlx_plan.operations import (
    Assert,
    Attach,
    Generate,
    Guard,
    IfExists,
    LoadExtension,
    Rule,
    Write,
)
from etlx_plan.plan import Fallback, Step
from etlx_plan.record import Record
from etlx_plan.statement import Sql
from etlx_plan.text import MASK, Hole, display_hole, display_lines
from etlxc.diff import targets
from etlxc.diff.alignment import align
from etlxc.diff.program import BRANCHES, Entry, Program
from etlxc.diff.result import Cause, Class
from etlxc.diff.sql.edits import ColumnEdit, Edit, compare_statements
from etlxc.diff.sql.phrases import replaced
from etlxc.diff.sql.translated import as_written, reword
from etlxc.diff.words import code, now_and_before
from etlxc.sql.names import fold_case


@dataclass
class Rewrite:
    causes: list[Cause] = field(default_factory=list)
    columns: list[ColumnEdit] = field(default_factory=list)
    # By the new program's entries.
    edits: dict[Entry, Edit] = field(default_factory=dict)
    # More differs than select lists, so all that the node writes may.
    rows: bool = False
    may_reshape: bool = False
    # A macro, a type or a sequence differs.
    redefines: bool = False

    def say(self, class_: Class, text: str) -> None:
        self.causes.append(Cause(class_, text))
        self.rows |= class_ == "data"


def compare_programs(old: Program, new: Program) -> Rewrite:
    rewrite = Rewrite()
    # A model is compared with plain SQL by the author's statements, wherever they stand.
    by_author = bool(old.model) != bool(new.model)
    was, now = (_authored(each) if by_author else each.entries for each in (old, new))

    def place(entry: Entry) -> tuple[object, ...]:
        return entry.path[:1] if by_author else entry.path, type(entry.record), _verb(entry)

    for before, after, is_same in align(was, now, lambda each: (place(each), _outline(each))):
        if is_same or [*map(place, before)] == [*map(place, after)]:
            for pair in zip(before, after, strict=True):
                _compare_entries(*pair, new, rewrite)
            continue
        rewrite.rows = True
        for entries, fate in ((before, "is removed"), (after, "is new")):
            for entry in entries:
                rewrite.redefines |= bool(entry.definition)
                rewrite.may_reshape |= entry.sets_columns
                if subject := _subject(entry, entries):
                    rewrite.say("data", f"{subject} {fate}")
        rewrite.edits |= {entry: Edit() for entry in after}
    return rewrite


def _verb(entry: Entry) -> str:
    return entry.statement.verb if entry.statement and isinstance(entry.record, Sql) else ""


def _authored(program: Program) -> list[Entry]:
    """Leaves out what the compiler adds around a model that is built whole."""
    return [entry for entry in program.entries if not _is_scaffolding(entry.record)]


def _is_scaffolding(record: Record) -> bool:
    if isinstance(record, IfExists):
        branches = (*record.then, *record.otherwise)
        return all(isinstance(each, Sql) and not each.origin for each in branches)
    is_whole = isinstance(record, Write) and not record.incremental
    return is_whole or (isinstance(record, Sql) and not record.origin)


def _outline(entry: Entry) -> object:
    """The key by which an entry is found again after an edit: its table, or a check's text."""
    query = entry.record.query if isinstance(entry.record, Guard) else entry.record
    if isinstance(entry.owner or entry.record, Guard) and isinstance(query, Sql):
        return query.sql
    return fold_case(targets.table_of(entry.tree).name) if entry.tree else ""


def _subject(entry: Entry, with_it: Sequence[Entry]) -> str:
    """What to call an entry that came or went; nothing if another entry says it better."""
    record, holder = entry.record, entry.holder
    if holder and holder in with_it and not isinstance(holder.record, (Step, Assert, *BRANCHES)):
        return ""
    if isinstance(record, Step):
        return f"the step {code(record.name)}"
    if isinstance(record, Fallback):
        return f"the fallback for {code(record.pattern)}"
    if isinstance(record, Guard | Rule):
        return f"{entry.role} {code(display_lines(record.query.written or record.query.sql))}"
    if statement := as_written(record) or entry.statement:
        return f"{_in(entry)}{code(statement.whole.text)}"
    if isinstance(record, LoadExtension):
        return f"the extension {code(record.name)}"
    return "" if isinstance(record, (Assert, *BRANCHES)) else _noun(entry)


def _noun(entry: Entry) -> str:
    tag = str(entry.record.__struct_config__.tag or type(entry.record).__name__.lower())
    is_named = entry.role and isinstance(entry.record, Guard | Rule | Attach)
    return entry.role if is_named else f"the {code(tag)} operation"


def _in(entry: Entry) -> str:
    return f"in {entry.role}, " if entry.role else ""


def _compare_entries(old: Entry, new: Entry, program: Program, rewrite: Rewrite) -> None:
    for name in old.settings | new.settings:
        before, after = old.settings.get(name, ""), new.settings.get(name, "")
        if before != after or type(before) is not type(after):
            was, now = _shown(before), _shown(after)
            text = now_and_before(code(name), was, now)
            if was == now and MASK in now:
                text = f"a credential in {code(name)} changed"
            rewrite.say("docs" if name == "message" else "data", f"in {_noun(new)}, {text}")
    if isinstance(old.record, Attach) and isinstance(new.record, Attach):
        _compare_attachments(old, new, program, rewrite)
    elif isinstance(old.record, Sql) and _texts(old.record) != _texts(new.record):
        _compare_sql(old, new, rewrite)


def _texts(record: Record) -> object:
    return (record.sql, record.written) if isinstance(record, Sql) else None


def _shown(value: object) -> str:
    if isinstance(value, tuple | list):
        has_holes = any(isinstance(part, Hole) for part in value)
        return ("" if has_holes else " ").join(map(_shown, value))
    if isinstance(value, Hole):
        return display_hole(value)
    return f"{value:g}" if isinstance(value, float) else str(value)


def _compare_attachments(old: Entry, new: Entry, program: Program, rewrite: Rewrite) -> None:
    assert old.statement and new.statement and isinstance(new.record, Attach)
    # The compiler adds READ_ONLY for as long as no node at all writes the store.
    is_written = any(name.startswith(f"{new.record.store}#") for name in program.node.writes)
    ignored = {"(", ")", ",", *(() if is_written else ["READ_ONLY"])}
    before, after = (
        [word for word in each.whole.words if word not in ignored]
        for each in (old.statement, new.statement)
    )
    if before != after and old.settings == new.settings:
        was, now = old.statement.whole.text, new.statement.whole.text
        text = now_and_before("the connection", was, now)
        rewrite.say("data", text if was != now else f"a credential in {code(now)} changed")


def _compare_sql(old: Entry, new: Entry, rewrite: Rewrite) -> None:
    assert old.statement and new.statement
    edit = compare_statements(old.statement, new.statement)
    before, after = as_written(old.record), as_written(new.record)
    if before and after:
        is_whole = not any(isinstance(e.record, Sql) and e.record.untranslated for e in (old, new))
        reword(edit, before, after, is_translated=is_whole)
    if not (edit.rows or edit.causes or edit.columns):
        rewrite.say("cosmetic", "the SQL is spelt differently, with the same results")
        return
    rewrite.edits[new] = edit
    rewrite.rows |= edit.rows
    rewrite.may_reshape |= edit.may_reshape or _verb(new) == "alter"
    rewrite.redefines |= bool(old.definition or new.definition)
    if isinstance(new.owner, Guard | Rule | Generate):
        # Such a query's columns are stored nowhere.
        was, now = (before or old.statement).whole.text, (after or new.statement).whole.text
        rewrite.say("data", replaced(new.role or "the generator", was, now))
    else:
        rewrite.columns += edit.columns
        rewrite.causes += [Cause(cause.class_, _in(new) + cause.text) for cause in edit.causes]
