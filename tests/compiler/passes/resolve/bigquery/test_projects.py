"""BigQuery SQL through the commands."""

import shlex

import pytest

from etlx_exec.cluster import RELEASE
from etlx_exec.cluster.airflow import run_task
from etlx_exec.cluster.airflow_tasks import shape_of
from etlx_exec.errors import UsageError
from etlxc import CompileError
from etlxc.cache.records import Records

SETTINGS = "defaultProject: acme\ndefaultDataset: shop\n"
ORDERS = """config { type: "table" }
SELECT id, id * 10 AS amount, [STRUCT('k' AS key, id AS value)] AS params
FROM UNNEST([1, 2, 3]) AS id"""
KEYS = 'config { type: "table" }\nSELECT id, ST_GEOGFROM(amount) AS key FROM ${ref("orders")}'


@pytest.fixture
def shop(project):
    def write(**files):
        for name, text in files.items():
            project.write(f"definitions/{name}.sqlx", text)
        return project

    project.write("workflow_settings.yaml", SETTINGS)
    write(orders=ORDERS)
    return write


def inputs(plan, table):
    [dataset] = (each for each in plan.datasets if each.id.endswith(f".{table}"))
    return {c.name: {each.column for each in c.inputs} for c in dataset.columns}


def test_an_incremental_table_uses_what_pre_operations_declare(shop):
    project = shop(
        log="""config { type: "incremental", assertions: { rowConditions: ['[half, -1][0] > 0'] } }
        pre_operations {
          DECLARE seen INT64 DEFAULT (
            ${when(incremental(), `SELECT MAX(id) FROM ${self()}`, "SELECT 0")});
          CREATE TEMP FUNCTION halve(x INT64) AS (x / 2)
        }
        SELECT id, halve(amount) AS half FROM `acme.shop.orders`
        WHERE id > seen AND id <= seen + 2 # it's a comment"""
    )
    assert project.codes() == []
    project.compile()
    for expected in ([(1, 5.0), (2, 10.0)], [(1, 5.0), (2, 10.0), (3, 15.0)]):
        assert project.run().exit_status == 0
        assert project.query("FROM shop.log ORDER BY id", "warehouse.duckdb") == expected


def test_a_merge_is_ordered_by_its_tables(shop):
    project = shop(
        a_fix="""config { type: "operations" }
        MERGE ${ref("orders")} o USING (SELECT 1 AS id) s ON o.id = s.id
        WHEN MATCHED THEN UPDATE SET amount = 0"""
    )
    assert project.codes() == []
    project.compile()
    assert project.run().exit_status == 0
    assert project.query("SELECT sum(amount) FROM shop.orders", "warehouse.duckdb") == [(50,)]


def test_the_diff_of_a_change_of_rows_shows_no_guard(shop):
    script = (
        'config { type: "operations" }\nMERGE ${ref("orders")} o USING (SELECT 1 AS id) s ON FALSE'
        " WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT (id, params) VALUES (id, %s);\n"
        'INSERT ${ref("orders")} (id, params) SELECT id + %s, params FROM ${ref("orders")}'
    )
    project = shop(fix=script % ("NULL", 1))
    project.compile()
    (project.root / "plan.json").rename(project.root / "old.json")
    shop(fix=script % ("[]", 2)).compile()
    said = project.command("etlxc", "diff", "old.json", "plan.json").stdout
    assert "id + 2" in said and "[])" in said
    assert "typeof" not in said and '"id"' not in said, said


def test_lineage_sees_through_the_translation(shop):
    plan = shop(
        report="""config { type: "view" }
        SELECT amount / id / id / id AS ratio, DATE_DIFF(CURRENT_DATE, DATE(id, 1, 1), DAY) AS age,
          (SELECT value FROM UNNEST(params) WHERE key = 'k') AS found
        FROM ${ref("orders")}"""
    ).compile()
    assert inputs(plan, "report") == {"ratio": {"amount", "id"}, "age": {"id"}, "found": {"params"}}


