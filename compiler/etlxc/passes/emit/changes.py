"""Record how each step changes each dataset, and so whether it is safe to repeat.

CREATE OR REPLACE TABLE t AS FROM u          builds t
DELETE FROM t; INSERT INTO t FROM u          refills t
CREATE OR REPLACE TABLE t AS FROM t LIMIT 9  updates t, since it needs the old rows
"""

from collections.abc import Iterable, Mapping, Set
from typing import NamedTuple

from msgspec.structs import replace

from etlx_plan.changes import (
    ANY_STORE,
    DEFINITION,
    SEQUENCE,
    WHOLE,
    Change,
    followed_by,
    in_a_row,
    least_certain,
)
from etlx_plan.plan import Step
from etlxc.ir.effects import AnalysedJob, AnalysedStep, Effects, Write
from etlxc.ir.jobs import Job, Script
from etlxc.ir.links import Indirect

Changes = dict[str, Change]
_CHANGES: Changes = {
    "replace": "builds",
    "drop": "builds",
    "clear": "refills",
    "create": "merges",  # a second time fails, and changes nothing
    "ensure": "merges",
    "append": "appends",
}


class _Path(NamedTuple):
    """What a step's usual statements, or those of one fallback, have done so far."""

    changes: Changes
    # The datasets that were replaced before they were read.
    renewed: set[str]
    is_fallback: bool = False


def with_changes(
    steps: list[Step], job: AnalysedJob, indirect: Indirect, store_aliases: Mapping[str, Set[str]]
) -> tuple[Step, ...]:
    seen = set(indirect.rereads)
    pairs = zip(steps, job.steps, strict=True)
    return tuple(
        replace(
            _step(step, analysed, job.job, indirect, seen),
            unanalysed=_unanalysed(analysed, indirect, store_aliases),
        )
        for step, analysed in pairs
    )


def _step(step: Step, analysed: AnalysedStep, job: Job, indirect: Indirect, seen: set[str]) -> Step:
    """`seen` holds the datasets that the job has read so far, and gains this step's reads."""
    spec = analysed.spec
    walk = _Walk(analysed, seen, indirect.dropped)
    usual, alternatives = walk.usual, walk.alternatives
    writes = dict(usual)
    for dataset, change in (pair for changes in alternatives for pair in changes.items()):
        writes[dataset] = least_certain(change, writes.get(dataset, change))
    # What may be left out cannot be relied on to replace the old content.
    may_skip = spec.skipped_with or any(check.otherwise == "skip" for check in spec.checks)
    unsure = set(writes) if may_skip or not job.loads else set()
    if alternatives:
        in_main = {write.relation.id for write in _writes(analysed, spec.main_scripts())}
        unsure |= in_main.difference(*alternatives)
    if spec.recovery:
        unsure |= writes.keys() - usual.keys()
    writes |= {dataset: least_certain(writes[dataset], "merges") for dataset in unsure}
    refreshable = job.managed and not job.protected and not may_skip
    hooks = [*spec.before_scripts(), *spec.after_scripts()]
    return replace(
        step,
        repeatable=walk.is_repeatable and indirect.rereads.isdisjoint(writes),
        writes=dict(sorted((_with_side_effects(indirect, writes)).items())),
        rebuilds=tuple(d for d in usual if refreshable and usual[d] == "builds" != writes[d]),
        hooks_write=_hook_changes(analysed, hooks),
    )


