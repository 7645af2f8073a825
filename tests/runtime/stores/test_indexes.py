"""DuckDB 1.5 would abort the process at the commit of each of these."""

from each_store import only
from runtime.stores.steps import run


@only("duckdb")
def test_a_step_replaces_an_index_of_a_file(store):
    store.sql("CREATE TABLE t AS SELECT 1 AS n", "CREATE INDEX i ON t(n)")
    run(store, "/* again */ drop index if exists main.i; CREATE INDEX i ON t(n)")
    run(store, "DROP INDEX i; CREATE UNIQUE INDEX i ON t(n)")
    assert store.sql("SELECT is_unique FROM duckdb_indexes()") == [(True,)]
    assert store.rows("t") == [(1,)]