def test_an_untranslated_node_keeps_its_place_and_is_refused(shop):
    project = shop(
        keys=KEYS,
        later='config { type: "view" }\nSELECT key FROM ${ref("keys")}',
        scores='config { type: "table" }\n'
        'SELECT * FROM ML.PREDICT(MODEL shop.m, TABLE ${ref("orders")})',
        best='config { type: "view" }\nSELECT score FROM ${ref("scores")}',
    )
    assert project.codes() == ["W212", "W212"]
    plan = project.compile()
    needs = {node.id: node.needs for node in plan.nodes}
    assert "orders" in needs["keys"] and "orders" in needs["scores"] and "keys" in needs["later"]
    assert inputs(plan, "keys")["key"] == {"amount"}

    with pytest.raises(UsageError, match="keys: ST_GEOGFROM") as refusal:
        project.run()
    assert not (project.root / "warehouse.duckdb").exists()
    flags = shlex.split(str(refusal.value).rpartition("add: ")[2])
    assert project.command("etlx-exec", "plan.json", *flags).returncode == 0
    tables = project.query("SELECT table_name FROM information_schema.tables", "warehouse.duckdb")
    assert tables == [("orders",)]


def test_an_untranslated_node_is_refused_by_airflow_and_in_an_environment(shop):
    project = shop(keys=KEYS)
    plan = project.compile()
    for command in (["export", "airflow", "plan.json"], ["run", "--env", "dev"]):
        result = project.command("etlxc", *command)
        assert result.returncode == 2 and "keys: ST_GEOGFROM" in result.stderr
    path = project.root / "plan.json"
    outcome = run_task({}, "orders", plan=path, release=RELEASE, shape=shape_of(plan))
    assert outcome.action == "fail" and "keys: ST_GEOGFROM" in outcome.message


def test_show_gives_both_texts(shop):
    project = shop(keys=KEYS)
    project.compile()
    shown = project.command("etlxc", "show", "plan.json").stdout
    assert "--   FROM UNNEST([1, 2, 3]) AS id\n-- translated:\nCREATE OR REPLACE TABLE" in shown
    assert "ST_GEOGFROM(amount)" in shown and "not_translated" not in shown


def test_check_points_at_the_authors_text(shop):
    wrong = 'config { type: "view" }\nSELECT SAFE_DIVIDE(id, 2) AS a,\n  ARRAY_LENGTH(id) AS b\n'
    project = shop(keys=KEYS, wrong=wrong + 'FROM ${ref("orders")}')
    errors = project.command("etlxc", "check").stderr
    assert errors.count("error[") == 1 and "wrong.sqlx:3:3" in errors


def test_the_diff_quotes_the_authors_text(shop):
    export = "config { type: \"operations\" }\nEXPORT DATA OPTIONS (uri = '%s') AS SELECT 1"
    report = 'config { type: "view" }\nSELECT id, %s FROM ${ref("orders")} WHERE %s'
    project = shop(export=export % "gs://a", report=report % ("amount AS a", "id > 1"))
    project.compile()
    (project.root / "plan.json").rename(project.root / "old.json")
    columns = 'SAFE_DIVIDE(amount, id) AS a, CONCAT(id, "!") AS b'
    shop(export=export % "gs://b", report=report % (columns, "id / 2 > 1")).compile()
    said = project.command("etlxc", "diff", "old.json", "plan.json").stdout
    for text in ("SAFE_DIVIDE(amount, id)", 'CONCAT(id, "!")', "WHERE id / 2 > 1", "gs://b"):
        assert text in said
    assert "typeof" not in said


