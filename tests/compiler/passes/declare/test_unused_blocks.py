"""A fence, heading or file is used, is plainly commentary, or gets a diagnostic."""

import pytest

from support import etl, item, section

RULES = section("QUALITY", item("fine", query="SELECT 0"))
QUERY = etl(t="CREATE TABLE t AS [[Q]]") + section("Q", item("a", {"select": "SELECT 1 AS a"}))
SQLX = 'config { type: "table" } SELECT 1 AS a'


def fence(info, text):
    return f"```{info}\n{text}\n```\n\n"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (RULES + "## bad\n\n" + fence("", "query: SELECT 1"), "E121"),
        (RULES + "## bad\n\n" + fence("ymal", "query: SELECT 1"), "E121"),
        (RULES + "## bad\n\n    query: SELECT 1\n", "E121"),
        (RULES + "## bad\n\nquery: SELECT 1\n", "E121"),
        (RULES + "## bad\n\n> ```yaml\n> query: SELECT 1\n> ```\n", "E121"),
        (RULES + "### bad\n\n" + fence("yaml", "query: SELECT 1"), "E121"),
        (RULES + fence("yaml metdata", "severity: warn"), "E120"),
        (RULES + fence("sql fix_quality_err", "SELECT 1"), "E121"),
        (RULES + "# Checks\n\n" + item("bad", query="SELECT 1"), "E121"),
        (RULES + "# Checks\n\n## bad\n\n" + fence("yaml", "query: SELECT 1\n  a: 1"), "E006"),
        (RULES + "# EXPROTS\n\n" + item("out", path="a.csv"), "E120"),
        (RULES + "# SCRIPTS\n\n## a\n\n" + fence("", "script_sql: SELECT 1"), "E121"),
        (RULES + section("LOGS", item("a", query="SELECT 1"), save_log_sql="SELECT 1"), "E121"),
        (RULES + section("Off", active=False) + "#" + section("On", runs_as="ETL"), "E121"),
        (item("first", query="SELECT 1") + RULES, "E121"),
        (RULES + item("off", active=False) + "##on\n\n" + fence("yaml", "query: SELECT 1"), "E007"),
        (RULES + "## bad\n\n" + fence("sql", "SELECT 1"), "W123"),
        (RULES + fence("", "threshold: 5"), "W123"),
        (RULES + fence("sql spare", "SELECT 1"), "W123"),
        (QUERY + fence("sql", "-- group by\nGROUP BY ALL"), "E121"),
        (QUERY + fence("", "-- where\nfalse"), "E121"),
        (QUERY + fence("sql WHERE", "false"), "E120"),
        (QUERY + "### b\n\n" + fence("sql select", ", 2 AS b"), "E121"),
        (QUERY.replace("# Q\n\n", "# Q\n\n" + fence("sql where", "false")), "E121"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_what_would_be_left_out_is_reported(project, text, code):
    assert project.codes(text) == [code]


@pytest.mark.parametrize(
    "commentary",
    [
        "## Notes\n\n" + fence("text", "query: SELECT 1"),
        "## Notes\n\nNote: this is prose.\n\n" + fence("sh", "etlx-exec plan.json"),
        fence("sql", "SELECT 'an example'"),
        "# API\n\n## Search\n\n" + fence("json", '{"query": "red shoes", "timeout": 5}'),
        section("Example", item("a", load_sql="SELECT 1"), active=False),
    ],
)
def test_commentary_changes_nothing(project, commentary):
    assert project.compile(RULES + commentary, strict=True) == project.compile(RULES)


def test_a_block_under_a_subheading_is_the_items_unless_it_repeats_one(project):
    text = etl(item("a", {"make": "CREATE TABLE t AS [[rows]]"}, load_sql="make"))
    text += "### Rows\n\n" + fence("sql rows", "SELECT 1")
    text += "### How it used to be\n\n" + fence("sql make", "CREATE TABLE t AS SELECT 0")
    project.run(text)
    assert (project.codes(), project.query("FROM t")) == ([], [(1,)])


def test_fields_may_stand_under_a_fields_heading(project):
    fields = "".join("#" + item(name, {"select": f"1 AS {name}"}) for name in "bc")
    project.run(QUERY + "## FIELDS\n\n" + fields + item("d", {"select": "2 AS d"}))
    assert project.query("SELECT a, b, c, d FROM t") == [(1, 1, 1, 2)]


def test_a_no_break_space_inside_a_value_is_kept(project):
    sql = "|\n  CREATE TABLE t AS SELECT '\n  a\xa0: b\xa0\n  '"
    project.run(etl(a="X").replace('load_sql: "X"', f"load_sql:\xa0{sql}"))
    assert project.query("FROM t") == [("\na\xa0: b\xa0\n",)]


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("definitions/graph.yaml", "W123"),
        ("definitions/actions.yml", "E120"),
        ("definitions/dataform.json", "E121"),
        ("workflow_settings.yml", "E120"),
        ("Workflow_Settings.yaml.txt", "E120"),
        ("definitions/workflow_settings.yaml", "E121"),
        ("definitions/spare.sql", "W123"),
        ("definitions/more.markdown", "W123"),
    ],
)
def test_a_file_that_is_not_read_is_named(project, name, code):
    project.write("definitions/a.sqlx", SQLX)
    project.write(name, "")
    assert [(each.code, each.file) for each in project.diagnostics()] == [(code, name)]


