"""Records leave work out of a compile, and change nothing in its result."""

import doctest
from datetime import datetime

import pytest

from etlxc import CompileError, compile_pipeline
from etlxc.cache import records as records_module
from etlxc.cache.records import Records
from etlxc.diagnostics import limits
from etlxc.passes.resolve import reading
from outcomes import outcome
from reaching_edits import EDITS, versions
from support import ROOT, Project, etl


def test_the_example_holds():
    failed, attempted = doctest.testmod(records_module)
    assert (failed, attempted > 0) == (0, True)


def test_every_fixture_compiles_alike_from_records():
    for folder in sorted({path.parent for path in ROOT.glob("fixtures/**/pipeline.md")}):
        project, records = Project(folder), Records()
        first = outcome(project, records=records)
        assert outcome(project, records=Records(records.to_bytes())) == first, folder.name


@pytest.fixture
def parsed(monkeypatch):
    """The tables whose statements have been parsed."""
    tables = []

    def watched(sql, tokens, real=reading.parse_statement):
        tables.append(tokens[2].text)
        return real(sql, tokens)

    monkeypatch.setattr(reading, "parse_statement", watched)
    return tables


def chain(first):
    queries = {"a": first, "b": "SELECT x FROM a", "c": "SELECT x FROM b", "d": "SELECT 1 AS y"}
    return etl(**{name: f"CREATE TABLE {name} AS {query}" for name, query in queries.items()})


@pytest.mark.parametrize(
    ("edited", "reached"),
    [("SELECT 1 AS x", []), ("SELECT 2 AS x", ["a"]), ("SELECT 1 AS x, 2 AS z", ["a", "b"])],
)
def test_an_edit_parses_only_what_it_reaches(project, parsed, edited, reached):
    records = Records()
    project.compilation(chain("SELECT 1 AS x"), records=records)
    parsed.clear()
    project.compilation("Prose moves every line.\n\n" + chain(edited), records=records)
    assert parsed == reached


def test_recorded_javascript_runs_again_after_another_item_has_timed_out(project, monkeypatch):
    monkeypatch.setattr(limits, "JAVASCRIPT_SECONDS", 0.2)
    queries = {"a": "SELECT 1 AS x", "b": "SELECT ${'y'} FROM a", "c": "SELECT 1 AS z"}
    records = Records()
    for last in (queries["c"], "SELECT ${(() => { while (true); })()}"):
        for name, query in (queries | {"c": last}).items():
            project.write(f"definitions/{name}.sqlx", f'config {{type: "view"}}\n{query}')
        found = outcome(project, records=records)
    assert [each["code"] for each in found[1]] == ["E003"]


def test_records_outlast_a_failed_compile_and_do_not_pile_up(project, parsed):
    records = Records()
    project.compilation(chain("SELECT 1 AS x"), records=records)
    size = len(records.to_bytes())
    assert outcome(project, "```unclosed", records=records)[0] is None
    parsed.clear()
    project.compilation(chain("SELECT 2 AS x"), records=records)
    assert (parsed, len(records.to_bytes())) == (["a"], size)


def test_a_translation_is_reused_only_while_its_names_mean_the_same(project):
    project.write("definitions/a.sqlx", 'config { type: "table" }\nSELECT 7 / 2 AS x FROM `p.d.t`')
    records, plans = Records(), []
    for default in ("p", "p", "q"):
        project.write("workflow_settings.yaml", f"defaultProject: {default}\ndefaultDataset: d")
        plans.append(outcome(project, records=records)[0])
        assert plans[-1] == outcome(project)[0]
    assert plans[0] == plans[1] != plans[2]


def test_a_model_with_untranslated_sql_is_recorded_with_its_warning(project):
    project.write("workflow_settings.yaml", "defaultProject: p\ndefaultDataset: d")
    project.write("definitions/a.sqlx", 'config { type: "table" }\nSELECT BIT_COUNT(1) AS x')
    records = Records()
    first, again = (compile_pipeline(project=project.root, records=records) for _ in range(2))
    assert not any(job.is_done for job in again.analysis.jobs.members)
    assert again.diagnostics == first.diagnostics
    assert [(each.code, each.root) for each in again.diagnostics] == [("W212", str(project.root))]
    with pytest.raises(CompileError, match="W212"):
        compile_pipeline(project=project.root, records=records, strict=True)


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_reaches_the_items_that_depend_on_it(project, name):
    all_versions, cold, stored = versions(EDITS[name]), {}, None
    forth = [*range(len(all_versions))]
    for number in forth + forth[-2::-1]:
        files = {**all_versions[number]}
        now = datetime.fromisoformat(files.pop("now", "2025-01-01"))
        project.replace_files(files)
        if number not in cold:
            cold[number] = outcome(project, now=now, checks=True)
        records = Records(stored)
        assert outcome(project, now=now, checks=True, records=records) == cold[number]
        stored = records.to_bytes()
    assert cold[0] != cold[1]
