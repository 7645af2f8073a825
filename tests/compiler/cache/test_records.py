"""Records leave work out of a compile, and change nothing in its result."""

import doctest
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from etlx_plan.storage import to_json
from etlxc import CompileError
from etlxc.cache import records as records_module
from etlxc.cache.records import Records
from etlxc.passes.resolve import reading
from support import ROOT, Project, etl, examples, item, section


def outcome(project, text=None, **options):
    try:
        compilation = project.compilation(text, **options)
    except CompileError as error:
        return None, [*map(vars, error.diagnostics)]
    return to_json(compilation.plan), [*map(vars, compilation.diagnostics)]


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


TABLES = ["a", "b", "c"]
QUERIES = [
    "SELECT 1 AS x, 2 AS y",
    "SELECT 1 AS y, [2] AS x",
    "SELECT 1 AS X, {{'k': 2}} AS z",
    "SELECT * FROM {0}",
    "FROM {0}",
    "SELECT x FROM {0} WHERE y > 0",
    "SELECT y AS x, x AS y FROM {0}",
    "SELECT f(x, y) AS x FROM {0}",
    "SELECT unnest(x) FROM {0}",
    "SELECT t FROM {0} AS t",
    "SELECT * FROM {0} AS t(p, q)",
    "SELECT y FROM {0} JOIN outside USING (x)",
    "WITH a AS (FROM {0}) SELECT x FROM a UNION ALL BY NAME FROM b",
    "SELECT x, now() AS y FROM {0} LIMIT 1",
    "SELECT x FROM outside",
    "SELECT * FROM outside",
    "[[Doc]]",
]
STATEMENTS = [
    *["CREATE OR REPLACE TABLE {0} AS {1}"] * 4,
    "CREATE OR REPLACE VIEW {0} AS {1}",
    "CREATE TABLE IF NOT EXISTS {0} AS {1}",
    "CREATE TEMP TABLE a AS {1}; CREATE OR REPLACE TABLE {0} AS SELECT * FROM a",
    "CREATE OR REPLACE TABLE {0} AS {1}; ALTER TABLE {0} ADD COLUMN w INT",
    "CREATE SCHEMA s; USE s; CREATE TABLE {0} AS {1}",
    "INSERT INTO {0} {1}",
    "{1}",
]
MACROS = ["SELECT 1", "CREATE MACRO f(p, q) AS p + 1", "CREATE MACRO f(p, q) AS q + 1"]
FIELDS = st.fixed_dictionaries(
    {},
    optional={
        "description": st.sampled_from(["One.", "Two."]),
        "name": st.sampled_from(["x", "y"]),
        "derived_from": st.sampled_from([["a.x"], ["a.y"]]),
    },
)


class Edits(RuleBasedStateMachine):
    """The records pass through their stored form after each compile."""

    def __init__(self):
        super().__init__()
        self.project = Project(Path(tempfile.mkdtemp()).resolve())
        self.stored = None
        self.items = {
            "macro": MACROS[1],
            "a": f"CREATE OR REPLACE TABLE a AS {QUERIES[0]}",
            "b": "CREATE OR REPLACE TABLE b AS SELECT f(x, y) AS x, y FROM a",
            "c": "CREATE OR REPLACE TABLE c AS [[Doc]]",
            "d": "CREATE OR REPLACE VIEW d AS SELECT * FROM b JOIN outside USING (x)",
        }
        self.settings = {"connection": "duckdb:w.duckdb", "source": "a", "columns": "xy"}
        self.field = {}

    def teardown(self):
        shutil.rmtree(self.project.root)

    @rule(
        name=st.sampled_from(TABLES),
        read=st.sampled_from(TABLES),
        form=st.sampled_from(STATEMENTS),
        query=st.sampled_from(QUERIES),
    )
    def write(self, name, read, form, query):
        self.items[name] = form.format(name, query.format(read))

    @rule(query=st.sampled_from(QUERIES[:3]))
    def change_first_table(self, query):
        self.items["a"] = STATEMENTS[0].format("a", query.format())

    @rule(name=st.sampled_from(TABLES))
    def delete(self, name):
        self.items.pop(name, None)

    @rule(name=st.sampled_from([*TABLES, "macro"]))
    def move_to_the_end(self, name):
        if name in self.items:
            self.items[name] = self.items.pop(name)

    @rule(sql=st.sampled_from(MACROS))
    def define_macro(self, sql):
        self.items["macro"] = sql

    @rule(field=FIELDS)
    def describe_field(self, field):
        self.field = field

    @rule(
        setting=st.sampled_from(
            [
                *({"connection": each} for each in ("duckdb:w.duckdb", "sqlite3:w.db")),
                *({"source": each} for each in ("a", "b")),
                *({"columns": each} for each in ("xy", "xz", "")),
            ]
        )
    )
    def change_setting(self, setting):
        self.settings |= setting

    @invariant()
    def recorded_is_cold(self):
        connection, source, columns = self.settings.values()
        listed = {"columns": [{"name": name} for name in columns]} if columns else {}
        text = (
            section("SOURCES", item("outside", connection=connection, **listed), runs_as="SOURCES")
            + section(
                "Doc",
                item("x", {"select": "x + 1 AS x", "from": "FROM a"}, **self.field),
                is_query=True,
                source=source,
            )
            + etl(connection=connection, **self.items)
        )
        records = Records(self.stored)
        assert outcome(self.project, text, records=records) == outcome(self.project)
        self.stored = records.to_bytes()


TestEdits = Edits.TestCase
TestEdits.settings = settings(examples(15), stateful_step_count=20)
