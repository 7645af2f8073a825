"""Documents as people really write and save them."""

import json

import pytest

from support import ROOT, etl, item, section

TAXI = (ROOT / "fixtures/taxi/pipeline.md").read_text(encoding="utf-8")


def with_metadata(lines, language="yaml"):
    return f"# SCRIPTS\n\n## a\n\n```{language}\n{lines}\n```\n"


def metadata_of(project, lines):
    return project.compile(with_metadata(f"script_sql: SELECT 1\n{lines}")).nodes[0].metadata


def only_error(project, text):
    [diagnostic] = project.diagnostics(text)
    return diagnostic


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: "\n\n" + text.rstrip("\n"),
        lambda text: text.replace("\n## ", "\n### Aside\n\nSome *prose*.\n\n## "),
        lambda text: text.replace("\n## ", "\n```\n## not a heading\n```\n\n## "),
        lambda text: text.replace("\n## ", "\n```sql\nSELECT 'an example'\n```\n\n## "),
        lambda text: text.replace("\n## ", "\n<!--\n## hidden\n```yaml\na: 1\n```\n-->\n\n## "),
        lambda text: text.replace("\n## ", "\n---\n\n## "),
        lambda text: text.replace("\n```sql", "\nA remark\n---\n\n```sql"),
        lambda text: text.replace("\n## tips\n", "\n## **tips** ##\n"),
        lambda text: text.replace("\n## payment_methods\n", "\npayment_methods\n---\n"),
        lambda text: text.replace("\n# LOAD\n", "\nLOAD\n====\n"),
        lambda text: text.replace("```yaml", "```YAML metadata"),
        lambda text: text.replace("```", "~~~~"),
        lambda text: text.replace("```yaml", "```yaml \u2028"),
        lambda text: text.replace("\n```\n", "\n ``` \n"),
        lambda text: text.replace("\n\n", "\n"),
        lambda text: text + "\n# Examples\n\n```json\n[1, ...]\n```\n\n```yaml\na: 1\n```\n",
        lambda text: text + "\n# Workflow\n\nProse.\n\n## Logs\n\n# Sources\n\n## One\n",
    ],
)
def test_the_same_pipeline_gives_the_same_plan(project, change):
    assert change(TAXI) != TAXI
    assert project.compile(change(TAXI)) == project.compile(TAXI)


def test_a_notebook_is_its_markdown_cells(project):
    cells = [{"cell_type": "code", "source": ["print(1)"]}]
    cells += [
        {"cell_type": "markdown", "source": [part]} for part in etl(a="SELECT 1").split("\n\n")
    ]
    project.write("pipeline.ipynb", json.dumps({"cells": cells, "nbformat": 4}))
    assert [node.id for node in project.compile(path="pipeline.ipynb").nodes] == ["S.a"]


@pytest.mark.parametrize(
    ("language", "lines"),
    [
        ("toml", 'script_sql = "SELECT 1"\nsince = 2025-03-01\nretries = 2'),
        ("json", '{\n\t"script_sql": "SELECT 1", "since": "2025-03-01", "retries": 2\n}'),
    ],
)
def test_metadata_may_be_toml_or_json(project, language, lines):
    [node] = project.compile(with_metadata(lines, language)).nodes
    assert (node.metadata, node.retries) == ({"since": "2025-03-01"}, 2)


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("2025-03-01", "2025-03-01"),
        ("1.10", "1.10"),
        ("007", "007"),
        ("12:30", "12:30"),
        ("123456789012345678901234", "123456789012345678901234"),
        ("no", "no"),
        ("{YYYYMMDD}", "{YYYYMMDD}"),
        ("[[block]]", "[[block]]"),
        ('"one\ntwo"', "one two"),
        ("[1, 2.5, true, null]", [1, 2.5, True, None]),
        ("|\n    text\n    ```latex\n    x\n    ```", "text\n```latex\nx\n```\n"),
    ],
)
def test_values_stay_as_typed(project, written, value):
    assert metadata_of(project, f"since: {written}") == {"since": value}


def test_describing_keys_take_any_shape_and_empty_keys_are_absent(project):
    keys = {"owner": ["maps", "billing"], "description": {"en": "x"}, "tags": "a, b", "name": 7}
    empty = dict.fromkeys(("load_conn", "load_before_sql", "load_query", "date_ref", "file"), "")
    [node] = project.compile(etl(item("a", load_sql="SELECT 1", **keys, **empty))).nodes
    assert (node.owner, node.description, node.tags) == ("maps, billing", "en: x", ("a", "b"))


def test_merge_keys_are_accepted(project):
    lines = "base: &base {a: 1, b: 2}\nmine:\n  <<: *base\n  b: 3"
    assert metadata_of(project, lines)["mine"] == {"a": 1, "b": 3}


def test_an_underscore_switches_a_key_off(project):
    assert metadata_of(project, "_before_sql: nonsense\nafter_sql_: nonsense") == {}
    assert project.codes() == []


@pytest.mark.parametrize("spelling", ["false", "no", "off", "No", "FALSE", '"false"'])
def test_an_inactive_item_is_absent(project, spelling):
    text = with_metadata(f"active: {spelling}\nscript_sql: missing") + item(
        "a", script_sql="SELECT 1"
    )
    assert len(project.compile(text).nodes) == 1


@pytest.mark.parametrize("fault", ["a: 1\na: 2", "password: @ENV.X", "a: [1"])
def test_a_fault_in_an_inactive_item_is_only_a_warning(project, fault):
    text = with_metadata(f"active: false\n{fault}") + item("b", script_sql="SELECT 1")
    assert project.codes(text) == ["W008"]


