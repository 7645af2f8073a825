import random

import pytest

from support import etl, item, section


def document(*fields):
    return etl(a="CREATE OR REPLACE TABLE t AS [[Q]]") + section("Q", *fields)


def rows_of(project, *fields):
    result = project.run(document(*fields))
    assert result.exit_status == 0, result.nodes["S.a"].message
    return project.query("FROM t")


@pytest.mark.parametrize("seed", range(25))
def test_keywords_and_commas_may_be_left_out_or_repeated(project, seed):
    rng = random.Random(seed)

    def spelt(text, keyword, separator=","):
        head = rng.choice(["", f"{keyword} ", f"{separator} ", f"-- why\n{keyword.lower()} "])
        return head + text + rng.choice(["", f" {separator}", " -- why", ";"])

    first = {
        "cte": spelt("n AS (FROM range(10) AS r(i))", "WITH"),
        "select": spelt("i % 3 AS a", "SELECT"),
        "from": spelt("n", "FROM"),
        "where": spelt("i > 1", "WHERE", "AND"),
        "group_by": spelt("a", "GROUP BY"),
        "order_by": spelt("b DESC", "ORDER BY"),
    }
    second = {
        "cte": spelt("m AS (SELECT 1 AS one)", "WITH"),
        "select": spelt("i % 2 AS b", "SELECT"),
        "join": rng.choice(["", "JOIN "]) + "m ON true",
        "where": spelt("i < 6", "WHERE", "AND"),
        "group_by": spelt("b", "GROUP BY"),
        "having": spelt("count(*) = 1", "HAVING", "AND"),
        "order_by": spelt("a", "ORDER BY"),
    }
    assert rows_of(project, item("a", first), item("b", second)) == [(0, 1), (2, 1), (1, 0), (2, 0)]


@pytest.mark.parametrize("seed", range(12))
def test_fields_that_bring_their_own_commas_mix_with_others(project, seed):
    rng = random.Random(seed)
    spellings = [", '{0},' AS c{0}"] * 5 + [
        "'{0},' c{0},",
        ", '{0},' c{0}, -- it's",
        ", '{0},' c{0};",
    ]
    fields = [item(f"c{n}", {"select": rng.choice(spellings).format(n)}) for n in range(8)]
    assert rows_of(project, *fields) == [tuple(f"{n}," for n in range(8))]


def test_a_condition_that_we_join_keeps_its_own_or(project):
    first = {"select": "i", "from": "range(9) AS r(i)", "where": "WHERE i = 1 OR i = 2"}
    rest = {"where": "WHERE i = 2"}, {"where": "OR i = 7"}
    assert rows_of(project, item("i", first), *(item(f"c{n}", b) for n, b in enumerate(rest))) == [
        (2,)
    ]


def test_fields_that_repeat_one_from_make_no_cross_join(project):
    fields = (item(name, {"select": f"i AS {name}", "from": "FROM range(2) r(i)"}) for name in "ab")
    assert rows_of(project, *fields) == [(0, 0), (1, 1)]


def test_recursive_may_be_said_by_a_later_field(project):
    counting = "WITH RECURSIVE r(n) AS (FROM one UNION ALL SELECT n + 1 FROM r WHERE n < 2)"
    fields = (
        item("x", {"cte": "one AS (SELECT 1)"}),
        item("n", {"cte": counting, "select": "n", "from": "r"}),
    )
    assert rows_of(project, *fields) == [(1,), (2,)]


def test_switching_off_the_first_field_leaves_valid_sql(project):
    fields = item("a", {"select": "SELECT 1 AS a"}, active=False), item("b", {"select": ", 2 AS b"})
    assert rows_of(project, *fields) == [(2,)]


@pytest.mark.parametrize(
    ("inactive", "active"),
    [
        ({"from": "FROM x"}, {"select": "i"}),
        ({"cte": "WITH x AS (SELECT 1 AS i)"}, {"select": "i", "from": "x"}),
        ({"join": "JOIN y AS other ON true"}, {"select": "other.i", "from": "x"}),
        ({"group_by": "GROUP BY i"}, {"select": "i, count(*)", "from": "x"}),
        ({"window": "WINDOW w AS (ORDER BY i)"}, {"select": "rank() OVER w", "from": "x"}),
    ],
)
def test_a_clause_that_only_an_inactive_field_supplied_is_an_error(project, inactive, active):
    assert project.codes(document(item("a", inactive, active=False), item("b", active))) == ["E205"]


def test_an_inactive_field_takes_its_own_clauses_with_it(project):
    own = {"select": "o.k", "join": "JOIN other AS o ON o.i = r.i", "group_by": "o.k", "where": "k"}
    active = {"select": "count(r.i)", "from": "range(3) AS r(i)"}
    assert rows_of(project, item("a", own, active=False), item("b", active)) == [(3,)]


@pytest.mark.parametrize(
    "select", ["SELECT 1 + 2 AS a", "SELECT DISTINCT 1 + 2 a,", "a: 1 + 2 -- sum", '1 + 2 AS "a"']
)
def test_a_field_reference_is_its_expression_in_brackets(project, select):
    fields = item("a", {"select": select}), item("B", {"select": "@a * 2 AS B"})
    assert rows_of(project, *fields, item("c", {"select": "@B + 1 || '@a' AS c"})) == [
        (3, 6, "7@a")
    ]


@pytest.mark.parametrize(("select", "code"), [("@other", "E202"), ("@amonut", "E205")])
def test_a_bad_field_reference_is_an_error(project, select, code):
    fields = item("amount", {"select": "@other"}), item("other", {"select": select})
    assert set(project.codes(document(*fields))) == {code}


def test_a_querydoc_may_insert_another_and_may_be_imported(project):
    project.write(
        "lib/base.md", section("Base", item("i", {"select": "i", "from": "range(2) r(i)"}))
    )
    outer = item("n", {"select": "sum(i) + 1 AS n", "from": "([[Base]])"})
    text = document(outer) + section("IMPORTS", item("base", path="lib/base.md"))
    assert project.run(text).exit_status == 0
    assert project.query("FROM t") == [(2,)]