def test_the_diff_and_lineage_see_through_guards(shop):
    both = (
        'config { type: "table" }\nSELECT id, params.key%s'
        ' FROM ${ref("orders")}, UNNEST(params) params JOIN (SELECT 1 AS id) USING (id)'
        ' UNION ALL SELECT amount, CAST(id AS STRING)%s FROM ${ref("orders")} ORDER BY key'
    )
    project = shop(both=both % ("", ""))
    shop(ids='config { type: "view" }\nSELECT id FROM ${ref("both")}')
    assert inputs(project.compile(), "both") == {"id": {"id", "amount"}, "key": {"params", "id"}}
    assert project.run().exit_status == 0
    (project.root / "plan.json").rename(project.root / "old.json")
    shop(both=both % (", 1 AS n", ", 2")).compile()
    said = project.command("etlxc", "diff", "old.json", "plan.json").stdout
    assert "new column `n`" in said and "additive" in said, said
    assert "BIGINT" not in said and "_types" not in said and "ids" not in said


def test_an_item_chooses_its_dialect(project):
    text = (
        "# ETL\n\n## a\n\n```yaml\nmaterialize: table\ndialect: bigquery\n"
        "query: SELECT [10, 20][1] AS n, 'YYYY <table>' AS t\n```\n\n"
        "## b\n\n```yaml\nmaterialize: table\nquery: SELECT [10, 20][1] AS n, 'x' AS t\n```\n"
    )
    assert project.run(text).exit_status == 0
    rows = project.query("FROM a UNION ALL FROM b", "warehouse.duckdb")
    assert rows == [(20, "YYYY <table>"), (10, "x")]


def test_an_untranslated_statement_keeps_its_target(shop):
    plan = shop(
        sample='config { type: "operations" }\n'
        "CREATE TABLE shop.some AS SELECT * FROM shop.orders TABLESAMPLE SYSTEM (1 PERCENT)"
    ).compile()
    [node] = (node for node in plan.nodes if node.id == "sample")
    assert [name.partition("#")[2] for name in (*node.reads, *node.writes)] == [
        "shop.orders",
        "shop.some",
    ]


def test_a_recorded_translation_follows_the_default_project(shop):
    project = shop(copy='config { type: "view" }\nSELECT * FROM `other.raw.events`')
    records = Records()
    first = project.compile(records=records)
    assert project.compile(records=records) == first
    project.write("workflow_settings.yaml", SETTINGS.replace("acme", "other"))
    assert project.compile(records=records) == project.compile() != first


def test_a_unit_test_sees_variables_and_is_in_bigquery_sql(shop):
    project = shop(
        big="""config { type: "table" }
        pre_operations { DECLARE least_amount DEFAULT 15 }
        SELECT id FROM ${ref("orders")} WHERE amount > least_amount""",
        big_test="""config { type: "test", dataset: "big" }
        input "orders" { SELECT id, id * 10 AS amount FROM UNNEST([1, 2]) AS id }
        SELECT [1, 2][1] AS id""",
    )
    result = project.command("etlxc", "test")
    assert result.returncode == 0 and "1 passed" in result.stdout + result.stderr, result.stderr


def test_a_relationship_names_its_table_as_ref_does(shop):
    project = shop(
        lines="""config { type: "table", assertions: { relationships: { id: "orders.id" } } }
        SELECT 9 AS id"""
    )
    project.compile()
    result = project.command("etlx-exec", "plan.json")
    assert result.returncode == 1 and "id is not in orders.id" in result.stdout + result.stderr


def test_an_assertion_does_not_take_a_column_for_a_variable(shop):
    project = shop(
        low="""config { type: "table", assertions: { rowConditions: ["n > 0"] } }
        pre_operations { DECLARE n DEFAULT 1 }
        SELECT n - 5 AS n"""
    )
    assert project.codes() == ["W212"]


def test_a_view_that_another_store_runs_keeps_its_meaning(project):
    text = (
        "# ETL\n\n## a\n\n```yaml\nmaterialize: view\ndialect: bigquery\n"
        "connection: sqlite3:a.db\nquery: SELECT CAST(x AS INT64) AS n FROM t\n```\n"
    )
    with pytest.raises(CompileError, match="only DuckDB can give its SQL BigQuery's meaning"):
        project.compile(text)


