import shutil

import pytest

from etlxc.binding.check import check_pipeline
from support import ROOT, etl, item, section

ORDERS = "CREATE TABLE orders (id INTEGER, placed DATE, note VARCHAR)"
SQLITE = "ATTACH 's.db' AS DB (TYPE SQLITE)"


def sources(**columns):
    items = [
        item(name, columns=listed, **({"file": name.replace("_", ".")} if "_" in name else {}))
        for name, listed in columns.items()
    ]
    return section("Outside", *items, runs_as="SOURCES")


def querydoc(expression, kind):
    blocks = {"select": f"{expression} AS v", "from": "orders"}
    return section("Q", item("v", blocks, type=kind), is_query=True)


@pytest.fixture
def check(project):
    def check(text):
        result = check_pipeline(project.compilation(text))
        found = [each for each in result.diagnostics if each.code[1] == "6"]
        marked = [f"{d.code} {d.source[d.column - 1 :][: d.length]}" for d in found]
        return marked, [each.reason for each in result.unchecked]

    return check


@pytest.mark.parametrize(
    ("sql", "marked"),
    [
        ("CREATE TABLE t AS SELECT 'é€' AS a, nvl(id, 0) AS b FROM orders", "nvl"),
        ("CREATE VIEW t AS SELECT upper(placed) FROM orders", "upper"),
        ("CREATE TABLE t AS SELECT note, count(*) FROM orders", "note"),
        ("CREATE TABLE t (a INTEGR)", "INTEGR"),
        ("UPDATE orders SET id = year(id)", "year"),
        ("DELETE FROM orders WHERE note + 1 = 2", "+"),
        ("INSERT INTO orders SELECT 1, 2", "orders"),
        ("MERGE INTO orders USING (SELECT 1 k) ON id = nope(k) WHEN MATCHED THEN DELETE", "nope"),
        ("COPY (SELECT sum(note) FROM orders) TO 'out/{YYYY}.csv'", "sum"),
        ("SELECT '{YYYY-MM-DD}' AS d, '@ENV.X' AS e, lower(id) FROM orders", "lower"),
        ("CREATE TEMP TABLE x AS FROM orders; SELECT lower(id) FROM x", "lower"),
        ("SET VARIABLE v = (SELECT lower(id) FROM orders)", "lower"),
        ("ALTER TABLE orders ADD COLUMN n INT; SELECT lower(n) FROM orders", "lower"),
        ("ALTER TABLE orders RENAME TO o; SELECT lower(id) FROM o", "lower"),
        ("COPY orders TO 'o.parquet'; SELECT lower(o.id) FROM 'o.parquet'", "lower"),
        ("INSERT INTO elsewhere SELECT lower(id) FROM orders", "lower"),
        ("SELECT x.a, getdate() FROM elsewhere x", "getdate"),
        ("SELECT year(a), nvl(a, 1) FROM read_csv('x.csv')", "nvl"),
    ],
)
def test_a_fault_is_marked_in_the_authors_text(check, sql, marked):
    assert check(etl(a=ORDERS, b=sql))[0] == [f"E601 {marked}"]


