"""A rebuild keeps what others have attached to a model, or fails before it changes anything."""

import itertools

from each_store import every_store, model, only

_roles = itertools.count()
INDEXES = {
    "duckdb": "SELECT index_name FROM duckdb_indexes()",
    "sqlite": "SELECT name FROM sqlite_master WHERE type = 'index'",
    "postgres": "SELECT indexname FROM pg_indexes WHERE tablename = 'm'",
    "mariadb": "SELECT index_name FROM information_schema.statistics"
    " WHERE table_schema = database()",
}
COMMENTS = {
    "duckdb": "SELECT comment FROM duckdb_columns() WHERE table_name = 'm' AND column_name = 'v'",
    "postgres": "SELECT col_description(attrelid, attnum) FROM pg_attribute"
    " WHERE attrelid = 'm'::regclass AND attname = 'v'",
    "mariadb": "SELECT column_comment FROM information_schema.columns"
    " WHERE table_schema = database() AND column_name = 'v'",
}
COMMENTS["ducklake"] = COMMENTS["duckdb"]


@only(*INDEXES)
def test_an_index_stays(store):
    store.build("SELECT 1 AS id, 2 AS gone", "table")
    store.sql("CREATE UNIQUE INDEX by_id ON m (id)")
    store.build("SELECT 2 AS id, 'x' AS new", "table")
    for query, kind in [
        ("SELECT 3 AS id FROM range(2)", "table"),
        ("SELECT 3 AS other", "table"),
        ("SELECT 3 AS id", "view"),
    ]:
        assert store.attempt(query, kind)
    assert (store.rows(), store.sql(INDEXES[store.kind])) == ([(2, "x")], [("by_id",)])


@only("duckdb", "sqlite", "postgres")
def test_a_model_may_create_its_own_index_on_every_run(store):
    for value in (1, 2):
        store.build(
            f"SELECT {value} AS id", "table", post_operations="CREATE INDEX by_id ON m (id)"
        )
    assert (store.rows(), store.sql(INDEXES[store.kind])) == ([(2,)], [("by_id",)])


@only("duckdb")
def test_a_model_may_add_its_own_primary_key_on_every_run(store):
    for value in (1, 2):
        store.build(
            f"SELECT {value} AS id", "table", post_operations="ALTER TABLE m ADD PRIMARY KEY (id)"
        )
    assert store.rows() == [(2,)]


@only("duckdb")
def test_what_an_earlier_step_of_the_run_attached_stays(store):
    store.build("SELECT 1 AS v", "table")
    comment = model("m", "FROM ${ref('first')}", before_sql="COMMENT ON COLUMN m.v IS 'kept'")
    store.run(model("first", "SELECT 2 AS v"), comment)
    assert (store.rows(), store.sql(COMMENTS["duckdb"])) == ([(2,)], [("kept",)])


@only(*COMMENTS)
def test_a_comment_stays(store):
    store.build("SELECT 1 AS v", "table")
    is_mysql = store.kind == "mariadb"
    store.sql(
        "ALTER TABLE m MODIFY v INT COMMENT 'it''s'"
        if is_mysql
        else "COMMENT ON COLUMN m.v IS 'it''s'"
    )
    store.build("SELECT 2 AS w, 'x' AS v", "table")
    assert (store.rows(), store.sql(COMMENTS[store.kind])) == ([(2, "x")], [("it's",)])


@every_store
def test_a_constraint_stays(store):
    store.sql("CREATE TABLE m (id INTEGER NOT NULL, gone INTEGER)")
    store.build("SELECT 1 AS id, 2 AS new", "table")
    assert store.attempt("SELECT NULL::INT AS id, 3 AS new", "table")
    assert store.rows() == [(1, 2)]


@only("ducklake")
def test_a_lakes_partitions_stay(store):
    store.build("SELECT 1 AS y, 0 AS v", "table")
    store.sql("ALTER TABLE m SET PARTITIONED BY (y)")
    store.build("SELECT 2024 AS y, range AS v FROM range(1000)", "table")
    assert list(store.project.root.glob("lake/**/y=2024/*.parquet"))


