"""Random SQL models for the benchmarks. A seed gives the same models in every tool's form.

Every table has a unique `id`, and joins use only that, so no table is larger than the sources.
A table is named as `@name@`, which each form replaces with its own kind of reference.
"""

import re
from dataclasses import dataclass
from random import Random

DEPTH = 8
TYPES = {"count": "BIGINT", "price": "DECIMAL(18,2)", "label": "VARCHAR", "day": "DATE"}
SUBJECTS = ("trip", "fare", "driver", "rider", "zone", "shift", "route", "depot", "toll", "fleet")

# Expressions by the kind of their result. `<count>` draws a column, and `<n>` a number.
SEEDS = {
    "count": ["(r.i * <n>) % 1009"],
    "price": ["CAST(((r.i * <n>) % 8191) * 0.05 AS DECIMAL(18,2))"],
    "label": ["'k' || CAST((r.i * <n>) % 31 AS VARCHAR)"],
    "day": ["DATE '2024-01-01' + CAST((r.i * <n>) % 400 AS INTEGER)"],
}
PLAIN = {
    "count": [
        "<count>",
        "COALESCE(<count>, 0) + <n>",
        "(<count> * <n> + LENGTH(<label>)) % 1009",
        "CASE WHEN <day> > <day> THEN <count> ELSE <n> END",
    ],
    "price": [
        "<price>",
        "LEAST(<price>, <price>)",
        "CAST(<price> * 0.5 + <count> AS DECIMAL(18,2))",
        "CASE WHEN <count> BETWEEN <n> AND 500 THEN <price> ELSE <price> END",
    ],
    "label": [
        "<label>",
        "LOWER(<label>)",
        "SUBSTRING(<label> || '-' || <label>, 1, 10)",
        "CASE WHEN <price> IS NULL THEN 'none' WHEN <count> > <n> THEN <label> ELSE 'few' END",
    ],
    "day": ["<day>", "<day> - <n>", "COALESCE(<day>, <day>)"],
}
GROUPED = {
    "count": ["COUNT(<label>)", "COUNT(DISTINCT <day>)", "MAX(<count>) - MIN(<count>)"],
    "price": ["CAST(SUM(<price>) AS DECIMAL(18,2))", "MIN(<price>)"],
    "label": ["MAX(<label>)", "MIN(UPPER(<label>))"],
    "day": ["MAX(<day>)", "MIN(<day>)"],
}
WINDOWED = {
    "count": ["<count>", "DENSE_RANK() OVER (PARTITION BY <label> ORDER BY <day>)"],
    "price": ["<price>", "MAX(<price>) OVER (ORDER BY a.id ROWS 3 PRECEDING)"],
    "label": ["<label>", "LEAD(<label>) OVER (ORDER BY a.id)"],
    "day": ["<day>", "MIN(<day>) OVER (PARTITION BY <label>)"],
}


@dataclass
class Model:
    name: str
    layer: int
    # Each column's expression, by its name. A name ends with the column's kind.
    columns: dict[str, str]
    # The rest of the query, by the names that a QueryDoc gives its clauses.
    clauses: dict[str, str]

    def query(self, reference=r"\1"):
        rest = dict(self.clauses)
        parts = [rest.pop("cte", ""), _select(self.columns), *rest.values()]
        return with_references("\n".join(parts).strip(), reference)


def with_references(sql, reference=r"\1"):
    return re.sub(r"@(\w+)@", reference, sql)


def kind_of(column):
    return "count" if column == "id" else column.rpartition("_")[2]


def _select(columns):
    return "SELECT\n" + ",\n".join(f"  {sql} AS {name}" for name, sql in columns.items())


def _seen_as(alias, columns):
    return [f"{alias}.{name}" for name in columns if name != "id"]


