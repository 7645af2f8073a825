"""An environment against a full build, and the data diff against one full join."""

import shutil
import subprocess

from timing import Command, header, measure, row, side_by_side
from workshop import remover

ROWS = 5_000_000
TABLE = """
SELECT range AS id, range % 1000 AS shop, 'item ' || range % 9973 AS item,
    DATE '2024-01-01' + (range % 365)::INT AS day, (range % 977 / 4)::DECIMAL(18, 2) AS price,
    range % 883 / 7 {} AS weight
FROM range({})"""
CHANGE = "+ (range % 100 = 0)::INT"
CONNECT = "import duckdb; c = duckdb.connect('tables.duckdb', read_only=True)\n"
BY_HAND = """
differs = [f"a.{n} IS DISTINCT FROM b.{n}" for n in ("shop", "item", "day", "price", "weight")]
counts = ["a.id IS NULL", "b.id IS NULL", " OR ".join(differs), *differs]
listed = ", ".join(f"count_if({each})" for each in counts)
assert c.sql(f"SELECT {listed} FROM old a FULL JOIN new b ON a.id = b.id").fetchone()[2] == 50_000
"""
OURS = """
from etlx_exec.engine.instance import CursorLink
from etlxc.diff.data.comparison import MEMORY_LIMIT, Comparison
c.execute(f"SET memory_limit = '{MEMORY_LIMIT}'; SET temp_directory = 'spill'")
comparison = Comparison(CursorLink(c), "old", "new")
counts = comparison.count(KEYS)
assert (comparison.rows[0], counts.changed + counts.added) == (5_000_000, 50_000)
"""


def _show(name, cost, base):
    ratio = f"{cost.cpu_seconds / base.cpu_seconds:.2f}"
    row(
        name,
        f"{cost.seconds:.2f} s",
        f"{cost.cpu_seconds:.2f} s",
        ratio,
        f"{cost.mebibytes:.0f} MiB",
    )


def _edit_last_model(folder, pattern):
    file = max(folder.rglob(pattern))
    file.write_text(file.read_text().replace("a.id AS id", "a.id + 1 AS id"))


def _megabytes(folder, pattern):
    return sum(file.stat().st_size for file in folder.glob(pattern) if file.is_file()) / 1e6


def time_environment(workshop, sqlmesh):
    header("200 models of 50,000 rows", "Wall", "CPU", "CPU / the full build's", "Memory")
    folder, etlxc = workshop.folder("environment"), workshop.bin / "etlxc"
    built = shutil.ignore_patterns(".etlx", "*.duckdb")
    sources = workshop.project("dataform", 200, 50_000)
    shutil.copytree(sources, folder, ignore=built, dirs_exist_ok=True)
    full = measure(Command([etlxc, "run"], folder))
    _show("`etlxc run`, a full build", full, full)
    workshop.compile(folder)
    (folder / "plan.json").rename(folder / "old.json")
    _edit_last_model(folder, "*.sqlx")
    workshop.compile(folder)
    runs = {
        "`etlxc run --env`": [etlxc, "run"],
        "`etlx-exec --env --changed-since`": [
            *(workshop.bin / "etlx-exec", "plan.json", "--changed-since", "old.json")
        ],
    }
    reset = remover(folder, ".etlx/envs")
    commands = {name: Command([*run, "--env", "dev"], folder, reset) for name, run in runs.items()}
    for name, cost in side_by_side(commands, 3).items():
        _show(name, cost, full)
    _show(
        "`etlxc diff --data`", measure(Command([etlxc, "diff", "old.json", "--data"], folder)), full
    )
    if sqlmesh:
        peer, quiet = workshop.project("sqlmesh", 200, 50_000), ("--auto-apply", "--no-prompts")
        _show(
            "`sqlmesh plan`, a full build", measure(Command([sqlmesh, "plan", *quiet], peer)), full
        )
        _edit_last_model(peer, "*.sql")
        _show("`sqlmesh plan dev`", measure(Command([sqlmesh, "plan", "dev", *quiet], peer)), full)
    sizes = _megabytes(folder, ".etlx/envs/**/*"), _megabytes(folder, "*.duckdb")
    print("\nThe environment takes {:.1f} MB, and the store {:.0f} MB.".format(*sizes))


def time_comparison(workshop, sqlmesh):
    header("Two tables of 5 million rows", "Wall", "CPU", "CPU / the join's", "Memory")
    folder, python = workshop.folder("comparison"), workshop.bin / "python"
    create = "; ".join(
        f"CREATE TABLE {name} AS {TABLE.format(change, ROWS)}"
        for name, change in (("old", ""), ("new", CHANGE))
    )
    build = "import duckdb, sys; duckdb.connect('tables.duckdb').execute(sys.argv[1])"
    subprocess.run([python, "-c", build, create], cwd=folder, check=True)
    commands = {
        "One full join, by hand": [python, "-c", CONNECT + BY_HAND],
        "By a key": [python, "-c", CONNECT + OURS.replace("KEYS", "[('id',)]")],
        "As multisets": [python, "-c", CONNECT + OURS.replace("KEYS", "[]")],
    }
    costs = side_by_side({name: Command(each, folder) for name, each in commands.items()}, 3)
    join = costs["One full join, by hand"]
    for name, cost in costs.items():
        _show(name, cost, join)
    if sqlmesh:
        (folder / "models").mkdir()
        (folder / "models/one.sql").write_text("MODEL (name bench.one); SELECT 1 AS one")
        (folder / "config.yaml").write_text(
            "gateways: {local: {connection: {type: duckdb, database: tables.duckdb}}}\n"
            "model_defaults: {dialect: duckdb}\ndisable_anonymized_analytics: true\n"
        )
        diff = [sqlmesh, "table_diff", "main.old:main.new", "-o", "id"]
        _show("`sqlmesh table_diff`", measure(Command(diff, folder)), join)
