import pytest

from support import etl, item, section


def js(code):
    return f"```js\n{code}\n```\n\n"


def model(title, query, code="", **keys):
    return item(title, {"q": query}, materialize="table", query="q", **keys) + (code and js(code))


def value_of(project, expression, code="", **options):
    project.compile(etl(model("m", f"SELECT {expression} AS v", code)), **options)
    assert project.run().exit_status == 0
    return project.query("FROM m")[0][0]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("${1 + 1}", 2),
        ("'${name()} ${schema()} ${database()}'", "m main w"),
        ("'${self()}'", '"main"."m"'),
        ("${when(false, 1, 2)}${when(false, 1)}${when(!incremental(), 3)}", 23),
        ("[${[1, 2]}]", [1, 2]),
        ("'${ {a: '}'}.a + `${'{'}` /* } */ + 'x}'.replace(/}/, '') }'", "}{x"),
        ("'\\${kept}'", "${kept}"),
        ("1 /* ${oops() */ -- it's ${oops(}\n + ${'1'} + length('--${1}')", 5),
        ("${new Date(2024, 0, 31).getDate() + new Date('2024-01-01T05:00').getUTCHours()}", 36),
    ],
)
def test_interpolation(project, expression, value):
    assert value_of(project, expression) == value


def test_the_time_zone_does_not_reach_the_plan(project):
    dates = (
        "[new Date(2024, 0, 1), new Date('2024-01-01 10:00'), new Date('Jan 2, 2024'), new Date(0)]"
    )
    project.write(
        "pipeline.md", etl(model("m", f"SELECT '${{{dates}.map(d => d + d.getHours() + +d)}}'"))
    )
    plans = {
        project.command("etlxc", "compile", env={"TZ": tz}).stdout for tz in ("UTC", "Asia/Tokyo")
    }
    assert len(plans) == 1
    assert "Tue, 02 Jan 2024 00:00:00 GMT" in plans.pop()


def test_an_items_code_hides_its_sections_and_stays_its_own(project):
    items = model("a", "SELECT ${n}, ${twice(n)}", "const n = 5"), model("b", "SELECT ${n}")
    project.run(etl().rstrip() + "\n\n" + js("const n = 1, twice = x => 2 * x") + "".join(items))
    assert project.query("FROM a, b") == [(5, 10, 1)]


def test_hand_written_steps_and_querydocs_evaluate_only_where_there_is_code(project):
    plain = item("a", load_sql="CREATE TABLE a AS SELECT '${1}', * FROM ([[Q]])")
    coded = item("b", load_sql="CREATE TABLE ${self()} AS SELECT '${n}'") + js("const n = 2")
    project.run(
        etl(plain, coded) + section("Q", item("v", {"select": "${n} AS v"}) + js("const n = 3"))
    )
    assert project.query("FROM a, b") == [("${1}", 3, "2")]


def test_includes_and_variables(project):
    project.write("includes/util.js", "module.exports = {shout: require('./deep/text').shout}")
    project.write("includes/deep/text.js", "exports.shout = text => text.toUpperCase()")
    project.write("workflow_settings.yaml", "vars: {a: x, b: x, c: x}")
    query = "SELECT '${util.shout(vars.a + vars.b + dataform.projectConfig.vars.c)}'"
    project.compile("---\nvars: {b: y, c: y}\n---\n" + etl(model("m", query)), variables={"c": "z"})
    project.run()
    assert project.query("FROM m") == [("XYZ",)]


def test_ref_is_a_dependency_and_resolve_is_none(project):
    items = (
        model("a", "FROM ${ref('c')}"),
        model("b", "FROM ${resolve('c')}"),
        model("c", "SELECT 1 AS v"),
    )
    assert [node.needs for node in project.compile(etl(*items)).nodes] == [("S.c",), (), ()]
    assert project.codes() == []


def test_ref_reaches_other_stores_hand_written_tables_and_sources(project):
    project.write("x.csv", "v\n4\n")
    text = etl(
        model("m", "FROM ${ref('s', 'far')}, ${ref('by_hand')} AS h, ${ref('outside')} AS o"),
        model("far", "SELECT 1 AS a", connection="duckdb:far.duckdb", schema="s"),
        item("by_hand", load_sql="CREATE TABLE <table> AS SELECT 2 AS b"),
    )
    assert project.run(text + section("SOURCES", item("outside", file="x.csv"))).exit_status == 0
    assert project.query("FROM m") == [(1, 2, 4)]


