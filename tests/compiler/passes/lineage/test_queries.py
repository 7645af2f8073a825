"""The lineage of one query. DuckDB confirms that each is valid and that the names are right."""

# ruff: noqa: E501

import duckdb
import pytest

from compiler.passes.lineage.traced import TABLES, trace

INPUTS = {
    "SELECT list_transform([{f: 1}], lambda s: s.f) AS v FROM n": "v <- n.s",
    "PIVOT a ON id IN (1) USING sum(x) ORDER BY y LIMIT 2": "y <- a.y; 1 <- a.id a.x",
    "PIVOT_WIDER a ON id IN (1) USING sum(x)": "y <- a.y; 1 <- a.id a.x",
    "PIVOT_LONGER c ON k ORDER BY 1": "id <- c.id; name <-; value <- c.k",
    "SELECT * ILIKE 'X%' FROM a": "x <- a.x",
    "SELECT b.* ILIKE '%D' FROM a, b": "id <- b.id",
    "SELECT * NOT SIMILAR TO 'd|x' FROM a": "id <- a.id; y <- a.y",
    "SELECT * EXCLUDE (y) SIMILAR TO 'd|x' FROM a": "x <- a.x",
    "SELECT * SIMILAR TO '(i)d' AS \"\\1\" FROM a": "i <- a.id",
    "SELECT * EXCLUDE (main.a.id, c.k) FROM a, c": "x <- a.x; y <- a.y; id <- c.id",
    "PIVOT a USING sum(x), max(y) AS top": "sum(x) <- a.x; top <- a.y",
    "PIVOT a USING sum(x) GROUP BY id": "id <- a.id; sum(x) <- a.x",
    "PIVOT a GROUP BY id": "id <- a.id",
    "PIVOT a ON abs(id) IN (01) USING sum(x)": "y <- a.y; 1 <- a.id a.x",
    "SELECT x, y FROM a UNION ALL BY NAME SELECT z AS y, id AS x FROM b": "x <- a.x b.id; y <- a.y b.z",
    "SELECT * FROM a UNION ALL SELECT * FROM b": "id <- a.id b.id; x <- a.x b.x; y <- a.y b.z",
    "SELECT id, m, v FROM a UNPIVOT (v FOR m IN (COLUMNS(* EXCLUDE (id))))": "id <- a.id; m <-; v <- a.x a.y",
    "SELECT (SELECT k + y FROM c) AS r FROM a": "r <- a.y c.k",
    "SELECT c.*, a.y FROM a JOIN c USING (id)": "id <- c.id; k <- c.k; y <- a.y",
    "WITH RECURSIVE r(n) AS (SELECT id FROM c UNION ALL SELECT n + 1 FROM r WHERE n < 3) FROM r": "n <- c.id",
    "WITH RECURSIVE r(p, q, n) AS (SELECT x, y, id FROM a UNION SELECT q, n, n FROM r) FROM r": "p <- a.id a.x a.y; q <- a.id a.y; n <- a.id",
    "WITH a AS (SELECT k AS x FROM c), w AS (FROM a) FROM w": "x <- c.k",
    "SELECT x FROM a EXCEPT SELECT z FROM b": "x <- a.x",
    "SELECT x FROM a INTERSECT SELECT z FROM b": "x <- a.x b.z",
    # Joins
    "SELECT id FROM a LEFT JOIN b USING (id)": "id <- a.id",
    "SELECT id FROM a RIGHT JOIN b USING (id)": "id <- b.id",
    "SELECT id, a.id AS own FROM a FULL JOIN b USING (id)": "id <- a.id b.id; own <- a.id",
    "FROM c NATURAL JOIN a": "id <- c.id; k <- c.k; x <- a.x; y <- a.y",
    "FROM c ASOF JOIN a USING (id)": "id <- c.id; k <- c.k; x <- a.x; y <- a.y",
    "FROM c POSITIONAL JOIN t": "id <- c.id; k <- c.k; p <- t.p; q <- t.q",
    "FROM c SEMI JOIN a ON k = x": "id <- c.id; k <- c.k",
    "SELECT b.z, c.id FROM a, c JOIN b USING (id)": "z <- b.z; id <- c.id",
    "SELECT j.u, j.y FROM (c JOIN a ON true) AS j(u)": "u <- c.id; y <- a.y",
    "SELECT * EXCLUDE (c.id, x, y) FROM c JOIN a USING (id)": "k <- c.k; id <- a.id",
    "SELECT v, w FROM a, LATERAL (SELECT x + 1 AS v), (SELECT v + y AS w)": "v <- a.x; w <- a.x a.y",
    "SELECT main.a.x FROM main.a": "x <- a.x",
    # Names
    "SELECT x, X, y AS x_1 FROM a": "x <- a.x; x_1 <- a.x; x_1_1 <- a.y",
    "SELECT y AS x, x AS v FROM a": "x <- a.y; v <- a.x",
    "SELECT y + 1 AS w, w * x AS v FROM a": "w <- a.y; v <- a.x a.y",
    "SELECT count(*), sum(a.x + 1), max(y) * 2 FROM a": "count_star() <-; sum((a.x + 1)) <- a.x; (max(y) * 2) <- a.y",
    "SELECT #2, rowid AS r, current_schema AS s FROM a": "x <- a.x; r <-; s <-",
    "VALUES (1, (SELECT max(k) FROM c))": "col0 <-; col1 <- c.k",
    # Stars
    "SELECT * EXCLUDE (id) REPLACE (id AS x) RENAME (y AS w) FROM a": "x <- a.id; w <- a.y",
    "SELECT max(COLUMNS('x|y')) FROM a": "x <- a.x; y <- a.y",
    "SELECT COLUMNS('(i)d') + y AS \"n_\\1\" FROM a": "n_i <- a.id a.y",
    "SELECT coalesce(*COLUMNS(['x', 'y'])) AS v FROM a": "v <- a.x a.y",
    "SELECT * SIMILAR TO '.d', * GLOB 'y*' FROM a": "id <- a.id; y <- a.y",
    # Structs, lists and lambdas
    "SELECT s.f, n.s.g FROM n": "f <- n.s; g <- n.s",
    "SELECT s.x, s.f FROM n, a AS s": "x <- a.x; f <- n.s",
    "SELECT r.u, r.* FROM (SELECT {'u': x, 'v': y} AS r FROM a)": "u <- a.x; u_1 <- a.x; v <- a.y",
    "SELECT to_json(c) AS j, (c).k AS k FROM c": "j <- c.id c.k; k <- c.k",
    "SELECT MAP {x: y} AS m FROM a": "m <- a.x a.y",
    "SELECT list_transform(l, lambda x: x + y) AS v FROM n, a": "v <- a.y n.l",
    "SELECT list_filter(l, lambda x: x IN [y]) AS v FROM n, a": "v <- a.y n.l",
    "SELECT [x FOR x IN l IF x > y] AS v FROM n, a": "v <- a.y n.l",
    "SELECT coalesce(j -> 'a', '1') AS v FROM n": "v <- n.j",
    "SELECT unit.upper() AS u, main.lower(unit) AS v FROM n": "u <- n.unit; v <- n.unit",
    "SELECT date_trunc(unit, d) AS u, date_trunc('day', d) AS v FROM n": "u <- n.d n.unit; v <- n.d",
    "SELECT v, i FROM n, unnest(l) WITH ORDINALITY AS u(v, i)": "v <- n.l; i <-",
    "SELECT e.key FROM n, json_each(j) AS e": "key <- n.j",
    # PIVOT and UNPIVOT
    "(PIVOT a ON id IN (1, 2) USING sum(x))": "y <- a.y; 1 <- a.id a.x; 2 <- a.id a.x",
    "FROM a PIVOT (sum(x) AS s, max(y) FOR id IN (1 AS one))": "one_s <- a.id a.x; one_max(y) <- a.id a.y",
    "(UNPIVOT b ON (x, z) INTO NAME m VALUE u, v)": "id <- b.id; m <-; u <- b.x; v <- b.z",
}

