"""`etlx-exec` against the same SQL as one plain DuckDB script."""

import re

from timing import Command, header, row, side_by_side
from workshop import remover

PLAIN = """
import duckdb, sys
connection = duckdb.connect(sys.argv[1])
if "SQLITE" in sys.argv[2]:
    import duckdb_extension_sqlite_scanner as package, glob
    connection.load_extension(glob.glob(package.__path__[0] + "/*/*/*.duckdb_extension")[0])
connection.execute(sys.argv[2] + open("pipeline.sql").read())
"""
ATTACHES = {
    "DuckDB": "ATTACH 'warehouse.duckdb' AS DB; USE DB;",
    "SQLite": "ATTACH 'warehouse.db' AS DB (TYPE SQLITE); USE DB;",
}


def _survives_sqlite(sql):
    """Dates and decimals come back from SQLite as text, so both sides use numbers instead."""
    return sql.replace("DATE '2024-01-01'", "0").replace("DECIMAL(18,2)", "DOUBLE")


def _with_hooks(workshop, store):
    sources = (
        workshop.project("etlx", 200) / "pipeline.md",
        workshop.project("sql", 200) / "pipeline.sql",
    )
    document, script = (source.read_text() for source in sources)
    hooks = f"transform_before: {ATTACHES[store]}\ntransform_after: USE memory; DETACH DB\n"
    document = re.sub("(?m)^(?=transform_sql:)", hooks, document.replace("warehouse.duckdb", ""))
    folder = workshop.folder(store)
    for name, text in (("pipeline.md", document), ("pipeline.sql", script)):
        (folder / name).write_text(_survives_sqlite(text) if store == "SQLite" else text)
    return folder


def time_runs(workshop):
    header("Run", "Plain script", "etlx-exec", "Ratio")
    direct = ["warehouse.duckdb", ""]
    cases = {"200 models": (workshop.project("etlx", 200), workshop.project("sql", 200), direct, 7)}
    managed = workshop.project("dataform", 200)
    cases["200 managed models"] = managed, workshop.project("sql", 200), direct, 7
    for store, attach in ATTACHES.items():
        folder = _with_hooks(workshop, store)
        cases[f"200 models, each attaching {store}"] = folder, folder, [":memory:", attach], 7
    large = (workshop.project(form, 20, 5_000_000) for form in ("etlx", "sql"))
    cases["20 models of 5 million rows"] = *large, direct, 3
    for name, (ours, plain, arguments, rounds) in cases.items():
        workshop.compile(ours)
        commands = {
            "plain": Command(
                [workshop.bin / "python", "-c", PLAIN, *arguments],
                plain,
                remover(plain, "warehouse.*"),
            ),
            "ours": Command(
                [workshop.bin / "etlx-exec", "plan.json"],
                ours,
                remover(ours, "warehouse.*", ".etlx"),
            ),
        }
        floor, cost = side_by_side(commands, rounds).values()
        row(
            name,
            f"{floor.seconds:.2f} s",
            f"{cost.seconds:.2f} s",
            f"{cost.seconds / floor.seconds:.2f}",
        )


def time_start(workshop):
    header("Start", "Floor", "Ours", "Over the floor")
    folder = workshop.folder("one-node")
    (folder / "pipeline.md").write_text("# SCRIPTS\n## a\n```yaml\nscript_sql: SELECT 1\n```\n")
    workshop.compile(folder)
    cases = {
        "etlxc --help": "pass",
        "etlx-exec --help": "pass",
        "etlx-exec plan.json": "import duckdb; duckdb.connect().execute('SELECT 1')",
    }
    for call, code in cases.items():
        program, argument = call.split()
        commands = {
            "floor": Command([workshop.bin / "python", "-c", code], folder),
            "ours": Command([workshop.bin / program, argument], folder),
        }
        floor, cost = (each.seconds for each in side_by_side(commands, 15).values())
        row(f"`{call}`", f"{floor:.3f} s", f"{cost:.3f} s", f"{cost - floor:.3f} s")