@only("sqlite", "postgres", "mariadb")
def test_the_rows_of_a_child_table_stay(store):
    store.sql(
        "CREATE TABLE m (id INTEGER PRIMARY KEY, part INTEGER, v INTEGER)",
        "CREATE TABLE notes (id INTEGER, FOREIGN KEY (id) REFERENCES m (id) ON DELETE CASCADE)",
        "INSERT INTO m VALUES (1, 1, 0), (2, 1, 0)",
        "INSERT INTO notes VALUES (1)",
    )
    ways = [
        {"kind": "table"},
        {"unique_key": "id"},
        {"partition_by": "part"},
        {"partition_by": "abs(part)"},
    ]
    for value, keys in enumerate(ways):
        store.build(f"SELECT 1 AS id, 1 AS part, {value} AS v", **keys)
        assert (store.rows(), store.rows("notes")) == ([(1, 1, value)], [(1,)])
    assert "rows of notes" in store.attempt("SELECT 2 AS id, 1 AS part, 9 AS v", "table")
    assert (store.rows(), store.rows("notes")) == ([(1, 1, 3)], [(1,)])


def reader(store):
    role = f"reader_{next(_roles)}"
    store.sql(f"CREATE ROLE {role}", f"GRANT SELECT ON m TO {role}")
    return lambda: store.sql(f"SET ROLE {role}", "SELECT * FROM m")


@only("postgres")
def test_grants_and_policies_stay(store):
    store.build("SELECT 'a' AS owner", "table")
    read = reader(store)
    store.build("SELECT 'a' AS owner", "view")
    assert read() == [("a",)]
    store.build("SELECT 1 AS n, 'a' AS owner", "table")
    store.sql("ALTER TABLE m ENABLE ROW LEVEL SECURITY", "CREATE POLICY p ON m USING (owner = 'a')")
    store.build("SELECT unnest(['a', 'b']) AS owner, 5 AS added", "table")
    assert read() == [("a", 5)]
    assert "policy p" in store.attempt("SELECT 'b' AS owner", "view")
    assert read() == [("a", 5)]


@only("postgres")
def test_a_revoked_default_privilege_does_not_come_back(store):
    store.sql("CREATE ROLE guest", "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO guest")
    store.build("SELECT 1 AS a", "table")
    store.sql("REVOKE ALL ON m FROM guest")
    store.build("SELECT 1 AS b", "table")
    assert store.sql("SELECT has_table_privilege('guest', 'm', 'SELECT')") == [(False,)]


@only("postgres")
def test_a_views_options_and_grants_stay(store):
    store.build("SELECT 1 AS a", "view")
    read = reader(store)
    store.sql("ALTER VIEW m SET (security_barrier = true)")
    for query, rows in [("SELECT 1 AS a, 2 AS b", [(1, 2)]), ("SELECT 3 AS c", [(3,)])]:
        store.build(query, "view")
        options = store.sql("SELECT reloptions FROM pg_class WHERE relname = 'm'")
        assert (read(), options) == (rows, [(["security_barrier=true"],)])


@only("postgres")
def test_a_table_with_heirs_is_not_rebuilt(store):
    store.build("SELECT 1 AS a", "table")
    store.sql("CREATE TABLE heir () INHERITS (m)", "INSERT INTO heir VALUES (2)")
    assert "heir" in store.attempt("SELECT 3 AS a", "table")
    assert store.rows() == [(1,), (2,)]


@only("mariadb")
def test_a_trigger_stays_and_nothing_is_left_aside(store):
    store.build("SELECT 1 AS a", "table")
    store.sql("CREATE TRIGGER doubling BEFORE INSERT ON m FOR EACH ROW SET new.a = new.a * 2")
    store.build("SELECT 2 AS a", "table")
    assert "trigger doubling" in store.attempt("SELECT 3 AS a, 4 AS b", "table")
    assert (store.rows(), store.sql("SHOW TABLES")) == ([(4,)], [("m",)])


@only("mariadb")
def test_a_table_without_transactions_is_built_aside(store):
    store.sql("CREATE TABLE m (v INT) ENGINE = MyISAM", "INSERT INTO m VALUES (1)")
    positive = {"assertions": {"row_conditions": ["v > 0"]}}
    assert "-1" in store.attempt("SELECT -1 AS v", **positive)
    store.build("SELECT 2 AS v", **positive)
    assert store.rows() == [(1,), (2,)]
