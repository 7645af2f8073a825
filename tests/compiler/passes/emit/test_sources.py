import json

import pytest

from etlx_plan.operations import Guard
from etlx_plan.walk import find_all
from etlxc.sql.names import labels
from etlxc.views.lineage.tables import dataset_sources
from support import etl, item, section

COUNT = "SELECT count(*) AS n FROM"


def sources(plan):
    names = labels(plan.datasets)
    found = dataset_sources(plan).items()
    return {names[each]: {names[source] for source in some} for each, some in found if some}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        (f"CREATE TABLE t AS {COUNT} a; CREATE TABLE u AS {COUNT} b", {"t": {"a"}, "u": {"b"}}),
        (f"SELECT 1 FROM a; CREATE TABLE t AS {COUNT} b", {"t": {"b"}}),
        (f"CREATE TEMP TABLE s AS FROM a; CREATE TABLE t AS {COUNT} s", {"t": {"a"}}),
        (
            f"CREATE TEMP TABLE s AS FROM a; CREATE OR REPLACE TEMP TABLE s AS {COUNT} b;"
            f"INSERT INTO s {COUNT} c; CREATE TABLE t AS {COUNT} s",
            {"t": {"b", "c"}},
        ),
        (f"SET VARIABLE n = ({COUNT} a); CREATE TABLE t AS SELECT getvariable('n')", {"t": {"a"}}),
        (f"CREATE TABLE s AS {COUNT} a; ALTER TABLE s RENAME TO t", {"s": {"a"}, "t": {"s"}}),
        (f"CREATE TEMP MACRO m() AS ({COUNT} a); CREATE TABLE t AS SELECT m()", {"t": {"a"}}),
        ("DELETE FROM t WHERE EXISTS (SELECT 1 FROM a)", {"t": {"a"}}),
    ],
)
def test_each_written_table_has_its_own_sources(project, sql, expected):
    assert sources(project.compile(etl(job=sql))) == expected


def test_a_glob_is_built_from_the_written_files_that_it_matches(project):
    plan = project.compile(
        etl(a=f"COPY ({COUNT} a) TO 'out/a.csv'", t=f"CREATE TABLE t AS {COUNT} 'out/*.csv'")
    )
    assert sources(plan) == {"out/a.csv": {"a"}, "out/*.csv": {"out/a.csv"}, "t": {"out/*.csv"}}


def test_a_report_is_built_from_its_queries(project):
    blocks = {"n": f"{COUNT} a"}
    report = item("r", blocks, text_template=True, template="{{ .n }}", data_sql="n", path="r.txt")
    plan = project.compile(section("X", report, runs_as="EXPORTS", connection="duckdb:w.duckdb"))
    assert sources(plan) == {"r.txt": {"a"}}


def test_a_check_of_a_staging_table_reads_what_that_was_filled_from(project):
    loader = item(
        "t",
        load_before_sql="CREATE TEMP TABLE s AS FROM a",
        load_validation=[{"type": "throw_if_empty", "sql": "FROM s", "msg": "Empty."}],
        load_sql="CREATE TABLE t AS FROM s, b",
    )
    [guard] = find_all(Guard, project.compile(etl(loader)))
    assert guard.query.reads == ("duckdb:w.duckdb#main.a",)


def test_lineage_names_a_table_that_is_only_counted(project):
    project.compile(etl(t=f"CREATE TABLE t AS {COUNT} a"))
    assert "(rows)  <- a (read)" in project.command("etlxc", "lineage", "plan.json").stdout
    printed = project.command("etlxc", "lineage", "plan.json", "--format=json").stdout
    assert json.loads(printed)["reads"] == {"duckdb:w.duckdb#main.t": ["duckdb:w.duckdb#main.a"]}