NULL_ARRAY = "CAST(NULL AS ARRAY<INT64>)"
NULL_ARRAYS = (
    f"SELECT 1 AS id, {NULL_ARRAY} AS a, STRUCT([STRUCT(2 AS n, {NULL_ARRAY} AS c)] AS b) AS s,"
    " CAST(NULL AS STRUCT<d ARRAY<INT64>>) AS z"
)
STORED = [(1, [], {"b": [{"n": 2, "c": []}]}, None)]


def test_a_null_array_is_stored_empty_at_any_depth(shop):
    project = shop(
        t=f'config {{ type: "table" }}\n{NULL_ARRAYS}',
        h=f'config {{ type: "snapshot", uniqueKey: ["id"] }}\n{NULL_ARRAYS}',
    )
    project.compile()
    for _ in range(2):
        assert project.run().exit_status == 0
        for table in "th":
            assert (
                project.query(f"SELECT id, a, s, z FROM shop.{table}", "warehouse.duckdb") == STORED
            )


@pytest.mark.parametrize(
    ("sql", "label"),
    [
        ("SELECT SUM(id FROM t", "this bracket is not closed"),
        ("SELECT id) FROM t", "this bracket closes nothing"),
        ("SELECT id FROM t WHERE GROUP BY id", "something must follow `WHERE`"),
        ("SELECT 1 UNION SELECT 2", "`UNION ALL` or `UNION DISTINCT`"),
        ("DELETE FROM t", "needs a WHERE in each DELETE"),
        ("SELEC id FROM t", "did you mean `SELECT`"),
    ],
)
def test_sql_that_bigquery_refuses_is_an_error(shop, sql, label):
    with pytest.raises(CompileError, match=f"E203.*{label}"):
        shop(wrong=f'config {{ type: "operations" }}\n{sql}').compile()


def test_stored_functions_are_called_through_ref(shop):
    operation = 'config { type: "operations", hasOutput: true, schema: "fn" }\nCREATE OR REPLACE '
    project = shop(
        share=operation + "FUNCTION ${self()}(n NUMERIC) AS (n / 3)",
        above=operation + "TABLE FUNCTION ${self()}(low INT64, id INT64) AS"
        ' SELECT id, amount FROM ${ref("orders")} WHERE id > low',
        report='config { type: "table" }\n'
        'SELECT id, ${ref("share")}(amount) AS third FROM ${ref("above")}(1, 0)',
    )
    assert project.codes() == []
    project.compile()
    assert project.run().exit_status == 0
    rows = project.query("SELECT id, third::TEXT FROM shop.report ORDER BY id", "warehouse.duckdb")
    assert rows == [(2, "6.666666667"), (3, "10.000000000")]
    assert project.command("etlxc", "check").returncode == 0


@pytest.mark.parametrize(
    "script",
    [
        f"CREATE TABLE shop.u AS SELECT {NULL_ARRAY} AS a",
        "CREATE TABLE shop.u (n INT64, a ARRAY<INT64>); INSERT shop.u (n) SELECT 1",
        "CREATE TABLE shop.u AS SELECT [1] AS a; UPDATE shop.u SET a = NULL WHERE TRUE",
        f"CREATE TEMP TABLE w AS SELECT {NULL_ARRAY} AS a;"
        " CREATE TABLE shop.u AS SELECT IFNULL(a, [1]) AS a FROM w",
    ],
)
def test_the_authors_own_statements_store_no_null_array(shop, script):
    project = shop(u=f'config {{ type: "operations", dependencies: ["orders"] }}\n{script}')
    project.compile()
    assert project.run().exit_status == 0
    assert project.query("SELECT a FROM shop.u", "warehouse.duckdb") == [([],)]
