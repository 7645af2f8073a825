"""A check that reuses records finds what a first check finds."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from etlxc import CompileError
from etlxc.binding.check import check_pipeline
from etlxc.binding.check.checker import Checker
from etlxc.cache.records import Records
from support import Project, etl, examples, item, section


def findings(project, text, records=None):
    try:
        result = check_pipeline(project.compilation(text, records=records))
    except CompileError:
        return None
    unchecked = [(each.node, each.reason) for each in result.unchecked]
    return [*map(vars, result.diagnostics)], result.statements, unchecked, result.types


def chain(first):
    queries = {"a": first, "b": "SELECT x + 1 AS x FROM a", "c": "SELECT x > 0 AS y FROM b"}
    queries["d"] = "SELECT y FROM c"
    return etl(**{name: f"CREATE TABLE {name} AS {query}" for name, query in queries.items()})


@pytest.mark.parametrize(
    ("edited", "reached"),
    [("SELECT 1 AS x", ""), ("SELECT 2 AS x", "a"), ("SELECT 1.5 AS x", "abc")],
)
def test_an_edit_binds_only_what_it_reaches(project, monkeypatch, edited, reached):
    records, bound, bind = Records(), [], Checker.bind
    findings(project, chain("SELECT 1 AS x"), records)
    project.compilation(records=records)  # a plain compile keeps the check's records
    expected = findings(project, chain(edited))
    monkeypatch.setattr(Checker, "bind", lambda *a: (bound.append(a[1].item), bind(*a)))
    assert findings(project, chain(edited), Records(records.to_bytes())) == expected
    assert "".join(bound) == reached


CHOICES = {
    "source": ["INTEGER", "DATE", ""],
    "type": ["INTEGER", "DATE"],
    "macro": ["SELECT 1", "CREATE MACRO f(v) AS v + 1", "CREATE MACRO f(v) AS lower(v)"],
    "a": [
        "CREATE TABLE a AS SELECT x FROM outside",
        "CREATE TABLE a AS SELECT 'text' AS x",
        "CREATE TABLE a AS SELECT nope(1) AS x",
        "CREATE TABLE a (x INTEGER)",
        "CREATE TABLE a (x INTEGER PRIMARY KEY)",
    ],
    "change": [
        "SELECT 1",
        "CREATE UNIQUE INDEX i ON a (x)",
        "ALTER TABLE a ALTER x TYPE VARCHAR",
        "DROP TABLE a",
        "CREATE OR REPLACE TABLE a AS SELECT 1 AS x",
    ],
    "b": [
        "CREATE TABLE b AS SELECT x + 1 AS x FROM a",
        "CREATE VIEW b AS SELECT f(x) AS x FROM a",
        "CREATE TEMP TABLE t AS FROM a; CREATE TABLE b AS FROM t",
        "INSERT INTO a VALUES (1) ON CONFLICT (x) DO NOTHING; CREATE TABLE b AS FROM a",
        "CREATE TABLE b AS SELECT upper(x) AS x FROM query_table('a')",
    ],
    "c": ["CREATE TABLE c AS [[Doc]]", "CREATE MACRO m() AS TABLE SELECT lower(x) FROM b"],
}
EDITS = st.sampled_from([(key, value) for key, values in CHOICES.items() for value in values])


def document(chosen):
    outside = item("outside", columns=[{"name": "x", "type": chosen["source"]}])
    field = item("x", {"select": "x", "from": "b"}, type=chosen["type"])
    return (
        section("Outside", outside, runs_as="SOURCES")
        + etl(**{key: chosen[key] for key in ("macro", "a", "change", "b", "c")})
        + section("Doc", field, is_query=True)
    )


@examples(12)
@given(st.lists(EDITS, min_size=2, max_size=6))
@example([("source", "DATE"), ("source", "INTEGER"), ("type", "DATE")])
@example([("change", CHOICES["change"][1]), ("b", CHOICES["b"][3]), ("change", "SELECT 1")])
@example([("b", CHOICES["b"][4]), ("c", CHOICES["c"][1])])
@example([("b", CHOICES["b"][1]), *(("macro", each) for each in CHOICES["macro"][1:])])
def test_each_edit_gives_the_findings_of_a_first_check(edits):
    chosen, records = {key: values[0] for key, values in CHOICES.items()}, Records()
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder).resolve())
        findings(project, document(chosen), records)
        for key, value in edits:
            text = document(chosen := chosen | {key: value})
            assert findings(project, text, records) == findings(project, text)


def test_workers_change_no_finding(project):
    steps = {f"m{n}": f"CREATE TABLE m{n} AS SELECT {n} AS x" for n in range(50)}
    for n in range(50, 150):
        value = "lower(x)" if n % 45 == 0 else "x + 1"
        steps[f"m{n}"] = f"CREATE TABLE m{n} AS SELECT {value} AS x FROM m{n - 50}"
    expected = check_pipeline(project.compilation(etl(**steps)))
    result = project.command("etlxc", "check")
    assert result.stderr.count("error[E601]") == len(expected.diagnostics) == 2
    assert "terminate" not in result.stderr
    assert result.stdout.endswith("checked 149 of 150 statements\n")
