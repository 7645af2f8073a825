"""Upsert rows into PostgreSQL with a keyed model, and with a hand-written COPY and MERGE.

python tests/bench/upsert.py [NEW_ROWS [STORED_ROWS [ROUNDS]]]

Half of the new rows have a stored key. Each run starts from a fresh copy of the database.
"""

import os
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parent.parent))

import psutil
from timing import Command, header, measure, row

from servers import PostgresServer
from support import BIN, Project, etl, item

COLUMNS = "id bigint PRIMARY KEY, amount numeric(12, 2), note text, seen timestamp"
ROWS = (
    "SELECT n AS id, (n % 99991 * 0.01)::numeric(12, 2) AS amount, md5(n || '{salt}') AS note,"
    " timestamp '2025-01-01' + n * interval '1 second' AS seen FROM generate_series({range}) n"
)
QUERY = "FROM read_csv('new.csv', types = {amount: 'DECIMAL(12, 2)'})"
BY_HAND = """
BEGIN;
CREATE TEMP TABLE new (LIKE facts) ON COMMIT DROP;
\\copy new FROM 'new.csv' (FORMAT csv, HEADER)
ANALYZE new (id);
MERGE INTO facts USING new ON facts.id = new.id
WHEN MATCHED THEN UPDATE SET amount = new.amount, note = new.note, seen = new.seen
WHEN NOT MATCHED THEN INSERT VALUES (new.id, new.amount, new.note, new.seen);
COMMIT;
"""
DIGEST = "SELECT count(*), sum(hashtext(facts::text)) FROM facts"


def compare(server, project, new, stored, rounds):
    admin, seed, work = map(server.database, ("postgres", "seed", "work"))
    admin.sql("CREATE DATABASE seed")
    old_rows = ROWS.format(salt="old", range=f"1, {stored}")
    seed.sql(f"CREATE TABLE facts ({COLUMNS}); INSERT INTO facts {old_rows}")
    seed.sql("VACUUM ANALYZE facts")
    first = stored - new // 2
    new_rows = ROWS.format(salt="new", range=f"{first + 1}, {first + new}")
    seed.sql(f"\\copy ({new_rows}) TO '{project.root}/new.csv' (FORMAT csv, HEADER)")
    keyed = item("facts", query=QUERY, materialize="incremental", unique_key="id")
    project.write("pipeline.md", etl(keyed, connection=f"postgres:{work.dsn}"))
    project.command("etlxc", "compile", "--no-cache", "-o", "plan.json", check=True)
    project.write("by_hand.sql", BY_HAND)
    psql = [server.programs / "psql", "-Xq", "-vON_ERROR_STOP=1", "-fby_hand.sql", work.dsn]
    commands = {"COPY and MERGE": psql, "A keyed model": [BIN / "etlx-exec", "plan.json"]}
    costs, digests = defaultdict(list), set()
    for _ in range(rounds):
        for name, arguments in commands.items():
            admin.sql("CREATE DATABASE work TEMPLATE seed STRATEGY file_copy")
            before = processor_seconds(server)
            cost = measure(Command(arguments, project.root))
            used = processor_seconds(server) - before
            costs[name].append((cost.seconds, used, cost.mebibytes))
            digests.update(work.sql(DIGEST))
            admin.sql("DROP DATABASE work")
    assert len(digests) == 1, "the two leave different tables"
    return {name: [*map(median, zip(*runs, strict=True))] for name, runs in costs.items()}


def processor_seconds(server):
    """Of the commands that have ended, and of the server once its sessions have."""
    main = psutil.Process(int((server.folder / "data/postmaster.pid").read_text().split()[0]))
    for each in main.children():
        with suppress(psutil.NoSuchProcess):
            if " work " in " ".join(each.cmdline()):
                each.wait()
    return sum(os.times()[2:4]) + sum(
        sum(each.cpu_times()[:4]) for each in [main, *main.children()]
    )


def main(new="1000000", stored="5000000", rounds="3"):
    with tempfile.TemporaryDirectory() as here, tempfile.TemporaryDirectory() as there:
        server = PostgresServer(max(Path("/usr/lib/postgresql").glob("*/bin")), Path(there))
        server.start()
        try:
            costs = compare(server, Project(Path(here)), int(new), int(stored), int(rounds))
        finally:
            server.stop()
    header(f"{int(new):,} rows into {int(stored):,}", "Seconds", "CPU, with the server's", "MiB")
    for name, (*times, mebibytes) in costs.items():
        pairs = zip(times, costs["COPY and MERGE"], strict=False)
        row(name, *(f"{own:.1f} ({own / base:.2f}x)" for own, base in pairs), f"{mebibytes:.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
