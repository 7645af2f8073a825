"""Seeded runs of statements over a few tables and files, most of them open."""

from random import Random

import pytest

from compiler.passes.lineage.traced import Traced, steps
from etlxc import CompileError

SLOTS = {
    "t": ("t", "u", "v"),
    "c": ("p", "q", "P", "p_1"),
    "f": ("'f.csv'", "'g.csv'"),
    "r": ("{t}", "{t}", "{f}", "'*.csv'", "read_csv(['f.csv', 'g.csv'])"),
    "q": (
        "FROM {r}",
        "SELECT *, {c} + 1 AS {c} FROM {r}",
        "SELECT {c}, upper({c}) FROM {r}",
        "SELECT * EXCLUDE ({c}) FROM {r}",
        "SELECT * RENAME ({c} AS {c}) FROM {r} WHERE {c} > 0",
        "FROM {r} AS a JOIN {r} AS b USING ({c})",
        "SELECT * FROM {r} UNION BY NAME SELECT * FROM {r}",
        "SELECT 1 AS p, 2 AS q",
    ),
    "s": (
        *["CREATE OR REPLACE TABLE {t} AS {q}"] * 3,
        "CREATE OR REPLACE TEMP TABLE {t} AS {q}",
        "INSERT INTO {t} {q}",
        "INSERT INTO {t} BY NAME {q}",
        "COPY ({q}) TO {f}",
        "COPY ({q}) TO {f} (HEADER false)",
        "COPY ({q}) TO {f} (PARTITION_BY (p))",
        "UPDATE {t} SET {c} = {c}",
        "ALTER TABLE {t} ADD COLUMN {c} INT",
        "ALTER TABLE {t} DROP COLUMN {c}",
        "ALTER TABLE {t} RENAME COLUMN {c} TO {c}",
        "ALTER TABLE {t} RENAME TO {t}",
    ),
}


class Draws(dict):
    def __missing__(self, slot):
        return self["random"].choice(SLOTS[slot]).format_map(self)


@pytest.mark.parametrize("seed", range(2))
def test_every_edge_leads_to_a_listed_column(project, seed):
    draws, edges = Draws(random=Random(seed)), 0
    for _ in range(100):
        run = ["{s}; {s}".format_map(draws) for _ in range(3)]
        try:
            traced = Traced(project.compilation(steps(*run)))
        except CompileError:
            continue
        listed = {(d.id, column.name) for d in traced.datasets for column in d.columns}
        for dataset in traced.datasets:
            inputs = [edge for column in dataset.columns for edge in column.inputs]
            assert {(e.dataset, e.column) for e in (*inputs, *dataset.influences)} <= listed, run
            assert "not understood" not in dataset.influences_unknown, run
            edges += len(inputs)
    assert edges > 100
