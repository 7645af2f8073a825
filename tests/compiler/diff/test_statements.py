"""One statement is edited. Each harmless verdict is also held against DuckDB."""

import duckdb
import pytest

from compiler.diff.compared import TABLES, classes, compare, edited, pipeline, said

COSMETIC = [
    ("FROM a", "SELECT * FROM a"),
    ("SELECT x::INT AS v FROM a", "SELECT x::INTEGER AS v FROM a"),
    ("SELECT ifnull(x, 0) AS v FROM a WHERE y == 1", "SELECT v: coalesce(x, 0) FROM a WHERE y = 1"),
    ("SELECT x + y * 2 AS v FROM a WHERE x > 1", "SELECT (x + (y * 2)) AS v FROM a WHERE (x > 1)"),
    ("SELECT abs(x), y + 1 FROM a", "SELECT abs((x)), (y + 1) FROM a"),
    ("SELECT CAST(x + 1 AS BIGINT) AS v FROM a t", "SELECT (x + 1)::BIGINT AS v FROM a u"),
    ("SELECT y, k FROM a, c", "SELECT y, k FROM a CROSS JOIN c"),
    ("SELECT x FROM a", "select\n  x -- the x\nfrom a /* all */"),
    ("SELECT t.x FROM a t", "SELECT u.x FROM a AS u"),
    ("SELECT x FROM a WHERE y > 1", "SELECT t.x FROM a AS t WHERE t.y > 1"),
    ("SELECT sum(x) AS x FROM a", "SELECT SUM(a.x) x FROM a"),
    (
        "SELECT a.x, z FROM a JOIN b ON a.id = b.id",
        "SELECT l.x, z FROM a l INNER JOIN b r ON l.id = r.id",
    ),
    ("SELECT x, y FROM a", 'SELECT "X", Y, FROM "A"'),
    ("SELECT count(*) FROM a", "select COUNT( * ) from a"),
    (
        "SELECT CASE WHEN x IS NULL THEN 1 END FROM a",
        "select case when x is null then 1 end from a",
    ),
    (
        "SELECT x::int AS v FROM a ORDER BY x desc nulls last",
        "SELECT x::INT AS v FROM a ORDER BY x DESC NULLS LAST",
    ),
    (
        "WITH s AS (SELECT x FROM a) SELECT s.x FROM s",
        "WITH kept AS (SELECT x FROM a) SELECT k.x FROM kept k",
    ),
    ("SELECT x FROM a WHERE x != 1", "SELECT x FROM a WHERE x <> 1"),
    (
        "SELECT x FROM a WHERE x > (SELECT min(t.k) FROM c t)",
        "SELECT x FROM a WHERE x > (SELECT min(u.k) FROM c u)",
    ),
]
ADDITIVE = [
    ("SELECT x::INT AS v FROM a, c", "SELECT CAST(x AS INT) AS v, k FROM a CROSS JOIN c"),
    ("SELECT x FROM a", "SELECT x, y FROM a"),
    ("SELECT x FROM a", "SELECT y + 1 AS w, x FROM a"),
    ("SELECT x FROM a ORDER BY y", "SELECT x, y FROM a ORDER BY y"),
    (
        "SELECT x, count(*) AS n FROM a GROUP BY ALL",
        "SELECT x, count(*) AS n, max(y) AS m FROM a GROUP BY ALL",
    ),
    ("SELECT x FROM a ORDER BY 1 LIMIT 5", "SELECT x, y FROM a ORDER BY 1 LIMIT 5"),
    ("SELECT a.x FROM a", "SELECT t.x, (SELECT max(u.k) FROM c u) AS k FROM a t"),
    ("SELECT * FROM a", "SELECT *, x * 2 AS w FROM a"),
    (
        "SELECT x FROM a UNION ALL SELECT z FROM b",
        "SELECT x, y FROM a UNION ALL SELECT z, NULL FROM b",
    ),
    (
        "WITH s AS (SELECT x FROM a WHERE y > 0) SELECT x FROM s",
        "WITH s AS (SELECT x, y FROM a WHERE y > 0) SELECT x, y FROM s",
    ),
]
DATA = [
    ("SELECT x FROM a", "SELECT x, [1, 2].unnest() AS u FROM a"),
    ("SELECT 1 AS one FROM a", "SELECT 1 AS one, x.sum() AS total FROM a"),
    ("SELECT (x - y) - 1 AS v FROM a", "SELECT x - (y - 1) AS v FROM a"),
    ("SELECT -x ^ 2 AS v FROM a", "SELECT -(x ^ 2) AS v FROM a"),
    (
        "SELECT y FROM a, b RIGHT JOIN c ON z = k",
        "SELECT y FROM a CROSS JOIN b RIGHT JOIN c ON z = k",
    ),
    ("DELETE FROM a WHERE (x OR y) AND id", "DELETE FROM a WHERE x OR y AND id"),
    (
        "WITH s AS (SELECT DISTINCT x, y FROM a) SELECT DISTINCT x FROM s",
        "WITH s AS (SELECT DISTINCT x, y FROM a) SELECT DISTINCT x, y FROM s",
    ),
    (
        "WITH s AS (SELECT x FROM a) SELECT (SELECT max(x + y) FROM s) AS v FROM a",
        "WITH s AS (SELECT x, y FROM a) SELECT (SELECT max(x + y) FROM s) AS v FROM a",
    ),
    (
        "SELECT x, count(*) AS n FROM a GROUP BY ALL",
        "SELECT x, y, count(*) AS n FROM a GROUP BY ALL",
    ),
    ("SELECT DISTINCT x FROM a", "SELECT DISTINCT x, y FROM a"),
    ("SELECT id, x FROM a ORDER BY 2 LIMIT 5", "SELECT id, y, x FROM a ORDER BY 2 LIMIT 5"),
    ("SELECT DISTINCT ON (2) id, x FROM a", "SELECT DISTINCT ON (2) id, y, x FROM a"),
    ("SELECT x FROM a ORDER BY ALL LIMIT 1", "SELECT y, x FROM a ORDER BY ALL LIMIT 1"),
    ("SELECT x FROM a ORDER BY y LIMIT 1", "SELECT x, -y AS y FROM a ORDER BY y LIMIT 1"),
    ("SELECT x FROM a", "SELECT x, unnest([1, 2]) AS u FROM a"),
    ("SELECT 1 AS one FROM a", "SELECT 1 AS one, count(*) AS n FROM a"),
    ("SELECT * FROM a", "SELECT 0 AS x, * FROM a"),
    ("SELECT x, y FROM a", "SELECT y, x FROM a"),
    ("SELECT x FROM a UNION SELECT z FROM b", "SELECT x, y FROM a UNION SELECT z, x FROM b"),
    (
        "SELECT x FROM a UNION ALL BY NAME SELECT z FROM b",
        "SELECT x, y AS z FROM a UNION ALL BY NAME SELECT z FROM b",
    ),
    ("CREATE TABLE m AS FROM a", "CREATE TABLE M AS FROM a"),
    ("SELECT count(*) AS n FROM range(3) r", "SELECT count(*) AS n FROM range(3) s"),
    (
        "SELECT sum(x) AS s FROM a GROUP BY id HAVING s > 5",
        "SELECT sum(x) AS s, max(1) AS s FROM a GROUP BY id HAVING s > 5",
    ),
    ("SELECT 'a' AS v", "SELECT 'A' AS v"),
    ("SELECT {Name: 1} AS v", "SELECT {name: 1} AS v"),
    ("SELECT struct_pack(Key := 1) AS v", "SELECT struct_pack(key := 1) AS v"),
    ("SELECT x % 10 * 2 AS v FROM a", "SELECT x % (10 * 2) AS v FROM a"),
    ("SELECT x FROM a ORDER BY x", "SELECT x FROM a ORDER BY x NULLS FIRST"),
    ("SELECT l.x FROM a l, b r", "SELECT r.x FROM a l, b r"),
    ("SELECT l.x FROM a l, b r", "SELECT l.x FROM a r, b l"),
    ("SELECT -x AS x FROM a ORDER BY x", "SELECT -x AS x FROM a ORDER BY a.x"),
    ("SELECT to_json(t) AS v FROM a t, b u", "SELECT to_json(t) AS v FROM a u, b t"),
    (
        "SELECT list_transform([1], lambda x: x) AS v FROM a",
        "SELECT list_transform([1], lambda x: a.x) AS v FROM a",
    ),
    ("WITH b AS (FROM a) SELECT x FROM b", "WITH s AS (FROM a) SELECT x FROM b"),
    ("SELECT x FROM a", "SELECT a.x FROM a LEFT JOIN c USING (id)"),
]
BREAKING = [
    ("SELECT * FROM a", "SELECT 2 AS Id, * FROM a"),
    ("SELECT x, y FROM a", "SELECT x FROM a"),
    ("SELECT x AS v FROM a", "SELECT x AS w FROM a"),
    ("SELECT x AS v FROM a", "SELECT x AS V FROM a"),
    ("SELECT x::INTEGER AS v FROM a", "SELECT x::VARCHAR AS v FROM a"),
    ("SELECT x FROM a", "SELECT x::VARCHAR AS x FROM a"),
    ("SELECT 1 AS v", "SELECT 'one' AS v"),
    ("SELECT * FROM a", "SELECT * EXCLUDE (y) FROM a"),
    ("SELECT * FROM a", "SELECT * FROM b"),
    ("SELECT x, y FROM a", "SELECT x FROM a WHERE y > 1"),
    ("WITH s AS (SELECT x, y FROM a) FROM s", "WITH s AS (SELECT x FROM a) FROM s"),
    # With no alias, the expression's text is the column's name.
    ("SELECT sum(x) FROM a", "SELECT sum(X) FROM a"),
    ("SELECT sum(t.x) FROM a t", "SELECT sum(u.x) FROM a u"),
    ("SELECT (SELECT max(t.k) FROM c t)", "SELECT (SELECT max(u.k) FROM c u)"),
    ("SELECT 1 AS v, v", "SELECT 1 AS v, V"),
    ("SELECT id FROM a FULL JOIN b USING (id)", "SELECT ID FROM a FULL JOIN b USING (id)"),
    ("SELECT t FROM a t", "SELECT T FROM a t"),
    ("DELETE FROM c", "DROP TABLE c"),
    ("DELETE FROM c", "ALTER TABLE c RENAME TO d"),
    ("DELETE FROM c", "ALTER TABLE c DROP COLUMN k"),
    ("SELECT * RENAME (x AS v) FROM a", "SELECT * RENAME (x AS V) FROM a"),
    ("SELECT current_date", "SELECT CURRENT_DATE"),
    ("SELECT s.f FROM (SELECT {f: 1} AS s)", "SELECT s.F FROM (SELECT {f: 1} AS s)"),
    ("CREATE OR REPLACE TABLE m (p INTEGER)", "CREATE OR REPLACE TABLE m (p VARCHAR)"),
    ("CREATE OR REPLACE TABLE m (p INTEGER, q INTEGER)", "CREATE OR REPLACE TABLE m (p INTEGER)"),
    ("INSERT INTO c SELECT id, x FROM a", "INSERT INTO c SELECT id, x, y FROM a"),
    ("INSERT INTO c BY NAME SELECT id FROM a", "INSERT INTO c BY NAME SELECT id, y FROM a"),
]
UNKNOWN = [
    ("SELECT * FROM 'one.csv'", "SELECT * FROM 'One.csv'"),
    ("SELECT * FROM outside", "SELECT 1 AS v, * FROM outside"),
    ("ALTER TABLE outside DROP COLUMN p", "ALTER TABLE outside DROP COLUMN q"),
    ("CREATE MACRO f(n) AS n + 1", "CREATE MACRO f(n) AS n + 2"),
    ("CALL dbgen(sf = 1)", "CALL dbgen(sf = 2)"),
]
CLASSES = {
    "cosmetic": COSMETIC,
    "additive": ADDITIVE,
    "data": DATA,
    "unknown": UNKNOWN,
    "breaking": BREAKING,
}


