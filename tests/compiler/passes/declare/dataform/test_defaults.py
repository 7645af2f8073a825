"""Where a project that is written for BigQuery follows Dataform, and not a model's own rules."""

import pytest


@pytest.fixture
def google(project):
    project.write("workflow_settings.yaml", "defaultProject: p\ndefaultDataset: d")
    return project


def rows_after(project, config, first, second):
    """The rows after a whole build and an incremental one, or the second run's exit status."""

    def query(rows):
        return " UNION ALL ".join(f"SELECT {row}" for row in rows)

    project.write(
        "definitions/t.sqlx",
        f'config {{ type: "incremental", {config} }}\n'
        f"${{when(incremental(), `{query(second)}`, `{query(first)}`)}}",
    )
    project.compile()
    assert project.run().exit_status == 0
    return project.run().exit_status or project.query("FROM d.t ORDER BY ALL", "warehouse.duckdb")


KEY = 'uniqueKey: ["k"]'
OVERWRITE = 'incrementalStrategy: "INSERT_OVERWRITE"'
STORED = ["1 AS k, 10 AS v", "2, 20", "NULL, 30"]


@pytest.mark.parametrize(
    ("config", "second", "rows"),
    [
        (KEY, ["1 AS k, 11 AS v", "NULL, 31"], [(1, 11), (2, 20), (None, 30), (None, 31)]),
        (KEY, ["3 AS k, 1 AS v", "3, 2"], [(1, 10), (2, 20), (3, 1), (3, 2), (None, 30)]),
        (KEY, ["1 AS k, 1 AS v", "1, 2"], 1),
        (
            KEY + ', bigquery: { updatePartitionFilter: "v > 15" }',
            ["1 AS k, 11 AS v", "2, 21"],
            [(1, 10), (1, 11), (2, 21), (None, 30)],
        ),
        (
            KEY + ', incrementalPredicates: ["DATAFORM_SOURCE.v > DATAFORM_DEST.v"]',
            ["1 AS k, 9 AS v", "2, 21"],
            [(1, 9), (1, 10), (2, 21), (None, 30)],
        ),
        (
            OVERWRITE + ', partitionBy: "DIV(k, 2)"',
            ["3 AS k, 0 AS v", "NULL, 0"],
            [(1, 10), (3, 0), (None, 0), (None, 30)],
        ),
        (KEY, ["1 AS k, 0 AS v, 5 AS w"], [(1, 0), (2, 20), (None, 30)]),
        (KEY, ["1 AS k"], 1),
        (KEY + ', onSchemaChange: "FAIL"', ["1 AS k, 0 AS v, 5 AS w"], 1),
        (
            KEY + ', onSchemaChange: "SYNCHRONIZE"',
            ["1 AS k, 5 AS w"],
            [(1, 5), (2, None), (None, None)],
        ),
    ],
)
def test_incremental_tables(google, config, second, rows):
    assert rows_after(google, config, STORED, second) == rows


@pytest.mark.parametrize("config", ["", KEY])
@pytest.mark.parametrize(
    ("fields", "is_refused"),
    [
        ("3 AS b, 4 AS a", True),
        ("3 AS a", True),
        ("3 AS a, 4 AS c", True),
        ("3 AS A, 4 AS b", False),
    ],
)
def test_a_struct_keeps_its_fields_in_order(google, config, fields, is_refused):
    row = "{} AS k, STRUCT([STRUCT({})] AS items) AS s".format
    rows = rows_after(google, config, [row(1, "1 AS a, 2.5 AS b")], [row(2, fields)])
    stored = [(1, {"items": [{"a": 1, "b": 2.5}]}), (2, {"items": [{"a": 3, "b": 4.0}]})]
    assert rows == (1 if is_refused else stored)


def test_insert_overwrite_in_duckdbs_own_sql(project):
    project.write("workflow_settings.yaml", "defaultDataset: d")
    config = OVERWRITE + ', bigquery: { partitionBy: "k" }'
    assert rows_after(project, config, STORED[:2], ["1 AS k, 0 AS v"]) == [(1, 0), (2, 20)]


def test_where_filters_only_new_rows(google):
    script = 'publish("t", {type: "incremental"}).query("SELECT 1 AS n UNION ALL SELECT 2")'
    google.write("definitions/t.js", script + '.where("n > 1")')
    google.compile()
    assert [google.run().exit_status for _ in range(2)] == [0, 0]
    assert google.query("FROM d.t ORDER BY n", "warehouse.duckdb") == [(1,), (2,), (2,)]


