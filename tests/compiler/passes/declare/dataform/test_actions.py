"""Dataform's settings, names and JavaScript API. The SQL here is DuckDB's."""

import subprocess
from datetime import datetime

import pytest

from support import item, section


def write(project, files):
    for name, text in files.items():
        project.write(
            name if "/" in name or name.startswith("work") else f"definitions/{name}", text
        )


def built(project, **options):
    project.compile(**options)
    assert project.run().exit_status == 0
    tables = project.query(
        "SELECT schema_name, table_name FROM duckdb_tables()", "warehouse.duckdb"
    )
    return {
        f"{schema}.{name}": project.query(f'FROM "{schema}"."{name}"', "warehouse.duckdb")
        for schema, name in tables
    }


def test_three_ways_to_write_an_action_give_the_same_work(project):
    ways = {
        "t.sqlx": 'config { type: "table", schema: "s", tags: ["x"] }\nSELECT 1 AS n',
        "t.js": 'publish("t").type("table").schema("s").tags("x").query("SELECT 1 AS n")',
        "actions.yaml": "actions:\n- table: {filename: t.sql, dataset: s, tags: [x]}",
    }
    project.write("definitions/t.sql", "SELECT 1 AS n")
    for name, text in ways.items():
        path = project.write(f"definitions/{name}", text)
        assert [(node.id, node.tags) for node in project.compile().nodes] == [("t", ("x",))]
        assert built(project) == {"s.t": [(1,)]}
        assert project.codes() == ([] if name == "actions.yaml" else ["W123"])
        path.unlink()
        (project.root / "warehouse.duckdb").unlink()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("workflow_settings.yaml", "defaultDataset: s\ndatasetSuffix: dev\nnamePrefix: ann"),
        ("./dataform.json", '{"defaultSchema": "s", "schemaSuffix": "dev", "tablePrefix": "ann"}'),
    ],
)
def test_a_suffix_and_a_prefix_move_all_but_declarations(project, name, text):
    project.query("CREATE SCHEMA s; CREATE TABLE s.raw AS SELECT 1 AS n", "warehouse.duckdb")
    script = """declare({name: "raw"})
        publish("a", {type: "table"}).query((ctx) => `FROM ${ctx.ref("raw")}`)
        publish("b", {type: "table"}).query(c => `SELECT '${c.name()}' FROM ${c.ref("s", "a")}`)"""
    write(project, {name: text, "all.js": script})
    assert built(project) == {"s.raw": [(1,)], "s_dev.ann_a": [(1,)], "s_dev.ann_b": [("ann_b",)]}


def test_a_suffix_that_would_miss_a_markdown_model_is_refused(project):
    project.write("workflow_settings.yaml", "datasetSuffix: dev")
    model = item("m", materialize="table", query="SELECT 1")
    assert project.codes(section("ETL", model)) == ["E121"]


def test_one_name_in_two_schemas(project):
    script = """publish("t", {schema: "b", dependencies: ["a.t"]}).query("SELECT 1")
        publish("t", {schema: "a"}).query("SELECT 1")
        operate("u", {dependencyTargets: [{dataset: "b", name: "t"}]}).queries("SELECT 1")"""
    write(project, {"all.js": script})
    needs = {node.id: node.needs for node in project.compile().nodes}
    assert needs == {"a.t": (), "b.t": ("a.t",), "u": ("b.t",)}
    write(project, {"v.sqlx": 'config { dependencies: ["t"] } SELECT 1'})
    assert project.codes() == ["E302"]


def test_no_action_sees_what_another_changed(project):
    step = "[++counter.n, globalThis.g = (globalThis.g ?? 0) + 1, vars.v = (vars.v ?? 0) + 1]"
    sqlx = f'config {{ type: "table" }} SELECT ${{{step}}}'
    files = {"includes/counter.js": "exports.n = 0", "a.sqlx": sqlx, "c.sqlx": sqlx}
    for name in "bd":
        files[f"{name}.js"] = (
            f"publish('{name}', {{type: 'table'}}).query(() => `SELECT ${{{step}}}`)"
        )
    write(project, files)
    assert list(built(project).values()) == [[(1, 1, 1)]] * 4


DATAFORM = "defaultProject: p\ndefaultDataset: d\n"
LAST = "Object.defineProperty(Array.prototype, 'last', {get() { return this.at(-1) }})"
WRAPPED = "const o = %s, k = '%s', f = o[k]; o[k] = function (...a) { return f.apply(this, a) }"


