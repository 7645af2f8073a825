"""Time the console's first page of a huge table, and watch its memory during a huge download.

python tests/bench/console_data.py [ROWS [GIGABYTES]]
"""

import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import duckdb
import psutil
from timing import header, row

ROUNDS = 5
STORES = {"DuckDB": "duckdb:w.duckdb", "SQLite": "sqlite:w.db"}
ITEM = "## {}\n\n```yaml\nconnection: '{}'\nload_sql: {}\n```\n\n"
ROWS = "SELECT n AS id, n % 1000 AS shop, 'note ' || (n % 97) AS note, n / 7.0 AS amount FROM {}"


def write_project(folder, rows, gigabytes):
    """The tables and the file are made directly, as an earlier run would have left them."""
    sizes = {"small": 50, "big": rows}
    items = [
        ITEM.format(f"{name}_{kind}", store, f"CREATE TABLE {name} AS SELECT 1")
        for kind, store in STORES.items()
        for name in sizes
    ]
    items.append(ITEM.format("export", STORES["DuckDB"], "COPY big TO 'big.csv'"))
    (folder / "pipeline.md").write_text("# S\n\n```yaml\nruns_as: ETL\n```\n\n" + "".join(items))
    with (
        duckdb.connect(folder / "w.duckdb") as duck,
        closing(sqlite3.connect(folder / "w.db")) as lite,
    ):
        for name, size in sizes.items():
            create = f"CREATE TABLE {name} AS "
            duck.execute(create + ROWS.format(f"range({size}) t(n)"))
            lite.execute(f"CREATE TABLE {name} (id BIGINT, shop BIGINT, note TEXT, amount DOUBLE)")
            numbers = f"WITH t(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM t LIMIT {size})"
            lite.execute(f"{numbers} INSERT INTO {name} {ROWS.format('t')}")
        lite.commit()
    with (folder / "big.csv").open("wb") as file:
        file.writelines(b"123456789\n" * 100_000 for _ in range(round(gigabytes * 1000)))


def main(rows=50e6, gigabytes=1):
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "project")).mkdir()
        write_project(folder, int(rows), gigabytes)
        program = Path(sys.executable).with_name("etlx-console")
        command = [program, "--port=0", f"--data={scratch}/data"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as console:
            try:
                address, token = console.stdout.readline().strip().split("/?token=")

                def ask(path, form=None, **query):
                    url, headers = (
                        f"{address}{path}?{urlencode(query)}",
                        {"Authorization": f"Bearer {token}"},
                    )
                    return urlopen(Request(url, form and urlencode(form).encode(), headers))

                ask("/pipelines/new", {"name": "big", "from": "folder", "folder": folder}).close()
                time_pages(ask, int(rows))
                watch_download(ask, psutil.Process(console.pid))
            finally:
                console.terminate()


def time_pages(ask, rows):
    header("Store", "50 rows", f"{rows:,} rows", "Ratio")
    for kind, store in STORES.items():

        def seconds(name, store=store):
            start = time.perf_counter()
            with ask("/pipelines/1/rows", dataset=f"{store}#main.{name}") as page:
                assert b"note 0" in page.read()
            return time.perf_counter() - start

        times = [(seconds("small"), seconds("big")) for _ in range(ROUNDS)]
        small, big = map(statistics.median, zip(*times, strict=True))
        row(kind, f"{small:.2f} s", f"{big:.2f} s", f"{big / small:.2f}")


def watch_download(ask, console):
    before = peak = console.memory_info().rss
    size, start = 0, time.perf_counter()
    with ask("/pipelines/1/download", dataset="file:big.csv", name="big.csv") as download:
        while chunk := download.read(2**22):
            size += len(chunk)
            peak = max(peak, console.memory_info().rss)
    seconds = time.perf_counter() - start
    header("Download", "Time", "The console's memory before", "At its peak")
    row(f"{size:,} bytes", f"{seconds:.1f} s", *(f"{n / 2**20:.0f} MiB" for n in (before, peak)))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
