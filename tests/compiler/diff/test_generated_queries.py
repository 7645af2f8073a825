"""As test_against_duckdb.py, with one reader that uses more of DuckDB's SQL, run in memory."""

import os
import re
from random import Random

import duckdb
import pytest

from compiler.diff.compared import table
from compiler.diff.judge import judge
from compiler.passes.lineage.query_generator import CLASHING_ALIASES, TABLES, Generator
from etlxc.diff.compare import diff_plans
from support import etl

SEEDS = range(*map(int, os.environ.get("ETLX_DIFF_SEEDS", "0-4").split("-")))
QUERIES, EDITS = 6, 6
# DuckDB refuses many generated queries and edits, so each query has this many tries.
TRIES = 20
SOURCES = {
    name: f"SELECT i AS id, (i * {len(third)}) % 4 AS {second}, (i + 1) % 3 AS {third} "
    "FROM range(5) AS r(i)"
    for name, (_, second, third) in TABLES.items()
}
# The same tables, made with a star over an outside one, so the plan cannot list all their columns.
OPEN_SOURCES = {
    name: query.replace(" FROM range(5) AS r(i)", ", * EXCLUDE (i) FROM outside")
    for name, query in SOURCES.items()
}
# A pattern, and what one of its matches becomes. {new} is a name that may be in use.
SOURCE_EDITS = [
    (r"% \d", "% 2"),
    (r"% \d", "% 5"),
    (" FROM", ", 5 - i AS {new} FROM"),
    ("SELECT ", "SELECT i % 2 AS {new}, "),
]
READER_EDITS = [
    (r"SELECT (?!DISTINCT)", "SELECT 2 AS {new}, "),
    (r" FROM", ", id AS {new} FROM"),
    (r" FROM", ", max(1) AS {new} FROM"),
    (r"\b[1-3]\b", "2"),
    (r"\b[A-Za-z]\w*\b", None),
    (r"\b[a-z]\w*\.(?=\w)", ""),
]


def run(database, queries):
    statuses, tables = {}, {}
    for name, query in queries.items():
        try:
            database.execute(table(name, query))
            rows = database.execute(f"FROM {name}").fetchall()
            tables[name] = [column[0] for column in database.description], rows
        except duckdb.Error:
            statuses[f"S.{name}"] = "failed"
    return statuses, tables


def edit(queries, random):
    name = random.choice([*SOURCES, "m", "m", "m"])
    pattern, new = random.choice(READER_EDITS if name == "m" else SOURCE_EDITS)
    text = queries[name]
    match = random.choice([*re.finditer(pattern, text)] or [re.search("$", text)])
    new = match[0].swapcase() if new is None else new.format(new=random.choice(CLASHING_ALIASES))
    return name, queries | {name: text[: match.start()] + new + text[match.end() :]}


def plan_of(project, queries):
    statements = {name: table(name, query) for name, query in queries.items()}
    return project.compilation(etl(**statements)).plan


@pytest.mark.parametrize("sources", [SOURCES, OPEN_SOURCES], ids=["listed", "open"])
@pytest.mark.parametrize("seed", SEEDS)
def test_verdicts_hold_for_generated_readers(seed, sources, project):
    random, judged = Random(seed), 0
    with duckdb.connect(config={"threads": 1}) as database:
        database.execute("CREATE TABLE outside AS FROM range(5) AS r(i)")

        def names_of(query):
            return [row[0] for row in database.execute(f"DESCRIBE FROM ({query})").fetchall()]

        for _ in range(QUERIES * TRIES):
            if judged >= QUERIES * EDITS:
                break
            run(database, sources)
            try:
                queries = sources | {"m": Generator(random.random(), names_of).query()}
                failed, before = run(database, queries)
                old = None if failed else plan_of(project, queries)
            except duckdb.Error:
                continue
            for name, mutant in (edit(queries, random) for _ in range(EDITS if old else 0)):
                statuses, after = run(database, mutant)
                if f"S.{name}" in statuses or mutant == queries:
                    continue
                new = plan_of(project, mutant)
                diff = diff_plans(old, new)
                try:
                    judge(diff, (old, new), before, after, statuses)
                except AssertionError as error:
                    error.add_note(f"{queries['m']}\n{mutant[name]}\n{diff.class_} {diff.impacts}")
                    raise
                judged += 1
    assert judged >= QUERIES * EDITS, "the generator gives too few valid queries"
