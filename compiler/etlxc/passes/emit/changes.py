"""Record how each step changes each dataset, for `--resume` and `--changed-since`.

CREATE OR REPLACE TABLE t AS FROM u          builds t
DELETE FROM t; INSERT INTO t FROM u          refills t
CREATE OR REPLACE TABLE t AS FROM t LIMIT 9  updates t, since it needs the old rows
"""

from collections.abc import Iterable, Mapping, Set

from msgspec.structs import replace

from etlx_plan.changes import ANY_STORE, SEQUENCE, WHOLE, Change, followed_by, least_certain
from etlx_plan.plan import Step
from etlxc.ir.effects import AnalysedJob, AnalysedStep, Write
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
    usual, alternatives = _paths(analysed, seen)
    writes = dict(usual)
    for dataset, change in (pair for changes in alternatives for pair in changes.items()):
        writes[dataset] = least_certain(change, writes.get(dataset, change))
    # What may be left out cannot be relied on to replace the old content.
    may_skip = spec.skipped_with or any(check.otherwise == "skip" for check in spec.checks)
    unsure = set(writes) if may_skip or not job.loads else set()
    if alternatives:
        unsure |= _written(analysed, spec.main_scripts()) - set().union(*alternatives)
    if spec.recovery:
        unsure |= writes.keys() - usual.keys()
    writes |= {dataset: least_certain(writes[dataset], "merges") for dataset in unsure}
    refreshable = job.managed and not job.protected and not may_skip
    hooks = [*spec.before_scripts(), *spec.after_scripts()]
    return replace(
        step,
        repeatable=step.repeatable and indirect.rereads.isdisjoint(writes),
        writes=dict(sorted((_side_effects(analysed, indirect) | writes).items())),
        rebuilds=tuple(d for d in usual if refreshable and usual[d] == "builds" != writes[d]),
        hooks_write=tuple(sorted(_written(analysed, hooks, besides="ensure"))),
    )


def _paths(step: AnalysedStep, seen: set[str]) -> tuple[Changes, list[Changes]]:
    """The changes of the usual statements, and of each script that may run in their place."""
    usual: Changes = {}
    alternatives: list[Changes] = []
    action, main = step.spec.action, step.spec.main_scripts()

    def add(changes: Changes, write: Write, change: Change) -> None:
        dataset = write.relation.id
        if change == "appends" and action.replaces_rows:
            change = "updates" if dataset in seen else "merges"
        elif change in WHOLE and dataset in seen:
            change = "updates"
        changes[dataset] = followed_by(changes.get(dataset), change)

    seen.update(read.relation.id for read in step.file_reads)
    for script, statements in step.scripts.items():
        changes = {} if script.alternative else usual
        alternatives += [changes] if script.alternative and script in main else []
        for effects in statements:
            seen.update(read.relation.id for read in effects.reads)
            for write in (each for each in effects.writes if not each.relation.local):
                if effects.unanalysed and effects.barriers.keys() & {
                    write.relation.store,
                    ANY_STORE,
                }:
                    seen.add(write.relation.id)
                # A fallback's CREATE succeeds only where there was no table.
                is_new = script.alternative and write.change == "create"
                add(changes, write, "builds" if is_new else _CHANGES.get(write.change, "updates"))
        if script.alternative and script not in main:
            for dataset, change in changes.items():
                usual[dataset] = followed_by(usual.get(dataset), least_certain(change, "merges"))
    for write in step.file_writes:
        add(usual, write, "appends" if action.repeatable is False else "builds")
    return usual, alternatives


def _written(step: AnalysedStep, scripts: Iterable[Script], besides: str = "") -> set[str]:
    writes = (w for script in scripts for effects in step.scripts[script] for w in effects.writes)
    return {w.relation.id for w in writes if not w.relation.local and w.change != besides}


def _side_effects(step: AnalysedStep, indirect: Indirect) -> Changes:
    """Changes to sequences, and to the datasets that the job's targets may also be."""
    changes: Changes = dict.fromkeys(indirect.writes, "merges")
    changes |= {SEQUENCE + name: "updates" for name in indirect.sequences}
    for effects in step.statements():
        words = effects.statement.words
        if effects.defines and "SEQUENCE" in words and {"REPLACE", "DROP"} & {*words}:
            changes[SEQUENCE + effects.defines] = "builds"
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
