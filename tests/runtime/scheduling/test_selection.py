import pytest

from etlx_exec import UsageError
from runtime.parts import exports, logs, scripts, statuses, tables
from support import etl, item

CHAIN = (
    etl(
        item("a", load_sql="CREATE OR REPLACE TABLE a AS SELECT 1 AS n", tags=["raw"]),
        b="CREATE OR REPLACE TABLE b AS FROM a",
        c="CREATE OR REPLACE TABLE c AS FROM b",
    )
    + scripts(item("x, y+", script_sql="SELECT 1", tags=["raw"]), title="T")
    + logs()
)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"only": "S.b"}, "b|LOG"),
        ({"only": "c, a"}, "a|c|LOG"),
        ({"only": ["s"]}, "a|b|c|LOG"),
        ({"only": "+b"}, "a|b|LOG"),
        ({"only": "b+"}, "b|c|LOG"),
        ({"only": "+b+"}, "a|b|c|LOG"),
        ({"only": "1+c"}, "b|c|LOG"),
        ({"only": "a+1"}, "a|b|LOG"),
        ({"only": "0+b+9"}, "b|c|LOG"),
        ({"only": "s.*"}, "a|b|c|LOG"),
        ({"only": "X*"}, "x, y+|LOG"),
        ({"only": "tag:r?w+1"}, "a|b|x, y+|LOG"),
        ({"only": "tag:raw"}, "a|x, y+|LOG"),
        ({"only": "x, y+"}, "x, y+|LOG"),
        ({"only": "id:T.x, y+"}, "x, y+|LOG"),
        ({"only": "+LOG"}, "LOG"),
        ({"skip": "b+"}, "a|x, y+|LOG"),
        ({"only": "a", "skip": "LOG"}, "a"),
    ],
)
def test_selectors(project, options, expected):
    assert "|".join(statuses(project.run(CHAIN, dry_run=True, **options))) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only": "S.bb"}, "did you mean `S.b`"),
        ({"only": "*raw"}, "matches no node"),
        ({"only": "[ab]*"}, "matches no node"),
        ({"only": ""}, "matches no node"),
        ({"skip": "tag:none"}, "matches no node"),
        ({"steps": "lod"}, "no step `lod`"),
        ({"steps": "extract"}, "no selected node has"),
        ({"file": "f.csv"}, "no effect"),
        ({"clean": True}, "--only"),
        ({"drop": True, "rows": True}, "only one of"),
        ({"date": "2024-02-30"}, "not a date"),
        ({"date_from": "2024-02-01"}, "both"),
        ({"date_from": "2024-02-02", "date_to": "2024-02-01"}, "is after"),
        ({"every": "month"}, "needs --from"),
        ({"memory_limit": "lots"}, "(?i)memory"),
        ({"repeat": "a"}, "--resume"),
        ({"resume": True}, "nothing to resume"),
    ],
)
def test_a_wrong_call_runs_nothing(project, options, message):
    with pytest.raises(UsageError, match=message):
        project.run(CHAIN, **options)
    assert not (project.root / "w.duckdb").exists()
    assert not any(project.root.glob(".etlx/runs/*"))


def test_failure_passes_through_a_node_that_is_not_selected(project):
    document = etl(a="CREATE TABLE a AS FROM nope", b="CREATE TABLE b AS FROM a", c="FROM b")
    assert statuses(project.run(document, skip="b", jobs=2)) == {"a": "failed", "c": "blocked"}


def test_steps_narrows_each_item(project):
    both = item(
        "a", extract_sql="CREATE TABLE e AS SELECT 1", load_sql="CREATE TABLE l AS SELECT 1"
    )
    assert statuses(project.run(etl(both, b="SELECT 1"), steps="extract")) == {"a": "ok"}
    assert tables(project) == ["e"]


def test_file_replaces_one_items_file_and_chooses_its_reader(project):
    def loader(name):
        readers = {
            "csv": f"CREATE OR REPLACE TABLE {name} AS FROM read_csv('<fname>')",
            "others": f"CREATE OR REPLACE TABLE {name} AS SELECT content FROM read_text('<fname>')",
        }
        return item(name, file="usual.csv", load_sql="SELECT 1", load_from_file=readers)

    project.write("o'ther.CSV", "n\n5\n")
    project.write("note.txt", "hello")
    with pytest.raises(UsageError, match="one item"):
        project.run(etl(loader("a"), loader("b")), file="o'ther.CSV")
    project.run(only="a", file="o'ther.CSV")
    project.run(only="b", file="note.txt")
    assert (project.query("FROM a"), project.query("FROM b")) == ([(5,)], [("hello",)])


def test_changed_since_runs_what_changed_and_its_dependants(project):
    old = project.compile(CHAIN)
    project.run()
    reworded = CHAIN.replace('tags: ["raw"]', 'description: "new words"')
    assert statuses(project.run(reworded, changed_since=old)) == {"LOG": "skipped"}
    edited = CHAIN.replace("b AS FROM a", "b AS SELECT n + 1 AS n FROM a")
    assert list(statuses(project.run(edited, changed_since=old))) == ["b", "c", "LOG"]
    assert project.query("FROM c") == [(2,)]