@pytest.mark.parametrize(
    ("old", "new", "expected"), [(*pair, name) for name, pairs in CLASSES.items() for pair in pairs]
)
def test_class(project, old, new, expected):
    diff = compare(project, pipeline(m=old), pipeline(m=new))
    assert classes(diff) == {"m": expected}, said(diff)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            "UPDATE a SET x = y + 1 WHERE id > 1",
            "UPDATE a SET x = (y + 1) WHERE (id > 1)",
            "cosmetic",
        ),
        ("DELETE FROM a WHERE x::INT > 1", "DELETE FROM a WHERE CAST(x AS INT) > 1", "cosmetic"),
        (
            "COPY (FROM a WHERE x > 1) TO 'a.csv'",
            "COPY (FROM a WHERE (x > 1)) TO 'a.csv'",
            "cosmetic",
        ),
        ("SELECT x + 1 AS v FROM 'in.csv' t", "SELECT (x + 1) AS v FROM 'in.csv' t", "cosmetic"),
        ("SELECT u FROM one, two", "SELECT u, w + 1 AS v FROM one, two", "additive"),
        ("SELECT * FROM one, two", "SELECT *, 1 AS v FROM one, two", "additive"),
        ("SELECT *, u + 1 AS w FROM one", "SELECT *, u + 1 AS w, 1 AS v FROM one", "additive"),
        (
            "SELECT u FROM one JOIN two USING (id)",
            "SELECT u, id FROM one JOIN two USING (id)",
            "additive",
        ),
    ],
)
def test_class_of_statements_that_the_test_database_cannot_run(project, old, new, expected):
    test_class(project, old, new, expected)


