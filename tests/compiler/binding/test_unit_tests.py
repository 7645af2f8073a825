import pytest

from etlxc.binding.unit import run_tests
from support import etl, item, section

ORDERS = item("orders", load_sql="CREATE TABLE orders (id INT, placed DATE, amount DECIMAL(9,2))")
TOTALS = item(
    "totals", materialize="table", query="SELECT id, sum(amount) AS total FROM orders GROUP BY id"
)
ONE_ORDER = {"orders": [{"id": 1, "amount": 2}]}


@pytest.fixture
def outcome(project):
    def outcome(pipeline, model, expect, given=None, timeout=60, **keys):
        test = item("t", model=model, given=given, expect=expect, **keys)
        compilation = project.compilation(pipeline + section("T", test, runs_as="TESTS"))
        [outcome] = run_tests(compilation, timeout=timeout)
        assert [path.name for path in project.root.iterdir()] == ["pipeline.md"]
        return outcome

    return outcome


@pytest.fixture
def passes(outcome):
    def passes(*arguments, **keys):
        found = outcome(*arguments, **keys)
        assert (found.failure, found.diagnostics) == ("", ())

    return passes


def query(sql):
    return etl(m=f"CREATE TABLE m AS {sql}")


def test_inputs_take_the_types_that_the_pipeline_gives_them(passes):
    model = item("m", materialize="view", query="SELECT typeof(amount) t, placed + 1 d FROM orders")
    given = {"orders": [{"placed": "2024-02-28"}]}
    passes(etl(ORDERS, model), "m", [{"t": "DECIMAL(9,2)", "d": "2024-02-29"}], given)


def test_a_join_does_not_filter_the_rows_before_a_limit(passes):
    sql = """CREATE TEMP TABLE t AS SELECT range::VARCHAR AS v FROM range(10);
        CREATE TEMP TABLE u AS SELECT '5' AS v;
        CREATE TABLE m AS SELECT count(*) AS n FROM (FROM t LIMIT 3) JOIN u USING (v)"""
    passes(etl(m=sql), "m", [{"n": 0}])


def test_other_inputs_take_their_types_from_the_rows(passes):
    sql = (
        "SELECT year(d) y, hour(t) h, p * 2 AS p, zip || '' AS zip, upper(gone) g, l[1].a a FROM x"
    )
    rows = [
        {"d": "2024-01-31", "t": "2024-01-31 09:30", "p": "1.10", "zip": "007", "l": [{"a": 1}]}
    ]
    expect = [{"y": 2024, "h": 9, "p": 2.2, "zip": "007", "g": None, "a": 1}]
    passes(query(sql), "m", expect, {"x": rows})


def test_no_rows_need_no_types(passes):
    passes(query("SELECT upper(name) FROM x WHERE n > 1"), "m", [], {"x": []})


def test_rows_may_be_sql(passes):
    given = {"orders": "FROM (VALUES (1, 2), (1, 3.5)) t(id, amount)"}
    passes(etl(ORDERS, TOTALS), "totals", "SELECT 5.5 AS total, 1 AS id", given)