@pytest.mark.parametrize(
    ("first", "second", "found"),
    [
        ("CREATE TEMP MACRO lower(x) AS x", "SELECT lower(id) FROM orders", ["E601 lower"]),
        ("SET old_implicit_casting = true", "SELECT lower(id) FROM orders", ["E601 lower"]),
        ("SET integer_division = true", "SELECT bit_count(id / 2) FROM orders", ["E601 bit_count"]),
        ("CREATE TEMP TABLE x (a INT)", "CREATE TEMP TABLE x (b INT); SELECT b FROM x", []),
    ],
)
def test_a_step_leaves_nothing_on_the_next_ones_connection(check, first, second, found):
    assert check(etl(a=ORDERS, b=f"{first}; FROM orders", c=second))[0] == found


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE TABLE t AS SELECT sum(range), range(1e12::BIGINT) FROM range(1e12::BIGINT)",
        "INSERT INTO orders (id) SELECT count(*) FROM range(1000000000000)",
        "UPDATE orders SET note = repeat('x', 4000000000)",
        "CREATE TABLE t AS SELECT error('only when run') AS e, 'x'::INTEGER AS n",
        "CREATE TABLE t (a, b) AS SELECT id, id, note FROM orders; SELECT a + b, note FROM t",
        "CREATE TABLE t AS FROM orders WITH NO DATA; FROM t -- the end",
        'CREATE TABLE t_{YYYYMM} AS FROM orders; SELECT id + {YYYY} FROM "t_{YYYYMM}"',
        "CREATE SCHEMA s; CREATE TABLE s.t AS FROM orders; SELECT w.s.t.id, t.id FROM w.s.t",
        "CREATE MACRO twice(x) AS x * 2; SELECT twice(id) FROM orders",
        "CREATE TYPE mood AS ENUM ('a'); CREATE TABLE t (m mood); CREATE TABLE u AS FROM t",
        "CREATE SEQUENCE n; CREATE TABLE t (i INT DEFAULT nextval('n'))",
        "CREATE TABLE t (i INT PRIMARY KEY); INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING",
        "CREATE UNIQUE INDEX k ON orders (id); INSERT OR IGNORE INTO orders DEFAULT VALUES",
        "CREATE VIEW v AS FROM orders; DROP VIEW v; CREATE VIEW v AS SELECT 1 n; SELECT n FROM v",
        "WITH x AS (SELECT 1 AS id) INSERT INTO orders BY NAME FROM x",
        "CREATE INDEX k ON orders (id); DROP INDEX k; ALTER TABLE orders DROP COLUMN id",
        "BEGIN; TRUNCATE orders; COMMIT; CHECKPOINT; COMMENT ON TABLE orders IS 'x'",
        "SET threads = 4; SET TimeZone = 'Asia/Tokyo'; INSTALL excel; SELECT 1",
        "COPY orders (id) TO 'o.csv'; COPY orders (id) FROM 'o.csv' (HEADER)",
        "DESCRIBE orders; SUMMARIZE orders; SHOW TABLES; FROM information_schema.columns",
        "PIVOT orders ON note IN ('a') USING sum(id)",
        "ATTACH ':memory:' AS m; CREATE TABLE m.t AS FROM orders; FROM m.t",
    ],
)
def test_sound_sql_is_bound_and_not_run(check, project, sql):
    assert check(etl(a=ORDERS, b=sql)) == ([], [])
    assert [path.name for path in project.root.iterdir()] == ["pipeline.md"]


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT rank() OVER (), ifnull(a, 1), unnest(b), try(c) FROM x", "`x` needs its columns"),
        ("CREATE TABLE p AS PIVOT orders ON note USING sum(id); SELECT a FROM p", "PIVOT"),
        ("SELECT st_point(id, id) FROM orders", "the spatial extension"),
        ("LOAD h3; SELECT h3_cell_area(id) FROM orders", "may come from an extension"),
        ("SELECT date_part('@ENV.PART', placed) FROM orders", "@ENV.PART"),
        ("SELECT upper(@ENV.COLUMN) FROM orders", "@ENV.COLUMN"),
        ("COPY orders TO 'o.csv'; SELECT note + 1 FROM 'o.csv'", "depend on its data"),
        ("FROM read_csv(getvariable('f'))", "known only at run time"),
        (
            "COPY orders TO 'o.parquet'; FROM read_parquet('o.parquet') WITH ORDINALITY",
            "a stand-in",
        ),
        ("DROP TABLE orders; FROM orders", "dropped"),
        ("CALL dbgen(sf = 1)", "cannot parse"),
    ],
)
def test_what_cannot_be_known_is_named_and_is_no_error(check, sql, reason):
    errors, reasons = check(etl(a=ORDERS, b=sql))
    assert errors == []
    assert reasons and all(reason in each for each in reasons)