@pytest.mark.parametrize(
    ("includes", "expression"),
    [
        ({}, "Math.n = (Math.n ?? 0) + 1"),
        ({}, "ctx.n = (ctx.n ?? 0) + 1"),
        ({}, "[escape('1'), escape = () => 2][0]"),
        ({}, "['a'.n ?? 1, String.prototype.n = 2][0]"),
        ({}, f"[[2].last ?? 1, {LAST}][0]"),
        ({"k": LAST}, "[k, 1].last"),
        ({"k": "global.seen = []"}, "seen.push(0)"),
        ({"k": "let n = 0; global.next = () => ++n"}, "next()"),
        ({"k": "global.seen = []; exports.add = () => seen.push(0)"}, "k.add()"),
        ({"k": "global.all = new Set()", "z": "all.add(0)"}, "all.add(name()).size - 1"),
        ({"k": "global.n = []", "z": "n = 1"}, "n++"),
        ({"k": "global.n = [require('./z').f()]", "z": "global.o = {}; exports.f = () => 1"}, "n"),
        ({"k": "const old = when; global.when = (a, b) => old(a, b - 1)"}, "when(true, 2)"),
        ({"k": "let n = 0; String.prototype.next = () => ++n"}, "''.next()"),
        ({"k": "let n = 0; Math.next = () => ++n", "z": "Math.z = Math.next"}, "Math.z()"),
        ({"k": "let n = 0; Object.defineProperty(Array.prototype, 'n', {get: () => ++n})"}, "[].n"),
        ({"k": "Array.prototype.seen = []"}, "[].seen.push(0)"),
        ({"k": WRAPPED % ("Object", "assign")}, "Object.assign({}, {n: 1}).n"),
        ({"k": WRAPPED % ("Array.prototype", "filter")}, "[0, 1].filter(Boolean)"),
        ({"vars": "exports.n = 0"}, "++vars.n"),
    ],
)
def test_built_ins_and_shared_objects_are_new_for_each_action(project, includes, expression):
    config = {"type": "table", "dialect": "duckdb"}
    sqlx = f"config {config} SELECT ${{{expression}}}"
    script = f"publish('b', {config}).query(({{name}}) => `SELECT ${{{expression}}}`)"
    files = {"a.sqlx": sqlx, "b.js": script, "c.sqlx": sqlx, "workflow_settings.yaml": DATAFORM}
    write(project, files | {f"includes/{name}.js": text for name, text in includes.items()})
    assert list(built(project).values()) == [[(1,)]] * 3


def test_a_files_own_globals_reach_its_queries_and_a_shared_file_defines_once(project):
    files = {
        "a.js": "n = require('./z').n; publish('a', {type: 'table'}).query(() => `SELECT ${n}`)",
        "b.js": "n = 9; require('definitions/' + 'z')",
        "z.js": "publish('z', {type: 'table'}).query('SELECT 0'); exports.n = 2",
    }
    write(project, files)
    assert built(project) == {"main.a": [(2,)], "main.z": [(0,)]}


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("missing()", "E502", "missing"),
        ("publish('t', (ctx) => `FROM ${ctx.ref('gone')}`)", "E503", "gone"),
        ("publish('t', {type: 'tabel'}).query('SELECT 1')", "E101", "type"),
        ("publish('t', {uniqeKey: ['id']}).query('SELECT 1')", "E120", "uniqeKey"),
        ("publish('t')", "E504", "no SQL"),
        ("require('left-pad')", "E502", "node_modules"),
        ("require('../.df-credentials.json')", "E502", "cannot load"),
        ("require('../../outside.json')", "E502", "cannot load"),
        ("new Date()", "E502", "--now"),
        ("notebook({name: 'n'})", "E103", "Google"),
    ],
)
def test_a_fault_is_reported_at_its_line(project, line, code, cause):
    write(project, {"a.js": f"// first\n{line}\n// last", "./.df-credentials.json": "{}"})
    project.write("../outside.json", "{}")
    [error] = project.diagnostics()
    assert (error.code, error.file, error.line) == (code, "definitions/a.js", 2)
    assert cause in error.label


def test_bad_sql_is_reported_at_its_line_in_the_script(project):
    write(project, {"a.js": "publish('t').query(() => `\nSELECT ${1} AS n\nFROM WHERE\n`)"})
    assert [(each.code, each.line) for each in project.diagnostics()] == [("E203", 3)]


def test_the_clock_is_set_by_now_and_by_run_and_diff(project):
    write(project, {"t.sqlx": "config { type: 'table' } SELECT '${new Date().toISOString()}' AS t"})
    assert built(project, now=datetime(2025, 3, 1)) == {"main.t": [("2025-03-01T00:00:00.000Z",)]}
    plan = project.command("etlxc", "compile", "--now", "2025-03-01T02:00+02:00").stdout
    assert plan == (project.root / "plan.json").read_text()
    assert project.command("etlxc", "run").returncode == 0
    assert project.query("SELECT t > '2025-04' FROM t", "warehouse.duckdb") == [(True,)]
    files = {"node_modules/p/index.js": "exports.n = 1", "u.js": "require('p')"}
    write(project, files | {"./package.json": '{"dependencies": {"p": "1"}}'})
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "definitions", "package.json"], ["commit", "-m", "First"]):
        subprocess.run([*git, *arguments], cwd=project.root, check=True, capture_output=True)
    diff = project.command("etlxc", "diff", "HEAD", "--fail-on", "cosmetic")
    assert diff.returncode == 0, diff.stdout + diff.stderr


def test_binding_never_replaces_a_loaded_table(project):
    bound = item("o", binds="raw.orders", file="o.csv", columns={"zip": "VARCHAR"})
    files = {"./local_sources.md": section("SOURCES", bound), "./o.csv": "zip\n1.10\n"}
    write(project, files | {"t.sqlx": "config { type: 'table' } FROM raw.orders"})
    assert built(project) == {"main.t": [("1.10",)]}
    project.query("DROP VIEW raw.orders; CREATE TABLE raw.orders AS SELECT 1", "warehouse.duckdb")
    assert project.run().exit_status == 1
    assert project.query("FROM raw.orders", "warehouse.duckdb") == [(1,)]


def test_a_sql_file_holds_no_javascript(project):
    write(
        project, {"actions.yaml": "actions: [table: {filename: t.sql}]", "t.sql": "SELECT '${1}'"}
    )
    assert built(project) == {"main.t": [("${1}",)]}


def test_an_action_answers_to_its_name_and_its_tables(project):
    files = {
        "a.sqlx": 'config { type: "table", table: "x" } SELECT 1 AS n',
        "b.sqlx": 'config { type: "table" } FROM ${ref("a")} AS one, ${ref("x")} AS other',
    }
    write(project, files)
    assert built(project) == {"main.x": [(1,)], "main.b": [(1, 1)]}