@pytest.mark.parametrize(
    ("actual", "expected", "same"),
    [
        ("1", 1.0, True),
        ("1.50", 1.5, True),
        ("1.1::DOUBLE", "1.10", True),
        ("0.1::DOUBLE + 0.2", 0.3, True),
        ("0.1::FLOAT", 0.1, True),
        ("'nan'::DOUBLE", "NaN", True),
        ("'7'", 7, True),
        ("1", True, True),
        ("DATE '2024-01-02'", "2024-01-02", True),
        ("TIMESTAMP '2024-01-02 00:00'", "2024-01-02", True),
        ("TIMESTAMPTZ '2024-01-02 10:00:00+00'", "2024-01-02T11:00:00+01:00", True),
        ("INTERVAL 24 MONTH", "2 years", True),
        ("[1.0, NULL]", [1, None], True),
        ("{'a': 'x, y', 'b': DATE '2024-01-02'}", {"a": "x, y", "b": "2024-01-02"}, True),
        ("""'{"b":1,"a":[2]}'::JSON""", {"a": [2], "b": 1}, True),
        ("NULL::DATE", None, True),
        ("'o''neil'", "o'neil", True),
        ("1", 1.4, False),
        ("9007199254740993", 9007199254740992, False),
        ("1 / 3", 0.333, False),
        ("0", None, False),
        ("0", "", False),
        ("''", None, False),
        ("'NULL'", None, False),
        ("NULL::DATE", "soon", False),
        ("'007'", 7, False),
        ("'a'", "A", False),
        ("true", 2, False),
        ("[1]", [1.4], False),
        ("{'a': 1}", {"a": 1, "b": 2}, False),
        ("DATE '2024-01-02'", "2024-01-02 10:00", False),
    ],
)
def test_values_compare_as_people_mean_them(outcome, actual, expected, same):
    found = outcome(query(f"SELECT {actual} AS v"), "m", [{"v": expected}])
    assert found.status == ("passed" if same else "failed"), found


def test_the_differing_rows_are_shown_side_by_side(outcome):
    sql = "FROM (VALUES (1, 'a', 10), (2, 'b ', 20), (3, 'c', 30), (3, 'c', 30)) t(id, name, n)"
    rows = [(1, "a", 10), (2, "b", "20.0"), (3, "c", 30), (4, None, 40)]
    expect = [dict(zip(("id", "name", "n"), row, strict=True)) for row in rows]
    assert outcome(query(sql), "m", expect).failure == (
        "          id  name  n\n"
        "expected  2   b     20.0\n"
        "actual    2   'b '  20\n"
        "              ^^^^\n"
        "missing   4   NULL  40\n"
        "extra     3   c     30\n"
        "2 missing, 2 unexpected, 2 matching"
    )


def test_order_matters_only_when_the_query_sorts(outcome, passes):
    sql, backwards = "SELECT range AS n FROM range(2)", [{"n": 1}, {"n": 0}]
    passes(query(sql), "m", backwards)
    passes(query(f"{sql} ORDER BY n DESC"), "m", backwards)
    passes(query(f"{sql} ORDER BY n"), "m", backwards, ordered=False)
    assert "order differs from row 1" in outcome(query(f"{sql} ORDER BY n"), "m", backwards).failure


@pytest.mark.parametrize("connection", ["duckdb:w.duckdb", "sqlite3:s.db", "postgres:@ENV.DSN"])
def test_an_incremental_model_with_and_without_earlier_rows(passes, connection):
    sql = "SELECT id, v::DOUBLE AS v, upper(s) AS s FROM x "
    sql += "${when(incremental(), `WHERE id >= (SELECT max(id) FROM ${self()})`)}"
    model = item("m", materialize="incremental", unique_key=["id"], query=sql)
    pipeline = etl(model, connection=connection)
    new = [{"id": 1, "v": 1.5}, {"id": 2, "v": 2.5, "s": "b"}, {"id": 3, "v": 3.5}]
    passes(pipeline, "m", [{"v": 1.5}, {"v": 2.5}, {"v": 3.5}], {"x": new})
    earlier = [{"id": 1, "v": 10}, {"id": 2, "v": 20}]
    expect = [{"id": 1, "v": 10}, {"id": 2, "v": 2.5, "s": "B"}, {"id": 3, "v": 3.5}]
    passes(pipeline, "m", expect, {"x": new, "m": earlier})


def test_earlier_rows_may_know_a_type_that_the_new_ones_do_not(passes):
    model = item("m", materialize="incremental", query="SELECT n, s FROM x")
    earlier = [{"n": 1.5, "s": "a"}]
    passes(etl(model), "m", [*earlier, {"n": 2}], {"x": [{"n": 2}], "m": earlier})