def test_an_assertion_blocks_only_those_that_wait_for_it(google):
    script = """publish("t", "SELECT 1 AS n")
        assert("bad", (ctx) => `SELECT * FROM ${ctx.ref("t")}`)
        const read = (name) => (ctx) => `SELECT * FROM ${ctx.ref(name)}`
        publish("goes_on", read("t"))
        publish("by_key", {dependOnDependencyAssertions: true}).query(read("t"))
        publish("by_ref", read({name: "t", includeDependentAssertions: true}))"""
    google.write("definitions/all.js", script)
    google.compile()
    statuses = {name: node.status for name, node in google.run().nodes.items()}
    blocked = {"by_key": "blocked", "by_ref": "blocked"}
    assert statuses == {"t": "ok", "bad": "failed", "goes_on": "ok"} | blocked
    assert google.query("FROM d.bad", "warehouse.duckdb") == [(1,)]


@pytest.mark.parametrize("setting", ['connection: "duckdb:warehouse.duckdb"', "dialect: duckdb"])
def test_a_connection_or_a_dialect_keeps_duckdbs_sql(project, setting):
    project.write("workflow_settings.yaml", f"defaultProject: p\n{setting}")
    project.write("definitions/t.sqlx", 'config { type: "table" } SELECT [10, 20][1]')
    project.compile()
    assert project.run().exit_status == 0
    assert project.query("FROM t", "warehouse.duckdb") == [(10,)]


def test_only_the_last_block_of_a_kind_runs(google):
    blocks = "".join(
        f"\npost_operations {{ INSERT INTO ${{self()}} VALUES ({n}) }}" for n in (2, 3)
    )
    google.write("definitions/t.sqlx", 'config { type: "table" } SELECT 1 AS n' + blocks)
    assert google.codes() == ["W123"]
    google.compile()
    assert google.run().exit_status == 0
    assert google.query("FROM d.t ORDER BY n", "warehouse.duckdb") == [(1,), (3,)]


def test_stated_dependencies_win_over_what_the_sql_implies(google):
    script = """publish("copy", {type: "table"}).query("SELECT * FROM d.raw")
        operate("middle").dependencies("copy").queries("SELECT 1")
        operate("wipe").dependencies("middle").queries("DELETE FROM d.raw WHERE true")"""
    for number, line in enumerate(script.splitlines()):
        google.write(f"definitions/{number}.js", line)
    google.query("CREATE SCHEMA d; CREATE TABLE d.raw AS SELECT 1 AS n", "warehouse.duckdb")
    google.compile()
    assert google.run().exit_status == 0
    assert google.query("SELECT n, (FROM d.raw) FROM d.copy", "warehouse.duckdb") == [(1, None)]


def test_a_notebook_keeps_its_place_and_is_not_run(google):
    actions = "actions: [notebook: {filename: n.ipynb, location: x, dependencyTargets: [name: t]}]"
    google.write("definitions/actions.yaml", actions)
    google.write("definitions/t.sqlx", 'config { type: "table" } SELECT 1 AS n')
    assert google.codes() == ["W212"]
    assert {node.id: node.needs for node in google.compile().nodes} == {"t": (), "n": ("t",)}
    refused = google.command("etlx-exec", "plan.json")
    assert (refused.returncode, "--skip id:n+" in refused.stderr) == (2, True)


@pytest.mark.parametrize("kind", ["incremental", "table", "view"])
@pytest.mark.parametrize("key", [KEY, 'assertions: { nonNull: ["k"] }'])
def test_a_key_that_bears_on_rows_is_refused_under_bigquery(google, kind, key):
    config = f'type: "{kind}", bigquery: {{ {key} }}'
    google.write("definitions/t.sqlx", f"config {{ {config} }}\nSELECT 1 AS k")
    assert google.codes() == ["E121"]


@pytest.mark.parametrize("kind", ["incremental", "table", "view"])
def test_each_key_that_dataform_allows_under_bigquery(google, kind):
    keys = """partitionBy: "k", clusterBy: ["k"], labels: { a: "b" }, partitionExpirationDays: 3,
      requirePartitionFilter: true, additionalOptions: { a: "b" }, iceberg: { bucketName: "b" },
      updatePartitionFilter: "k > 0", incrementalPredicates: ["TRUE"]"""
    config = f'type: "{kind}", bigquery: {{ {keys} }}'
    google.write("definitions/t.sqlx", f"config {{ {config} }}\nSELECT 1 AS k")
    assert google.codes() == []


def test_a_null_array_is_stored_empty(google):
    null = "CAST(NULL AS ARRAY<INT64>) AS a"
    google.write("definitions/u.sqlx", f'config {{ type: "table" }}\nSELECT {null}')
    rows = rows_after(google, KEY, [f"1 AS k, {null}", "2, [5]"], [f"3 AS k, {null}"])
    assert rows == [(1, []), (2, [5]), (3, [])]
    assert google.query("FROM d.u", "warehouse.duckdb") == [([],)]
