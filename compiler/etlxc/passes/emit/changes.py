"""Record how each step changes each dataset, for `--resume` and `--changed-since`.

CREATE OR REPLACE TABLE t AS FROM u          builds t
DELETE FROM t; INSERT INTO t FROM u          refills t
CREATE OR REPLACE TABLE t AS FROM t LIMIT 9  updates t, since it needs the old rows
"""

from collections.abc import Iterable, Set

from msgspec.structs import replace

from etlx_plan.changes import ANY_STORE, WHOLE, Change, followed_by, least_certain
from etlx_plan.plan import Step
from etlxc.ir.effects import AnalysedJob, AnalysedStep, Write
from etlxc.ir.jobs import Job, Script

Changes = dict[str, Change]
_CHANGES: Changes = {
    "replace": "builds",
    "drop": "builds",
    "clear": "refills",
    "create": "merges",  # a second time fails, and changes nothing
    "ensure": "merges",
    "append": "appends",
}


def with_changes(steps: list[Step], job: AnalysedJob, indirect: Set[str]) -> tuple[Step, ...]:
    """`indirect` holds the datasets that the job reads through a view or a glob."""
    seen = set(indirect)
    pairs = zip(steps, job.steps, strict=True)
    return tuple(_step(step, analysed, job.job, indirect, seen) for step, analysed in pairs)


def _step(step: Step, analysed: AnalysedStep, job: Job, indirect: Set[str], seen: set[str]) -> Step:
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
        repeatable=step.repeatable and indirect.isdisjoint(writes),
        writes=dict(sorted(writes.items())),
        rebuilds=tuple(d for d in usual if refreshable and usual[d] == "builds" != writes[d]),
        hooks_write=tuple(sorted(_written(analysed, hooks, besides="ensure"))),
        unanalysed=_unanalysed(analysed),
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
                if effects.barriers.keys() & {write.relation.store, ANY_STORE}:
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


def _unanalysed(step: AnalysedStep) -> dict[str, bool]:
    stores: dict[str, bool] = {}
    for effects in step.statements():
        for store, may_write in effects.barriers.items() if effects.unanalysed else ():
            stores[store] = may_write or stores.get(store, False)
    return dict(sorted(stores.items()))