def test_a_failed_assertion_fails_the_test(outcome):
    model = item("m", materialize="table", query="FROM x", assertions={"non_null": ["id"]})
    found = outcome(etl(model), "m", [{"id": None}], {"x": [{"id": None}]})
    assert found.failure.startswith("assertion failed: id is NULL")


APPEND = etl(
    item(
        "trips",
        file="in/trips_{YYYY-MM}.csv",
        load_before_sql="ATTACH 'taxi.db' AS DB (TYPE SQLITE)",
        load_validation=[{"type": "throw_if_not_empty", "sql": "FROM DB.trips WHERE m = '{MM}'"}],
        load_sql="INSERT INTO DB.trips BY NAME SELECT *, '{MM}' AS m FROM ([[Q]])",
        load_on_err_match_patt="(?i)table.+does not exist",
        load_on_err_match_sql="CREATE TABLE DB.trips AS SELECT *, '{MM}' AS m FROM ([[Q]])",
        load_after_sql="DETACH DB",
    ),
    connection="duckdb:",
) + section("Q", item("km", {"select": "miles * 1.6 AS km", "from": "read_csv('<fname>')"}))
TRIPS = {"trips_{YYYY-MM}.csv": [{"miles": 10}]}


def test_a_hand_written_step_runs_with_its_hooks_guards_and_fallback(outcome, passes):
    passes(APPEND, "S.trips", [{"km": 16, "m": "05"}], TRIPS, date="2024-05-15")
    given = TRIPS | {"DB.trips": [{"km": 1, "m": "04"}]}
    passes(APPEND, "trips", [{"km": 1}, {"km": 16}], given, date="2024-05-15")
    assert "found rows" in outcome(APPEND, "trips", [], given, date="2024-04-15").failure


def test_a_querydoc_runs_as_in_the_step_that_uses_it(passes):
    passes(APPEND, "Q", [{"km": 16}], TRIPS)


def test_a_querydoc_that_nothing_uses(passes):
    document = section("Q", item("n", {"select": "count(*) AS n", "from": "DB.t, u"}))
    passes(document, "Q", [{"n": 2}], {"t": [{"a": 1}, {"a": 2}], "u": [{"b": 1}]})


def test_rows_pass_from_step_to_step_through_a_file(passes):
    steps = item(
        "m",
        to_csv=True,
        extract_conn="postgres:@ENV.DSN",
        extract_sql="SELECT id + 1 AS id FROM crm.people",
        load_sql="CREATE TABLE m AS FROM '<fname>'",
    )
    passes(etl(steps), "m", [{"id": 2}], {"crm.people": [{"id": 1}]})


def test_an_export_is_compared_and_not_written(passes):
    export = item("e", path="out/e.csv", export_sql="COPY (SELECT n * 2 AS n FROM t) TO '<fname>'")
    pipeline = section("E", export, runs_as="EXPORTS", connection="duckdb:w.duckdb")
    passes(pipeline, "e", [{"n": 4}], {"t": [{"n": 2}]})


def test_keys_defaults_and_macros_come_from_upstream(passes):
    pipeline = etl(
        setup="CREATE MACRO twice(x) AS x * 2; CREATE MACRO four(x) AS twice(twice(x)); "
        "CREATE TABLE t (id INT PRIMARY KEY, n INT, tag VARCHAR DEFAULT 'new')",
        m="INSERT OR REPLACE INTO t (id, n) SELECT id, four(n) FROM x",
    )
    given = {"x": [{"id": 1, "n": 1}], "t": [{"id": 1, "n": 0}]}
    passes(pipeline, "m", [{"id": 1, "n": 4, "tag": "new"}], given)


def test_a_table_that_a_macro_reads_can_be_given(passes):
    pipeline = etl(
        setup="CREATE TABLE t (n INT); CREATE MACRO above(x) AS TABLE FROM t WHERE n > x",
        m="CREATE TABLE m AS FROM above(1)",
    )
    passes(pipeline, "m", [{"n": 2}], {"t": [{"n": 1}, {"n": 2}]})


