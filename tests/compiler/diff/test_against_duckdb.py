"""Edit random pipelines, run both versions, and hold each verdict against what DuckDB did."""

import os
from collections import Counter
from random import Random

import pytest

from compiler.diff.judge import judge, run
from compiler.diff.mutants import Generator, document, mutate
from etlxc import CompileError
from etlxc.diff.compare import diff_plans

# A longer hunt: ETLX_DIFF_SEEDS=100-400 pytest tests/compiler/diff/test_against_duckdb.py
SEEDS = range(*map(int, os.environ.get("ETLX_DIFF_SEEDS", "0-8").split("-")))
MODELS, TRIES = 8, 24
# Runs are spent on the verdicts that promise most.
QUOTAS = {"cosmetic": 1, "docs": 1, "additive": 3, "data": 3, "unknown": 1, "breaking": 1}


@pytest.mark.parametrize("seed", SEEDS)
def test_verdicts_hold_when_both_versions_run(seed, project, tmp_path):
    models = Generator(seed).pipeline(MODELS)
    old = project.compilation(document(models)).plan
    statuses, before = run(old, tmp_path / "first")
    # Every other pipeline is edited after it has been in production.
    start = tmp_path / "first" if seed % 2 else None
    if start:
        statuses, before = run(old, tmp_path / "second", start)
    assert {*statuses.values()} <= {"ok", "skipped"}, document(models)
    judged = Counter()
    for number, (text, new) in enumerate(mutants(models, project, Random(seed))):
        diff = diff_plans(old, new)
        if diff.class_ is None or judged[diff.class_] == QUOTAS[diff.class_]:
            continue
        statuses, after = run(new, tmp_path / str(number), start)
        if not is_a_mistake(diff, statuses, new, tmp_path / f"{number}-fresh"):
            judged[diff.class_] += 1
            try:
                judge(diff, (old, new), before, after, statuses)
            except AssertionError as error:
                error.add_note(f"{diff}\n{text}")
                raise
    assert judged.total() >= 3
    print("verdicts", *judged.elements())


def mutants(models, project, random):
    for _ in range(TRIES):
        mutant = mutate(models, random)
        text = document(mutate(mutant, random) if random.random() < 0.2 else mutant)
        try:
            yield text, project.compilation(text).plan
        except CompileError:
            continue


def is_a_mistake(diff, statuses, plan, folder):
    """The edited SQL fails even on an empty database, which is for `etlxc check` to find."""
    failed = [change.node for change in diff.changes if statuses.get(change.node) == "failed"]
    return bool(failed) and run(plan, folder)[0][failed[0]] != "ok"
