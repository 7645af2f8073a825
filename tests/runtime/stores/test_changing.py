"""Hand-written UPDATE, DELETE and MERGE leave the rows that they would leave in a DuckDB table."""

import re

import duckdb
import pytest

from each_store import only
from runtime.stores.steps import generated, refusal, run

COLUMNS = "id INT, part INT, name VARCHAR(20), n INT"
ROWS = "(1, 1, 'a', 10), (2, 1, 'A', NULL), (3, 2, 'b', 30), (4, 2, NULL, 40), (5, 2, 'a ', 50)"
SOURCE = "(VALUES (1, 1, 'x', 7), (4, 2, 'y', 8), (9, 1, 'z', 9)) AS s(id, part, name, n)"
PARTITIONS = [f"CREATE TABLE {{t}}_{n} PARTITION OF {{t}} FOR VALUES IN ({n})" for n in (1, 2)]
KEYED = f"CREATE TABLE {{t}} ({COLUMNS}, PRIMARY KEY (id, part))"
LAYOUTS = {
    "partitioned": [f"{KEYED} PARTITION BY LIST (part)", *PARTITIONS],
    "keyed": [KEYED],
    "plain": [f"CREATE TABLE {{t}} ({COLUMNS})"],
}
CHANGES = [
    "DELETE FROM {t} WHERE id = 1",
    "DELETE FROM {t} WHERE name = 'a'",
    "DELETE FROM {t} WHERE false",
    "DELETE FROM {t}",
    "TRUNCATE {t}",
    f"DELETE FROM {{t}} AS x USING {SOURCE} WHERE x.id = s.id",
    "WITH low AS (SELECT min(n) AS n FROM {t}) DELETE FROM {t} WHERE n IN (FROM low) -- one\n",
    "UPDATE {t} SET name = 'changed' WHERE id = 2",
    "UPDATE {t} SET name = name || '''\\', n = id, id = id + 10",
    "UPDATE {t} SET part = 3 - part WHERE n IS DISTINCT FROM 10",
    "UPDATE {t} x SET (name, n) = (NULL, CASE WHEN n > 30 THEN 1 ELSE 0 END) WHERE x.id IN (3, 4)",
    f"UPDATE {{t}} SET n = {{t}}.n + s.n FROM {SOURCE} WHERE {{t}}.id = s.id",
    "UPDATE {t} SET n = (SELECT max(n) FROM {t}) WHERE id = 1",
]
MERGE = f"MERGE INTO {{t}} AS x USING {SOURCE}"
UPSERT = "INSERT INTO {t} VALUES (1, 1, 'x', 7), (9, 2, 'z', 9)"
MERGES = [
    f"{MERGE} USING (id) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
    f"{MERGE} ON x.id = s.id WHEN MATCHED THEN UPDATE BY NAME WHEN NOT MATCHED THEN INSERT *",
    f"{MERGE} ON x.id = s.id WHEN MATCHED AND x.n > 10 THEN DELETE"
    " WHEN MATCHED THEN UPDATE SET n = CASE WHEN s.n > 0 THEN x.n + s.n END"
    " WHEN NOT MATCHED THEN INSERT (id, part, n) VALUES (id, part, DEFAULT)"
    " WHEN NOT MATCHED BY SOURCE AND n > 30 THEN DO NOTHING"
    " WHEN NOT MATCHED BY SOURCE THEN UPDATE SET name = 'gone'",
    f"{UPSERT} ON CONFLICT DO NOTHING",
    f"{UPSERT} ON CONFLICT (id, part) DO UPDATE SET n = n + excluded.n WHERE name = 'a'",
    UPSERT.replace("INSERT", "INSERT OR REPLACE"),
    f"INSERT OR IGNORE INTO {{t}} FROM {SOURCE} UNION ALL FROM {SOURCE}",
]


def compare_with_duckdb(store, layout, statements):
    """Each statement runs on a table of its own."""
    names = [f"t{number}" for number in range(len(statements))]
    filling = f"INSERT INTO {{t}} VALUES {ROWS}"
    store.sql(*(sql.format(t=name) for name in names for sql in (*LAYOUTS[layout], filling)))
    script = [sql.format(t=name) for sql, name in zip(statements, names, strict=True)]
    run(store, ";\n".join(script))
    with duckdb.connect() as oracle:
        for name, sql in zip(names, script, strict=True):
            oracle.execute(f"{KEYED}; {filling}".format(t=name)).execute(sql)
            expected = oracle.execute(f"FROM {name} ORDER BY id").fetchall()
            assert store.sql(f"SELECT * FROM {name} ORDER BY id") == expected, sql