def test_one_fault_is_reported_once_and_hides_no_other(check):
    errors, reasons = check(
        etl(
            a=ORDERS,
            b="CREATE TABLE b AS SELECT lower(id) AS x FROM orders",
            c="CREATE TABLE c AS SELECT x + 1 AS y FROM b",
            d="CREATE TABLE d AS FROM c",
            e="CREATE TABLE e AS SELECT year(id) FROM orders",
        )
    )
    assert errors == ["E601 lower", "E601 year"]
    assert reasons == ["it follows an error in S.b"] * 2


def test_sources_give_tables_and_files_their_types(check):
    described = sources(people={"id": "number", "name": "string"}, a_csv={"born": "date"})
    sound = (
        "SELECT upper(name), id + 1, year(read_csv.born) FROM people, read_csv('a.csv', sep=';')"
    )
    assert check(described + etl(a=sound)) == ([], [])
    assert check(described + etl(a="SELECT upper(born) FROM people, 'a.csv'"))[0] == ["E601 upper"]


def test_a_store_is_the_same_under_every_alias(check):
    make = item("a", load_before_sql=SQLITE, load_sql="CREATE TABLE DB.t AS SELECT 1 AS n")
    twice = item(
        "b",
        connection="sqlite3:s.db",
        load_before_sql=SQLITE.replace("DB", "SRC"),
        load_sql="SELECT lower(x.n) FROM SRC.t AS x, t",
    )
    other = item(
        "c",
        load_before_sql="ATTACH 'other.duckdb' AS DB",
        load_sql="CREATE TABLE DB.t AS SELECT 'a' AS n; SELECT lower(n) FROM t",
    )
    assert check(etl(make, twice, other, connection="duckdb:")) == (["E601 lower"], [])


def test_an_alias_that_duckdb_keeps_for_itself_is_an_error(check):
    step = item("a", load_before_sql="ATTACH 'x.duckdb' AS main", load_sql="SELECT 1")
    assert len(check(etl(step))[0]) == 1


def test_what_only_a_ducklake_takes_is_no_error(check):
    sql = "ALTER TABLE orders SET PARTITIONED BY (id); FROM orders AT (VERSION => 1)"
    text = etl(a=ORDERS, b=sql, connection="ATTACH 'ducklake:l.ducklake' AS lake")
    assert check(text) == ([], ["it needs a real ducklake store"])


def test_postgres_tables_are_in_public(check):
    text = etl(a=ORDERS, b="FROM public.orders, main.orders o", connection="postgres:@ENV.DSN")
    assert check(text) == ([], [])


def test_a_date_comes_back_from_sqlite_as_text(check):
    text = etl(
        a=ORDERS,
        b="SELECT placed LIKE '2024%' FROM orders",
        c="SELECT year(placed) FROM orders",
        connection="sqlite3:s.db",
    )
    assert check(text) == (["E601 year"], [])


def appending(query, fallback=None, pattern="(?i)table.+does not exist"):
    return item(
        "load",
        load_validation=[{"type": "throw_if_not_empty", "sql": "FROM t WHERE id = 1"}],
        load_sql=f"CREATE TEMP TABLE new AS {query}; INSERT INTO t FROM new; DROP TABLE new",
        load_on_err_match_patt=pattern,
        load_on_err_match_sql=fallback or "CREATE TABLE t AS FROM new",
        clean_sql="DELETE FROM t WHERE id = 1",
    )


def test_a_table_that_only_a_fallback_creates_is_known(check):
    text = etl(appending("SELECT 1 AS id"), b="SELECT lower(id) FROM t")
    assert check(text) == (["E601 lower"], [])


def test_a_fallback_that_a_first_run_does_not_need_is_checked_too(check):
    made = item("t", load_sql="CREATE TABLE t (id INTEGER)")
    load = appending("SELECT 1 AS id", "CREATE TABLE t AS SELECT lower(id) AS id FROM new")
    assert check(etl(made, load)) == (["E601 lower"], [])


def test_an_error_that_the_fallback_repairs_is_none(check):
    made = item("t", load_sql="CREATE TABLE t (id INTEGER)")
    load = appending("SELECT 1 AS id, 2 AS n", "ALTER TABLE t ADD n INT", "columns but")
    assert check(etl(made, load)) == ([], [])


