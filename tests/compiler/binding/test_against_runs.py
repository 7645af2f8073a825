"""On generated statements, `check` and `test` agree with DuckDB itself."""

import pytest

from compiler.passes.lineage.judge import Judge, definition
from compiler.passes.lineage.query_generator import TABLES
from etlxc.binding.check import check_pipeline
from etlxc.binding.unit import run_tests
from support import etl, item, section


@pytest.fixture(scope="module")
def judge():
    return Judge()


@pytest.fixture(scope="module")
def items(judge):
    """SQL that DuckDB takes, by the item's name. Each makes the table `out`."""
    return {f"q{i}": verdict.sql for i, verdict in enumerate(judge.verdicts(range(40)))}


def pipeline(items, known=TABLES):
    return etl(**{table: definition(table) for table in known}, **items)


def rows_of(database, table):
    result = database.execute(f"FROM {table}")
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


@pytest.mark.parametrize("known", ["abc", "a"])
def test_a_statement_that_runs_raises_no_alarm(project, items, known):
    result = check_pipeline(project.compilation(pipeline(items, known)))
    assert result.diagnostics == ()
    assert bool(result.unchecked) == (known != "abc")


def test_a_test_sees_the_rows_that_duckdb_gives(project, judge, items):
    database, tests = judge.database, []
    for node in project.compilation(pipeline(items)).plan.nodes[len(TABLES) :]:
        read = [name for name in TABLES if f"duckdb:w.duckdb#main.{name}" in node.reads]
        database.execute(f"BEGIN; {items[node.item]}")
        given, expect = {name: rows_of(database, name) for name in read}, rows_of(database, "out")
        database.execute("ROLLBACK")
        tests.append(item(node.item, model=node.id, given=given, expect=expect))
    compilation = project.compilation(pipeline(items) + section("T", *tests, runs_as="TESTS"))
    outcomes = [(each.failure, each.diagnostics) for each in run_tests(compilation)]
    assert outcomes == [("", ())] * len(items) and len(items) > 20
