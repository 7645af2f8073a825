"""What a node costs on a Dask cluster, and whether killing workers costs rows.

python tests/bench/many_machines.py overhead [--nodes 200]
python tests/bench/many_machines.py kills [--nodes 60]
"""

import argparse
import logging
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from moto.server import ThreadedMotoServer

from runtime.cluster.dask_cluster import Cluster
from servers import Bucket, PostgresServer
from support import BIN, Project, etl, item

REPEATS = 5
ROWS = 20_000
LAKE = "ATTACH 'ducklake:postgres:@ENV.PG' AS lake (DATA_PATH 's3://lake/')"


def start_services(stack, root):
    """PostgreSQL, moto and two workers. Returns the cluster, and SQL that reaches the bucket."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    postgres = PostgresServer(max(Path("/usr/lib/postgresql").glob("*/bin")), folder)
    postgres.start()
    stack.callback(postgres.stop)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    s3 = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    s3.start()
    stack.callback(s3.stop)
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    os.environ["ETLX_EXTENSION_REPOSITORY"] = str(root)
    os.environ["PG"] = postgres.database("postgres").dsn
    bucket = Bucket(s3.get_host_and_port()[1], "lake")
    bucket.client.create_bucket(Bucket=bucket.name)
    cluster = stack.enter_context(closing(Cluster(root / "cluster")))
    cluster.add_workers(2)
    return cluster, bucket.create_secret


def seconds(project, *options):
    began = time.perf_counter()
    done = project.command("etlx-exec", "plan.json", "--jobs", "1", *options)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - began


def overhead(project, cluster, secret, nodes):
    """A node's cost is the slope between a run of one node and a run of many, one at a time."""
    create = "CREATE OR REPLACE TABLE t AS FROM range(100)"
    cases = {
        "SELECT 1": (nodes, "duckdb:", {"load_sql": "SELECT 1"}),
        "PostgreSQL": (nodes // 2, "postgres:@ENV.PG", {"load_sql": create}),
        "DuckLake on S3": (nodes // 10, LAKE, {"load_sql": create, "load_before_sql": secret}),
    }
    print(f"{'':16}{'local ms':>10}{'cluster ms':>12}{'added ms':>10}{'added to start, s':>19}")
    for name, (count, connection, keys) in cases.items():
        medians = {}
        for size in (1, count + 1):
            items = [item(f"n{n}", **keys) for n in range(size)]
            project.compile(etl(*items, connection=connection))
            remote = ("--cluster", cluster.address)
            pairs = [(seconds(project), seconds(project, *remote)) for _ in range(REPEATS)]
            medians[size] = [statistics.median(times) for times in zip(*pairs, strict=True)]
        one, many = medians.values()
        local, far = ((many[n] - one[n]) / count * 1000 for n in range(2))
        print(f"{name:16}{local:10.1f}{far:12.1f}{far - local:10.1f}{one[1] - one[0]:19.2f}")


def kills(project, cluster, secret, nodes):
    """Half of the nodes replace a table on DuckLake and half append to one, as workers die."""
    rng = random.Random(1)

    def on_lake(name, sql):
        return item(name, load_before_sql=secret, load_sql=sql)

    def counts(tables):
        probe = Project(project.root / "probe")
        parts = (f"SELECT '{t}', count(*), count(DISTINCT n) FROM {t}" for t in tables)
        copy = f"COPY ({' UNION ALL '.join(parts)}) TO 'counts.parquet'"
        assert probe.run(etl(on_lake("count", copy), connection=LAKE)).exit_status == 0
        found = probe.query(f"FROM '{probe.root}/counts.parquet'")
        return {table: (rows, distinct) for table, rows, distinct in found}

    items = []
    for n in range(nodes // 2):
        rows = f"SELECT range AS n FROM range({n * ROWS}, {(n + 1) * ROWS})"
        items += [
            on_lake(f"make{n}", f"CREATE OR REPLACE TABLE t{n} AS {rows}"),
            on_lake(f"t{n}", f"INSERT INTO t{n} SELECT -1 - n FROM t{n}"),
        ]
    project.compile(etl(*items, connection=LAKE))
    call = [BIN / "etlx-exec", "plan.json", "--cluster", cluster.address]
    killed, repeated, doubts, options = 0, 0, [], []
    while True:
        with tempfile.TemporaryFile("w+") as log:
            run = subprocess.Popen([*call, *options], cwd=project.root, stderr=log)
            while time.sleep(rng.uniform(0.5, 2.5)) or run.poll() is None:
                cluster.remove(rng.choice(cluster.workers))
                cluster.add_workers()
                killed += 1
            log.seek(0)
            repeated += log.read().count("repeated, because")
        if run.returncode == 0:
            break
        # Play the person who looks at the data before deciding.
        refusal = project.command("etlx-exec", "plan.json", "--resume", "--dry-run").stderr
        named = [line.split(",")[0].strip() for line in refusal.splitlines() if ", step " in line]
        options = ["--resume"]
        for node in named:
            [(rows, _)] = counts([node.removeprefix("S.")]).values()
            doubts.append(rows > ROWS)
            options += ["--assume-done" if doubts[-1] else "--repeat", node]
    found = counts(f"t{n}" for n in range(nodes // 2))
    wrong = [table for table, numbers in found.items() if numbers != (2 * ROWS, 2 * ROWS)]
    print(f"{killed} workers killed; {repeated} steps repeated; {len(doubts)} in doubt, ", end="")
    print(f"of which {sum(doubts)} had committed; {len(wrong)} of {len(found)} tables wrong")
    sys.exit(bool(wrong))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("overhead", "kills"))
    parser.add_argument("--nodes", type=int)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        root = Path(tempfile.mkdtemp())
        stack.callback(shutil.rmtree, root)
        stack.callback(
            lambda: print("load averages: {:.1f} {:.1f} {:.1f}".format(*os.getloadavg()))
        )
        cluster, secret = start_services(stack, root)
        measure, usual = {"overhead": (overhead, 200), "kills": (kills, 60)}[arguments.what]
        measure(Project(root / "project"), cluster, secret, arguments.nodes or usual)


if __name__ == "__main__":
    main()
