"""Random DuckDB queries over three small tables, for DuckDB to judge their lineage."""

from random import Random

TABLES = {"a": ("id", "x", "y"), "b": ("id", "x", "z"), "c": ("id", "k", "Mixed")}
# Few names, so that aliases often clash with columns and with each other.
CLASHING_ALIASES = ("x", "y", "k", "p", "q", "r", "Id")
FRESH_ALIASES = ("p", "q", "r", "s1", "Total")
# `{e}` is an expression, `{c}` a column and `{t}` a table. Every value is an integer.
SCALARS = (
    "{e} + {e}",
    "({e} * 3 - {e})",
    "coalesce(nullif({e}, 2), {e})",
    "CASE WHEN {e} > {e} THEN {e} ELSE 1 END",
    "CASE {c} WHEN 1 THEN {e} END",
    "if({c} < 3, {e}, 0)",
    "({c} IN (1, {e}))::INT",
    "{c}.abs()",
    "list_sum(list_transform([{c}, 1], lambda x: x + {c}))",
    "list_sum(list_transform([{{'f': {c}}}], lambda y: y.f))",
    "len(list_filter([1, 2, 3], lambda k: k > {c}))",
    "list_sum([p * 2 FOR p IN [{c}, {c}] IF p > {c}])",
    "({{'f': {e}, 'g': {e}}}).f",
    "struct_pack(f := {c}, g := {c})['g']",
    "[{c}, {c}][1]",
    "(SELECT max(sub.id) FROM {t} AS sub WHERE sub.id < {c})",
    "(SELECT sum(sub.id + k) FROM c AS sub)",
    "(SELECT min(sub.id) + {c} FROM {t} AS sub)",
    "(EXISTS (FROM {t} AS sub WHERE sub.id = {c}))::INT",
    "({c} IN (SELECT sub.id FROM {t} AS sub))::INT",
    "({c} > ANY (SELECT x FROM b))::INT",
    "greatest(*COLUMNS('^(x|id)$'))",
    "#1",
)
AGGREGATES = (
    "sum({e})",
    "count(*)",
    "count(DISTINCT {c})",
    "max({c}) FILTER (WHERE {c} > 1)",
    "list_sum(list({c} ORDER BY {c}))",
    "product({c} % 3)::INT",
    "percentile_disc(0.5) WITHIN GROUP (ORDER BY {c})",
    "min({c}) + max({c})",
)
WINDOWS = (
    "sum({c}) OVER (PARTITION BY {c} % 2)",
    "rank() OVER (ORDER BY {c})",
    "max({c}) OVER w",
    "count(*) FILTER (WHERE {c} > 2) OVER (w ORDER BY {c})",
)
STARS = (
    "*",
    "{a}.*",
    "* EXCLUDE ({n})",
    "* EXCLUDE ({c})",
    "* REPLACE ({e} AS {n})",
    "* RENAME ({n} AS renamed)",
    "* LIKE '%i%'",
    "* NOT ILIKE 'x%'",
    "COLUMNS('x|k') + {c}",
    "COLUMNS(* EXCLUDE ({n})) * 2",
    "COLUMNS('(.)d') AS \"c_\\1\"",
    "COLUMNS(['{n}'])",
    "COLUMNS(lambda n: n LIKE '_' AND n <> 'y')",
    "unnest({{'f': {c}, 'g': {c}}})",
    "unnest([{c}, {c}]) AS item",
    "unnest(range({c} % 3)) AS item",
)
JOINS = (
    ", {r}",
    "JOIN {r} ON {c} >= {o}",
    "LEFT JOIN {r} ON {c} = {o}",
    "JOIN {r} USING ({s})",
    "LEFT JOIN {r} USING ({s})",
    "RIGHT JOIN {r} USING ({s})",
    "FULL JOIN {r} USING ({s})",
    "NATURAL JOIN {r}",
    "NATURAL FULL JOIN {r}",
    "SEMI JOIN {r} ON {c} = {o}",
    "ANTI JOIN {r} USING ({s})",
    ", LATERAL (SELECT {c} + 1 AS l) AS side",
    ", unnest([{c}, 7]) AS u(v)",
    ", range({c} % 3) AS g(n)",
)
SET_OPERATIONS = ("UNION ALL", "UNION", "EXCEPT", "INTERSECT", "EXCEPT ALL")