def test_an_error_that_the_fallback_hides_is_a_warning(check):
    step = item(
        "a",
        load_sql="SELECT nope()",
        load_on_err_match_patt=".",
        load_on_err_match_sql="FROM range(1)",
    )
    assert check(etl(step))[0] == ["W603 nope"]


def test_generated_sql_may_change_any_table(check):
    widen = item("b", {"more": "SELECT 'x' AS query"}, load_sql=["get_dyn_queries[more]"])
    made, insert = item("a", load_sql=ORDERS), "INSERT INTO orders SELECT 1, NULL, 'a', 'new'"
    errors, reasons = check(etl(made, widen, c=insert))
    assert errors == []
    assert "may alter" in reasons[1]


def test_a_fault_points_into_its_querydoc_field(project):
    text = etl(a=ORDERS, b="CREATE TABLE t AS [[Q]]") + querydoc("1 + upper(placed)", "integer")
    [found] = check_pipeline(project.compilation(text)).diagnostics
    assert (found.source, found.column) == ("1 + upper(placed) AS v", 5)


@pytest.mark.parametrize(
    ("expression", "kind", "contradicts"),
    [
        ("sum(id)", "integer", False),
        ("id / 2", "integer", False),
        ("id", "NUMERIC(10, 2)", False),
        ("note", "string", False),
        ("uuid()", "string", False),
        ("placed", "timestamp", False),
        ("now()", "datetime", False),
        ("(id > 0)::INT", "boolean", False),
        ("NULL", "string", False),
        ("id", "customer key", False),
        ("[id]", "array<int>", False),
        ("note", "integer", True),
        ("id", "varchar(10)", True),
        ("strftime(placed, '%Y')", "date", True),
        ("id > 0", "numeric", True),
        ("[id]", "int64", True),
    ],
)
def test_a_type_is_compared_by_its_family(check, expression, kind, contradicts):
    errors, _ = check(etl(a=ORDERS, b="CREATE TABLE t AS [[Q]]") + querydoc(expression, kind))
    assert errors == [f"E602 {expression} AS v"] * contradicts


def test_a_cast_around_a_querydoc_does_not_contradict_it(check):
    text = etl(a=ORDERS, b="COPY (SELECT v::VARCHAR AS v FROM ([[Q]])) TO 'x.csv'")
    assert check(text + querydoc("id", "integer")) == ([], [])


def model(query, **keys):
    return etl(
        item("a", load_sql=ORDERS), item("m", materialize="incremental", query=query, **keys)
    )


def test_both_forms_of_an_incremental_model_are_bound(check):
    query = "FROM orders ${when(incremental(), `WHERE placed > (SELECT max(%s) FROM ${self()})`)}"
    assert check(model(query % "placed", unique_key=["id"], schema="marts")) == ([], [])
    assert len(check(model(query % "year(id)"))[0]) == 1


def test_a_models_keys_and_assertions_are_bound(check):
    assert len(check(model("FROM orders", unique_key=["idd"]))[0]) == 1
    conditions = {"row_conditions": ["lower(id) = 'a'"]}
    assert check(model("FROM orders", assertions=conditions))[0] == ["E601 lower"]


def test_the_taxi_pipeline_has_no_fault(project):
    shutil.copy(ROOT / "fixtures/taxi/pipeline.md", project.root)
    assert check_pipeline(project.compilation()).diagnostics == ()


def test_the_command_sums_up_and_sets_its_exit_status(project):
    project.write("pipeline.md", etl(a=ORDERS, b="FROM outside"))
    result = project.command("etlxc", "check")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == (
        "not checked: `outside` needs its columns and types in a SOURCES section\n"
        "  pipeline.md:17  S.b\n"
        "1 statement (50%) could not be checked: "
        "run `etlxc sources --write` to describe the sources\n"
        "checked 1 of 2 statements\n"
    )
    assert project.command("etlxc", "check", "--complete").returncode == 1
    project.write("pipeline.md", etl(a="SELECT uppr('a')"))
    result = project.command("etlxc", "check")
    assert result.returncode == 1
    assert "error[E601]" in result.stderr and '"upper"' in result.stderr
