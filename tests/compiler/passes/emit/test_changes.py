import pytest

from support import etl, item

BUILD = "CREATE OR REPLACE TABLE t AS SELECT 1 AS id"
INCREMENTAL = {"materialize": "incremental", "query": "SELECT 1 AS id"}


def last_step(project, keys, **above):
    return project.compile(etl(**above) + item("t", **keys)).nodes[-1].steps[-1]


@pytest.mark.parametrize(
    ("keys", "change"),
    [
        ({"load_sql": BUILD}, "builds"),
        ({"load_sql": f"{BUILD}; UPDATE t SET id = id + 1"}, "builds"),
        ({"load_sql": "DROP TABLE IF EXISTS t; CREATE TABLE t (id INT)"}, "builds"),
        ({"load_before_sql": "TRUNCATE t", "load_sql": "INSERT INTO t VALUES (1)"}, "refills"),
        ({"load_sql": "CREATE TABLE IF NOT EXISTS t (id INT)"}, "merges"),
        ({"load_sql": BUILD, "load_condition": "SELECT true"}, "merges"),
        ({"load_sql": "UPDATE t SET id = 2"}, "updates"),
        ({"load_sql": "CREATE OR REPLACE TABLE t AS SELECT id + 1 AS id FROM t"}, "updates"),
        ({"load_sql": "CREATE OR REPLACE TABLE t AS FROM query_table('t')"}, "updates"),
        ({"extract_sql": "FROM t", "to_csv": True, "load_sql": BUILD}, "updates"),
        ({"load_sql": "INSERT INTO t VALUES (1)"}, "appends"),
        (
            {
                "load_sql": "CREATE TABLE t AS SELECT 1",
                "load_on_err_match_patt": "exists",
                "load_on_err_match_sql": "INSERT INTO t VALUES (1)",
            },
            "appends",
        ),
        (
            {
                "load_sql": "DELETE FROM t; INSERT INTO t VALUES (1)",
                "load_on_err_match_patt": "does not exist",
                "load_on_err_match_sql": "CREATE TABLE t AS SELECT 1",
            },
            "refills",
        ),
        (
            {"load_sql": BUILD, "load_on_err_match_patt": ".", "load_on_err_match_sql": "SELECT 1"},
            "merges",
        ),
        (
            {"materialize": "table", "query": "SELECT 1 AS id", "assertions": {"non_null": ["id"]}},
            "builds",
        ),
        (INCREMENTAL, "appends"),
        (INCREMENTAL | {"unique_key": ["id"]}, "merges"),
    ],
)
def test_how_a_step_changes_its_table(project, keys, change):
    assert last_step(project, keys).writes == {"duckdb:w.duckdb#main.t": change}


def test_a_rebuild_from_a_view_of_the_same_table_is_not_safe_to_repeat(project):
    rebuild = {"load_sql": "CREATE OR REPLACE TABLE t AS SELECT id + 1 AS id FROM v; FROM t"}
    step = last_step(project, rebuild, a=BUILD, v="CREATE VIEW v AS FROM t")
    assert (list(step.writes.values()), step.repeatable) == (["updates"], False)


@pytest.mark.parametrize("protected", [False, True])
def test_a_full_refresh_rebuilds_an_incremental_model_unless_it_is_protected(project, protected):
    step = last_step(project, INCREMENTAL | {"protected": protected})
    assert step.rebuilds == (() if protected else tuple(step.writes))