class Generator:
    """`names_of(sql)` gives a query's column names, and raises if DuckDB refuses the query."""

    def __init__(self, seed, names_of, aliases=CLASHING_ALIASES):
        self.aliases = aliases
        self.random = Random(seed)
        self.names_of = names_of

    def query(self, depth=2):
        shapes = [self.select] * 5 + [self.grouped] * 2
        if depth:
            shapes += [self.set_operation, self.with_cte, self.recursive, self.pivot, self.unpivot]
        return self.random.choice(shapes)(depth)

    def relation(self, depth):
        if depth and self.random.random() < 0.35:
            sql = f"({self.query(depth - 1)})"
        else:
            sql = self.random.choice(list(TABLES))
        return sql, self.names_of(f"FROM {sql}")

    def source(self, depth, first=None):
        """A FROM clause, and its columns as (alias, name)."""
        sql, names = first or self.relation(depth)
        if self.chance(0.1):
            sql, names = f"{sql} AS t0(q)", ["q", *names[1:]]
        else:
            sql += " AS t0"
        columns = [("t0", name) for name in names]
        for alias in ("t1", "t2")[: self.random.choice((0, 0, 1, 1, 2))]:
            right, names = self.relation(depth)
            join = self.random.choice(JOINS)
            shared = [name for name in names if any(name == own for _, own in columns)] or ["id"]
            others = [(alias, name) for name in names]
            sql += " " + self.fill(
                join,
                columns,
                r=f"{right} AS {alias}",
                s=f'"{self.random.choice(shared)}"',
                o=self.column(others, qualified=True),
            )
            if "{r}" in join and not join.startswith(("SEMI", "ANTI")):
                columns += others
        return sql, columns

    def select(self, depth, first=None):
        source, columns = self.source(depth, first)
        items = []
        # These pick from a FULL JOIN's merged columns in a way that is left unknown.
        picks_by_name = ("LIKE", "COLUMNS([") if "FULL JOIN" in source else ()
        stars = [star for star in STARS if not any(word in star for word in picks_by_name)]
        for _ in range(self.random.randint(1, 3)):
            if self.chance(0.3):
                items.append(self.fill(self.random.choice(stars), columns))
            elif self.chance(0.2):
                items.append(self.column(columns))
            else:
                windowed = self.chance(0.2)
                value = self.fill(self.random.choice(WINDOWS) if windowed else "{e}", columns)
                items.append(f"{value} AS {(alias := self.random.choice(self.aliases))}")
                columns = [*columns, ("", alias)]
        clauses = (
            self.maybe(0.3, "WHERE {e} > 1", columns),
            self.fill("WINDOW w AS (PARTITION BY {c} > 2)", columns) * ("OVER" in "".join(items)),
            self.maybe(0.1, "QUALIFY rank() OVER (ORDER BY {c}) < 3", columns),
            self.maybe(0.1, "ORDER BY {c} DESC, 1 LIMIT 3", columns),
        )
        distinct = self.random.choice(("",) * 8 + ("DISTINCT", "DISTINCT ON ({c})"))
        head = f"SELECT {self.fill(distinct, columns)} {', '.join(items)}"
        return " ".join((head, "FROM", source, *filter(None, clauses)))

    def grouped(self, depth):
        source, columns = self.source(depth)
        key, total = self.random.sample(self.aliases, 2)
        column = self.column(columns)
        aggregate = self.fill(self.random.choice(AGGREGATES), columns)
        by = self.random.choice(("ALL", "1", key, column, f"ROLLUP ({column})"))
        having = self.random.choice(("", "", f"HAVING {total} > 2", "HAVING max({c}) > 2"))
        unnamed = self.maybe(0.2, ", sum({c} + 1), count(*)", columns)
        head = f"SELECT {column} % 2 AS {key}, {aggregate} AS {total}{unnamed}"
        return f"{head} FROM {source} GROUP BY {by} {self.fill(having, columns)}"

    def set_operation(self, depth):
        left, right = self.query(depth - 1), self.query(depth - 1)
        if self.chance(0.4):
            return f"(FROM ({left})) UNION ALL BY NAME (FROM ({right}))"
        columns = [("t", name) for name in self.names_of(f"FROM ({right})")]
        items = ", ".join(self.column(columns) for _ in self.names_of(left))
        return f"({left}) {self.random.choice(SET_OPERATIONS)} SELECT {items} FROM ({right}) AS t"

    def with_cte(self, depth):
        body = self.query(depth - 1)
        names = self.names_of(f"FROM ({body})")
        return f"WITH unused AS (FROM b), w AS ({body}) {self.select(0, ('w', names))}"

    def recursive(self, depth):
        sql, names = self.relation(depth - 1)
        columns = [("t", name) for name in names]
        start = self.fill("SELECT 0, {c}, {c}, {c} FROM ", columns) + f"{sql} AS t"
        step = "SELECT n + 1, q, r + c.k, r FROM walk JOIN c ON c.id = n + 1 WHERE n < 2"
        pick = self.random.choice(("n", "p", "q", "r", "*"))
        return (
            f"WITH RECURSIVE walk(n, p, q, r) AS ({start} UNION ALL {step}) SELECT {pick} FROM walk"
        )

    def pivot(self, depth):
        sql, names = self.relation(depth - 1)
        key, value, group = (f'"{self.random.choice(names)}"' for _ in range(3))
        using = self.random.choice((f"sum({value})", f"sum({value}) AS s, count(*) AS n"))
        by = self.random.choice(("", f"GROUP BY {group}"))
        if self.chance(0.5):
            return f"FROM (PIVOT {sql} ON {key} IN (1, 2) USING {using} {by})"
        return f"FROM {sql} PIVOT ({using} FOR {key} IN (1, 2 AS two) {by})"

    def unpivot(self, depth):
        sql, names = self.relation(depth - 1)
        one, other = (f'"{self.random.choice(names)}"' for _ in range(2))
        on = self.random.choice((one, f"{one}, {other}", f"COLUMNS(* EXCLUDE ({one}))"))
        if self.chance(0.5):
            inner = f"(UNPIVOT {sql} ON {on} INTO NAME m VALUE v)"
        else:
            inner = f"{sql} UNPIVOT (v FOR m IN ({on}))"
        return f"SELECT * REPLACE (length(m) AS m) FROM {inner}"

    def change(self):
        """A statement that changes `out(id, p, q)`, whose rows are constants."""
        sql, names = self.relation(1)
        source = [("s", name) for name in names]
        both = [*source, ("out", "p"), ("out", "q")]
        key = self.column(source, qualified=True)
        one_each = f"(FROM {sql} AS s ORDER BY ALL LIMIT 1) AS s"
        template, columns = self.random.choice(
            (
                ("INSERT INTO out SELECT {e}, {c}, {e} FROM {r} AS s", source),
                ("INSERT INTO out (q, id) SELECT {e} AS id, {c} AS q FROM {r} AS s", source),
                ("INSERT INTO out BY NAME SELECT {e} AS q, {c} AS P FROM {r} AS s", source),
                (f"UPDATE out SET p = {{e}} FROM {{o}} WHERE out.id <= {key}", both),
                ("UPDATE out SET (q, p) = ({e}, {e})", both[-2:]),
                (f"DELETE FROM out USING {{r}} AS s WHERE out.id = {key} AND {{c}} > 1", both),
                (
                    f"MERGE INTO out USING {{o}} ON out.id = {key} + 1 "
                    "WHEN MATCHED AND {c} > 2 THEN DELETE WHEN MATCHED THEN UPDATE SET q = {c} "
                    "WHEN NOT MATCHED THEN INSERT (p, id) VALUES ({c}, {c})",
                    source,
                ),
            )
        )
        return self.fill(template, columns, r=sql, o=one_each)

    def expression(self, columns, depth=1):
        if depth < 0 or self.chance(0.3):
            return self.column(columns)
        return self.fill(self.random.choice(SCALARS), columns, depth - 1)

    def column(self, columns, qualified=False):
        alias, name = self.random.choice(columns)
        unique = sum(name.lower() == own.lower() for table, own in columns if table) < 2
        bare = not alias or (unique and not qualified and self.chance(0.5))
        return f'"{name}"' if bare else f'{alias}."{name}"'

    def fill(self, template, columns, depth=1, **given):
        """Like `str.format`, but each use of a slot draws anew."""
        generator = self

        class Slots(dict):
            def __missing__(self, slot):
                if slot == "e":
                    return generator.expression(columns, depth)
                if slot == "c":
                    return generator.column(columns)
                if slot == "t":
                    return generator.random.choice(list(TABLES))
                alias, name = generator.random.choice([c for c in columns if c[0]])
                return alias if slot == "a" else name

        return template.format_map(Slots(given))

    def maybe(self, probability, template, columns):
        return self.fill(template, columns) if self.chance(probability) else ""

    def chance(self, probability):
        return self.random.random() < probability
