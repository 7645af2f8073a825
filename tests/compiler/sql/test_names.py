"""Every place that takes a table's name matches it by the same rule."""

import pytest

from etlxc.sql.names import Name, keys_of, matching
from etlxc.views.lineage.tracing import UnknownColumnError, find_columns
from support import etl, item

NAMES = [
    Name("db", "main", "t"),
    Name("db", "db", "t"),
    Name("other", "s", "U"),
    Name("other", "s", "Ärzte"),
    Name("", "", "x.csv"),
    Name("", "", "data/x.csv"),
    Name("", "", "https://example.com/y.csv?page=1"),
]


@pytest.mark.parametrize(
    ("typed", "positions"),
    [
        ("t", [0, 1]),
        ("MAIN.T", [0]),
        ("db.t", [1]),
        ("db.main.t", [0]),
        (' "other"."u" ', [2]),
        ("other.s.u", [2]),
        ("main.u", []),
        ("ÄRZTE", [3]),
        ("ärzte", []),
        ("x.csv", [4]),
        ("./data/x.csv", [5]),
        ("y.csv", [6]),
    ],
)
def test_a_typed_name_means_the_closest_matches(typed, positions):
    assert matching(typed, NAMES, keys_of) == [NAMES[position] for position in positions]


@pytest.mark.parametrize(("typed", "is_match"), [("S.ÄRZTE", True), ("s.ärzte", False)])
def test_ref_reads_previous_and_lineage_agree(project, typed, is_match):
    model = item("m", materialize="table", schema="s", table="Ärzte", query="SELECT 1 AS v")
    by_ref = item("r", materialize="table", query=f"FROM ${{ref('{typed}')}}")
    by_key = item("k", load_sql="FROM s.Ärzte", reads_previous=typed)
    assert (project.codes(etl(model, by_ref)) == []) == is_match
    assert (project.codes(etl(by_key, model)) == []) == is_match
    try:
        found = find_columns(project.compile(etl(model)).datasets, f"{typed}.v")
    except UnknownColumnError:
        found = []
    assert bool(found) == is_match
