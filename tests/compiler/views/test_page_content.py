import shutil

from etlxc.views.docs.content import content_of
from etlxc.views.docs.documented import Documented
from etlxc.views.docs.page import page
from etlxc.views.graph.dag import tidy_diagram
from etlxc.views.graph.svg import layout_of
from support import ROOT, etl, item, section


def content(plan):
    return content_of(Documented(plan), layout_of(tidy_diagram(plan)))


def test_the_same_plan_gives_the_same_bytes(project):
    shutil.copy(ROOT / "fixtures/taxi/pipeline.md", project.root)
    project.compile()
    plan = (project.root / "plan.json").read_text("utf-8")
    for seed in "12":
        call = ("etlxc", "docs", "-", "-o", f"{seed}.html", "--title", "Tips")
        result = project.command(*call, input=plan, env={"PYTHONHASHSEED": seed})
        assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    first, second = [(project.root / f"{seed}.html").read_bytes() for seed in "12"]
    assert first == second
    assert b"<title>Tips</title>" in first


def test_a_bad_plan_keeps_the_old_page(project):
    old = project.write("docs.html", "old")
    project.write("plan.json", "{")
    result = project.command("etlxc", "docs", "plan.json", "-o", "docs.html")
    assert (result.returncode, old.read_text()) == (2, "old")
    assert "not a valid plan" in result.stderr


def test_a_typed_password_is_not_in_the_page(project):
    connection = "postgres:host=db user=ann password=made-up-value"
    html = page(Documented(project.compile(etl(a="SELECT 1", connection=connection))))
    assert "user=ann" in html
    assert "made-up-value" not in html


def test_labels_are_as_short_as_is_unambiguous(project):
    elsewhere = item("other", load_conn="duckdb:x.duckdb", load_sql="CREATE TABLE s.T AS SELECT 1")
    names = {"a": "s.t", "b": "main.t", "c": "u"}
    tables = {title: f"CREATE TABLE {name} AS SELECT 1" for title, name in names.items()}
    assert {table.label for table in content(project.compile(etl(elsewhere, **tables))).tables} == {
        "u",
        "main.t",
        "duckdb:w.duckdb#s.t",
        "duckdb:x.duckdb#s.t",
    }


def test_a_table_with_no_known_columns_still_has_its_source(project):
    tables = content(project.compile(etl(a="CREATE TABLE a AS FROM 'in.csv'"))).tables
    assert {table.label: table.sources for table in tables} == {"a": ["file:in.csv"], "in.csv": []}


def test_rules_are_checks_on_data_of_every_kind(project):
    loader = item(
        "a",
        load_sql="CREATE TABLE a AS SELECT 1 AS x",
        load_condition="SELECT true",
        load_validation=[{"type": "throw_if_empty", "sql": "FROM 'in.csv'", "msg": "No input."}],
    )
    model = item(
        "b", materialize="incremental", query="SELECT x FROM a", assertions={"non_null": ["x"]}
    )
    rule = item(
        "few",
        description="Few are negative.",
        query="SELECT count(*) FROM b WHERE x < 0",
        fix_quality_err="DELETE FROM b WHERE x < 0",
        severity="warn",
        threshold=1500,
    )
    plan = project.compile(
        etl(loader, model) + section("QUALITY", rule, connection="duckdb:w.duckdb")
    )
    validation, assertion, counted = content(plan).rules
    assert (validation.message, validation.when) == ("No input.", "it finds no row")
    assert (assertion.effect, assertion.tables) == ("fails", ("duckdb:w.duckdb#main.b",))
    assert (counted.description, counted.effect) == ("Few are negative.", "warns")
    assert counted.when == "it counts more than 1,500 violations after the fix"
    assert counted.fix == "DELETE FROM b WHERE x < 0"


def test_a_sqlx_assertion_is_a_rule_on_what_it_reads(project):
    project.write("definitions/a.sqlx", 'config { type: "table" }\nSELECT 1 AS x')
    config = 'config { type: "assertion", description: "None is negative." }'
    project.write("definitions/sane.sqlx", config + '\nFROM ${ref("a")} WHERE x < 0')
    [rule] = content(project.compile()).rules
    assert (rule.description, rule.tables) == (
        "None is negative.",
        ("duckdb:warehouse.duckdb#main.a",),
    )