KINDS = {
    "x": "a.x:identity",
    "(x)": "a.x:identity",
    "x::BIGINT": "a.x:transformation",
    "round(avg(x))": "a.x:aggregation",
    "product(x)": "a.x:aggregation",
    "CASE WHEN x > 0 THEN y END": "a.x:conditional a.y:transformation",
    "CASE WHEN x > 0 THEN x END": "a.x:transformation",
    "sum(x) FILTER (WHERE y > 0)": "a.x:aggregation a.y:conditional",
    "sum(x) OVER (PARTITION BY id ORDER BY y)": "a.id:window a.x:aggregation a.y:window",
    "lag(x) OVER (ORDER BY y)": "a.x:transformation a.y:window",
    "EXISTS (FROM c WHERE k = x)": "a.x:conditional c.k:conditional",
}

INFLUENCES = {
    "SELECT a.x FROM a JOIN c ON k = y WHERE c.id > 0": "a.y:join c.id:filter c.k:join",
    "SELECT y AS x FROM a WHERE x > 0": "a.x:filter",
    "SELECT y AS w FROM a WHERE w > 0": "a.y:filter",
    "SELECT y AS x FROM a ORDER BY x": "a.y:sort",
    "SELECT y AS x FROM a ORDER BY x + 0": "a.x:sort",
    "SELECT x, y FROM a ORDER BY 2": "a.y:sort",
    "SELECT x, y FROM a ORDER BY ALL": "a.x:sort a.y:sort",
    "SELECT sum(y) AS x FROM a GROUP BY id HAVING x > 0": "a.id:group_by a.y:filter",
    "SELECT sum(y) AS x FROM a GROUP BY id HAVING sum(x) > 0": "a.id:group_by a.x:filter",
    "SELECT sum(y) AS x FROM a GROUP BY x HAVING x > 0": "a.x:filter a.x:group_by",
    "SELECT x + 1 AS w, mean(y) AS s, s + 1 AS t FROM a GROUP BY ALL": "a.x:group_by",
    "SELECT x, count(*) AS n FROM a GROUP BY GROUPING SETS ((1), (x, y))": "a.x:group_by a.y:group_by",
    "SELECT DISTINCT x FROM a": "a.x:group_by",
    "SELECT DISTINCT ON (id) x FROM a": "a.id:group_by",
    "SELECT x FROM a UNION SELECT z FROM b": "a.x:group_by b.z:group_by",
    "SELECT x FROM a EXCEPT SELECT z FROM b": "a.x:filter b.z:filter",
    "SELECT x FROM a QUALIFY rank() OVER (ORDER BY y) = 1": "a.y:filter",
    "SELECT d, unnest(l) AS v FROM n": "n.l:join",
    "WITH unused AS (FROM c WHERE k > 0) SELECT x FROM a": "",
    "SELECT x FROM a LIMIT (SELECT max(k) FROM c)": "c.k:filter",
}

