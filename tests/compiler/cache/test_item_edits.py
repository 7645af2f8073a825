"""Whatever is done to single items, records and workers change nothing in a compile or a check."""

import json
import shutil
import sys
import tempfile
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from etlxc.cache import workers
from etlxc.cache.records import Records
from outcomes import outcome
from support import Project, examples, item, section

TABLES = st.sampled_from("abcd")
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
    "SELECT * FROM ${{ref('{0}')}}",
    "SELECT x, y FROM ${{resolve('{0}')}}",
    "SELECT ${{vars.n ?? 0}} AS x, ${{typeof k === 'object' ? k.n : 0}} AS y",
    "SELECT ${{vars.m ?? 0}} AS x, ${{require('includes/' + 'k').n}} AS y",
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
KINDS = ["table", "view", "incremental"]
# How an item is written: as a step, as a model in Markdown, or as a `.sqlx` file.
FORMS = st.one_of(
    st.tuples(st.just("step"), st.sampled_from(STATEMENTS)),
    st.tuples(st.just("model"), st.sampled_from(KINDS)),
    st.tuples(st.just("sqlx"), st.sampled_from(KINDS)),
)
INCLUDES = st.sampled_from(["includes/k.js", "includes/other.js"])
MODULES = ["exports.n = 1", "exports.n = 2", "exports.n = vars.n ?? 3"]
SETTINGS = [
    *({"connection": each} for each in ("duckdb:w.duckdb", "duckdb:v.duckdb", "sqlite3:w.db")),
    *({"defaultDataset": each} for each in ("main", "s")),
    *({"vars": each} for each in ({}, {"n": 1}, {"n": 2}, {"m": 1})),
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


@dataclass
class Sources:
    # By name: a form, its kind or statement, and a query.
    items: dict
    includes: dict
    settings: dict
    variables: dict = field(default_factory=dict)
    # The keys of the QueryDoc's field, the QueryDoc's `source`, and the columns of `outside`.
    field_keys: dict = field(default_factory=dict)
    source: str = "a"
    columns: str = "xy"

    def files(self):
        files, items = {**self.includes}, []
        for name, (form, kind, query) in self.items.items():
            if form == "sqlx":
                files[f"definitions/{name}.sqlx"] = f'config {{ type: "{kind}" }}\n{query}'
            elif form == "model":
                items.append(item(name, materialize=kind, query=query))
            else:
                items.append(item(name, load_sql=kind.format(name, query)))
        listed = {"columns": dict.fromkeys(self.columns, "INT")} if self.columns else {}
        x = item("x", {"select": "x + 1 AS x", "from": "FROM a"}, **self.field_keys)
        files["definitions/items.md"] = (
            section("SOURCES", item("outside", table="outside", **listed))
            + section("Doc", x, is_query=True, source=self.source)
            + section("S", *items, runs_as="ETL")
        )
        files["workflow_settings.yaml"] = self.settings and json.dumps(
            self.settings | {"applies_to": "all"}
        )
        return files


class ItemEdits(RuleBasedStateMachine):
    """The records pass through their stored form after each compile."""

    def __init__(self):
        super().__init__()
        self.project = Project(Path(tempfile.mkdtemp()).resolve())
        self.stored = self.last_good = None

    def teardown(self):
        shutil.rmtree(self.project.root)

    @initialize(form=st.sampled_from(["sqlx", "model"]), processes=st.sampled_from([1, 2, 3]))
    def start(self, form, processes):
        self.processes = processes if sys.platform == "linux" else 1
        items = {
            "macro": ("step", MACROS[1], ""),
            "a": (form, "table", QUERIES[-2].format()),
            "b": ("step", STATEMENTS[0], "SELECT f(x, y) AS x, y FROM a"),
            "c": ("model", "table", "[[Doc]]"),
            "d": (form, "view", "SELECT * FROM ${ref('a')} JOIN outside USING (x)"),
        }
        self.now = Sources(items, {"includes/k.js": MODULES[0]}, {**SETTINGS[0]})

    @rule(name=TABLES, read=TABLES, form=FORMS, query=st.sampled_from(QUERIES))
    def write(self, name, read, form, query):
        self.now.items[name] = *form, query.format(read)

    @rule(query=st.sampled_from(QUERIES[:3] + QUERIES[-2:]))
    def change_first_table(self, query):
        form, kind, _ = self.now.items.get("a", ("sqlx", "table", ""))
        self.now.items["a"] = form, kind, query.format()

    @rule(name=TABLES)
    def delete(self, name):
        self.now.items.pop(name, None)

    @rule(old=TABLES | st.just("macro"), new=TABLES)
    def rename_or_move_to_the_end(self, old, new):
        if old in self.now.items:
            self.now.items[old if old == "macro" else new] = self.now.items.pop(old)

    @rule(sql=st.sampled_from(MACROS))
    def define_macro(self, sql):
        self.now.items["macro"] = "step", sql, ""

    @rule(path=INCLUDES, text=st.sampled_from([*MODULES, ""]))
    def write_or_delete_include(self, path, text):
        self.now.includes[path] = text

    @rule(old=INCLUDES, new=INCLUDES)
    def rename_include(self, old, new):
        self.now.includes[new] = self.now.includes.pop(old, "")

    @rule(setting=st.sampled_from([*SETTINGS, None]))
    def change_or_delete_settings(self, setting):
        self.now.settings = self.now.settings | setting if setting else {}

    @rule(variables=st.sampled_from([{"n": "3"}, {"n": "4"}, {"m": "3"}, {}]))
    def set_variables(self, variables):
        self.now.variables = variables

    @rule(keys=FIELDS, source=st.sampled_from("ab"))
    def describe_querydoc(self, keys, source):
        self.now.field_keys, self.now.source = keys, source

    @rule(columns=st.sampled_from(["xy", "xz", ""]))
    def describe_outside_table(self, columns):
        self.now.columns = columns

    @invariant()
    def recorded_is_cold(self):
        self.project.replace_files(self.now.files())
        options = {"variables": self.now.variables, "checks": True}
        cold, records = outcome(self.project, **options), Records(self.stored)
        with mock.patch.multiple(workers, LEAST_ITEMS=1, NEW_RECORDS=0):
            recorded = outcome(self.project, records=records, processes=self.processes, **options)
        assert recorded == cold
        self.stored = records.to_bytes()
        # An edit that breaks the project is undone, or most later ones would reach nothing.
        self.last_good = self.now if cold[0] else self.last_good
        self.now = deepcopy(self.last_good)


TestItemEdits = ItemEdits.TestCase
TestItemEdits.settings = settings(examples(6), stateful_step_count=20)