@pytest.fixture(scope="module")
def database():
    with duckdb.connect() as connection:
        connection.execute(";".join(TABLES.values()))
        connection.execute("INSERT INTO a VALUES (2, 10, 50), (3, 7, 300)")
        yield connection


@pytest.mark.parametrize(("old", "new"), COSMETIC + ADDITIVE)
def test_harmless_edits_are_harmless(database, old, new):
    before, after = database.sql(old), database.sql(new)
    assert (before.columns == after.columns) == ((old, new) in COSMETIC)
    kept = after.select(", ".join(f'"{name}"' for name in before.columns))
    assert sorted(before.fetchall(), key=repr) == sorted(kept.fetchall(), key=repr)


@pytest.mark.parametrize(
    ("old", "new", "sentences"),
    [
        (
            "SELECT round(avg(x), 2) AS mean_fare FROM a",
            "SELECT round(avg(x), 3) AS mean_fare FROM a",
            ["`mean_fare` now rounds to 3 places, not 2"],
        ),
        (
            "SELECT round(x, 2) * 5 AS v FROM a",
            "SELECT round(x, 1) * 5 AS v FROM a",
            ["`v` now rounds `x` to 1 place, not 2"],
        ),
        (
            "SELECT avg(x) AS v FROM a",
            "SELECT median(x) AS v FROM a",
            ["`v` is now `median(x)`, was `avg(x)`"],
        ),
        (
            "SELECT x FROM a WHERE x > 1",
            "SELECT x FROM a WHERE x > 2",
            ["the filter is now `WHERE x > 2`, was `WHERE x > 1`"],
        ),
        (
            "SELECT y FROM a",
            "SELECT y, k FROM a LEFT JOIN c USING (id)",
            ["the join `LEFT JOIN c USING (id)` is new", "new column `k`"],
        ),
        ("SELECT x FROM a LIMIT 5", "SELECT x FROM a", ["the limit `LIMIT 5` is removed"]),
        ("SELECT x AS v FROM a", "SELECT x AS w FROM a", ["`v` is renamed `w`"]),
        ("SELECT x, y FROM a", "SELECT x FROM a", ["column `y` of `m` is gone"]),
        (
            "SELECT x::INTEGER AS v FROM a",
            "SELECT x::VARCHAR AS v FROM a",
            ["`v` is now of type `VARCHAR`, was `INTEGER`"],
        ),
        (
            "SELECT DISTINCT x FROM a",
            "SELECT DISTINCT x, y + 1 AS w FROM a",
            ["rows may differ too, because of DISTINCT", "new column `w`: `y + 1`"],
        ),
        (
            "WITH s AS (SELECT x + 1 AS v FROM a) SELECT v AS w FROM s",
            "WITH s AS (SELECT x + 2 AS v FROM a) SELECT v AS w FROM s",
            ["in `s`, `v` is now `x + 2`, was `x + 1`"],
        ),
        (
            f"SELECT x FROM a WHERE x IN ({', '.join(map(str, range(40)))})",
            f"SELECT x FROM a WHERE x IN ({', '.join(str(n) for n in range(40) if n != 20)})",
            [
                "the filter is now `... 17, 18, 19, 21, 22, 23, ...`, "
                "was `... 17, 18, 19, 20, 21, 22, 23, ...`"
            ],
        ),
    ],
)
def test_causes_are_in_words(project, old, new, sentences):
    assert said(compare(project, pipeline(m=old), pipeline(m=new))) == sentences


