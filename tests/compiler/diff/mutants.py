"""Random pipelines that run, and random edits of them."""

import re
from dataclasses import dataclass, field, replace
from random import Random

import duckdb

from support import item, section

NAMES = ["x", "y", "z", "k", "v", "w"]
VALUES = [
    *("{c}", "{c}", "{c}", "{c} + {n}", "{c} * {d}", "coalesce({c}, {n})", "({c} + {d}) % 7"),
    *("CASE WHEN {c} > {n} THEN {d} ELSE 0 END", "CAST({c} AS BIGINT)", "{n}"),
    *("rank() OVER (ORDER BY {c})", "(SELECT max(id) FROM {other}) + {c}"),
]
AGGREGATES = ["max({c})", "sum({c})::BIGINT", "count(*)", "count(DISTINCT {c})", "min({c} + {d})"]
# What follows the select list. {s} is the source that the items read, as `t`.
TAILS = [
    *("FROM {s}", "FROM {s}", "FROM {s} WHERE {c} > {n}", "FROM {s} WHERE {bare} % 2 = 0"),
    "FROM {s} JOIN {other} AS o ON o.id = t.id",
    "FROM {s} JOIN {other} AS o USING (id) WHERE {theirs} > 1",
    "FROM {s} NATURAL JOIN {other} AS o",
    "FROM {other} AS o RIGHT JOIN {s} ON o.id = t.id",
    "FROM {s} WHERE t.id IN (SELECT id FROM {other} WHERE {theirs} > 2)",
    "FROM {s} WHERE EXISTS (SELECT * FROM {other} AS o WHERE o.id = t.id AND {bare} > 1)",
    "FROM {s} ORDER BY {bare} DESC, t.id LIMIT 4",
    "FROM {s} ORDER BY 2 DESC, t.id LIMIT 4",
    "FROM {s} ORDER BY ALL DESC LIMIT 4",
    "FROM {s} QUALIFY rank() OVER (ORDER BY {bare}) < 4",
]
STARS = ["*", "t.*", "t.* EXCLUDE ({bare})", "t.* REPLACE ({d} + 1 AS {bare})"]
# Readers that have no select list to edit.
WHOLE = [
    *(
        "SELECT DISTINCT * EXCLUDE (id) FROM {s}",
        "FROM {s}",
        "SELECT id, hash(t) % 9 AS h FROM {s}",
    ),
    "SELECT * FROM {s} UNION ALL SELECT * FROM {other}",
    "SELECT * FROM {s} UNION ALL BY NAME SELECT * FROM {other}",
    "SELECT id, {c} AS u FROM {s} UNION ALL SELECT id, {theirs} FROM {other}",
    "SELECT id, {c} AS u FROM {s} EXCEPT SELECT id, {theirs} FROM {other}",
    "SELECT id, #2 AS second FROM {s}",
    "SELECT p AS id, q FROM {name} AS t(p, q)",
    "SELECT max(COLUMNS(*)) FROM {s}",
    "SELECT id, greatest(*COLUMNS(*)) AS top FROM {s}",
    "SELECT id, unnest(range({c} % 3)) AS u FROM {s}",
    "SELECT id, n FROM {s} UNPIVOT (n FOR m IN (COLUMNS(* EXCLUDE (id))))",
    "SELECT id, {c} + 1 AS {new}, {new} * 2 AS twice FROM {s}",
    "SELECT id, l.n FROM {s}, LATERAL (SELECT {c} + 1 AS n) AS l",
    "SELECT t.*, 3 AS {new} FROM {s}",
    "SELECT count(*) AS id FROM duckdb_columns() WHERE table_name = 'a'",
]
WRITES = ["table"] * 5 + ["view", "append", "by name", "file", "temp", "update", "incremental"]


@dataclass
class Query:
    items: list[str]
    tail: str
    # Makes an item for an edit.
    fill: object
    distinct: str = ""
    cte: "Query | None" = None

    def sql(self):
        head = f"WITH s AS ({self.cte.sql()}) " if self.cte else ""
        listed = f"SELECT {self.distinct}{', '.join(self.items)} " if self.items else ""
        return head + listed + self.tail