# `one` and `two` are outside tables that nothing describes.
OPEN = {
    "SELECT u, v + 1 AS w FROM one": "u <- one.u; w <- one.v",
    "SELECT x, u FROM a, one": "x <- a.x; u <- one.u",
    "SELECT u, one.v, v AS w FROM one, two": "u <- ?; v <- one.v; w <- one.v",
    "SELECT u + 1 AS w, w * 2 AS v FROM one": "w <- one.u; v <- ?",
    "SELECT trim(u) AS u, upper(u) AS v FROM one": "u <- one.u; v <- one.u",
    "SELECT (SELECT u + y FROM one) AS r FROM a": "r <- one.u ?",
    "SELECT (SELECT max(u) FROM one) AS r FROM two": "r <- ?",
    "SELECT (SELECT u FROM one) AS r FROM a": "r <- one.u",
    "SELECT (SELECT x FROM one) AS r FROM a": "r <- ?",
    "SELECT unnest(u) AS v FROM one": "v <- one.u ?; ...",
    "SELECT unnest(string_split(u, ',')) AS v, w FROM one": "v <- one.u; w <- one.w",
    "SELECT * EXCLUDE (w), u + 1 AS w FROM one": "w <- one.u; u <- one.u; ...",
    "SELECT (SELECT max(u) + min(v) FROM one) AS r FROM one": "r <- one.u one.v",
    "SELECT u + 1 AS w, alias.w * 2 AS v FROM one": "w <- one.u; v <- one.u",
    "SELECT *, u + 1 AS w FROM one": "w <- one.u ?; u <- one.u; ...",
    "SELECT *, upper(u) AS u FROM one": "u <- one.u; u_1 <- one.u; ...",
    "SELECT * REPLACE (v AS u) FROM one": "u <- one.v; v <- one.v; ...",
    "SELECT * EXCLUDE (u) FROM one WHERE u > v": "v <- one.v; ...",
    "FROM c JOIN one USING (id)": "id <- c.id; k <- c.k; ...",
    "FROM one JOIN c USING (id)": "id <- one.id; k <- c.k ?; ...",
    "SELECT k FROM one NATURAL JOIN c": "k <- ?",
    "SELECT p FROM one AS o(p)": "p <- ?",
    "SELECT x FROM a UNION ALL FROM one": "x <- a.x ?",
    "SELECT x FROM a UNION ALL BY NAME FROM one": "x <- a.x ?; ...",
    "SELECT u FROM (FROM one UNION ALL FROM one)": "u <- one.u",
    "SELECT u FROM (FROM one UNION ALL FROM two)": "u <- ?",
    "SELECT to_json(one) AS j, user AS u FROM one": "j <- ?; u <- ?",
    "SELECT s.f FROM one": "f <- one.s",
    "SELECT y, jan FROM (PIVOT a ON id USING sum(x))": "y <- a.y; jan <- a.id a.x",
    "SELECT f FROM (SELECT unnest(s) FROM n)": "f <- n.s",
    "SELECT COLUMNS(lambda c: length(c) = 1) FROM a": "...",
    "SELECT * NOT LIKE 'x%' FROM a FULL JOIN b USING (x)": "...",
    "SELECT table_name FROM duckdb_tables()": "table_name <- ?",
    "SELECT x, upper(y::TEXT) FROM a": "x <- a.x; #2 <- a.y",
}


