"""What a model's own SQL does to its table works on every run."""

import pytest

from each_store import only

POSTGRES = """
CREATE UNIQUE INDEX by_id ON public.m (id); CREATE INDEX ON m (id);
ALTER TABLE m ADD COLUMN n serial PRIMARY KEY, ADD CONSTRAINT positive CHECK (id > 0);
ALTER TABLE m ADD CHECK (id < 9), ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY mine ON m USING (id > 1);
CREATE TRIGGER same BEFORE UPDATE ON m FOR EACH ROW
  EXECUTE FUNCTION suppress_redundant_updates_trigger()"""


@only("duckdb", "sqlite", "postgres")
def test_an_after_hook_may_create_an_index(store):
    for value in (1, 2):
        store.build(f"SELECT {value} AS id", "table", after_sql="CREATE INDEX by_id ON m (id)")
    assert store.rows() == [(2,)]


@only("duckdb")
def test_post_operations_may_add_a_column_with_a_default(store):
    for value in (1, 2):
        add = "ALTER TABLE m ADD COLUMN n INT DEFAULT 7"
        store.build(f"SELECT {value} AS id", "table", post_operations=add)
    assert store.rows() == [(2, 7)]


@only("postgres")
@pytest.mark.parametrize("key", ["post_operations", "after_sql"])
def test_a_server_may_be_told_to_attach_things(store, key):
    keys = {key: f"CALL postgres_execute(current_database(), '{POSTGRES}')".replace("\n", " ")}
    store.build("SELECT 1 AS id", "table", **keys)
    store.sql("CREATE INDEX theirs ON m (id)", "CREATE POLICY theirs ON m USING (id = 0)")
    for value in (2, 3):
        store.build(f"SELECT {value} AS id", "table", **keys)
    assert store.rows() == [(3, 1)]
    assert store.rows("(SELECT polname FROM pg_policy) AS p") == [("mine",), ("theirs",)]
    indexes = store.rows("(SELECT indexname FROM pg_indexes WHERE tablename = 'm') AS i")
    assert [name for (name,) in indexes] == ["by_id", "m_id_idx", "m_id_idx1", "m_pkey", "theirs"]


@only("mariadb")
def test_a_table_is_swapped_in_only_after_its_post_operations_and_checks(store):
    store.build("SELECT 1 AS id", "table")
    store.sql("CREATE TABLE seen (id INT)", "CREATE VIEW others_see AS SELECT id FROM m")
    # MyISAM keeps what a failed build noted: the rows that had the table's name at that moment.
    store.sql("ALTER TABLE seen ENGINE = MyISAM")
    store.sql("CREATE PROCEDURE look() INSERT INTO seen SELECT id FROM m")
    keys = {
        "post_operations": [
            "CALL mysql_execute(current_database(), 'ALTER TABLE `m` ADD PRIMARY KEY (id)')",
            "DELETE FROM m WHERE m.id = 9",
            "CALL mysql_execute(current_database(), 'CALL look()')",
        ],
        "assertions": {"row_conditions": ["id BETWEEN 1 AND 8"]},
    }
    assert "-7" in store.attempt("SELECT -7 AS id", "table", **keys)
    assert store.rows() == store.rows("seen") == [(1,)]
    store.build("SELECT unnest([2, 9]) AS id", "table", **keys)
    assert store.rows() == [(2,)]
    stale = "INSERT INTO seen FROM others_see"
    assert "others_see" in store.attempt("SELECT 3 AS id, 4 AS w", "table", post_operations=stale)
    keys = {"post_operations": "CREATE TEMP VIEW mine AS FROM m; INSERT INTO seen FROM mine"}
    assert "copy" in store.attempt("SELECT 3 AS id, 4 AS w", "table", **keys)
    keys = {"before_sql": "CREATE TEMP VIEW mine AS FROM m"}
    keys["post_operations"] = "INSERT INTO seen FROM mine"
    assert "view mine" in store.attempt("SELECT 3 AS id, 4 AS w", "table", **keys)