@dataclass
class Model:
    name: str
    write: str
    query: Query
    keys: dict = field(default_factory=dict)
    extra: str = ""

    @property
    def source(self):
        return f"'{self.name}.parquet'" if self.write == "file" else self.name

    def markdown(self):
        name, query = self.name, self.query.sql()
        if self.write == "incremental":
            keys = {"materialize": "incremental", "unique_key": "id"} | self.keys
            return item(name, query=query, **keys)
        create = f"CREATE OR REPLACE TABLE {name} AS "
        ensure = f"CREATE TABLE IF NOT EXISTS {name} AS FROM ({query}) LIMIT 0; INSERT INTO {name}"
        sql = {
            "table": create + query,
            "view": f"CREATE OR REPLACE VIEW {name} AS {query}",
            "append": f"{ensure} {query}",
            "by name": f"{ensure} BY NAME {query}",
            "file": f"COPY ({query}) TO {self.source}",
            "temp": f"CREATE TEMP TABLE part AS {query}; {create} FROM part",
            "update": f"{create}{query}; {self.extra}",
            "patch": query,
        }[self.write]
        return item(name, load_sql=sql, **self.keys)


def document(models):
    items = (model.markdown() for model in models)
    return section("S", *items, runs_as="ETL", connection="duckdb:w.duckdb")


class Generator:
    def __init__(self, seed):
        self.random = Random(seed)
        self.columns = {}
        self.models = []
        self._database = duckdb.connect()

    def pipeline(self, size):
        for name in ("a", "b"):
            self._add(Model(name, "table", self._source()))
        while len(self.models) < size:
            name = f"m{len(self.models)}"
            self._add(Model(name, self.random.choice(WRITES), self._query()))
        self._database.close()
        return self.models

    def _source(self):
        def fill(template):
            return self._filler("i", {"i": ["i"]}, "range")(template).replace("t.i", "i")

        names = self.random.sample(NAMES, 3)
        items = [f"(i * {self.random.randint(2, 9)}) % 7 AS {name}" for name in names]
        return Query(["i AS id", *items], "FROM range(9) AS r(i)", fill)

    def _add(self, model):
        """Keep a model only if DuckDB takes it."""
        query = re.sub(r"'(\w+)\.parquet'", r"\1", model.query.sql())
        try:
            self._database.execute(f"CREATE OR REPLACE TABLE {model.name} AS {query}")
        except duckdb.Error:
            return
        columns = [row[0] for row in self._database.execute(f"DESCRIBE {model.name}").fetchall()]
        plain = [name for name in columns if name.isidentifier() and name != "id"]
        if "id" not in columns or not plain or len(columns) > 9:
            model.write = "table"
            self.models.append(model)
            return
        one, other = self.random.choices(plain, k=2)
        model.extra = self.random.choice(
            [
                f"UPDATE {model.name} SET {one} = {other} + 1",
                f"DELETE FROM {model.name} WHERE {one} = 2",
            ]
        )
        if model.write == "by name" and any("_" in name for name in columns):
            model.write = "table"
        if model.write in ("append", "by name"):
            self._database.execute(f"INSERT INTO {model.name} FROM {model.name}")
        if model.write == "incremental":
            model.keys = {"on_schema_change": self.random.choice(["fail", "extend", "ignore"])}
            repeats = f"SELECT count(*) - count(DISTINCT id) FROM {model.name}"
            model.write = "table" if self._database.execute(repeats).fetchone()[0] else model.write
            model.keys = model.keys if model.write == "incremental" else {}
        elif self.random.random() < 0.15 and model.write == "table":
            source = self.random.choice(["a", "b"])
            checked = self.random.choice(self.columns.get(source, ["id"]))
            condition = f"SELECT sum({checked}) % 2 = 0 FROM {source}"
            extra = f"INSERT INTO {model.name} (id) VALUES (99)"
            model.keys = {
                "extract_sql": f"CREATE OR REPLACE TABLE {model.name}_flag AS SELECT 1 AS id"
            }
            model.keys |= {"extract_condition": condition, "load_after_sql": extra}
            model.keys = model.keys if source in self.columns else {}
        self.columns[model.source] = plain
        self.models.append(model)
        for number in range(self.random.choice([0, 0, 0, 1, 2]) if model.write == "table" else 0):
            patch = f"UPDATE {model.name} SET {one} = {other} {'+*'[number]} 2 WHERE id > 1"
            self._database.execute(patch)
            self.models.append(Model(f"{model.name}_{number}", "patch", Query([], patch, str)))

    def _filler(self, source, columns, other):
        def fill(template):
            own, choose = columns[source], self.random.choice
            return template.format(
                s=f"{source} AS t",
                name=source,
                other=other if other in columns else "(SELECT 1 AS id)",
                c=f"t.{choose(own)}",
                d=f"t.{choose(own)}",
                bare=choose(own),
                theirs=choose(columns.get(other, own)),
                new=choose(NAMES),
                n=self.random.randint(1, 5),
            )

        return fill

    def _query(self, *, is_inner=False):
        random, columns, cte = self.random, dict(self.columns), None
        source, other = random.choices(list(columns), k=2)
        if not is_inner and random.random() < 0.25:
            cte = self._query(is_inner=True)
            aliases = [each.rpartition(" AS ")[2] for each in cte.items[1:]]
            source, columns["s"] = "s", [name for name in aliases if name in NAMES] or ["id"]
        fill = self._filler(source, columns, other)
        shape = random.random()
        if shape < 0.25 and not is_inner:
            return Query([], fill(random.choice(WHOLE)), fill, cte=cte)
        names = random.sample(NAMES, random.randint(1, 3))
        if shape < 0.4:
            items = [f"{fill(random.choice(AGGREGATES))} AS {name}" for name in names]
            tail = fill("FROM {s} GROUP BY " + random.choice(["ALL", "1", "t.id // 3"]))
            return Query(["t.id // 3 AS id", *items], tail, fill, cte=cte)
        items = ["t.id", *(f"{fill(random.choice(VALUES))} AS {name}" for name in names)]
        if shape < 0.6:
            items = [fill(random.choice(STARS)), *items[1 : random.randint(1, 2)]]
        elif random.random() < 0.2:
            items.append(fill(random.choice(["{c}", "{c} + 1", "abs({c})"])))
        distinct = "DISTINCT " if random.random() < 0.1 else ""
        if distinct and items[0] == "t.id":
            items[0] = "t.id // 4 AS id"
        return Query(items, fill(random.choice(TAILS)), fill, distinct, cte)


