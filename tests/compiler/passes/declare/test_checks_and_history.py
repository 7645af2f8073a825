"""Assertions, freshness, snapshots and windows, as the compiler and its tools see them."""

import pytest

from compiler.diff.compared import affected, classes, compare, pipeline, said
from each_store import model
from etlxc.binding.check import check_pipeline
from etlxc.binding.unit import run_tests
from etlxc.views.docs.rules import quality_rules
from support import etl, item, section

QUERY = "SELECT id, x FROM a"
SNAPSHOT = {"kind": "snapshot", "unique_key": "id"}
WINDOW = {"kind": "incremental", "replace_where": "x = {YYYY}"}


def with_model(query=QUERY, **keys):
    return pipeline(model("m", query, **keys), model("r", "SELECT id FROM m"))


def with_source(**keys):
    described = {"connection": "duckdb:in.duckdb", "columns": {"loaded": "TIMESTAMP"}}
    return etl(model("m", "SELECT 1 AS n")) + section("SOURCES", item("s", **described | keys))


@pytest.mark.parametrize(
    ("text", "label"),
    [
        (with_model(kind="snapshot"), "there is no `unique_key`"),
        (with_model(**SNAPSHOT, protected=False), "always protected"),
        (with_model(**SNAPSHOT, track=["abs(x)"]), "bare names"),
        (with_model(**SNAPSHOT, track=[]), "names of columns"),
        (with_model(**SNAPSHOT, replace_where="x = 1"), "no meaning for `snapshot`"),
        (with_model(kind="incremental", track=["x"]), "no effect"),
        (with_model(**WINDOW, partition_by="x"), "also says which rows"),
        (with_model(kind="incremental", replace_where="1 = 1"), "no column"),
        (with_model(assertions={"accepted_values": {"x": []}}), "a list of values"),
        (with_model(assertions={"relationships": {"x": "a"}}), "`table.column`"),
        (with_model(assertions={"relationships": {"x": "nothing.id"}}), "no active model"),
        (with_model(assertions={"severity": "warn"}), "no effect"),
        (with_source(freshness={"error_after": "1d"}), "there is no `column`"),
        (with_source(freshness={"column": "loaded"}), "there is no `error_after`"),
        (with_source(freshness={"column": "loaded", "error_after": 24}), "a number and a unit"),
        (
            with_source(freshness={"column": "loaded", "warn_after": "2d", "error_after": "1h"}),
            "a shorter time",
        ),
        (with_source(connection=None, assertions={"non_null": "loaded"}), "where it is stored"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_mistake_is_an_error(project, text, label):
    [found] = project.diagnostics(text)
    assert (found.severity, label in found.label) == ("error", True), found


@pytest.mark.parametrize(
    "text",
    [
        with_model(**SNAPSHOT, track=["typo"]),
        with_model(**SNAPSHOT, updated_at="typo"),
        with_model(kind="incremental", replace_where="typo = 1"),
        with_model(assertions={"accepted_values": {"typo": [1]}}),
        with_model(assertions={"relationships": {"id": "b.typo"}}),
        with_source(freshness={"column": "typo", "error_after": "1d"}),
    ],
    ids=["track", "updated_at", "window", "accepted", "relationship", "freshness"],
)
def test_a_wrong_column_is_found_without_data(project, text):
    found = project.diagnostics(text) or check_pipeline(project.compilation()).diagnostics
    assert found and all("typo" in each.label for each in found)


def test_the_freshness_of_a_file_leaves_nothing_unchecked(project):
    text = with_source(file="s.csv", connection=None, freshness={"error_after": "1d"})
    assert not check_pipeline(project.compilation(text)).unchecked


def test_a_snapshot_has_its_two_columns_in_lineage(project):
    loaded = model("loaded", "SELECT id, x, DATE '2020-01-01' + y AS d FROM a")
    plan = project.compile(with_model("FROM loaded", **SNAPSHOT, updated_at="d") + loaded)
    [table] = [each for each in plan.datasets if each.name == "m"]
    inputs = {column.name: {each.column for each in column.inputs} for column in table.columns}
    assert inputs == {"id": {"id"}, "x": {"x"}, "d": {"d"}, "valid_from": {"d"}, "valid_to": set()}
    assert "current" in table.columns[-1].description


@pytest.mark.parametrize(
    ("old", "new", "sentence"),
    [
        (SNAPSHOT, SNAPSHOT | {"track": ["x"]}, "`history.track` is now `x`"),
        (WINDOW, WINDOW | {"replace_where": "x >= {YYYY}"}, "the window is now"),
        ({}, {"assertions": {"accepted_values": {"x": [1]}}}, "the assertion `FROM"),
        (
            {"assertions": {"non_null": "x"}},
            {"assertions": {"non_null": "x", "severity": "warn"}},
            "`otherwise` is now `warn`",
        ),
    ],
)
def test_the_diff_names_the_change(project, old, new, sentence):
    diff = compare(project, with_model(**old), with_model(**new))
    assert classes(diff) == {"m": "data"}
    assert sentence in " ".join(said(diff))


@pytest.mark.parametrize(("track", "reaches_reader"), [(None, True), ("id", False)])
def test_a_tracked_value_changes_the_rows_of_a_snapshot(project, track, reaches_reader):
    old, new = (
        with_model(query, **SNAPSHOT, track=track)
        for query in (QUERY, "SELECT id, x + 1 AS x FROM a")
    )
    assert ("r" in affected(compare(project, old, new))) == reaches_reader


def unit_test(project, keys, given, expect):
    test = item("t", model="m", given=given, expect=expect, date="2024-03-05")
    [outcome] = run_tests(project.compilation(with_model(**keys) + section("TESTS", test)))
    assert outcome.diagnostics == ()
    return outcome.failure


def test_a_unit_test_checks_a_relationship_only_if_it_gives_the_other_table(project):
    keys, rows = {"assertions": {"relationships": {"id": "b.id"}}}, [{"id": 1, "x": 2}]
    assert unit_test(project, keys, {"a": rows}, rows) == ""
    assert "id is not in b.id" in unit_test(project, keys, {"a": rows, "b": [{"id": 9}]}, rows)


def test_a_unit_test_continues_a_snapshot_and_a_window(project):
    old = {"id": 1, "x": 2023, "valid_from": "2020-01-01 00:00:00"}
    new = {"id": 1, "x": 2024}
    now = "2024-03-05 00:00:00"
    expect = [old | {"valid_to": now}, new | {"valid_from": now, "valid_to": None}]
    assert unit_test(project, SNAPSHOT, {"a": [new], "m": [old]}, expect) == ""
    stored = [{"id": 7, "x": 2023}, {"id": 8, "x": 2024}]
    assert unit_test(project, WINDOW, {"a": [new], "m": stored}, [stored[0], new]) == ""


def test_the_docs_page_lists_each_check_on_its_own_table(project):
    text = with_source(
        freshness={"column": "loaded", "error_after": "1d"},
        assertions={"relationships": {"loaded": "m.n"}, "severity": "warn", "threshold": 2},
    )
    rules = [*quality_rules(project.compile(text).nodes[0])]
    assert [(rule.tables, rule.effect, rule.when) for rule in rules] == [
        (("duckdb:in.duckdb#main.s",), "fails", "it finds a row"),
        (
            ("duckdb:in.duckdb#main.s", "duckdb:w.duckdb#main.m"),
            "warns",
            "it finds more than 2 rows",
        ),
    ]