def test_a_dry_run_prints_the_sql_and_creates_no_file(project):
    sql = "CREATE TABLE t AS SELECT '{YYYY}', '@ENV.PW'; COPY t TO 'out/t.csv'"
    project.compile(etl(a=sql, connection="duckdb:new.duckdb"))
    done = project.command("etlx-exec", "plan.json", "--dry-run", "--date", "2021-01-01")
    assert done.returncode == 0
    assert "SELECT '2021', '@ENV.PW';\nCOPY t TO 'out/t.csv';" in done.stdout
    assert sorted(path.name for path in project.root.iterdir()) == ["pipeline.md", "plan.json"]


def test_rows_clean_and_drop_say_what_they_did_and_what_they_cannot(project):
    project.query("CREATE TABLE log AS SELECT 1 AS n")
    document = etl(a="CREATE TABLE a AS FROM range(3)", log="INSERT INTO log VALUES (2)")
    project.run(document + logs())
    assert project.command("etlx-exec", "plan.json", "--rows").stdout == "S.a\t3\nS.log\t2\n"
    with pytest.raises(UsageError, match=r"S\.log: it has no `clean_sql`"):
        project.run(clean=True, only="S.log")
    done = project.command("etlx-exec", "plan.json", "--clean", "--all")
    assert "S.a: 3 rows" in done.stdout
    assert "DELETE" in done.stdout
    assert "no `clean_sql`" in done.stderr
    assert (project.query("FROM a"), len(project.query("FROM log"))) == ([], 2)
    project.run(drop=True, only="a")
    assert tables(project) == ["log", "run_log"]


@pytest.mark.parametrize(
    ("start", "end", "every", "expected"),
    [
        ("2024-02-28", "2024-03-01", None, "0228 0229 0301"),
        ("2023-12-31", "2024-03-01", "month", "1201 0101 0201 0301"),
        ("2024-05-20", "2024-05-20", "month", "0501"),
    ],
)
def test_a_range_is_one_run_for_each_date(project, start, end, every, expected):
    project.query("CREATE TABLE t (day VARCHAR)")
    document = etl(a="INSERT INTO t VALUES ('{MMDD}')")
    result = project.run(document, date_from=start, date_to=end, every=every)
    assert [day for (day,) in project.query("FROM t")] == expected.split()
    assert len({run.run_id for run in result.runs}) == len(expected.split())


def test_an_item_may_have_its_own_date(project):
    own = item("a", date_ref="2020-05-06", load_sql="CREATE TABLE t AS SELECT '{YYYY-MM-DD}'")
    project.run(etl(own), date="2024-01-01")
    assert project.query("FROM t") == [("2020-05-06",)]


def test_full_refresh_rebuilds_on_the_first_date_only_and_spares_what_is_protected(project):
    query = "SELECT '{DD}' AS day"
    models = [
        item(name, materialize="incremental", query=query, protected=name == "kept")
        for name in ("rebuilt", "kept")
    ]
    project.run(etl(*models), date="2024-01-09")
    project.run(date_from="2024-01-01", date_to="2024-01-02", full_refresh=True)
    assert project.query("FROM rebuilt") == [("01",), ("02",)]
    assert project.query("FROM kept") == [("09",), ("01",), ("02",)]
    assert statuses(project.run(drop=True, all_items=True)) == {"rebuilt": "ok", "kept": "skipped"}
    assert tables(project) == ["kept"]


def test_a_key_with_a_null_is_loaded_once(project):
    query = "SELECT 1 AS p, NULL::INTEGER AS q"
    project.run(etl(item("t", materialize="incremental", unique_key=["p", "q"], query=query)))
    assert project.run().exit_status == 0
    assert project.query("FROM t") == [(1, None)]


def test_changed_since_renders_a_page_again_when_the_documents_that_it_reads_change(project):
    def page(name, text):
        return item(name, text_template=True, template=text, path=f"{name}.txt")

    pages = exports(page("dictionary", "{{.conf.S.a.metadata.tags}}"), page("plain", "{{1}}"))
    old = project.compile(CHAIN + pages)
    result = project.run(CHAIN.replace("raw", "new") + pages, changed_since=old, skip="LOG")
    assert statuses(result) == {"dictionary": "ok"}


@pytest.mark.parametrize(
    "hooks",
    [
        {"load_before_sql": "DELETE FROM t WHERE n = 1"},
        {"load_before_sql": "DROP TABLE t; CREATE TABLE t (n INT)"},
        {"load_before_sql": "INSERT INTO t VALUES (2)"},
        {"load_before_sql": "get_dyn_queries[SELECT 'DELETE FROM t' AS query]"},
        {"load_after_sql": "UPDATE t SET n = n + 1"},
    ],
)
def test_counting_rows_changes_none(project, hooks):
    project.query("CREATE TABLE t (n INT)")
    keys = {"load_sql": "INSERT INTO t VALUES (1)", "rows_sql": "SELECT count(*) FROM t"}
    assert project.run(etl(item("t", **keys, **hooks))).exit_status == 0
    loaded = project.query("FROM t")
    assert project.run(rows=True).nodes["S.t"].rows == len(loaded) > 0
    assert project.query("FROM t") == loaded


def test_one_node_starts_at_a_later_step(project):
    project.query("CREATE TABLE t (step TEXT)")
    steps = ("extract", "transform", "load")
    items = [
        item(name, **{f"{step}_sql": f"INSERT INTO t VALUES ('{name}{step[0]}')" for step in steps})
        for name in "ab"
    ]
    project.run(etl(*items), start_at="S.a=transform")
    assert [step for [step] in project.query("FROM t")] == ["at", "al", "be", "bt", "bl"]
    with pytest.raises(UsageError, match=r"no selected node has the step `S\.a=main`"):
        project.run(start_at="S.a=main")
