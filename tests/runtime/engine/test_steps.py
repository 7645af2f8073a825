"""The life of a step: hooks, guards, transactions and fallbacks."""

import pytest

from runtime.parts import ENDLESS, scripts, statuses, tables
from support import etl, item, section

pytestmark = pytest.mark.usefixtures("warehouse")


def test_a_failed_node_blocks_its_dependants_and_no_others(project):
    result = project.run(
        etl(
            a="CREATE TABLE a AS FROM 'missing.csv'",
            b="CREATE TABLE b AS FROM a",
            c="CREATE TABLE c AS FROM b",
            d="CREATE TABLE d AS SELECT 1",
        )
    )
    assert statuses(result) == {"a": "failed", "b": "blocked", "c": "blocked", "d": "ok"}
    assert result.nodes["S.c"].message == "S.a failed"
    assert result.exit_status == 1


def test_a_join_does_not_filter_the_rows_before_a_limit(project):
    project.query("CREATE TABLE t AS SELECT range::VARCHAR AS v FROM range(10)")
    project.query("CREATE TABLE u AS SELECT '5' AS v; CREATE VIEW first AS FROM t LIMIT 3")
    assert project.run(etl(a="CREATE TABLE a AS FROM first JOIN u USING (v)")).exit_status == 0
    assert project.query("FROM a") == []


def test_main_commits_whole_or_not_at_all_and_the_after_hook_still_runs(project):
    project.query("CREATE TABLE t AS SELECT 1 AS n")
    main = "DELETE FROM t; INSERT INTO t VALUES (2); SELECT error('late')"
    result = project.run(etl(item("a", load_sql=main, load_after_sql="INSERT INTO t VALUES (9)")))
    assert statuses(result) == {"a": "failed"}
    assert project.query("FROM t") == [(1,), (9,)]


def test_an_error_in_the_last_rows_of_a_query_fails_the_step(project):
    late = "SELECT if(range = 499999, error('late'), 'x') FROM range(500000)"
    assert "late" in project.run(etl(a=late)).nodes["S.a"].message


def test_a_failed_step_ends_its_node(project):
    steps = {"extract_sql": "SELECT error('no')", "load_sql": "CREATE TABLE t AS SELECT 1"}
    result = project.run(etl(item("a", **steps)))
    assert "in step extract of S.a" in result.nodes["S.a"].message
    assert tables(project) == []


def test_a_transaction_that_the_author_leaves_open_is_a_failure(project):
    result = project.run(etl(a="BEGIN; CREATE TABLE t AS SELECT 1"))
    assert "left a transaction open" in result.nodes["S.a"].message


def test_hooks_may_hold_the_transaction(project):
    hooks = {"load_before_sql": "BEGIN", "load_after_sql": "COMMIT"}
    result = project.run(etl(item("a", load_sql="CREATE TABLE t AS SELECT 1", **hooks)))
    assert statuses(result) == {"a": "ok"}
    assert tables(project) == ["t"]


def test_a_fallback_stands_in_for_the_rest_and_the_earlier_statements_hold(project):
    project.query("CREATE TABLE t (n INTEGER)")
    node = item(
        "a",
        load_sql="INSERT INTO t VALUES (1); INSERT INTO u VALUES (2); INSERT INTO t VALUES (3)",
        load_on_err_match_patt="does not exist",
        load_on_err_match_sql="CREATE TABLE u AS SELECT 2",
    )
    assert project.run(etl(node)).nodes["S.a"].rows == 2
    assert (project.query("FROM t"), project.query("FROM u")) == ([(1,)], [(2,)])


def test_a_failed_fallback_takes_the_earlier_statements_with_it(project):
    project.query("CREATE TABLE t (n INTEGER)")
    node = item(
        "a",
        load_sql="INSERT INTO t VALUES (1); SELECT error('one')",
        load_on_err_match_patt="one",
        load_on_err_match_sql="SELECT error('two')",
    )
    assert "two" in project.run(etl(node)).nodes["S.a"].message
    assert project.query("FROM t") == []


@pytest.mark.parametrize(
    ("main", "pattern", "timeout"),
    [("SELECT nope, 'needle' FROM range(1)", "needle", None), (ENDLESS, ".", 0.05)],
)
def test_a_pattern_sees_neither_the_echo_nor_an_interrupt(project, main, pattern, timeout):
    fallback = {"load_on_err_match_patt": pattern, "load_on_err_match_sql": "SELECT 1"}
    result = project.run(etl(item("a", load_sql=main, timeout=timeout, **fallback)))
    assert statuses(result) == {"a": "failed"}


def test_a_hook_is_tried_again_after_its_fallback(project):
    node = item(
        "a",
        load_before_sql=["ATTACH 'x.duckdb' AS x", "INSERT INTO x.t VALUES (1)"],
        load_before_on_err_match_patt="does not exist",
        load_before_on_err_match_sql="CREATE TABLE x.t (n INTEGER)",
        load_sql="INSERT INTO x.t VALUES (2)",
    )
    assert statuses(project.run(etl(node, connection="duckdb:"))) == {"a": "ok"}
    assert project.query("FROM t", "x.duckdb") == [(1,), (2,)]


