"""Settings and variables apply everywhere."""

import pytest

from support import etl, item, section

MODEL = section("ETL", item("m", materialize="table", query="SELECT 1 AS v"))
TABLES = "SELECT schema_name, table_name FROM duckdb_tables() ORDER BY ALL"


def settings(project, text):
    project.write("workflow_settings.yaml", text)


def test_one_connection_and_schema_serve_every_item(project):
    settings(
        project,
        'applies_to: all\nconnection: "duckdb:${vars.env}.duckdb"\n'
        "defaultDataset: s_${vars.env}\nvars: {env: dev}",
    )
    rule = item("r", query="SELECT count(*) FROM ${dataform.projectConfig.defaultSchema}.m")
    project.write("definitions/a.md", MODEL + section("QUALITY", rule))
    project.write("definitions/b.sqlx", 'config { type: "table" } FROM ${ref("m")}')
    project.compile(variables={"env": "prod"}, strict=True)
    assert project.run().nodes["QUALITY.r"].message.startswith("1 violation")
    assert project.query(TABLES, "prod.duckdb") == [("s_prod", "m")]
    assert [path.name for path in project.root.glob("*.duckdb")] == ["prod.duckdb"]


@pytest.mark.parametrize("line", ['connection: "duckdb:prod.duckdb"', "defaultDataset: shop"])
def test_a_setting_does_not_move_or_skip_a_markdown_model_unasked(project, line):
    settings(project, line)
    [error] = project.diagnostics(MODEL)
    assert (error.code, error.file) == ("E121", "workflow_settings.yaml")
    assert "applies_to: all" in error.help
    settings(project, f"{line}\napplies_to: sqlx")
    project.run(MODEL)
    assert project.query(TABLES, "warehouse.duckdb") == [("main", "m")]


def test_settings_that_decide_nothing_need_no_applies_to(project):
    settings(project, 'connection: "duckdb:prod.duckdb"\ndefaultDataset: main\ndefaultProject: p')
    assert project.codes(etl(item("m", materialize="table", query="SELECT 1"))) == []


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("Connection: x", "E120"),
        ("schema: x", "E120"),
        ("team: x", "E122"),
        ("datasetSuffix: dev", "E121"),
        ("vars: [a]", "E101"),
        ("defaultDataset: ${vars.none}", "E502"),
    ],
)
def test_the_settings_file_has_a_closed_set_of_keys(project, line, code):
    settings(project, line)
    assert project.codes(etl(a="SELECT 1")) == [code]


def test_two_documents_cannot_disagree_on_a_variable(project):
    for name in "ab":
        project.write(
            f"definitions/{name}.md", f"---\nvars: {{x: {name}}}\n---\n" + etl(**{name: "SELECT 1"})
        )
    assert project.codes() == ["E007"]


def test_variables_work_in_keys_that_name_things(project):
    project.write("in/a/dev.csv", "v\n7\n")
    keys = {"table": "t_${vars.env}", "path": "in/*/${vars.env}.csv", "tags": ["${vars.env}"]}
    load = item("a", load_sql="CREATE TABLE <table> AS FROM '<file>'", **keys)
    export = item("e", path="\\${x}.csv", export_sql="COPY ${ref('t_dev')} TO '<file>'")
    text = etl(load, connection="duckdb:${vars.env}.duckdb")
    plan = project.compile(
        text + section("EXPORTS", export, path="${vars.env}"), variables={"env": "dev"}
    )
    assert (plan.nodes[0].tags, project.run().exit_status) == (("dev",), 0)
    assert (project.root / "dev/${x}.csv").read_text() == "v\n7\n"


def test_an_unknown_variable_in_a_key_is_an_error_there(project):
    [error] = project.diagnostics(etl(a="SELECT 1", connection="duckdb:${vars.env}.duckdb"))
    assert (error.code, error.source[error.column - 1 :][: error.length]) == ("E502", "${vars.env}")


def test_ref_in_a_rule_attaches_the_models_store_and_orders_the_run(project):
    rule = item("r", query="SELECT count(*) FROM ${ref('m')} WHERE v = 1")
    result = project.run(section("QUALITY", rule) + MODEL)
    statuses = [(name, node.status) for name, node in result.nodes.items()]
    assert statuses == [("ETL.m", "ok"), ("QUALITY.r", "failed")]
    assert "1 violation" in result.nodes["QUALITY.r"].message


def test_a_hand_written_step_takes_variables_and_leaves_other_text(project):
    text = etl(a="CREATE TABLE a AS SELECT '${vars.x}'", b="CREATE TABLE b AS SELECT '${HOME_DIR}'")
    project.compile(text, variables={"x": "set"})
    project.run()
    assert project.query("FROM a, b") == [("set", "${HOME_DIR}")]


@pytest.mark.parametrize(("name", "codes"), [("env", []), ("evn", ["E120"]), ("other", ["W123"])])
def test_a_variable_that_no_file_uses_is_reported(project, name, codes):
    settings(project, "vars: {env: dev}")
    text = etl(a="SELECT 1", connection="duckdb:${vars.env}.duckdb")
    assert project.codes(text, variables={name: "prod"}) == codes
