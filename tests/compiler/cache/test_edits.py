"""Whatever is done to a project, a cached compile gives the cold one's bytes and diagnostics."""

import os
import shutil
import tempfile
from datetime import datetime
from pathlib import Path
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from etlx_plan.storage import to_json
from etlxc import CompileError, compile_pipeline
from etlxc.cli import _compiling
from etlxc.load import NoPipelineError
from support import Project, etl, examples

TABLE = 'config { type: "table" }\n'
FROM_BASE = 'FROM ${ref("base")}'
CLOCK = "js { let t = 0; try { t = Date.now() } catch {} }\n"
MODELS = [
    TABLE + "SELECT 1 AS a, 2 AS b",
    TABLE + "SELECT 1 AS a, 2 AS c",
    TABLE + f"SELECT * {FROM_BASE}",
    TABLE + f"\n\nSELECT a + 1 AS a {FROM_BASE}",
    TABLE + f"SELECT b {FROM_BASE}",
    TABLE + "SELECT x AS a FROM outside",
    TABLE + "SELECT y AS a FROM outside",
    TABLE + "SELECT ${rates.vat} AS a",
    TABLE + 'SELECT ${require("./helper").n} AS a',
    f'config {{ type: "view", description: "A view" }}\nSELECT a {FROM_BASE}',
    f'config {{ type: "incremental", uniqueKey: ["a"] }}\nSELECT a {FROM_BASE}',
    TABLE + CLOCK + "SELECT ${t} AS a, '${dataform.projectConfig.vars.env}' AS b",
]
DOCUMENTS = [
    etl(a="CREATE TABLE t AS SELECT 1 AS v", b="CREATE TABLE u AS FROM t"),
    etl(a="CREATE TABLE t AS SELECT 1 AS w", b="CREATE TABLE u AS FROM t"),
    etl(b="CREATE TABLE u AS FROM t", a="CREATE TABLE t AS SELECT 1 AS v"),
    etl(a="query.sql"),
]
MODULES = ["module.exports = { vat: 1, n: 1 }", "module.exports = { vat: 2, n: 2 }"]
QUERIES = ["CREATE TABLE t AS SELECT 1 AS v", "CREATE TABLE t AS SELECT 2 AS v"]
SETTINGS = ["vars: { env: dev }", "vars: { env: uat }", "vars: { env: dev }\ndefaultDataset: x"]
# What each file may hold. The project starts with the first text of each of `FIRST`.
TEXTS = {
    "definitions/base.sqlx": MODELS[:2],
    "definitions/one.sqlx": MODELS[2:],
    "definitions/two.sqlx": MODELS[::-1],
    "definitions/more/three.sqlx": MODELS,
    "definitions/items.md": DOCUMENTS[::-1],
    "definitions/query.sql": QUERIES,
    "query.sql": QUERIES,
    "definitions/helper.json": ['{"n": 3}', '{"n": 4}'],
    "helper.js": MODULES,
    "includes/rates.js": MODULES,
    "workflow_settings.yaml": SETTINGS,
    "workflow_setings.yaml": SETTINGS,
    "pipeline.md": DOCUMENTS,
}
FIRST = [
    *(f"definitions/{name}" for name in ("base.sqlx", "one.sqlx", "two.sqlx", "items.md")),
    *("query.sql", "helper.js", "includes/rates.js", "workflow_settings.yaml"),
]
NAMES = st.sampled_from([*TEXTS])


class Edits(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = Path(tempfile.mkdtemp()).resolve()
        self.project = Project(self.scratch / "project")
        self.options = {"variables": {}, "strict": False, "now": None}
        self.is_broken = False
        self.last_good = None
        for name in FIRST:
            os.utime(self.project.write(name, TEXTS[name][0]), (0, 0))

    def teardown(self):
        shutil.rmtree(self.scratch)

    @rule(name=NAMES, data=st.data())
    def write(self, name, data):
        """The time stamp is kept, and many of the texts have the same size."""
        path = self.project.write(name, data.draw(st.sampled_from(TEXTS[name])))
        os.utime(path, (0, 0))

    @rule(name=NAMES)
    def delete(self, name):
        (self.project.root / name).unlink(missing_ok=True)

    @rule(old=NAMES, new=NAMES)
    def rename(self, old, new):
        old, new = self.project.root / old, self.project.root / new
        if old.exists() and new.parent.exists() and old.suffix == new.suffix:
            old.replace(new)

    @rule(name=NAMES)
    def link_to_outside(self, name):
        if (path := self.project.root / name).exists() and not path.is_symlink():
            path.symlink_to(path.replace(self.scratch / path.name))

    @rule()
    def move_project(self):
        self.project.root = self.project.root.rename(f"{self.project.root}x")

    @rule(variables=st.sampled_from([{"env": "a"}, {"env": "b"}, {}]))
    def set_variables(self, variables):
        self.options["variables"] = variables

    @rule(now=st.sampled_from([datetime(2025, 1, 1), datetime(2025, 1, 2), None]))
    def set_clock(self, now):
        self.options["now"] = now

    @rule()
    def switch_strictness(self):
        self.options["strict"] = not self.options["strict"]

    @precondition(lambda self: self.is_broken)
    @rule()
    def undo(self):
        shutil.rmtree(self.project.root)
        files, self.options = self.last_good
        for name, text in files.items():
            self.project.write(name, text)

    @invariant()
    def cached_is_cold(self):
        cold = self.cold()
        assert self.cached() == cold
        self.is_broken = cold is None
        if cold:
            with mock.patch.object(_compiling, "in_child", side_effect=AssertionError("a miss")):
                assert self.cached() == cold
            paths = {name: self.project.root / name for name in TEXTS}
            files = {name: path.read_text() for name, path in paths.items() if path.exists()}
            self.last_good = files, {**self.options}

    def cold(self):
        try:
            compilation = compile_pipeline(project=self.project.root, **self.options)
        except (CompileError, NoPipelineError):
            return None
        return to_json(compilation.plan), [*map(vars, compilation.diagnostics)]

    def cached(self):
        root = str(self.project.root)
        try:
            compiled = _compiling.compile_plan_json(
                None, project=root, diagnostics="json", **self.options
            )
        except (SystemExit, _compiling.WrongCall):
            return None
        return compiled.output, [*map(vars, compiled.diagnostics)]


TestEdits = Edits.TestCase
TestEdits.settings = settings(examples(7), stateful_step_count=20)
