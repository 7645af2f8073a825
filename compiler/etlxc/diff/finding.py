"""Collects the causes of one node's change while two plans are compared."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from etlx_plan.plan import Node
from etlxc.diff.delta import NOTHING, ROWS, Delta
from etlxc.diff.program import Entry
from etlxc.diff.result import Cause, Class, ColumnChange
from etlxc.diff.sql.edits import Edit

_HARMS = {"breaking": "would break", "data": "may give other data", "unknown": "may be harmed"}


@dataclass
class Finding:
    """What is known of one node. Following its deltas downstream may add causes."""

    old: Node | None
    new: Node | None
    causes: list[Cause] = field(default_factory=list)
    columns: list[ColumnChange] = field(default_factory=list)
    # By dataset.
    deltas: dict[str, Delta] = field(default_factory=dict)
    edits: dict[Entry, Edit] = field(default_factory=dict)
    # The stores in which it may change things that the plan does not list.
    unlisted_writes: set[str] = field(default_factory=set)

    def say(self, class_: Class, text: str) -> None:
        self.causes.append(Cause(class_, text))

    def harms(self, victim: str, hazard: Cause) -> None:
        self.say(hazard.class_, f"{victim} {_HARMS[hazard.class_]}: it {hazard.text}")

    def add(self, dataset: str, delta: Delta) -> None:
        self.deltas[dataset] = self.deltas.get(dataset, NOTHING) | delta

    def spoil(self, datasets: Iterable[str]) -> None:
        for dataset in datasets:
            self.add(dataset, ROWS)
