"""Upsert rows into PostgreSQL with a keyed model, and with a hand-written COPY and MERGE.

python tests/bench/upsert.py [NEW_ROWS [STORED_ROWS [ROUNDS]]]

Half of the new rows have a stored key. Each run starts from a fresh copy of the database.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from timing import Command, header, row, side_by_side

from each_store import model
from servers import PostgresServer
from support import BIN, Project, etl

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
    keyed = model("facts", QUERY, "incremental", unique_key="id")
    project.compile(etl(keyed, connection=f"postgres:{work.dsn}"))
    project.write("by_hand.sql", BY_HAND)
    digests = []

    def reset():
        if admin.sql("SELECT 1 FROM pg_database WHERE datname = 'work'"):
            digests.extend(work.sql(DIGEST))
            admin.sql("DROP DATABASE work")
        admin.sql("CREATE DATABASE work TEMPLATE seed STRATEGY file_copy")

    psql = [
        server.programs / "psql",
        "-Xq",
        "-vON_ERROR_STOP=1",
        "-d",
        work.dsn,
        "-f",
        "by_hand.sql",
    ]
    commands = {
        "COPY and MERGE": Command(psql, project.root, reset),
        "A keyed model": Command([BIN / "etlx-exec", "plan.json"], project.root, reset),
    }
    costs = side_by_side(commands, rounds)
    assert {*digests} == {*work.sql(DIGEST)}, "the two leave different tables"
    return costs


def main(new="1000000", stored="5000000", rounds="3"):
    with tempfile.TemporaryDirectory() as here, tempfile.TemporaryDirectory() as there:
        server = PostgresServer(max(Path("/usr/lib/postgresql").glob("*/bin")), Path(there))
        server.start()
        try:
            costs = compare(server, Project(Path(here)), int(new), int(stored), int(rounds))
        finally:
            server.stop()
    header(f"{int(new):,} rows into {int(stored):,}", "Seconds", "Ratio", "MiB")
    for name, cost in costs.items():
        ratio = cost.seconds / costs["COPY and MERGE"].seconds
        row(name, f"{cost.seconds:.1f}", f"{ratio:.2f}", f"{cost.mebibytes:.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
