"""Copy rows from SQLite to PostgreSQL and back with `db_2_db`, and compare every value.

python tests/bench/row_copy.py [ROWS [MEMORY_LIMIT]]
"""

import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from runtime.delivery.parts import action, actions
from servers import PostgresServer
from support import BIN, Project

IN_SQLITE = "id INTEGER, long NUMERIC, real REAL, money TEXT, note TEXT, bytes BLOB, at DATETIME"
IN_POSTGRES = "id bigint, long numeric, real float8, money numeric(30, 4), note text, bytes bytea"


def made_up_rows(count):
    draw = random.Random(1)
    for id in range(count):
        yield (
            id,
            draw.getrandbits(62),
            draw.random() * 10.0 ** draw.randint(-300, 300),
            f"{draw.getrandbits(80)}.{draw.randrange(10_000):04}",
            None if id % 7 == 0 else f"né'\\\t{draw.getrandbits(64):x}",
            draw.randbytes(id % 16),
            f"2020-01-{id % 28 + 1:02} 03:04:05.{draw.randrange(100_000):05}1",
        )


def copy(project, source, target, limit, dsn):
    sides = {
        "source": {"conn": source, "sql": "FROM rows"},
        "target": {"conn": target, "sql": "INSERT INTO rows (:columns) VALUES"},
    }
    project.compile(actions(action("db_2_db", **sides)))
    command = [BIN / "etlx-exec", "plan.json", *(["--memory-limit", limit] if limit else [])]
    began = time.perf_counter()
    process = subprocess.Popen(command, cwd=project.root, env=os.environ | {"PG": dsn})
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    seconds, processor = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    print(f"to {target}: {seconds:.1f} s, {processor:.1f} s of CPU, {usage.ru_maxrss // 1024} MB")


def differences(project, postgres, count, limit):
    """How many rows came back changed."""
    with closing(sqlite3.connect(project.root / "a.db")) as database, database:
        database.execute(f"CREATE TABLE rows ({IN_SQLITE})")
        database.executemany("INSERT INTO rows VALUES (?,?,?,?,?,?,?)", made_up_rows(count))
    with closing(sqlite3.connect(project.root / "b.db")) as database:
        database.execute(f"CREATE TABLE rows ({IN_SQLITE.replace('NUMERIC', 'INTEGER')})")
    postgres.sql(f"CREATE TABLE rows ({IN_POSTGRES}, at timestamp)")
    copy(project, "sqlite3:a.db", "postgres:@ENV.PG", limit, postgres.dsn)
    copy(project, "postgres:@ENV.PG", "sqlite3:b.db", limit, postgres.dsn)
    with closing(sqlite3.connect(project.root / "b.db")) as database:
        back = database.execute("SELECT * FROM rows ORDER BY id")
        return sum(one != other for one, other in zip(made_up_rows(count), back, strict=True))


def main(count="1000000", limit=""):
    with tempfile.TemporaryDirectory() as here, tempfile.TemporaryDirectory() as there:
        server = PostgresServer(max(Path("/usr/lib/postgresql").glob("*/bin")), Path(there))
        server.start()
        try:
            changed = differences(
                Project(Path(here)), server.database("postgres"), int(count), limit
            )
        finally:
            server.stop()
    print(f"{changed} of {count} rows differ")


if __name__ == "__main__":
    main(*sys.argv[1:])