def test_a_file_may_be_named_as_its_source_is(passes):
    source = section("O", item("f", file="in/f_{YYYY}.csv"), runs_as="SOURCES")
    model = item("m", materialize="table", query="FROM ${ref('f')}")
    passes(source + etl(model), "m", [{"a": 1}], {"f": [{"a": 1}]})


def test_an_undescribed_target_takes_what_is_inserted(passes):
    pipeline = etl(m="INSERT INTO t BY NAME SELECT a, 'x' AS s, 2.0 AS n FROM x")
    given = {"t": [{"a": 0}], "x": [{"a": 1}]}
    passes(pipeline, "m", [{"a": 0}, {"a": 1, "s": "x", "n": 2}], given)


def test_a_table_that_is_rebuilt_from_itself_must_be_given(outcome, passes):
    pipeline = etl(m="CREATE OR REPLACE TABLE m AS SELECT DISTINCT * FROM m")
    passes(pipeline, "m", [{"a": 1}], {"m": [{"a": 1}, {"a": 1}]})
    assert [problem.code for problem in outcome(pipeline, "m", []).diagnostics] == ["E612"]


def test_a_quality_rules_fix(passes):
    rule = item(
        "r", query="SELECT count(*) FROM t WHERE n < 0", fix_quality_err="DELETE FROM t WHERE n < 0"
    )
    pipeline = section("R", rule, runs_as="DATA_QUALITY", connection="duckdb:w.duckdb")
    passes(pipeline, "r", [{"n": 1}], {"t": [{"n": 1}, {"n": -1}]})


def test_a_rule_with_no_fix_gives_its_count(passes):
    attach, count = "ATTACH 'w.duckdb' AS DB", "SELECT count(*) AS total FROM DB.t WHERE n < 0"
    pipeline = section("R", item("r", before_sql=attach, query=count), runs_as="DATA_QUALITY")
    passes(pipeline, "r", [{"total": 1}], {"t": [{"n": 1}, {"n": -1}]})


def test_what_delivers_is_not_run(outcome):
    page = item("p", path="p.txt", text_template=True, template="a {{ 1 }}")
    found = outcome(section("E", page, runs_as="EXPORTS"), "p", [])
    assert [problem.code for problem in found.diagnostics] == ["E611"]


def test_the_environment_is_the_tests_own(outcome, passes, monkeypatch):
    monkeypatch.setenv("WHO", "real")
    pipeline = query("SELECT '@ENV.WHO' AS who")
    passes(pipeline, "m", [{"who": "o'neil"}], env={"WHO": "o'neil"})
    assert [d.code for d in outcome(pipeline, "m", []).diagnostics] == ["E612"]


def test_generated_sql_cannot_reach_a_file(outcome):
    generator = {"g": "SELECT 'COPY (SELECT 1) TO ''x.csv''' AS query"}
    step = item("m", generator, load_sql=["CREATE TABLE m AS SELECT 1", "get_dyn_queries[g]"])
    assert "Permission Error" in outcome(etl(step), "m", []).failure


def test_an_endless_model_is_stopped(outcome):
    found = outcome(query("SELECT sum(range) FROM range(1000000000000)"), "m", [], timeout=0.2)
    assert "timed out" in found.failure


def test_one_test_leaves_nothing_for_the_next(project):
    hour = "CREATE TABLE {} AS SELECT hour(TIMESTAMPTZ '2024-01-01 00:00:00+00') AS h"
    pipeline = etl(a=f"SET GLOBAL TimeZone = 'Asia/Tokyo'; {hour.format('a')}", b=hour.format("b"))
    tests = [
        item(f"t{i}", model=m, expect=[{"h": h}]) for i, (m, h) in enumerate(["a9", "b0", "a9"])
    ]
    outcomes = run_tests(project.compilation(pipeline + section("T", *tests, runs_as="TESTS")))
    assert [outcome.status for outcome in outcomes] == ["passed"] * 3


