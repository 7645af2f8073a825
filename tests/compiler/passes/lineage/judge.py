"""DuckDB as the judge of lineage: change one source column, and see which outputs change."""

from collections import Counter
from random import Random
from typing import NamedTuple

import duckdb

from compiler.passes.lineage.query_generator import CLASHING_ALIASES, TABLES, Generator

TARGET = "CREATE TABLE out AS FROM (VALUES (1, 2, 3), (2, 3, 4), (3, 1, 1)) AS v(id, p, q)"


class Verdict(NamedTuple):
    sql: str
    names: list[str]
    # For each output column, the source columns whose change changed its values.
    causes: list[set[str]]


def definition(table):
    return f"CREATE TABLE {table} ({', '.join(f'{name} INT' for name in TABLES[table])})"


class Judge:
    def __init__(self):
        self.database = duckdb.connect(config={"threads": 1, "python_enable_replacements": False})
        random = Random(0)
        for table in TABLES:
            self.database.execute(definition(table))
            rows = [(key, random.randint(1, 4), random.randint(1, 4)) for key in range(1, 5)]
            self.database.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", rows)

    def verdicts(self, seeds, aliases=CLASHING_ALIASES):
        """One for each seed whose SQL DuckDB accepts. The SQL leaves a table `out`."""
        for seed in seeds:
            generator = Generator(seed, self._names_of, aliases)
            try:
                if seed % 5:
                    yield self._verdict(f"CREATE TABLE out AS {generator.query()}")
                else:
                    yield self._verdict(f"{TARGET}; {generator.change()}")
            except duckdb.Error:
                continue

    def _names_of(self, query):
        return [row[0] for row in self.database.execute(f"DESCRIBE FROM ({query})").fetchall()]

    def _verdict(self, sql):
        names, before = self._run(sql)
        causes = [set() for _ in names]
        for table, columns in TABLES.items():
            for column in columns:
                _, after = self._run(
                    f"UPDATE {table} SET {column} = ({column} * 2 + id) % 5 + 1; {sql}"
                )
                for cause, old, new in zip(causes, before, after, strict=True):
                    cause.update([f"{table}.{column}".lower()] * (old != new))
        return Verdict(sql, names, causes)

    def _run(self, sql):
        self.database.begin()
        try:
            self.database.execute(sql)
            names = [row[0] for row in self.database.execute("DESCRIBE out").fetchall()]
            rows = self.database.execute("FROM out").fetchall()
        finally:
            self.database.rollback()
        return names, [Counter(repr(row[index]) for row in rows) for index in range(len(names))]