def mutate(models, random):
    """The models with one edit."""
    # The first models have the most readers.
    index = min(random.randrange(len(models)), random.randrange(len(models)))
    model, mutant = models[index], list(models)
    patches = [place for place, each in enumerate(models) if each.write == "patch"]
    if (chance := random.random()) < 0.04:
        mutant[index] = replace(model, keys=model.keys | {"description": "Rewritten."})
    elif chance < 0.2 and patches:
        patch = mutant.pop(place := random.choice(patches))
        # It moves down, runs twice, or is left out.
        twin = replace(patch, name=f"{patch.name}_again")
        later = random.randint(place, len(mutant))
        mutant[later:later] = random.choice([[patch], [patch], [patch, twin], []])
    else:
        mutant[index] = replace(model, query=_edit(model.query, random))
    return mutant


def _edit(query, random):
    if query.cte and random.random() < 0.6:
        return replace(query, cte=_edit(query.cte, random))
    items, kind = list(query.items), random.choice(_EDITS if query.items else _EDITS[-3:])
    at = random.randrange(len(items) or 1)
    menu = AGGREGATES + VALUES[:2] if "GROUP BY" in query.tail else [*VALUES, "unnest([1, 2])"]
    value = query.fill(random.choice(menu)) if items else ""
    if kind == "add":
        place = random.choice([at, len(items)])
        items.insert(place, random.choice([f"{value} AS {random.choice(NAMES)}"] * 5 + [value]))
    elif kind == "value":
        items[at] = f"{value} AS {items[at].rpartition(' ')[2].rpartition('.')[2]}"
    elif kind == "drop":
        del items[at]
    elif kind == "rename":
        items[at] = re.sub(r"(?<= AS )\w+$", random.choice([*NAMES, "X", "Y", "Z"]), items[at])
    elif kind == "move":
        items.append(items.pop(at))
    else:
        respell = _RESPELLINGS[kind]
        return replace(query, items=[*map(respell, items)], tail=respell(query.tail))
    return replace(query, items=items)


_RESPELLINGS = {
    "number": lambda sql: re.sub(r"(?<=[>%<] )\d", lambda n: str(int(n[0]) + 1), sql),
    "alias": lambda sql: re.sub(r"\b[tr]\b", "renamed", sql),
    "case": lambda sql: re.sub(
        r"\b(FROM|WHERE|AS|CASE|JOIN|max|sum|abs|t\.\w+)\b", lambda m: m[0].swapcase(), sql
    ).replace(" ", "\n /* note */ ", 1),
}
_EDITS = [*["add"] * 6, *["value"] * 4, "drop", "rename", "move", *_RESPELLINGS]
