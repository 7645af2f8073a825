"""Seeded, generated statements, with DuckDB as the judge."""

import pytest

from compiler.passes.lineage.judge import Judge, definition
from compiler.passes.lineage.query_generator import FRESH_ALIASES, TABLES
from compiler.passes.lineage.traced import Traced, steps

BATCH = 50


def traced_with(project, sql, known):
    """With the columns of the `known` tables only."""
    traced = Traced(project.compilation(steps(*map(definition, known), sql)))
    assert not traced.diagnostics, sql
    return traced


def sources_of(traced, edges):
    return {source.lower() for source in traced.spelt(edges)}


def same_name(ours, duckdbs, sql):
    if ours.startswith("#"):
        return "(" in duckdbs
    # Where an outer join merges `Id` with `id`, DuckDB's spelling depends on how it is selected.
    merges = "RIGHT JOIN" in sql or "FULL JOIN" in sql
    return ours.lower() == duckdbs.lower() if merges else ours == duckdbs


@pytest.mark.parametrize("batch", range(6))
def test_only_listed_columns_change_an_output(project, batch):
    verdicts = list(Judge().verdicts(range(batch * BATCH, (batch + 1) * BATCH)))
    assert len(verdicts) > BATCH / 2
    for sql, names, causes in verdicts:
        traced = traced_with(project, sql, TABLES)
        out = traced["out"]
        assert not out.open and not out.influences_unknown, sql
        for column, name, cause in zip(out.columns, names, causes, strict=True):
            assert column.status == "resolved", sql
            assert same_name(column.name, name, sql), sql
            assert cause <= sources_of(traced, column.inputs + out.influences), sql


@pytest.mark.parametrize("known", ["", "a", "bc"])
def test_knowing_less_never_gives_another_edge(project, known):
    resolved = 0
    for sql, names, _ in Judge().verdicts(range(1000, 1000 + BATCH), FRESH_ALIASES):
        full, partial = traced_with(project, sql, TABLES), traced_with(project, sql, known)
        truth = dict(zip(map(str.lower, names), full["out"].columns, strict=True))
        for column in partial["out"].columns:
            if column.name[0] != "#":
                found = sources_of(partial, column.inputs)
                right = sources_of(full, truth[column.name.lower()].inputs)
                assert found == right if column.status == "resolved" else found <= right, sql
                resolved += column.status == "resolved"
    assert resolved > BATCH
