"""A quality rule's answer is one count, or the bad rows."""

import pytest

from support import item, section


@pytest.fixture
def rule(project):
    project.query(
        "CREATE TABLE t AS FROM (VALUES ('a', 1), ('b', -1), ('b', -2), ('c', NULL)) v(k, x)"
    )

    def run(**keys):
        document = section("QUALITY", item("r", **keys), connection="duckdb:w.duckdb")
        return project.run(document).nodes["QUALITY.r"]

    return run


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM t WHERE x > 9",
        "SELECT count(*) FROM t WHERE x > 9 GROUP BY k",
        "SELECT sum(x) FROM t WHERE x > 9",
        "SELECT 'label' AS k, fsum(x) * 2 AS total FROM t WHERE x > 9",
        "SELECT (SELECT max(x) FROM t WHERE x > 9)",
        "WITH s AS (SELECT sum(x) AS n FROM t WHERE x > 9) SELECT n + 0 AS total FROM s",
        "FROM (SELECT sum(x) FROM t WHERE x > 9)",
        "SELECT 0",
    ],
)
def test_no_row_or_an_aggregates_null_is_zero(rule, query):
    node = rule(query=query)
    assert (node.status, node.message) == ("ok", "0 violations")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT count(*) FILTER (x < 0) FROM t GROUP BY k ORDER BY k", "several rows"),
        ("SELECT 0 FROM t WHERE x < 0", "several rows"),
        ("SELECT x FROM t WHERE x = -1", "a negative count"),
        ("SELECT sum(x) FROM t WHERE x < 0", "a negative count"),
        ("SELECT x FROM t WHERE x IS NULL", "a NULL"),
        ("SELECT x FROM t WHERE k = (SELECT max(k) FROM t)", "a NULL"),
        ("SELECT x AS total, count(*) FROM t WHERE x IS NULL GROUP BY x", "a NULL"),
        ("SELECT k FROM t WHERE x = 1", "not a number"),
        ("SELECT min(x) >= 0 FROM t", "true or false"),
        ("SELECT 0 AS total, count(*) AS total FROM t", "several columns"),
        ("FROM t WHERE x = 1", "no column `total`"),
    ],
)
def test_any_other_answer_fails_and_says_how_to_write_the_rule(project, rule, query, cause):
    node = rule(query=query, severity="warn", threshold=9, fix_quality_err="DELETE FROM t")
    assert node.status == "failed"
    assert cause in node.message and "`bad_rows`" in node.message
    assert project.query("SELECT count(*) FROM t") == [(4,)]


def test_bad_rows_are_counted_and_shown(rule):
    node = rule(bad_rows="FROM t WHERE x < 0 OR x IS NULL")
    assert node.status == "failed"
    assert node.message.startswith("3 violations\n  k=b, x=-1\n  k=b, x=-2\n  k=c, x=NULL\n")
    assert rule(bad_rows="FROM t WHERE x > 9").message == "0 violations"
    assert rule(bad_rows="FROM range(5000)", threshold=5000).status == "ok"
    assert rule(bad_rows="FROM range(5001)", threshold=5000, severity="warn").status == "warned"


def test_bad_rows_can_be_repaired(project, rule):
    node = rule(bad_rows="FROM t WHERE x < 0", fix_quality_err="DELETE FROM t WHERE x < 0")
    assert (node.status, node.message) == ("ok", "2 violations, all repaired")
    assert project.query("SELECT k FROM t") == [("a",), ("c",)]


@pytest.mark.parametrize("other", [{"query": "SELECT 0"}, {"column": "n"}])
def test_bad_rows_takes_no_count(project, other):
    assert project.codes(section("QUALITY", item("r", bad_rows="SELECT 1", **other))) == ["E101"]
