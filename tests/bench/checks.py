"""Time ten assertions against ten separate queries, and a snapshot against dbt's.

python tests/bench/checks.py DBT [ROWS [ROUNDS]]

DBT is the path of a `dbt` that has dbt-duckdb. Before the timed snapshot, 1% of the rows change.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from timing import Command, header, measure, row, side_by_side

from support import BIN, Project, etl, item, section

TABLES = """
CREATE TABLE customers AS SELECT range AS id FROM range(100000);
CREATE TABLE orders AS SELECT
  range AS id, (hash(range) % 100000)::BIGINT AS customer_id,
  ['placed', 'shipped', 'returned'][(1 + hash(range, 1) % 3)::INT] AS status,
  ['web', 'shop'][(1 + hash(range, 2) % 2)::INT] AS channel,
  (hash(range, 3) % 99991 * 0.01)::DECIMAL(12, 2) AS amount, md5(range::VARCHAR) AS note,
  TIMESTAMP '2025-01-01' + INTERVAL (range) SECONDS AS updated
FROM range({rows})"""
CHANGE = (
    "UPDATE orders SET amount = amount + 1, updated = updated + INTERVAL 1 YEAR"
    " WHERE hash(id, 4) % 100 = 0"
)
NON_NULL = ["id", "customer_id", "status", "amount"]
ACCEPTED = {"status": ["placed", "shipped", "returned"], "channel": ["web", "shop"]}
CONDITIONS = ["amount >= 0 OR status = 'returned'", "updated < '2030-01-01' OR amount = 0"]
ASSERTIONS = {
    "unique_key": "id",
    "non_null": NON_NULL,
    "accepted_values": ACCEPTED,
    "relationships": {"customer_id": "customers.id"},
    "row_conditions": CONDITIONS,
}
QUERIES = [
    "SELECT id FROM orders GROUP BY id HAVING count(*) > 1",
    *(f"FROM orders WHERE {name} IS NULL" for name in NON_NULL),
    *(f"FROM orders WHERE {name} NOT IN {tuple(values)}" for name, values in ACCEPTED.items()),
    "FROM orders ANTI JOIN customers ON customer_id = customers.id WHERE customer_id IS NOT NULL",
    *(f"FROM orders WHERE NOT ({condition})" for condition in CONDITIONS),
]
SCRIPT = """\
import duckdb
store = duckdb.connect("w.duckdb", read_only=True)
for query in {queries!r}:
    assert store.execute(f"SELECT count(*) FROM ({{query}})").fetchall() == [(0,)]
"""
STRATEGIES = {
    "All columns": ({}, {"strategy": "check", "check_cols": "all"}),
    "By `updated_at`": (
        {"updated_at": "updated"},
        {"strategy": "timestamp", "updated_at": "updated"},
    ),
}
STORE = "duckdb:w.duckdb"


def show(title, costs):
    header(title, "Seconds", "CPU seconds", "MiB")
    ours = next(iter(costs.values()))
    for name, cost in costs.items():
        pairs = (cost.seconds, ours.seconds), (cost.cpu_seconds, ours.cpu_seconds)
        row(
            name,
            *(f"{own:.2f} ({own / base:.2f}x)" for own, base in pairs),
            f"{cost.mebibytes:.0f}",
        )


def compiled(project, name, text):
    project.compile(text)
    (project.root / "plan.json").rename(project.root / name)
    return Command([BIN / "etlx-exec", name], project.root)


def time_assertions(project, rounds):
    sources = [item("orders", assertions=ASSERTIONS), item("customers", open=True)]
    rules = [item(f"r{n}", bad_rows=query) for n, query in enumerate(QUERIES)]
    script = [sys.executable, "-c", SCRIPT.format(queries=QUERIES)]
    commands = {
        "`assertions`": compiled(project, "a.json", section("SOURCES", *sources, connection=STORE)),
        "Ten rules": compiled(project, "b.json", section("QUALITY", *rules, connection=STORE)),
        "Ten queries in a plain script": Command(script, project.root),
    }
    show("Ten assertions", side_by_side(commands, rounds))


def time_snapshot(project, dbt, strategy, rounds):
    own, theirs = STRATEGIES[strategy]
    keys = {"materialize": "snapshot", "query": "FROM orders", "unique_key": "id"} | own
    project.write("pipeline.md", etl(item("history", **keys)))
    config = {"unique_key": "id", "hard_deletes": "invalidate"} | theirs
    output = {"type": "duckdb", "path": "w.duckdb"}
    for name, content in {
        "dbt_project.yml": {"name": "bench", "profile": "bench"},
        "profiles.yml": {"bench": {"target": "dev", "outputs": {"dev": output}}},
        "models/sources.yml": {"sources": [{"name": "main", "tables": [{"name": "orders"}]}]},
        "snapshots/history.yml": {
            "snapshots": [
                {"name": "history", "relation": "source('main', 'orders')", "config": config}
            ]
        },
    }.items():
        project.write(name, json.dumps(content))

    def restore(name):
        return lambda: shutil.copy(project.root / name, project.root / "w.duckdb")

    runs = {"etlxc": [BIN / "etlxc", "run", "pipeline.md"], "dbt": [dbt, "snapshot"]}
    costs, counts = {}, set()
    for name, arguments in runs.items():
        measure(Command(arguments, project.root, restore("loaded")))
        project.query(CHANGE)
        shutil.copy(project.root / "w.duckdb", project.root / "changed")
        costs |= side_by_side({name: Command(arguments, project.root, restore("changed"))}, rounds)
        counts.update(project.query("SELECT count(*), sum(amount) FROM history"))
    assert len(counts) == 1, "the two leave different tables"
    show(f"A snapshot. {strategy}", costs)


def main(dbt, rows="5000000", rounds="3"):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        project.query(TABLES.format(rows=int(rows)))
        shutil.copy(project.root / "w.duckdb", project.root / "loaded")
        time_assertions(project, int(rounds) + 4)
        for strategy in STRATEGIES:
            time_snapshot(project, dbt, strategy, int(rounds))


if __name__ == "__main__":
    main(*sys.argv[1:])