def built(project, query):
    traced = trace(project, f"CREATE TABLE out AS {query}")
    assert not traced.diagnostics
    return traced


def names_in_duckdb(query):
    with duckdb.connect() as database:
        database.execute(f"{TABLES}; CREATE TABLE out AS {query}")
        return [row[0] for row in database.execute("DESCRIBE out").fetchall()]


@pytest.mark.parametrize("query", INPUTS)
def test_inputs(project, query):
    traced = built(project, query)
    assert traced.lineage() == INPUTS[query]
    assert [column.name for column in traced["out"].columns] == names_in_duckdb(query)


@pytest.mark.parametrize("expression", KINDS)
def test_kinds_are_seen_through_a_cte(project, expression):
    traced = built(project, f"WITH w AS (SELECT {expression} AS v FROM a) FROM w")
    assert traced.lineage(kinds=True) == f"v <- {KINDS[expression]}"


@pytest.mark.parametrize("query", INFLUENCES)
def test_influences(project, query):
    assert names_in_duckdb(query)
    assert built(project, query).influences() == INFLUENCES[query]


@pytest.mark.parametrize("query", OPEN)
def test_nothing_is_guessed(project, query):
    traced = built(project, query)
    assert traced.lineage() == OPEN[query]
    assert all(column.reason for column in traced["out"].columns if column.status == "unknown")


@pytest.mark.skipif(not duckdb.__version__.startswith("1."), reason="DuckDB 2 matches whole names")
def test_a_plain_star_with_similar_to_matches_a_part_of_a_name(project):
    query = "SELECT * SIMILAR TO 'd' FROM a"
    assert (built(project, query).lineage(), names_in_duckdb(query)) == ("id <- a.id", ["id"])


def test_a_unary_plus_gives_the_column_another_name(project):
    assert built(project, "SELECT +x, y FROM a").lineage() == "#1 <- a.x; y <- a.y"


def test_a_schema_tells_which_table_an_exclude_means(project):
    query = "CREATE TABLE out AS SELECT * EXCLUDE (s.c.id, main.c.k) FROM c, s.c"
    traced = trace(project, "CREATE TABLE s.c (id INT, z INT)", query)
    inputs = [(c.name, c.inputs[0].dataset.partition("#")[2]) for c in traced["out"].columns]
    assert inputs == [("id", "main.c"), ("z", "s.c")]


def test_an_ambiguous_filter_makes_the_influences_unknown(project):
    traced = built(project, "SELECT one.u FROM one, two WHERE v > one.u")
    assert traced.influences() == "one.u:filter ?"
    assert traced["out"].influences_unknown == "`v` may be a column of `one` or `two`"


def test_a_cte_does_not_hide_a_table_of_another_schema(project):
    query = "WITH a AS (SELECT 0 AS id) SELECT id FROM a UNION ALL SELECT id FROM s.a"
    (edge,) = built(project, query).column("out", "id").inputs
    assert edge.dataset.endswith("#s.a")


def test_placeholders_are_constants_or_unknown_names(project):
    traced = built(project, 'SELECT x + @ENV.N AS v, "m{MM}" AS w, y AS "y{YYYY}" FROM a')
    assert traced.lineage() == "v <- a.x; w <- ?; y{YYYY} <- a.y"


@pytest.mark.parametrize(
    "query",
    [
        " UNION ALL ".join(["SELECT x AS v FROM a"] * 2000),
        f"SELECT {' + '.join(['x'] * 2000)} AS v FROM a",
        f"SELECT x AS v FROM a WHERE {' OR '.join(['y = 1'] * 2000)}",
        "WITH w0 AS (SELECT x AS v FROM a)"
        + "".join(f", w{n + 1} AS (FROM w{n})" for n in range(2000))
        + " FROM w2000",
    ],
    ids=["union", "sum", "filter", "ctes"],
)
def test_long_chains(project, query):
    assert built(project, query).lineage() == "v <- a.x"