@pytest.mark.parametrize(
    ("language", "lines", "line"),
    [
        ("yaml", "a: 1\nb: 2\na: 3", 8),
        ("yaml", "x:\n  a: 1\n  a: 3", 8),
        ("json", '{"a": 1,\n"a": 3}', 7),
        ("json", '{"a": 1,\n"b" 3}', 7),
        ("toml", "a = 1\na = 3", 7),
    ],
)
def test_bad_metadata_is_an_error_at_its_line(project, language, lines, line):
    error = only_error(project, with_metadata(lines, language))
    assert (error.code, error.line) == ("E006", line)


@pytest.mark.parametrize(
    "line",
    ["connection: duckdb:", "password: @ENV.X", "file: {YYYY}.csv", "msg: note: this", "a: `b`"],
)
def test_a_value_that_needs_quotes_says_so(project, line):
    error = only_error(project, with_metadata(f"name: a\n{line}\nb: 1"))
    assert (error.line, "quote" in error.help) == (7, True)


def test_a_fence_that_closes_the_metadata_early_is_an_error_there(project):
    lines = "formula: |\n  ```latex\n  x\n  ```\nscript_sql: SELECT 1"
    error = only_error(project, with_metadata(lines) + item("b", script_sql="SELECT 1"))
    assert (error.code, error.line) == ("E004", 9)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("```yaml\nscript_sql: SELECT 1\n\n## b\n\n```yaml\na: 1\n```\n", "E004"),
        ("```yaml\nscript_sql: SELECT 1\n", "E004"),
        ("<!-- note\n\n## b\n", "E005"),
        ("<details>\n## b\n", "E005"),
        ("```yaml\nscript_sql: SELECT 1\n```\n\n##b\n\n```yaml\na: 1\n```\n", "E007"),
    ],
)
def test_no_heading_is_silently_swallowed(project, text, code):
    assert project.codes(f"# SCRIPTS\n\n## a\n\n{text}") == [code]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named_as_the_cause(project, encoding):
    assert "UTF-8" in only_error(project, f"Café\n\n{TAXI}".encode(encoding)).help


def test_every_independent_problem_is_reported_in_source_order(project):
    text = etl(
        item("a", load_sql="nothing"),
        item("b", load_sql="SELECT FROM WHERE"),
        item("c", load_sql="SELECT 1", retries="many"),
        item("d", load_conn="duckdb:", load_sql="CREATE TABLE t AS SELECT 1"),
        item("e", load_sql="SELECT 1", load_afer_sql="SELECT 2"),
    )
    assert project.codes(text) == ["E201", "E203", "E101", "E207", "E120"]


def test_a_syntax_error_points_into_the_querydoc_field(project):
    fields = item("a", {"select": "SELECT 1 AS a"}), item("b", {"select": ", 2 3 AS b"})
    error = only_error(project, etl(x="CREATE TABLE t AS [[Q]]") + section("Q", *fields))
    assert (error.code, error.source) == ("E203", ", 2 3 AS b")


@pytest.mark.parametrize(
    ("keys", "meant"), [({"runs_on": "ETL"}, "runs_as"), ({"runs_as": "REQUIRE"}, "REQUIRES")]
)
def test_a_near_miss_of_a_kind_is_an_error(project, keys, meant):
    text = section("X", item("a", load_sql="SELECT 1"), **keys) + etl(b="SELECT 1")
    error = only_error(project, text)
    assert (error.code, error.fix.text) == ("E120", meant)


def test_ordinary_metadata_gets_no_warning(project):
    keys = dict.fromkeys(("details", "database", "source", "version", "load_mode", "label"), "x")
    assert project.codes(etl(item("a", load_sql="SELECT 1", **keys))) == []


def test_a_folder_is_its_files_in_order_less_readmes_dot_folders_and_imports(project):
    project.write(
        "definitions/b.md", etl(b="SELECT 1") + section("REQUIRES", item("l", path="lib.md"))
    )
    project.write("definitions/a/z.md", etl(z="[[Q]]"))
    project.write(
        "definitions/lib.md", etl(lib="SELECT 1") + section("Q", item("v", {"select": "1"}))
    )
    for skipped in ("README.md", ".old/c.md"):
        project.write(f"definitions/{skipped}", etl(skipped="SELECT 1"))
    assert [node.id for node in project.compile().nodes] == ["S.z", "S.b"]


def test_a_repeated_node_names_both_files(project):
    for name in "ab":
        project.write(f"definitions/{name}.md", etl(x="SELECT 1"))
    error = only_error(project, None)
    assert (error.file, "definitions/a.md:8" in error.label) == ("definitions/b.md", True)


@pytest.mark.parametrize(
    "text",
    [
        *(
            section(kind, name="x")
            for kind in ("REMOTE", "MODEL", "MODEL_DATA", "WORKFLOW", "ROLE")
        ),
        etl(item("a", load_sql="SELECT 1", load_data=["rows"])),
        section("EXPORTS", item("a", path="report.pdf", text_template=True, template="a b")),
        section("REQUIRES", item("a", query="SELECT 1")),
    ],
)
def test_what_we_do_not_run_is_one_clear_error_unless_inactive(project, text):
    assert project.codes(text) == ["E103"]
    inactive = text.replace("```yaml\n", "```yaml\nactive: false\n")
    assert project.codes(inactive + section("SCRIPTS", item("b", script_sql="SELECT 1"))) == []
