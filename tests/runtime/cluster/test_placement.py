"""A plan that is tied to one machine is refused, by `--cluster` and by the export alike."""

import pytest

from etlx_exec import UsageError
from etlx_plan.placement import why_tied
from runtime.parts import SAY_STARTED
from support import etl, item

WRITE = "CREATE TABLE t AS SELECT 1 AS n"


def lake(catalog, data):
    return f"ATTACH 'ducklake:{catalog}' AS lake (DATA_PATH '{data}')"


def tie(project, document):
    plan = project.compile(document)
    return why_tied(plan, plan.nodes)


@pytest.mark.parametrize(
    "call",
    [
        ("etlx-exec", "plan.json", "--cluster", "tcp://127.0.0.1:9"),
        ("etlxc", "export", "airflow", "plan.json", "-o", "dag.py"),
    ],
)
def test_a_local_store_is_refused_before_anything_runs(project, call):
    project.compile(etl(first=SAY_STARTED, a=WRITE, b="INSERT INTO t VALUES (2)"))
    done = project.command(*call)
    assert done.returncode == 2
    assert done.stderr.splitlines()[1:] == [
        "  S.a (and 1 more) writes duckdb:w.duckdb, a local file; "
        "write to PostgreSQL, or to DuckLake on PostgreSQL and S3"
    ]
    left = {path.name for path in project.root.iterdir()}
    assert left <= {".etlx", "pipeline.md", "plan.json"}


@pytest.mark.parametrize(
    ("connection", "advice"),
    [
        ("sqlite3:s.db", "write to PostgreSQL"),
        ("duckdb:@ENV.FILE", "write to PostgreSQL"),
        (lake("catalog.ducklake", "s3://b/"), "keep it in PostgreSQL"),
        (lake("sqlite:catalog.db", "s3://b/"), "keep it in PostgreSQL"),
        (lake("postgres:@ENV.PG", "files/"), "make its DATA_PATH a URL"),
        (lake("postgres:@ENV.PG", "file:///files/"), "make its DATA_PATH a URL"),
    ],
)
def test_each_kind_of_local_store(project, connection, advice):
    reason = tie(project, etl(a=WRITE, connection=connection))
    assert "S.a writes" in reason
    assert advice in reason


@pytest.mark.parametrize(
    "connection",
    ["postgres:@ENV.PG", lake("postgres:@ENV.PG", "s3://b/"), lake("@ENV.A", "@ENV.B")],
)
def test_shared_stores_pass(project, connection):
    assert tie(project, etl(a=WRITE, connection=connection)) == ""


def test_a_local_store_may_be_read(project):
    assert tie(project, etl(a="FROM t")) == ""


def test_generated_sql_may_write_a_local_store(project):
    generator = {"make": "SELECT 'DROP TABLE t' AS query"}
    node = item("a", generator, load_sql="get_dyn_queries[make]")
    assert "S.a uses duckdb:w.duckdb, which the plan may write" in tie(project, etl(node))


@pytest.mark.parametrize(
    ("written", "read", "is_tied"),
    [
        ("a.csv", "./a.csv", True),
        ("out/{YYYY}.csv", "out/*.csv", True),
        ("file:///data/a.csv", "/data/a.csv", True),
        ("a.csv", "b.csv", False),
        ("s3://b/a.csv", "s3://b/a.csv", False),
        ("@ENV.ROOT/a.csv", "@ENV.ROOT/a.csv", False),
    ],
)
def test_a_file_between_nodes(project, written, read, is_tied):
    document = etl(a=f"COPY (SELECT 1) TO '{written}'", b=f"FROM '{read}'", connection="duckdb:")
    reason = tie(project, document)
    assert ("S.a writes the local file" in reason, "S.b uses it" in reason) == (is_tied, is_tied)


def test_only_the_selected_nodes_count(project):
    project.compile(etl(item("b", load_sql="SELECT 1", load_conn="duckdb:"), a=WRITE))
    options = {"cluster": "tcp://127.0.0.1:9", "dry_run": True}
    assert project.run(only="b", **options).exit_status == 0
    with pytest.raises(UsageError, match="tied to one machine"):
        project.run(**options)


def test_a_step_is_not_parted_from_the_one_that_writes_its_file(project):
    node = item("a", to_csv=True, extract_sql="SELECT 1", load_sql="FROM '<fname>'")
    assert tie(project, etl(node, connection="duckdb:")) == ""
    with pytest.raises(UsageError, match=r"step load of S\.a needs the local file"):
        project.run(steps="load", cluster="tcp://127.0.0.1:9")