class _Author:
    """Each shape takes the table that it mainly reads, and gives columns and clauses."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.earlier = []

    def expression(self, template, visible):
        def draw(slot):
            if slot[1] == "n":
                return str(self.random.randrange(2, 90))
            return self.random.choice([name for name in visible if kind_of(name) == slot[1]])

        return re.sub(r"<(\w+)>", draw, template)

    def columns(self, visible, menu=PLAIN, key="a.id"):
        names = {"id": key}
        for kind in TYPES:
            for subject in self.random.sample(SUBJECTS, self.random.randint(2, 4)):
                names[f"{subject}_{kind}"] = self.random.choice(menu[kind])
        return {name: self.expression(template, visible) for name, template in names.items()}

    def filter(self, main):
        visible = _seen_as("a", main.columns)
        condition = self.expression("WHERE a.id % 13 > 0 OR <price> < <n>", visible)
        return self.columns(visible), {"from": f"FROM @{main.name}@ AS a", "where": condition}

    def join(self, main):
        others = dict(zip("bc", self.random.sample(self.earlier, 2), strict=True))
        visible, joins = _seen_as("a", main.columns), []
        for alias in "bc"[: self.random.randint(1, 2)]:
            visible += _seen_as(alias, others[alias].columns)
            joins.append(f"LEFT JOIN @{others[alias].name}@ AS {alias} ON a.id = {alias}.id")
        return self.columns(visible), {"from": f"FROM @{main.name}@ AS a", "join": "\n".join(joins)}

    def group(self, main):
        columns = self.columns(_seen_as("a", main.columns), GROUPED)
        return columns, {"from": f"FROM @{main.name}@ AS a", "group_by": "GROUP BY a.id"}

    def window(self, main):
        columns = self.columns(_seen_as("a", main.columns), WINDOWED)
        return columns, {"from": f"FROM @{main.name}@ AS a"}

    def star(self, main):
        *kept, dropped = main.columns
        clauses = {"from": f"FROM (SELECT * EXCLUDE ({dropped}) FROM @{main.name}@) AS a"}
        return self.columns(_seen_as("a", kept)), clauses

    def union(self, main):
        names, branches = ["id", *(f"any_{kind}" for kind in TYPES)], []
        for parity, table in enumerate((main, self.random.choice(self.earlier))):
            drawn = self.expression(", ".join(f"<{k}> AS any_{k}" for k in TYPES), table.columns)
            branches.append(f"SELECT id, {drawn} FROM @{table.name}@ WHERE id % 2 = {parity}")
        rows = "\nUNION ALL\n".join(branches)
        return self.columns(_seen_as("a", names)), {"from": f"FROM (\n{rows}\n) AS a"}

    def subquery(self, main):
        other = self.random.choice(self.earlier)
        inner, table = _seen_as("b", other.columns), f"FROM @{other.name}@ AS b"
        columns = self.columns(_seen_as("a", main.columns))
        columns["top_price"] = self.expression(f"(SELECT MAX(<price>) {table})", inner)
        condition = f"WHERE NOT EXISTS (SELECT 1 {table} WHERE b.id = a.id AND <count> = <n>)"
        clauses = {"from": f"FROM @{main.name}@ AS a", "where": self.expression(condition, inner)}
        return columns, clauses

    def chain(self, main):
        steps, table, names = [], f"@{main.name}@", [*main.columns]
        for number in range(self.random.randint(3, 10)):
            kind = self.random.choice([*TYPES])
            sql = self.expression(self.random.choice(PLAIN[kind]), _seen_as("s", names))
            names.append(f"step{number}_{kind}")
            steps.append(f"step{number} AS (SELECT s.*, {sql} AS {names[-1]} FROM {table} AS s)")
            table = f"step{number}"
        # The helper columns end here, so that a later chain can use the same names.
        columns = self.columns(_seen_as("a", names))
        return columns, {"cte": "WITH " + ",\n".join(steps), "from": f"FROM {table} AS a"}


SHAPES = {
    _Author.filter: 4,
    _Author.join: 5,
    _Author.group: 2,
    _Author.window: 2,
    _Author.star: 2,
    _Author.union: 2,
    _Author.subquery: 1,
    _Author.chain: 2,
}


def random_models(count, seed, rows):
    """In an order that they can be built in. One in twenty is a source."""
    author, sources = _Author(seed), max(2, count // 20)
    layers, models = {0: []}, author.earlier
    for number in range(count):
        if number < sources:
            layer, name = 0, f"src_{number:04}"
            parts = author.columns([], SEEDS, "r.i"), {"from": f"FROM range({rows}) AS r(i)"}
        else:
            layer = 1 + (number - sources) * min(DEPTH, count - sources) // (count - sources)
            name = f"{author.random.choice(SUBJECTS)}_{number:04}"
            [shape] = author.random.choices([*SHAPES], [*SHAPES.values()])
            parts = shape(author, author.random.choice(layers[layer - 1]))
        models.append(Model(name, layer, *parts))
        layers.setdefault(layer, []).append(models[-1])
    return models
