"""`db_2_db`: one step that reads rows into a TEMP table, changes database, and inserts them.

The two databases are never open together, so they may be one file, or go by one alias.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from etlx_plan.operations import Attach, Detach, Operation, Operations, RunGenerated
from etlx_plan.plan import Work
from etlx_plan.statement import Sql
from etlxc.diagnostics import Place, Problem, codes
from etlxc.ir.jobs import Action, Hook, Lowering, Script, StepSpec
from etlxc.ir.mentions import Mention
from etlxc.ir.targets import Connection
from etlxc.passes.declare.item import Item
from etlxc.passes.declare.keys import Keys
from etlxc.passes.declare.kinds.delivery.inserts import ROWS, with_rows
from etlxc.passes.declare.kinds.delivery.settings import delivery_step
from etlxc.sql import holes
from etlxc.sql.attachments import read_attach
from etlxc.sql.tokens import tokens_of, word

_STAGE = f"CREATE TEMP TABLE {ROWS} AS\n"
_LEAVE = "USE memory"


class Side(NamedTuple):
    connection: Connection | None
    before: Script | None
    sql: Script
    after: Script | None


@dataclass(frozen=True)
class CopyRows(Action):
    # Out of the item's own database; the source's `before` and `sql`; its `after`; out of the
    # source; and all of the target's, in one transaction.
    starting: Script | None
    reading: Script
    finishing: Script | None
    leaving: Script
    writing: Script

    copies_rows = True

    def scripts(self) -> Sequence[Script]:
        in_order = (self.starting, self.reading, self.finishing, self.leaving, self.writing)
        return [script for script in in_order if script]

    def lower(self, sql: Lowering) -> Work:
        starting, reading, finishing, leaving = (
            sql.hook(script).operations if script else ()
            for script in (self.starting, self.reading, self.finishing, self.leaving)
        )
        writing = sql.work(self.writing)
        closing = writing.closing
        # A source that deletes or marks what it gave must not do so until the target has it.
        if any(map(_lasts, finishing)):
            target = writing.opening + writing.operations + closing
            closing += (*_closed(target), *filter(_steers, reading), *finishing)
            finishing = ()
        source = (*reading, *finishing, *leaving)
        opening = (*starting, *source, *_closed(source), *writing.opening)
        return Work(opening, writing.operations, closing)


def declare_step(item: Item, params: Keys) -> StepSpec:
    source, target = (_side(item, params, name) for name in ("source", "target"))
    step = delivery_step(item, Action())
    reading = _script(item, _entering(item, source.connection), source.before, source.sql)
    entering_target = _entering(item, target.connection)
    action = CopyRows(
        step.connection and _leaving(item, step.connection),
        replace(reading, wrap=(_STAGE, "")),
        source.after,
        _leaving(item, source.connection),
        _script(item, entering_target, target.before, with_rows(target.sql), target.after),
    )
    if (after := step.after) is not None:
        # After a failure, the step may be in any of the databases.
        out = _leaving(item, step.connection, source.connection, target.connection)
        back = _script(item, out, _entering(item, step.connection), after.script)
        after = Hook(back, after.recovery)
    return replace(step, action=action, after=after)


def _side(item: Item, params: Keys, name: str) -> Side:
    if (entry := params.entry(name)) is None:
        raise params.missing(name)
    keys = params.nested(entry)
    if (sql := item.script("sql", keys=keys)) is None:
        raise keys.missing("sql")
    return Side(
        item.connection_of(keys.mention("conn") or item.inherited("connection")),
        item.script("before", keys=keys),
        sql,
        item.script("after", keys=keys),
    )


def _script(item: Item, *parts: Script | None) -> Script:
    present = [part for part in parts if part]
    sources = tuple(source for part in present for source in part.sources)
    return Script(sources, item.scope, present[-1].place)


def _entering(item: Item, connection: Connection | None) -> Script | None:
    if connection is None:
        return None
    return _written(item, [connection.attach, f"USE {_alias(connection)}"], connection.place)


def _leaving(item: Item, *connections: Connection | None) -> Script:
    aliases = dict.fromkeys(_alias(each) for each in connections if each)
    detaching = [f"DETACH DATABASE IF EXISTS {alias}" for alias in aliases]
    return _written(item, [_LEAVE, *detaching], item.heading.span)


def _written(item: Item, statements: list[str], place: Place) -> Script:
    return Script(tuple(Mention(each, place) for each in statements), item.scope, place)


def _alias(connection: Connection) -> str:
    if (attachment := read_attach(connection.attach)) is None:
        advice = "write `ATTACH 'location' AS name (options)`"
        raise Problem(codes.BAD_CONNECTION, connection.place, "this attaches no store", advice)
    return holes.identifier(attachment.alias)


def _closed(operations: Operations) -> Operations:
    """Detach what one side leaves attached: it is not there for the other."""
    held: dict[str, Detach] = {}
    for operation in operations:
        if isinstance(operation, Attach):
            held[holes.from_text(operation.alias).lower()] = Detach(operation.alias)
        elif isinstance(operation, Detach):
            held.pop(holes.from_text(operation.alias).lower(), None)
    return (Sql((_LEAVE,), transient=True), *held.values()) if held else ()


def _lasts(operation: Operation) -> bool:
    if isinstance(operation, Sql):
        return not operation.transient
    return isinstance(operation, RunGenerated)


def _steers(operation: Operation) -> bool:
    if isinstance(operation, Sql):
        return word(tokens_of(holes.from_lines(operation.sql)), 0) == "USE"
    return isinstance(operation, Attach | Detach)