@pytest.mark.parametrize(
    ("model", "expect", "given", "code", "marked", "advice"),
    [
        ("total", [], ONE_ORDER, "E611", '"total"', "`totals`"),
        ("totals", [], None, "E612", '"totals"', "`given`"),
        ("totals", [], {"order": []}, "E613", '"order"', "`orders`"),
        ("totals", [], {"orders": [{"amout": 1}]}, "E614", '"amout"', "`amount`"),
        ("totals", [{"totl": 2}], ONE_ORDER, "E614", '"totl"', "`total`"),
        ("totals", [], {"orders": [{"id": 1}, {"placed": "soon"}]}, "E615", '"soon"', ""),
        ("totals", [], {"orders": [{"id": 1.5}]}, "E615", "1.5", ""),
        ("totals", "SELECT nope()", ONE_ORDER, "E615", "nope", ""),
        ("totals", [], {"orders": "FROM read_csv('o.csv')"}, "E615", "read_csv", "write the rows"),
        ("totals", [], {"orders": "DROP TABLE x"}, "E206", '"DROP TABLE x"', ""),
        ("two", [], None, "E302", '"two"', "`output`"),
        ("raw", [], {"x": [{"amout": 1}]}, "E614", '"amout"', "`amount`"),
    ],
)
def test_a_mistake_in_a_test(outcome, model, expect, given, code, marked, advice):
    two = "CREATE TABLE a AS SELECT 1; CREATE TABLE b AS SELECT 2"
    pipeline = etl(ORDERS, TOTALS, two=two, raw="CREATE TABLE raw AS SELECT amount FROM x")
    found = outcome(pipeline, model, expect, given)
    [problem] = found.diagnostics
    assert (found.status, problem.code) == ("invalid", code)
    assert problem.source[problem.column - 1 :][: problem.length] == marked
    assert advice in problem.help


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"model": "m"}, "E102"),
        ({"model": "m", "expect": [[1, 2]]}, "E101"),
        ({"model": "m", "expect": [], "given": {"x": None}}, "E101"),
        ({"model": "m", "expect": [], "given": ["x"]}, "E101"),
        ({"model": "m", "expect": [], "date": "May"}, "E101"),
        ({"model": "m", "expect": "no_such_block"}, "E201"),
    ],
)
def test_a_malformed_test_does_not_compile(project, keys, code):
    assert project.codes(query("SELECT 1") + section("T", item("t", **keys), runs_as="TESTS")) == [
        code
    ]


def test_a_sqlx_test(project):
    project.write("definitions/raw.sqlx", 'config { type: "declaration" }')
    project.write(
        "definitions/m.sqlx", 'config { type: "view" }\nSELECT n + 1 AS n FROM ${ref("raw")}'
    )
    test = 'config { type: "test", dataset: "m" }\ninput "raw" { SELECT 1 AS n }\nSELECT 2 AS n'
    project.write("definitions/m_test.sqlx", test)
    assert [outcome.status for outcome in run_tests(project.compilation())] == ["passed"]


def test_the_command(project):
    tests = [item(f"is {n}", given=ONE_ORDER, expect=[{"total": n}]) for n in (2, 3)]
    project.write(
        "pipeline.md", etl(ORDERS, TOTALS) + section("T", *tests, runs_as="TESTS", model="totals")
    )
    result = project.command("etlxc", "test")
    assert result.returncode == 1
    assert result.stdout.startswith("passed  T.is 2\nfailed  T.is 3 (pipeline.md:")
    assert result.stdout.endswith("1 passed, 1 failed\n")
    assert project.command("etlxc", "test", "--only", "is 2").returncode == 0
    assert project.command("etlxc", "test", "--only", "is 4").returncode == 2
