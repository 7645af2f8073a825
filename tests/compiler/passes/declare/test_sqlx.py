import subprocess
import sys

import duckdb
import pytest

from support import Project, item, reference, section


def define(project, **files):
    for name, text in files.items():
        project.write(f"definitions/{name}.sqlx", text)


def rows(project, sql):
    return project.query(sql, "warehouse.duckdb")


def run(project):
    project.compile()
    return {name: node.status for name, node in project.run().nodes.items()}


def test_the_generated_dataform_project_builds_the_tables_of_the_plain_script(tmp_path):
    for form in ("dataform", "sql"):
        options = ["--models", "40", "--seed", "11", "--rows", "50", "--format", form]
        script = reference("bench/make_project.py")
        subprocess.run([sys.executable, script, *options, "--out", tmp_path / form], check=True)
    project = Project(tmp_path / "dataform")
    project.write("workflow_settings.yaml", "defaultProject: warehouse\ndialect: duckdb")
    assert (project.codes(), set(run(project).values())) == ([], {"ok"})
    with duckdb.connect() as plain:
        plain.execute((tmp_path / "sql/pipeline.sql").read_text())
        tables = [name for (name,) in plain.execute("SHOW TABLES").fetchall()]
        assert len(tables) == 40
        for query in (f"FROM {table} ORDER BY id" for table in tables):
            assert rows(project, query) == plain.execute(query).fetchall()


def test_plain_sql_is_an_operation_and_a_rule_separates_statements(project):
    define(
        project, setup="CREATE TABLE t (v VARCHAR)\n---\nINSERT INTO t VALUES ('\n---\nconfig {')\n"
    )
    assert run(project) == {"setup": "ok"}
    assert rows(project, "FROM t") == [("\n---\nconfig {",)]


def test_blocks_may_stand_anywhere_and_hold_braces(project):
    define(
        project,
        m="""/*
config { type: "view" }
*/
SELECT ${column}, getvariable('s').a AS a -- it's }
js { const column = `'}' AS "${"c"}"`; // }
}
pre_operations { SET VARIABLE s = {'a': ${ {n: 1}.n }} }
config { type: "table", name: "named", schema: "s", tags: ["daily"], description: "It's }." }
post_operations {
  UPDATE ${self()} SET a = a + 1
  ---
  UPDATE ${self()} SET a = a * 10
}
FROM range(1)
""",
    )
    assert run(project) == {"named": "ok"}
    assert rows(project, "FROM s.named") == [("}", 20)]
    [node] = project.compile().nodes
    assert (node.tags, node.description) == (("daily",), "It's }.")


def test_types_work_together_and_with_markdown(project):
    project.write(
        "workflow_settings.yaml", "applies_to: sqlx\ndefaultDataset: shop\nvars: {floor: 0}"
    )
    define(
        project,
        a_report='config { type: "view", dependencies: ["off", {name: "note"}] }\n'
        'FROM ${ref("events")}',
        events="""config { type: "incremental", uniqueKey: ["id"], onSchemaChange: "EXTEND",
            assertions: { nonNull: ["id"], uniqueKeys: [["id"]],
                          rowConditions: ["id > " + vars.floor] } }
            FROM ${ref({schema: "shop", name: "made"})}""",
        made="config { hasOutput: true }\nCREATE OR REPLACE TABLE ${self()} AS SELECT 1 AS id",
        note="SELECT 1",
        off='config { type: "table", disabled: true }\nSELECT ${broken}',
        positive='config { type: "assertion" }\nFROM ${ref("events")} WHERE id < 0',
    )
    last = item("last", materialize="table", query="FROM ${ref('a_report')}")
    project.write("definitions/more.md", section("ETL", last))
    for _ in range(2):
        assert list(run(project)) == ["made", "events", "note", "positive", "a_report", "ETL.last"]
    assert (project.codes(), rows(project, "FROM last")) == ([], [(1,)])


def test_a_failed_assertion_blocks_readers_in_other_files(project):
    define(
        project,
        reader='config { type: "table" } FROM ${ref("t")}',
        t='config { type: "table" } SELECT -1 AS v',
        z='config { type: "assertion" } FROM ${ref("t")} WHERE v < 0',
    )
    assert run(project) == {"t": "ok", "z": "failed", "reader": "blocked"}


def test_a_declaration_names_an_outside_table_and_a_test_replaces_it(project):
    define(
        project,
        raw='config { type: "declaration", schema: "in", columns: { v: "A value." } }',
        m='config { type: "table" } SELECT v, v * 2 AS w FROM ${ref("raw")}',
        m_test='config { type: "test", dataset: "m" }\ninput "raw" { SELECT 2 AS v }\n'
        "SELECT 2 AS v, 4 AS w",
    )
    made = next(dataset for dataset in project.compile().datasets if dataset.name == "m")
    assert made.columns[0].description == "A value."
    assert made.columns[1].inputs[0].dataset == "duckdb:warehouse.duckdb#in.raw"
    assert project.command("etlxc", "test").returncode == 0
    define(project, m='config { type: "table" } SELECT v, v * 3 AS w FROM ${ref("raw")}')
    assert project.command("etlxc", "test").returncode == 1


def test_bigquery_keys_get_one_warning(project):
    text = 'config { type: "table", bigquery: { partitionBy: "d" }, labels: {} } SELECT 1'
    define(project, a=text, b=text)
    assert project.codes() == ["W505"]


@pytest.mark.parametrize(
    ("text", "code", "line"),
    [
        ('config { type: "table"\nSELECT 1', "E504", 1),
        ('config {\n  type: "tabel" }\nSELECT 1', "E101", 2),
        ("config {\n  type: table }\nSELECT 1", "E502", 2),
        ("config { }\nconfig { }\nSELECT 1", "E504", 2),
        ("SELECT 1\npre_operations { SELECT 2 }", "E504", 2),
        ('config { type: "view" }', "E504", 1),
        ('config { type: "view" }\nDELETE FROM t', "E206", 2),
        ('config { type: "view" }\n\nSELECT 1\nFROM WHERE', "E203", 4),
    ],
)
def test_faults_are_reported_at_their_line(project, text, code, line):
    define(project, m=text)
    assert [(each.code, each.line) for each in project.diagnostics()] == [(code, line)]