def test_two_stores_of_one_name_are_never_confused(project):
    far = model("far", "SELECT 1", connection="duckdb:other/w.duckdb")
    assert project.codes(etl(model("m", "FROM ${ref('far')}"), far)) == ["E104"]


def test_an_unknown_or_ambiguous_ref_is_an_error(project):
    twins = (model(f"t{n}", "SELECT 1", table="twin", schema=f"s{n}") for n in range(2))
    text = etl(model("a", "FROM ${ref('twn')}"), model("b", "FROM ${ref('twin')}"), *twins)
    unknown, ambiguous = project.diagnostics(text)
    assert (unknown.code, unknown.help, ambiguous.code) == ("E503", "did you mean `twin`?", "E302")


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("while (true) {}", "E003", "seconds"),
        (
            "for (const a = []; ; ) a.push('x'.repeat(1e7).split('').length + 'y'.repeat(1e7))",
            "E003",
            "more than",
        ),
        ("const big = new ArrayBuffer(2 ** 30)", "E003", "MiB"),
        ("const f = () => f(); f()", "E502", "stack"),
        ("const t = Date.now()", "E502", "Date.now()"),
        ("const t = new (new Date(0).constructor)()", "E502", "current date"),
        ("const t = Date()", "E502", "current date"),
        ("const t = performance.now()", "E502", "performance"),
        ("const r = Math.random()", "E502", "Math.random()"),
        ("const fs = require('fs')", "E502", "cannot load fs"),
        ("const e = process.env", "E502", "process"),
        ("const = 1", "E502", "SyntaxError"),
    ],
)
def test_misbehaving_code_is_a_diagnostic_at_its_line(project, line, code, cause):
    text = (
        etl().rstrip()
        + "\n\n"
        + js("// the section's\n")
        + model("m", "SELECT 1", f"// own\n{line}\n")
    )
    [error] = project.diagnostics(text)
    assert (error.code, error.source, cause in error.label) == (code, line, True)


@pytest.mark.parametrize(
    "expression",
    [
        "${nothing}",
        "${vars.unset}",
        "${({})}",
        "${import('fs')}",
        "${1",
        "${(() => { throw 'x' })()}",
    ],
)
def test_a_bad_expression_is_a_diagnostic_at_its_line(project, expression):
    [error] = project.diagnostics(etl(model("m", f"SELECT 1,\n{expression}")))
    assert (error.code, error.source) == ("E502", expression)


def test_an_error_in_an_include_points_into_it(project):
    project.write("includes/a.js", "// fine\n")
    project.write("includes/util.js", "exports.f = () =>\n  missing();\n")
    [error] = project.diagnostics(
        etl(model("m", "SELECT ${util.f()}"), model("n", "SELECT ${util.f()}"))
    )
    assert (error.file, error.line) == ("includes/util.js", 2)


def test_console_log_goes_to_standard_error(project):
    project.write("pipeline.md", etl(model("m", "SELECT 1", "console.log('n is', {n: 1})")))
    result = project.command("etlxc", "compile")
    assert (result.stderr, result.stdout[0]) == ('n is {"n":1}\n', "{")
    assert project.command("etlxc", "compile", "--diagnostics", "json").stderr == "[]\n"


def test_a_plain_ref_needs_no_engine(project, monkeypatch):
    monkeypatch.delattr("etlxc.javascript.engine.Engine")
    query = """SELECT * FROM ${ref("A")} UNION ALL FROM ${ resolve('main', "a") }"""
    project.compile(etl(model("m", query), model("a", "SELECT 1 AS v")))
    assert project.run().exit_status == 0
    assert project.query("FROM m") == [(1,), (1,)]


@pytest.mark.parametrize("call", ['ref("a")', "ref('w', 'main', 'A')", 'resolve("main.a")'])
def test_a_plain_ref_gives_what_the_engine_gives(project, call):
    plans = [
        project.compile(etl(model("m", f"FROM ${{{expression}}}"), model("a", "SELECT 1 AS v")))
        for expression in (call, f"({call})")
    ]
    assert plans[0] == plans[1]


@pytest.mark.parametrize(
    ("before", "code", "include"),
    [
        ("", "const ref = () => 7;", ""),
        ("${(ref = () => 7) && ''}", "", ""),
        ("", "", "module.exports = () => 7;"),
    ],
)
def test_a_project_may_replace_ref(project, before, code, include):
    if include:
        project.write("includes/ref.js", include)
    project.compile(etl(model("m", f'SELECT {before}${{ref("a")}}', code), model("a", "SELECT 1")))
    assert project.run().exit_status == 0
    assert project.query("FROM m") == [(7,)]
