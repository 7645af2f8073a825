"""What running an item does to the data, as far as its plan says."""

from collections.abc import Container, Iterable
from datetime import date, datetime, time
from functools import cached_property, lru_cache

from etlx_plan.changes import DEFINITION, SEQUENCE, WHOLE, Change, in_a_row
from etlx_plan.events import NodeEnded
from etlx_plan.filling import format_date
from etlx_plan.operations import Rule, RunGenerated
from etlx_plan.plan import Node, Step
from etlx_plan.statement import Sql
from etlx_plan.text import DateHole
from etlx_plan.walk import find_all

# In place of a dataset's id: whatever SQL that cannot be analysed may write.
UNKNOWN = "?"


class Effects:
    def __init__(self, node: Node, rebuilt: Container[str]) -> None:
        """`rebuilt` are the datasets that an earlier item builds anew for every date."""
        self._node = node
        self._extends_a_build = bool(self.unsafe) and all(id in rebuilt for id in self.unsafe)

    @cached_property
    def unsafe(self) -> dict[str, Change]:
        """The datasets that a second run for the same date would change further."""
        if self._node.reports:
            return {}
        changes = in_a_row(map(_writes, self._node.steps))
        return {id: change for id, change in changes.items() if change in ("appends", "updates")}

    @cached_property
    def replaced(self) -> dict[str, frozenset[str]]:
        """The datasets whose old rows it removes, each with the date formats in its name."""
        changes = in_a_row(step.writes for step in self._node.steps)
        outputs = self._node.freshness.outputs if self._node.freshness else ()
        return {
            each.dataset: _formats(each) for each in outputs if changes.get(each.dataset) in WHOLE
        }

    @property
    def changes_data(self) -> bool:
        node = self._node
        return bool(node.writes or self.unsafe) and not node.saves_records

    @property
    def holds_one_date(self) -> bool:
        """Whether a run for one date overwrites what a run for another wrote."""
        return self._extends_a_build or not all(self.replaced.values())

    def has_written(self, ended: NodeEnded, tried: Iterable[str]) -> bool:
        """A node that fell short counts only if work that is unsafe to repeat has committed."""
        steps = (step for step in self._node.steps if step.name in ended.committed)
        return (
            ended.status in ("ok", "warned")
            or any(self.unsafe.keys() & _writes(step) for step in steps)
            or any(map(self.unsafe_in_hooks, tried))
        )

    def unsafe_in_hooks(self, name: str) -> frozenset[str]:
        """Those of `unsafe` that the step's hooks change, whatever becomes of its main part.

        A DELETE that only clears the way for the main part's INSERT is not among them.
        """
        changes: dict[str, Change] = {}
        for step in (step for step in self._node.steps if step.name == name):
            hooks = (step.before, step.after)
            hidden = (sql.unanalysed and not sql.transient for sql in find_all(Sql, hooks))
            changes |= step.hooks_write
            if any(hidden) or any(find_all(RunGenerated, hooks)):
                changes[UNKNOWN] = "updates"
        return frozenset(id for id, how in changes.items() if self.unsafe.get(id) == how)

    def is_same_load(self, one: date, other: date) -> bool:
        """SQL that names only the month loads the same rows on every day of that month.

        SQL with no date in it loads once for each date, or once for each build of its table.
        """
        if self._load_formats or self._extends_a_build:
            return self._agree(self._load_formats, one, other)
        return one == other

    def overwrites(self, dataset: str, ran_for: date, day: date) -> bool:
        """Whether a run for one date replaces the dataset that a run for `day` wrote to."""
        return dataset in self.replaced and self._agree(self.replaced[dataset], ran_for, day)

    def undoes(self, mode: str, ran_for: date, day: date) -> bool:
        """Whether a clean or a drop removes the rows of `day`. With no date in it, it takes all."""
        return self._agree(_formats_in(self._maintenance(mode)), ran_for, day)

    def kept_by(self, mode: str) -> set[str]:
        """The datasets that its clean or drop leaves as they are."""
        return {id for step in self._maintenance(mode) for id in step.keeps}

    def empties(self, mode: str, other: "Effects") -> bool:
        """Whether this item's clean or drop also removes all that the other item wrote.

        The default SQL, which has no origin in the document, takes the item's whole table.
        """
        steps = self._maintenance(mode)
        is_default = not any(sql.origin for sql in find_all(Sql, [step.main for step in steps]))
        written = {id for step in other._node.steps for id in _writes(step)}
        return bool(steps and is_default and written) and written <= {*self._node.writes}

    def _maintenance(self, mode: str) -> list[Step]:
        step = self._node.maintenance_step("clean" if mode == "clean" else "drop")
        return [step] if step else []

    @cached_property
    def _load_formats(self) -> frozenset[str]:
        return _formats_in(self._node.steps)

    def _agree(self, formats: frozenset[str], one: date, other: date) -> bool:
        """An item with a date of its own ignores the run date."""
        return bool(self._node.date) or _spelt(formats, one) == _spelt(formats, other)


@lru_cache(maxsize=16384)
def _spelt(formats: frozenset[str], day: date) -> list[str]:
    return [format_date(datetime.combine(day, time()), format) for format in sorted(formats)]


def effects_of(nodes: Iterable[Node]) -> dict[str, Effects]:
    """The nodes are in the order of a run."""
    effects, rebuilt = {}, set[str]()
    for node in nodes:
        effects[node.id] = own = Effects(node, rebuilt)
        rebuilt.update(id for id, formats in own.replaced.items() if not formats)
    return effects


def _writes(step: Step) -> dict[str, Change]:
    """Without a rule's fix, which changes only the rows that still break the rule."""
    if step.main.operations and all(isinstance(each, Rule) for each in step.main.operations):
        return {}
    writes = {
        id: how for id, how in step.writes.items() if not id.startswith((SEQUENCE, DEFINITION))
    }
    return writes | ({UNKNOWN: "updates"} if any(step.unanalysed.values()) else {})


def _formats_in(steps: Iterable[Step]) -> frozenset[str]:
    return _formats([(step.connect, step.main) for step in steps])


def _formats(within: object) -> frozenset[str]:
    return frozenset(hole.format for hole in find_all(DateHole, within))