class _Walk:
    """Follows a step's statements in order.

    A step is safe to repeat if it replaces each dataset that it writes before it reads it.
    """

    def __init__(
        self, step: AnalysedStep, seen: set[str], dropped: Mapping[str, list[str]]
    ) -> None:
        # The changes of the usual statements, and of each script that may run in their place.
        self.usual: Changes = {}
        self.alternatives: list[Changes] = []
        self._action, self._dropped = step.spec.action, dropped
        self.is_repeatable = self._action.repeatable is not False
        self._read_by_job, self._read_by_step = seen, set[str]()
        self._read(read.relation.id for read in step.file_reads)
        main, renewed = step.spec.main_scripts(), set[str]()
        for script, statements in step.scripts.items():
            # A fallback cannot count on what the statement that failed would have done.
            path = _Path({}, set(), True) if script.alternative else _Path(self.usual, renewed)
            for effects in statements:
                self._statement(effects, path)
            if script.alternative and script in main:
                self.alternatives.append(path.changes)
            elif script.alternative:
                for dataset, change in path.changes.items():
                    change = least_certain(change, "merges")
                    self.usual[dataset] = followed_by(self.usual.get(dataset), change)
        for write in step.file_writes:
            change = "appends" if self._action.repeatable is False else "builds"
            self._change(write.relation.id, change, _Path(self.usual, set()))

    def _statement(self, effects: Effects, path: _Path) -> None:
        words = effects.statement.words
        hides_writes = any(effects.barriers.values()) or (effects.unanalysed and effects.writes)
        if hides_writes or (effects.schema and "EXISTS" not in words):
            self.is_repeatable = False
        self._read(read.relation.id for read in effects.reads)
        self._read(DEFINITION + name for name in effects.calls if name != effects.defines)
        for write in effects.writes:
            if not write.relation.local:
                self._write(write, effects, path)
        for dataset in self._dropped.get(effects.dropped_schema, ()):
            self._change(dataset, "builds", path)
        if effects.defines:
            prefix = SEQUENCE if "SEQUENCE" in words[:5] else DEFINITION
            is_whole = words[0] == "DROP" or "REPLACE" in words[:3]
            self._change(prefix + effects.defines, "builds" if is_whole else "merges", path)

    def _write(self, write: Write, effects: Effects, path: _Path) -> None:
        dataset, change = write.relation.id, _CHANGES.get(write.change, "updates")
        if effects.unanalysed and effects.barriers.keys() & {write.relation.store, ANY_STORE}:
            self._read([dataset])
        if write.change == "create":
            self.is_repeatable &= dataset in path.renewed
            # A fallback's CREATE succeeds only where there was no table.
            change = "builds" if path.is_fallback else change
        self._change(dataset, change, path)

    def _change(self, dataset: str, change: Change, path: _Path) -> None:
        by_key = change == "appends" and self._action.replaces_rows
        replaces = by_key or change in WHOLE
        if replaces and dataset not in self._read_by_step:
            path.renewed.add(dataset)
        self.is_repeatable &= dataset in path.renewed or change == "merges"
        if replaces and dataset in self._read_by_job:
            change = "updates"
        elif by_key:
            change = "merges"
        path.changes[dataset] = followed_by(path.changes.get(dataset), change)

    def _read(self, datasets: Iterable[str]) -> None:
        for dataset in datasets:
            self._read_by_job.add(dataset)
            self._read_by_step.add(dataset)


def _writes(step: AnalysedStep, scripts: Iterable[Script]) -> list[Write]:
    writes = (w for script in scripts for effects in step.scripts[script] for w in effects.writes)
    return [write for write in writes if not write.relation.local]


def _hook_changes(step: AnalysedStep, hooks: Iterable[Script]) -> Changes:
    """CREATE TABLE IF NOT EXISTS is left out, since it changes no rows."""
    writes = (write for write in _writes(step, hooks) if write.change != "ensure")
    changes = in_a_row({w.relation.id: _CHANGES.get(w.change, "updates")} for w in writes)
    return dict(sorted(changes.items()))


def _with_side_effects(indirect: Indirect, writes: Changes) -> Changes:
    """Add the sequences that the job advances, and the datasets that its targets may also be."""
    changes: Changes = dict.fromkeys(indirect.writes, "merges")
    changes |= writes
    for sequence in (SEQUENCE + name for name, advances in indirect.calls.items() if advances):
        changes[sequence] = followed_by(changes.get(sequence), "updates")
    return changes


def _unanalysed(
    step: AnalysedStep, indirect: Indirect, aliases: Mapping[str, Set[str]]
) -> dict[str, bool]:
    """A CREATE MACRO or a CHECKPOINT keeps its place in a store, but touches none of its tables."""
    stores = dict.fromkeys(indirect.stores, False)
    for effects in step.statements():
        for store, may_write in effects.barriers.items():
            for each in (
                (store, *aliases.get(store, ())) if effects.unanalysed or not may_write else ()
            ):
                stores[each] = may_write or stores.get(each, False)
    return dict(sorted(stores.items()))