@pytest.mark.parametrize(
    ("condition", "status"),
    [
        ("SELECT true", "ok"),
        ("SELECT 'true'", "ok"),
        ("SELECT 'false'", "skipped"),
        ("SELECT 0", "skipped"),
        ("SELECT NULL", "skipped"),
        ("SELECT true WHERE false", "skipped"),
        ("SELECT nope", "failed"),
    ],
)
def test_a_condition_decides_whether_main_runs(project, condition, status):
    project.query("CREATE TABLE t (n INTEGER)")
    node = item("a", load_sql="INSERT INTO t VALUES (1)", load_condition=condition)
    result = project.run(etl(node, b="CREATE TABLE b AS FROM t"))
    assert statuses(result) == {"a": status, "b": "blocked" if status == "failed" else "ok"}
    assert len(project.query("FROM t")) == (status == "ok")


def test_a_validation_takes_only_the_steps_own_missing_table_for_empty(project):
    def loader(name, checked):
        check = {"type": "throw_if_not_empty", "sql": f"FROM {checked}", "msg": "{YYYY} is there"}
        return item(name, load_sql=f"CREATE TABLE {name} AS FROM range(7)", load_validation=[check])

    document = etl(loader("a", "a"), loader("b", "other"))
    assert statuses(project.run(document)) == {"a": "ok", "b": "failed"}
    again = project.run(date="2024-02-03").nodes["S.a"]
    assert again.message.startswith("2024 is there\n")
    assert "= 7 rows" in again.message
    assert [(each.passed, each.count) for each in again.validations] == [(False, 7)]


def test_rows_pass_between_steps_through_to_csv_unless_the_extract_is_skipped(project):
    node = item(
        "a",
        extract_sql="SELECT 'x,y' AS v",
        extract_condition="SELECT '{DD}' = '01'",
        to_csv=True,
        load_sql="CREATE OR REPLACE TABLE t AS FROM '<fname>'",
    )
    assert statuses(project.run(etl(node), date="2024-01-02")) == {"a": "skipped"}
    assert statuses(project.run(date="2024-01-01")) == {"a": "ok"}
    assert project.query("FROM t") == [("x,y",)]


def test_generated_statements_run_in_their_place(project):
    generator = "SELECT format('INSERT INTO t VALUES ({})', range) AS query FROM range(3)"
    sql = ["CREATE TABLE t (n INTEGER)", "get_dyn_queries[g]", "INSERT INTO t VALUES (9)"]
    project.run(scripts(item("a", {"g": generator}, script_sql=sql)))
    assert project.query("FROM t") == [(0,), (1,), (2,), (9,)]


@pytest.mark.parametrize(
    ("keys", "status", "left", "fixed"),
    [
        ({}, "failed", 3, None),
        ({"threshold": 3}, "ok", 3, None),
        ({"severity": "warn"}, "warned", 3, None),
        ({"fix_quality_err": "DELETE FROM t"}, "ok", 0, 3),
        ({"fix_quality_err": "DELETE FROM t WHERE n = 0"}, "failed", 3, 0),
        ({"fix_quality_err": "DELETE FROM t WHERE n = 0", "severity": "warn"}, "warned", 2, 1),
        ({"fix_quality_err": "INSERT INTO t VALUES (7)", "severity": "warn"}, "warned", 3, 0),
    ],
)
def test_a_fix_commits_only_if_it_helps(project, keys, status, left, fixed):
    project.query("CREATE TABLE t AS SELECT range AS n FROM range(3)")
    rule = item("r", query="SELECT count(*) AS total FROM t", **keys)
    result = project.run(section("Q", rule, runs_as="DATA_QUALITY", connection="duckdb:w.duckdb"))
    node = result.nodes["Q.r"]
    assert node.status == status
    assert node.message.startswith("3 violations")
    assert [(each.count, each.fixed) for each in node.validations] == [(3, fixed)]
    assert len(project.query("FROM t")) == left


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT 1 AS a, 2 AS b", "no column `total`"),
        ("SELECT 'many'", "not a number"),
        ("SELECT 'nan'::DOUBLE", "not a number"),
        ("SELECT NULL", "a NULL that no aggregate made"),
        ("SELECT 1 WHERE false", "0 violations"),
    ],
)
def test_a_rule_never_guesses_its_count(project, query, message):
    result = project.run(section("Q", item("r", query=query), runs_as="DATA_QUALITY"))
    assert message in result.nodes["Q.r"].message


def test_an_error_names_the_node_step_file_block_and_field(project):
    query = section(
        "Q",
        item("good", {"select": "SELECT 1 AS good", "from": "FROM range(1)"}),
        item("bad", {"select": ", nope AS bad"}),
        is_query=True,
    )
    node = item("a", {"build": "CREATE TABLE t AS\n[[Q]]"}, load_sql="build")
    message = project.run(etl(node) + query).nodes["S.a"].message
    for part in ("step load of S.a", "pipeline.md", "build", "field Q.bad", "CREATE TABLE t AS"):
        assert part in message
    [marked] = [line for line in message.splitlines() if line.startswith(">")]
    assert "nope AS bad" in marked


@pytest.mark.parametrize("pre", [None, "SELECT 1"])
@pytest.mark.parametrize("schema", ["main", 'o"dd.one'])
def test_a_model_finds_out_whether_it_is_missing_a_view_or_a_table(project, schema, pre):
    def build(kind, table):
        keys = {"table": table, "schema": schema, "pre_operations": pre}
        node = item("m", materialize=kind, query="SELECT 1 AS n", **keys)
        assert project.run(etl(node)).exit_status == 0
        quoted = schema.replace('"', '""')
        return len(project.query(f'FROM "{quoted}".t'))

    kinds = [("incremental", "t"), ("incremental", "T"), ("view", "t"), ("incremental", "T")]
    assert [build(*each) for each in (*kinds, ("table", "t"))] == [1, 2, 1, 1, 1]