def test_columns_are_listed_by_what_happened_to_them(project):
    old = "SELECT id AS old, x::INT AS t, y AS r, 1 AS gone, 2 AS same FROM a"
    new = "SELECT id AS new, x::TEXT AS t, y + 1 AS r, 2 AS same, y AS more FROM a"
    [change] = compare(project, pipeline(m=old), pipeline(m=new)).changes
    assert {column.column: column.change for column in change.columns} == {
        "old": "renamed",
        "new": "renamed",
        "t": "retyped",
        "r": "recomputed",
        "gone": "removed",
        "more": "added",
    }
    assert [line[0] for line in change.sql if "AS same" in line] == ["-", "+"]


def test_a_change_in_a_cte_reaches_only_the_columns_that_use_it(project):
    query = "WITH s AS (SELECT x + {} AS v, y FROM a) SELECT v * 2 AS w, y FROM s"
    [change] = compare(project, *(pipeline(m=query.format(n)) for n in (1, 2))).changes
    assert [(column.column, column.change) for column in change.columns] == [("w", "recomputed")]


@pytest.mark.parametrize(
    ("old", "new", "class_"),
    [
        ("BY NAME SELECT x, y FROM a", "BY NAME SELECT x FROM a", "breaking"),
        ("(x, y) SELECT x, y FROM a", "(x) SELECT x FROM a", "breaking"),
        ("BY NAME FROM (SELECT x, y FROM a)", "BY NAME FROM (SELECT x FROM a)", "breaking"),
        (
            "BY NAME SELECT x, y FROM (SELECT x, y FROM a)",
            "BY NAME SELECT x, 0 AS y FROM (SELECT x FROM a)",
            "data",
        ),
    ],
)
def test_a_column_that_an_insert_no_longer_fills(project, old, new, class_):
    load = f"CREATE TABLE IF NOT EXISTS m (x INT, y INT); INSERT INTO m {old}"
    assert classes(edited(project, pipeline(m=load), old, new)) == {"m": class_}
