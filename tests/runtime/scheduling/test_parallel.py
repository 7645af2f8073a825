"""A parallel run gives what a reader of the document expects."""

import random
import threading

import duckdb
import pytest

from etlx_exec.scheduling.dry_run import DryRunExecutor
from runtime.parts import statuses
from support import etl, item

TABLES = [f"t{number}" for number in range(4)]
ATTACH = {
    "x": "ATTACH 'x.duckdb' AS {}",
    "y": "ATTACH 'y.duckdb' AS {}",
    "s": "ATTACH 's.db' AS {} (TYPE SQLITE)",
}
# Each one's result depends on all that came before it, and on their order.
WRITES = [
    "CREATE OR REPLACE TABLE {target} AS SELECT (n * 31 + {k}) % 1009 AS n FROM {source}",
    "INSERT INTO {target} SELECT (sum(n) + {k}) % 1009 FROM {source}",
    "UPDATE {target} SET n = (n * 7 + (SELECT count(*) FROM {source})) % 1009",
    "DELETE FROM {target}; INSERT INTO {target} SELECT {k} + count(*) FROM {source}",
]


def random_steps(chance, stores):
    """Each step as an item, and as plain SQL in which every store goes by its own name."""
    for k in range(30):
        target, source = [(chance.choice(stores), chance.choice(TABLES)) for _ in range(2)]
        aliases = dict(zip(stores, chance.sample(["DB", "SRC", "other"], 3), strict=False))
        write = chance.choice(WRITES)
        before = [ATTACH[store].format(aliases[store]) for store in sorted({target[0], source[0]})]
        if chance.random() < 0.1:
            before.append("SET default_order = 'ASC'")
        names = [f"{aliases[store]}.{table}" for store, table in (target, source)]
        sql = write.format(target=names[0], source=names[1], k=k)
        plain = write.format(target=".".join(target), source=".".join(source), k=k)
        yield item(f"n{k}", load_before_sql=before, load_sql=sql), plain


@pytest.mark.parametrize(
    ("seed", "stores"),
    [(seed, "xy") for seed in range(3)]
    + [pytest.param(seed, "xs", marks=pytest.mark.extension) for seed in range(3, 5)],
)
def test_four_jobs_give_the_tables_of_a_run_from_top_to_bottom(project, sqlite, seed, stores):
    def query(store, sql):
        return sqlite(sql) if store == "s" else project.query(sql, f"{store}.duckdb")

    expected = duckdb.connect()
    for store in stores:
        expected.execute(f"ATTACH ':memory:' AS {store}")
        for number, table in enumerate(TABLES):
            for sql in ("CREATE TABLE {} (n BIGINT)", "INSERT INTO {} VALUES ({})"):
                expected.execute(sql.format(f"{store}.{table}", number))
                query(store, sql.format(table, number))
    items, script = zip(*random_steps(random.Random(seed), stores), strict=True)
    expected.execute(";".join(script))
    result = project.run(etl(*items, connection="duckdb:"), jobs=4)
    assert [node.message for node in result.nodes.values() if node.status != "ok"] == []
    for store in stores:
        for table in TABLES:
            right = expected.execute(f"FROM {store}.{table} ORDER BY n").fetchall()
            assert query(store, f"SELECT n FROM {table} ORDER BY n") == right


def test_independent_nodes_that_create_one_schema_all_succeed(project):
    create = "CREATE SCHEMA IF NOT EXISTS s{0}; CREATE TABLE s{0}.t{1} AS FROM range(20000)"
    nodes = {f"n{number}": create.format(number // 4, number) for number in range(24)}
    assert set(statuses(project.run(etl(**nodes), jobs=4)).values()) == {"ok"}


def test_jobs_steps_really_overlap(project):
    class Meeting(DryRunExecutor):
        everyone = threading.Barrier(3)

        def run(self, request, stop, checkpoint):
            self.everyone.wait(timeout=60)
            return super().run(request, stop, checkpoint)

    document = etl(**{name: f"CREATE TABLE {name} AS SELECT 1" for name in "abc"})
    assert project.run(document, jobs=3, executor=Meeting()).exit_status == 0


def test_steps_that_list_the_catalog_do_not_keep_others_from_their_files(project):
    def node(number, file, sql):
        attach = f"ATTACH '{file}.duckdb' AS {file}"
        return item(f"n{number}", load_before_sql=attach, load_sql=sql.format(file, number))

    slow = "SELECT count(*) FROM range(3000000) WHERE hash(range) = 1"
    lists = f"CREATE TABLE {{0}}.t{{1}} AS FROM duckdb_columns(); {slow}"
    nodes = [node(n, "xyz"[n % 3], lists) for n in range(18)]
    result = project.run(etl(*nodes, connection="duckdb:"), jobs=2)
    assert [each.message for each in result.nodes.values() if each.status != "ok"] == []