def test_files_that_are_used_or_plainly_other_get_no_diagnostic(project):
    project.write("definitions/a.md", etl(item("off", active=False, load_sql="b.sql"), a="a.sql"))
    for name in ("a.sql", "b.sql", "README.md", "rows.csv", "../includes/x.js", "../site/x.js"):
        project.write(f"definitions/{name}", "SELECT 1")
    assert project.codes() == project.codes(path=".") == []


def test_a_second_default_pipeline_is_named_unless_the_call_chooses(project):
    project.write("definitions/a.sqlx", SQLX)
    assert [each.file for each in project.diagnostics(RULES)] == ["definitions"]
    assert project.codes(path="pipeline.md") == []


def test_linked_folders_are_compiled_once_each(project):
    project.write("definitions/own/a.sqlx", SQLX)
    project.write("common/b.sqlx", SQLX)
    links = {"definitions/x": "../common", "definitions/y": "own", "common/loop": "."}
    for name, target in links.items():
        (project.root / name).symlink_to(target)
    files = [node.file for node in project.compile().nodes]
    assert files == ["definitions/own/a.sqlx", "definitions/x/b.sqlx"]


def test_a_linked_folder_outside_the_project_is_refused(project, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "b.sqlx").write_text(SQLX)
    project.write("definitions/a.sqlx", SQLX)
    (project.root / "definitions/x").symlink_to(outside)
    assert project.codes() == ["E002"]


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        *(
            (f"```{info}", "```")
            for info in ('yaml title="a"', "yaml:a", "jsonc", "ini", "sql", "")
        ),
        *(('"""yaml', '"""'), ("---", "---"), ("", "")),
    ],
)
@pytest.mark.parametrize("heading", ["## bad\n\n", ""], ids=["alone", "second"])
def test_keys_in_any_other_wrapping_are_refused(project, heading, opening, closing):
    text = f"{RULES}{heading}{opening}\nfix_quality_err: SELECT 1\n{closing}\n"
    assert "E121" in project.codes(text)


@pytest.mark.parametrize("language", ["", "jsx", "javascrpt"])
def test_a_js_fence_that_lost_its_language_is_refused(project, language):
    text = etl(a="CREATE TABLE t AS SELECT '${region}'")
    assert project.codes(text + fence(language, 'const region = "eu";')) == ["E121"]
    assert project.codes(text + fence(language, "const other = 1;")) == []


def test_the_settings_of_a_folder_inside_the_project_are_named(project):
    project.write("shop/definitions/a.sqlx", SQLX)
    project.write("shop/workflow_settings.yaml", "defaultDataset: shop")
    assert project.codes(path=".") == ["E121"]
