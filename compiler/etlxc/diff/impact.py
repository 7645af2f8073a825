"""Spread the deltas downstream, column by column, until nothing more differs."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from etlx_plan.datasets import Dataset
from etlxc.diff.delta import NOTHING, ROWS, Delta
from etlxc.diff.finding import Finding
from etlxc.diff.flow import Outcome, follow_input
from etlxc.diff.result import Cause
from etlxc.diff.tables import StoredColumns
from etlxc.diff.words import code

# A table may have a thousand writers, and a thousand readers to name them all.
_MOST_SENDERS = 10


@dataclass
class Reach:
    """What has reached a node."""

    via: dict[str, None] = field(default_factory=dict)
    writes: dict[str, Delta] = field(default_factory=dict)
    breaks: bool = False


@dataclass
class _News:
    delta: Delta = NOTHING
    senders: dict[str, None] = field(default_factory=dict)


class Spread:
    """Ignores run order, since a reader above a writer sees the difference on the next run."""

    def __init__(self, columns: StoredColumns, findings: Mapping[str, Finding]) -> None:
        self._columns, self._new, self._findings = columns, columns.new, findings
        self.reached: dict[str, Reach] = defaultdict(Reach)
        self.deltas: dict[str, Delta] = {}
        # By dataset and origin: the node that changed the set of columns, or empty for values.
        self._news: dict[tuple[str, str], _News] = {}
        self._queue: list[tuple[int, str, str]] = []
        self._spoilt_stores: set[str] = set()

    @cached_property
    def _unanalysed_writers(self) -> set[str]:
        names = {name for names in self._new.unanalysed_readers.values() for name in names}
        return {name for name in names if self._new.program(name).hides_writes}

    def start_at(self, name: str) -> None:
        finding = self._findings[name]
        for dataset, delta in finding.deltas.items():
            self._send(dataset, delta, name, name)
        self._spoil_stores(finding.unlisted_writes, name)

    def start_at_data(self, dataset: str, file: str) -> None:
        """An outside dataset has other rows."""
        self._send(dataset, ROWS, file, "")

    def spoil(self, name: str, via: Iterable[str]) -> None:
        """All that a node writes may differ."""
        self._record(name, dict.fromkeys(self._new.nodes[name].writes, ROWS), via, "")

    def run(self) -> None:
        while self._queue:
            _, dataset, origin = heapq.heappop(self._queue)
            news = self._news.pop((dataset, origin))
            known = self.deltas.get(dataset, NOTHING)
            if delta := news.delta - known:
                self.deltas[dataset] = known | news.delta
                self._tell(self._new.datasets[dataset], delta, news, origin)

    def _send(self, dataset: str, delta: Delta, sender: str, origin: str) -> None:
        if dataset not in self._new.datasets:
            return
        writers = self._new.writers[dataset]
        for part, blamed in ((delta.contents, ""), (delta.shape, origin)):
            if part:
                if (dataset, blamed) not in self._news:
                    rank = self._new.rank[writers[-1]] if writers else -1
                    heapq.heappush(self._queue, (rank, dataset, blamed))
                news = self._news.setdefault((dataset, blamed), _News())
                news.delta |= part
                news.senders[sender] = None

    def _tell(self, dataset: Dataset, delta: Delta, news: _News, origin: str) -> None:
        new = self._new
        via = list(news.senders)[:_MOST_SENDERS]
        if delta.rows:
            for name in new.readers[dataset.id]:
                self.spoil(name, via)
        else:
            for name in dict.fromkeys([*new.readers[dataset.id], *new.writers[dataset.id]]):
                self._judge(name, dataset, delta, via, origin)
        for name in new.unanalysed_readers.get(dataset.store, ()):
            self.spoil(name, via)
            self._blame(origin, name, Cause("unknown", "has SQL that cannot be analysed"))
        for name in new.catalog_readers.get(dataset.store, ()) if delta.reshapes else ():
            self.spoil(name, via)
            self._blame(origin, name, Cause("data", "reads the list of columns"))

    def _judge(
        self, name: str, dataset: Dataset, delta: Delta, via: list[str], origin: str
    ) -> None:
        if not delta.reshapes and self._is_spoilt(name):
            return
        outcome = follow_input(self._columns, name, dataset, delta)
        if delta.reshapes:
            self._weigh(name, outcome, delta, origin)
        if outcome.is_seen or any(outcome.writes.values()):
            self._record(name, outcome.writes, via, origin)

    def _is_spoilt(self, name: str) -> bool:
        writes = self._new.nodes[name].writes
        known = self.reached[name].writes if name in self.reached else {}
        return bool(writes) and all(known.get(dataset, NOTHING).rows for dataset in writes)

    def _weigh(self, name: str, outcome: Outcome, delta: Delta, origin: str) -> None:
        """Report the harm that a changed set of columns does, under the node that changed it."""
        hazards, finding = list(outcome.hazards), self._findings[name]
        if finding.old is None and not delta.removed:
            return  # a new node was written for the new shape
        differs = any(self._is_news(finding, *each) for each in outcome.writes.items())
        if not hazards and not delta.removed and differs:
            hazards.append(Cause("data", "depends on which columns there are"))
        for hazard in hazards:
            self._blame(origin, name, hazard)
            self.reached[name].breaks |= hazard.class_ == "breaking"

    @staticmethod
    def _is_news(finding: Finding, dataset: str, delta: Delta) -> bool:
        """Whether more values differ than the node's own edit explains."""
        own = finding.deltas.get(dataset, NOTHING)
        return bool(delta.contents - Delta(own.rows, own.values | own.added))

    def _blame(self, origin: str, name: str, hazard: Cause) -> None:
        if origin:
            self._findings[origin].harms("it" if name == origin else code(name), hazard)

    def _record(
        self, name: str, writes: Mapping[str, Delta], via: Iterable[str], origin: str
    ) -> None:
        reach = self.reached[name]
        reach.via |= dict.fromkeys(via)
        for dataset, delta in writes.items():
            reach.writes[dataset] = reach.writes.get(dataset, NOTHING) | delta
            self._send(dataset, delta, name, origin)
        if name in self._unanalysed_writers:
            self._spoil_stores(self._new.stores_of(name), name)

    def _spoil_stores(self, stores: set[str], sender: str) -> None:
        """Anything in these stores may differ, macros too, and so may every node that uses them."""
        stores, new = stores - self._spoilt_stores, self._new
        self._spoilt_stores |= stores
        for name, node in new.nodes.items() if stores else ():
            used = {new.datasets[dataset].store for dataset in (*node.reads, *node.writes)}
            is_exposed = node.kind != "logs" and stores & (used | new.program(name).stores)
            if is_exposed and name != sender:
                self.spoil(name, [sender])