@only("postgres")
def test_on_a_partitioned_table(store):
    compare_with_duckdb(store, "partitioned", CHANGES + MERGES)


@only("mariadb", "sqlite")
@pytest.mark.parametrize("layout", ["keyed", "plain"])
def test_on_a_table_with_a_key_or_none(store, layout):
    compare_with_duckdb(store, layout, CHANGES)


@only("ducklake")
def test_in_a_lake(store):
    compare_with_duckdb(store, "plain", CHANGES[5:] + MERGES[:2])


@only("postgres")
def test_generated_sql_spares_a_child_table_and_counts_its_rows(store):
    store.sql(
        "CREATE TABLE t (id int)",
        "CREATE TABLE child () INHERITS (t)",
        "INSERT INTO t VALUES (1), (3); INSERT INTO child VALUES (2), (4)",
    )
    run(store, **generated("DELETE FROM t WHERE id = 1"))
    assert run(store, "UPDATE t SET id = 40 WHERE id = 4").rows == 1
    assert store.rows("t") == [(2,), (3,), (40,)]


@only("postgres", "mariadb", "sqlite")
def test_a_neighbouring_key_is_spared(store):
    type = "NUMERIC" if store.kind != "mariadb" else "DECIMAL(50,0)"
    store.sql(
        f"CREATE TABLE t (k {type} PRIMARY KEY, v INT)",
        "INSERT INTO t VALUES (9007199254740992, 0), (9007199254740993, 0)",
    )
    run(store, "UPDATE t SET v = 1 WHERE k + 0 = 9007199254740993; DELETE FROM t WHERE k % 2 = 0")
    assert store.rows("t") == [(9007199254740993, 1)]


@only("sqlite")
@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ("(id INT, RowId INT)", "has a column named rowid"),
        ("(id INT PRIMARY KEY, other INT) WITHOUT ROWID", "WITHOUT ROWID"),
    ],
)
def test_a_sqlite_table_without_an_address_is_refused(store, definition, cause):
    store.sql(f"CREATE TABLE t {definition}", "INSERT INTO t VALUES (1, 7), (2, 7), (3, NULL)")
    assert cause in refusal(store, "DELETE FROM t WHERE id = 1")
    run(store, "FROM sqlite_query('sqlite_w', 'DELETE FROM t WHERE id = 1 RETURNING 1')")
    assert store.rows("t") == [(2, 7), (3, None)]
    assert run(store, "DELETE FROM t").rows == 2
    assert store.rows("t") == []


@only("sqlite")
def test_a_key_named_rowid_is_the_address(store):
    store.sql("CREATE TABLE t (rowid INTEGER PRIMARY KEY)", "INSERT INTO t VALUES (5), (6)")
    run(store, "DELETE FROM t WHERE rowid = 5")
    assert store.rows("t") == [(6,)]


@only("postgres", "mariadb", "sqlite")
def test_a_later_failure_undoes_the_changes(store):
    store.sql(f"CREATE TABLE t ({COLUMNS})", f"INSERT INTO t VALUES {ROWS}")
    before = store.rows("t")
    changes = "UPDATE t SET n = 0; DELETE FROM t WHERE id = 1; DELETE FROM t"
    assert "late" in refusal(store, f"{changes}; SELECT error('late')")
    assert store.rows("t") == before


@only("postgres", "mariadb", "sqlite")
def test_a_read_only_store_is_not_changed(store):
    store.sql("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)")
    kind, _, location = store.connection.partition(":")
    attach = f"ATTACH '{location}' AS db (TYPE {kind.rstrip('3')}, READ_ONLY)"
    for sql in ("DELETE FROM t", "UPDATE t SET id = 2"):
        assert re.search("(?i)read.only", refusal(store, sql, connection=attach))
    assert store.rows("t") == [(1,)]


@only("postgres")
def test_a_merge_that_matches_a_row_twice_is_refused(store):
    store.sql("CREATE TABLE t AS SELECT 1 AS id, 0 AS n")
    merge = (
        "MERGE INTO t USING (VALUES (1, 5), (1, 6)) s(id, n) USING (id) WHEN MATCHED THEN UPDATE"
    )
    assert "several rows" in refusal(store, merge)
