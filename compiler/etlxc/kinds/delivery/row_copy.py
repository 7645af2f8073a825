"""`db_2_db`: one step that reads rows into a TEMP table, changes database, and inserts them.

The two databases are never open together, so they may be one file, or go by one alias.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from etlx_plan.operations import Attach, Detach, Operations
from etlx_plan.plan import Work
from etlxc.analyse.attachments import read_attach
from etlxc.declare.connections import Connection
from etlxc.declare.item import Item
from etlxc.declare.jobs import Action, Hook, Lowering, Script, StepSpec
from etlxc.declare.keys import Keys, Mention
from etlxc.declare.steps import single_step
from etlxc.diagnostics import Problem, codes
from etlxc.kinds.delivery.exactness import exactly
from etlxc.kinds.delivery.inserts import ROWS, with_rows
from etlxc.sql import holes

_STAGE = f"CREATE TEMP TABLE {ROWS} AS\n"


class Side(NamedTuple):
    connection: Connection | None
    before: Script | None
    sql: Script
    after: Script | None


@dataclass(frozen=True)
class CopyRows(Action):
    # The source's `before` and `sql`; its `after`; and all of the target's, in one transaction.
    reading: Script
    leaving: Script
    writing: Script

    def scripts(self) -> Sequence[Script]:
        return (self.reading, self.leaving, self.writing)

    def lower(self, sql: Lowering) -> Work:
        reading = sql.hook(self.reading).operations + sql.hook(self.leaving).operations
        writing = sql.work(self.writing)
        opening = (*map(exactly, reading), *_left_attached(reading), *writing.opening)
        return Work(opening, tuple(map(exactly, writing.operations)), writing.closing)


def declare_step(item: Item, params: Keys) -> StepSpec:
    source, target = (_side(item, params, name) for name in ("source", "target"))
    step = single_step(item, Action())
    # The item's own connection serves its hooks and its condition.
    first = step.connection if step.before or step.checks else source.connection
    query = _script(item, _changing(item, first, source.connection), source.before, source.sql)
    action = CopyRows(
        replace(query, wrap=(_STAGE, "")),
        _script(item, source.after, _changing(item, source.connection, None), place=source.sql),
        _script(
            item,
            _changing(item, None, target.connection),
            target.before,
            with_rows(target.sql),
            target.after,
        ),
    )
    after = step.after
    if after:
        back = _returning(item, step.connection, [first, source.connection, target.connection])
        after = Hook(_script(item, back, after.script), after.recovery)
    return replace(step, action=action, connection=first, after=after)


def _side(item: Item, params: Keys, name: str) -> Side:
    if (entry := params.entry(name)) is None:
        raise params.missing(name)
    keys = params.nested(entry)
    if (sql := item.script("sql", keys=keys)) is None:
        raise keys.missing("sql")
    side = Side(
        item.connection_of(keys.mention("conn", "connection") or item.inherited("connection")),
        item.script("before", "before_sql", keys=keys),
        sql,
        item.script("after", "after_sql", keys=keys),
    )
    keys.remainder(item.report)
    return side


def _script(item: Item, *parts: Script | None, place: Script | None = None) -> Script:
    present = [part for part in parts if part]
    sources = tuple(source for part in present for source in part.sources)
    return Script(sources, item.scope, (place or present[-1]).place)


def _changing(item: Item, old: Connection | None, new: Connection | None) -> Script | None:
    if old and new and old.attach == new.attach:
        return None
    statements = ["USE memory", *([f"DETACH {_alias(old)}"] if old else []), *_entering(new)]
    return _written(item, statements, new or old)


def _returning(item: Item, home: Connection | None, others: list[Connection | None]) -> Script:
    """After a failure, the step may be in any of the databases."""
    aliases = dict.fromkeys(_alias(each) for each in others if each)
    leaving = [f"DETACH DATABASE IF EXISTS {alias}" for alias in aliases]
    return _written(item, ["USE memory", *leaving, *_entering(home)], home)


def _entering(connection: Connection | None) -> list[str]:
    return [connection.attach, f"USE {_alias(connection)}"] if connection else []


def _written(item: Item, statements: list[str], connection: Connection | None) -> Script:
    place = connection.place if connection else item.heading.span
    return Script(tuple(Mention(each, place) for each in statements), item.scope, place)


def _alias(connection: Connection) -> str:
    if (attachment := read_attach(connection.attach)) is None:
        advice = "write `ATTACH 'location' AS name (options)`"
        raise Problem(codes.BAD_CONNECTION, connection.place, "this attaches no store", advice)
    return holes.identifier(attachment.alias)


def _left_attached(operations: Operations) -> list[Detach]:
    """What the source's hooks attach is not there for the target's."""
    held: dict[str, Detach] = {}
    for operation in operations:
        if isinstance(operation, Attach):
            held[holes.from_text(operation.alias).lower()] = Detach(operation.alias)
        elif isinstance(operation, Detach):
            held.pop(holes.from_text(operation.alias).lower(), None)
    return list(held.values())
