"""Compile SQL as a pipeline, and spell its lineage in a few words."""

from support import etl, item, section

TABLES = (
    "CREATE TABLE a (id INT, x INT, y INT); CREATE TABLE b (id INT, x INT, z INT);"
    "CREATE TABLE c (id INT, k INT); CREATE TABLE t (p INT, q INT);"
    "CREATE TABLE n (s STRUCT(f INT, g INT), l INT[], j JSON, unit TEXT, d DATE)"
)


class Traced:
    def __init__(self, compilation):
        self.diagnostics = compilation.diagnostics
        self.datasets = compilation.plan.datasets
        self.names = {dataset.id: dataset.name for dataset in self.datasets}

    def __getitem__(self, name):
        (dataset,) = [dataset for dataset in self.datasets if dataset.name == name]
        return dataset

    def column(self, table, name):
        return next(column for column in self[table].columns if column.name == name)

    def spelt(self, edges, kinds=False):
        return sorted({f"{self.names[e.dataset]}.{e.column}" + f":{e.kind}" * kinds for e in edges})

    def lineage(self, name="out", kinds=False):
        """`x <- a.x b.id; y <- ?`, where `?` is unknown and a last `...` an open list."""
        columns = [
            " ".join([c.name, "<-", *self.spelt(c.inputs, kinds), *"?" * (c.status == "unknown")])
            for c in self[name].columns
        ]
        return "; ".join(columns + ["..."] * self[name].open)

    def influences(self, name="out"):
        edges = self.spelt(self[name].influences, kinds=True)
        return " ".join([*edges, *"?" * bool(self[name].influences_unknown)])


def steps(*statements):
    """A section with one step for each argument."""
    return etl(**{f"step{index}": sql for index, sql in enumerate(statements)})


def trace(project, *statements, before=""):
    """The lineage of these steps, which follow one that makes TABLES."""
    return Traced(project.compilation(before + steps(TABLES, *statements)))


def sources(connection="duckdb:w.duckdb", **tables):
    items = [item(name, **keys) for name, keys in tables.items()]
    return section("Outside", *items, runs_as="SOURCES", connection=connection)
