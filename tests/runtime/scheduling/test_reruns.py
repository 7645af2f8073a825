"""What `--changed-since` and `--resume` run again after an edit, and when they ask first."""

import json

import pytest
from msgspec.structs import replace

from etlx_exec import UsageError, run_plan
from etlx_plan.plan import GATE, Edge
from runtime.parts import logs, statuses
from support import etl, item, section

BUILD = "CREATE OR REPLACE TABLE t AS SELECT 100 AS x"
COPY = "CREATE OR REPLACE TABLE u AS FROM t"
FAIL = "SELECT error('no')"
DOUBLE, TRIPLE = "UPDATE t SET x = x * 2", "UPDATE t SET x = x * 3"
ADD = "INSERT INTO log VALUES (1)"


@pytest.fixture(autouse=True)
def log(project):
    project.query("CREATE TABLE log (x INT)")


@pytest.fixture(params=["changed_since", "resume"])
def rerun(request, project):
    """Runs the old items, and gives a function that runs the new ones with one of the options."""

    def rerun(old, new):
        if request.param == "resume":
            assert project.run(etl(*items(old), last=FAIL)).exit_status == 1
            option = {"resume": True}
        else:
            option = {"changed_since": project.compile(etl(*items(old)))}
            assert project.run().exit_status == 0
        project.compile(etl(*items(new)))
        return lambda **more: list(statuses(project.run(**option, **more)))

    return rerun


def items(named):
    return [item(k, **(v if isinstance(v, dict) else {"load_sql": v})) for k, v in named.items()]


def values(project, table):
    return sorted(x for (x,) in project.query(f"FROM {table}"))


def asked(run, **options):
    with pytest.raises(UsageError) as refusal:
        run(**options)
    return {question.node: question.reason for question in refusal.value.questions}


@pytest.mark.parametrize(
    ("old", "new", "ran", "expected"),
    [
        ({"a": BUILD, "f": DOUBLE}, {"a": BUILD, "f": TRIPLE}, ["a", "f"], [300]),
        ({"a": BUILD, "f": DOUBLE}, {"a": BUILD}, ["a"], [100]),
        ({"a": BUILD}, {"a": BUILD, "f": DOUBLE}, ["f"], [200]),
        ({"a": BUILD, "f": DOUBLE}, {"b": BUILD, "g": DOUBLE}, [], [200]),
        (
            {"a": BUILD, "b": f"{BUILD} WHERE false"},
            {"b": f"{BUILD} WHERE false", "a": BUILD},
            ["a"],
            [100],
        ),
        (
            {"a": BUILD, "b": "INSERT INTO t VALUES (1)"},
            {"a": BUILD, "b": "INSERT INTO t VALUES (2)"},
            ["a", "b"],
            [2, 100],
        ),
    ],
    ids=["edited", "removed", "added", "renamed", "moved", "append after a build"],
)
def test_a_table_ends_as_after_a_full_run(project, rerun, old, new, ran, expected):
    assert rerun(old, new)() == ran
    assert values(project, "t") == expected


def test_a_reader_gets_the_table_as_it_was_at_its_place(project, rerun):
    old = {"a": BUILD, "r": COPY, "f": DOUBLE}
    assert rerun(old, old | {"r": f"{COPY} LIMIT 9"})() == ["a", "r", "f"]
    assert (values(project, "u"), values(project, "t")) == ([100], [200])


def test_emptying_a_table_stands_in_for_a_build_only_where_there_is_none(project, rerun):
    refill = "DELETE FROM {0}; INSERT INTO {0} (x) VALUES (5)".format
    old = {
        "a": BUILD,
        "b": refill("t"),
        "c": "ALTER TABLE t ADD y INT",
        "d": refill("log"),
        "e": ADD,
    }
    rerun(old, old | {"c": "ALTER TABLE t ADD z INT", "e": ADD.replace("1", "2")})()
    assert (project.query("FROM t"), values(project, "log")) == ([(5, None)], [2, 5])


@pytest.mark.parametrize(("answer", "expected"), [("repeat", [1, 2]), ("assume_done", [1])])
@pytest.mark.parametrize("title", ["a", "renamed"])
def test_an_edited_append_waits_for_an_answer(project, rerun, title, answer, expected):
    ensure = {"e": "CREATE TABLE IF NOT EXISTS log (x INT)"}
    run = rerun(ensure | {"a": ADD}, ensure | {title: ADD.replace("1", "2")})
    assert "appends to log" in asked(run)[f"S.{title}"]
    assert values(project, "log") == [1]
    run(**{answer: title})
    assert values(project, "log") == expected


def test_rows_of_a_removed_append_are_not_passed_over(rerun):
    ensure = {"e": "CREATE TABLE IF NOT EXISTS log (x INT)"}
    assert "S.a has written" in asked(rerun(ensure | {"a": ADD}, ensure))["S.e"]


def test_an_append_of_rows_that_have_changed_waits_for_an_answer(project, rerun):
    old = {"a": BUILD, "b": "INSERT INTO log FROM t"}
    assert list(asked(rerun(old, old | {"a": BUILD.replace("100", "7")}))) == ["S.b"]
    assert values(project, "t") == [100]


def test_a_backup_is_not_taken_again_from_the_table_that_replaced_its_source(project, rerun):
    old = {"backup": "CREATE OR REPLACE TABLE u AS FROM log", "a": BUILD.replace(" t ", " log ")}
    run = rerun(old, old | {"backup": f"{old['backup']} LIMIT 9"})
    assert "as it was before S.a changed it" in asked(run)["S.backup"]


def test_a_build_that_a_condition_may_skip_is_not_relied_on(project, rerun):
    once = {"load_sql": BUILD.replace(" t ", " log "), "load_condition": "SELECT false"}
    old = {"a": once, "f": "UPDATE log SET x = x * 2"}
    assert list(asked(rerun(old, old | {"f": "UPDATE log SET x = x * 3"}))) == ["S.f"]


def test_a_build_that_is_needed_cannot_be_left_out(project, rerun):
    run = rerun({"a": BUILD, "f": DOUBLE}, {"a": BUILD, "f": TRIPLE})
    assert "S.a is left out" in asked(run, skip="a")["S.f"]


def test_generated_sql_may_have_changed_any_table_above_it(project):
    def generated(sql):
        return item("g", {"sql": f"SELECT '{sql}' AS query"}, load_sql="get_dyn_queries[sql]")

    old = project.compile(etl(a=BUILD) + generated(DOUBLE))
    project.run()
    project.compile(etl(a=BUILD) + generated(TRIPLE))
    assert "cannot be analysed" in asked(project.run, changed_since=old)["S.g"]
    project.run(changed_since=old, repeat="g")
    assert values(project, "t") == [300]


def test_an_incremental_model_without_a_key_needs_a_full_refresh(project):
    def model(x):
        return etl(item("m", materialize="incremental", query=f"SELECT {x} AS x"))

    old = project.compile(model(1))
    project.run()
    project.compile(model(2))
    assert "--full-refresh" in asked(project.run, changed_since=old)["S.m"]
    project.run(changed_since=old, full_refresh=True)
    assert values(project, "m") == [2]


def test_a_mended_extract_runs_again_before_the_append_that_failed(project):
    def document(value):
        extract = {"extract_sql": f"SELECT {value} AS x", "to_csv": True}
        return etl(item("a", **extract, load_sql="INSERT INTO log FROM '<file>'"))

    assert project.run(document("'text'")).exit_status == 1
    assert project.run(document(5), resume=True).exit_status == 0
    assert values(project, "log") == [5]


@pytest.mark.parametrize(("mended", "expected"), [(True, [200]), (False, [100])])
def test_what_the_hook_of_a_failed_step_wrote_is_undone(project, mended, expected):
    project.run(etl(*items({"a": BUILD, "b": {"load_before_sql": DOUBLE, "load_sql": FAIL}})))
    b = {"b": {"load_before_sql": DOUBLE, "load_sql": "SELECT 1"}} if mended else {}
    project.run(etl(*items({"a": BUILD} | b)), resume=True)
    assert values(project, "t") == expected


def test_repeat_runs_a_finished_build_and_its_readers_again(project):
    project.write("in.csv", "x\n1\n")
    project.run(etl(a="CREATE OR REPLACE TABLE t AS FROM 'in.csv'", r=COPY, last=FAIL))
    project.write("in.csv", "x\n2\n")
    project.run(resume=True, repeat="a", skip="last")
    assert values(project, "u") == [2]


def test_a_run_that_died_while_it_went_back_is_resumed_with_the_first_plan(project):
    first = etl(a=BUILD, r=COPY, f=DOUBLE)
    project.run(first + item("last", load_sql=FAIL))
    project.run(first.replace(COPY, f"{COPY} WHERE error('no')"), resume=True)
    assert values(project, "t") == [100]
    assert project.run(first, resume=True).exit_status == 0
    assert (values(project, "u"), values(project, "t")) == ([100], [200])


@pytest.mark.parametrize("title", ["a", "renamed"])
def test_a_repeat_that_has_committed_is_not_asked_about_again(project, title):
    project.run(etl(a=ADD, b=FAIL))
    edited = {title: ADD.replace("1", "2")}
    assert project.run(etl(**edited, b=FAIL), resume=True, repeat=title).exit_status == 1
    assert statuses(project.run(etl(**edited, b=BUILD), resume=True)) == {"b": "ok"}
    assert values(project, "log") == [1, 2]


def test_a_step_that_failed_after_its_hook_wrote_counts_once_it_has_run(project):
    add = {
        "load_before_sql": "DELETE FROM log WHERE x = 1",
        "load_sql": "INSERT INTO log FROM 'in.csv'",
    }
    project.run(etl(*items({"a": add, "b": FAIL})))
    project.write("in.csv", "x\n1\n")
    assert statuses(project.run(resume=True)) == {"a": "ok", "b": "failed"}
    assert statuses(project.run(resume=True)) == {"b": "failed"}


def test_a_changed_since_run_is_resumed_with_later_edits(project):
    old = project.compile(etl(add=ADD, a=BUILD, f=DOUBLE))
    project.run()
    assert project.run(etl(add=ADD, a=BUILD, f=DOUBLE, b=FAIL), changed_since=old).exit_status == 1
    project.run(etl(add=ADD, a=BUILD, f=TRIPLE, c=COPY), resume=True)
    assert (values(project, "log"), values(project, "u")) == ([1], [300])


def test_an_answer_about_one_date_of_a_range_leaves_the_others_alone(project):
    old = project.compile(etl(a=BUILD))
    project.run()
    add = "INSERT INTO log VALUES ({DD}); CHECKPOINT; SELECT if({DD} = 1, error('no'), 0)"
    project.run(
        etl(a=BUILD, b=add), changed_since=old, date_from="2024-01-01", date_to="2024-01-03"
    )
    assert list(statuses(project.run(resume=True, assume_done="b"))) == ["b"]
    assert values(project, "log") == [1, 2, 3]


def test_a_change_reaches_a_dependant_through_a_gate(project):
    def with_gate(sql):
        plan = project.compile(etl(item("b", load_sql="SELECT 1", depends_on=["a"]), a=sql))
        b, a = plan.nodes
        gate = replace(b, id="gate", item="", kind=GATE, steps=())
        b = replace(b, needs=("gate",), edges=(Edge("gate", "declared"),))
        return replace(plan, nodes=(a, gate, b))

    new, old = with_gate("SELECT 2"), with_gate("SELECT 1")
    assert {"S.a", "S.b"} <= run_plan(new, directory=project.root, changed_since=old).nodes.keys()


def test_maintenance_takes_only_what_has_changed(project):
    old = project.compile(etl(a=BUILD, b=ADD))
    project.run()
    result = project.run(etl(a=BUILD, b=ADD.replace("1", "2")), changed_since=old, rows=True)
    assert list(result.nodes) == ["S.b"]


def test_a_renamed_logs_section_saves_no_record_twice(project):
    project.run(etl(a=BUILD, b=FAIL) + logs())
    project.run(etl(a=BUILD, b=COPY) + logs("RECORDS"), resume=True)
    assert project.query("SELECT count(*) FROM run_log WHERE name = 'S->a'") == [(1,)]


def test_a_writer_below_logs_is_not_repeated_when_logs_runs_again(project):
    below = section(
        "B",
        item("add", load_sql=f"{ADD}; INSERT INTO run_log (name) VALUES ('mine')"),
        runs_as="ETL",
        connection="duckdb:w.duckdb",
    )
    project.run(etl(b=FAIL) + logs() + below)
    assert list(statuses(project.run(etl(b=BUILD) + logs() + below, resume=True))) == ["b", "LOG"]
    assert values(project, "log") == [1]


def test_a_refusal_is_an_event_with_fields(project):
    def refusal(*arguments):
        done = project.command("etlx-exec", "plan.json", "--json", *arguments)
        event = json.loads(done.stdout)
        assert (done.returncode, event["event"]) == (2, "refusal")
        assert event["message"] in done.stderr
        return event

    project.compile(etl(a="SELECT '@ENV.NOT_SET_HERE'"))
    assert refusal()["variables"] == ["NOT_SET_HERE"]
    project.run(etl(a=ADD, b=FAIL))
    project.compile(etl(a=ADD.replace("1", "2")))
    event = refusal("--resume")
    assert (event["cause"], event["questions"][0]["node"]) == ("decision", "S.a")


@pytest.mark.parametrize(
    "sql",
    [
        [
            "CREATE OR REPLACE MACRO m(a) AS a",
            "CREATE OR REPLACE TABLE t AS SELECT m(VALUE) AS x",
            "CREATE OR REPLACE MACRO m(a) AS a + 10",
            "CREATE OR REPLACE TABLE u AS SELECT m(x) - 10 AS x FROM t",
        ],
        [
            "DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s",
            "CREATE TABLE IF NOT EXISTS s.t AS SELECT VALUE AS x",
            "CREATE OR REPLACE TABLE u AS FROM s.t",
        ],
        [
            "CREATE SCHEMA IF NOT EXISTS s",
            "CREATE OR REPLACE TABLE t AS SELECT VALUE AS x",
            "USE w.s; CREATE OR REPLACE TABLE main.u AS FROM t",
        ],
        [
            "CREATE SCHEMA IF NOT EXISTS s",
            "CREATE OR REPLACE TABLE s.t AS SELECT 0 AS x",
            "CREATE OR REPLACE VIEW s.v AS FROM t",
            "UPDATE s.t SET x = x + VALUE",
            "CREATE OR REPLACE TABLE u AS FROM s.v",
        ],
        [
            "COPY (SELECT VALUE AS x) TO 'in/x.csv'",
            "SET file_search_path = 'in'; CREATE OR REPLACE TABLE u AS FROM 'x.csv'",
        ],
    ],
    ids=["macro redefined", "schema dropped", "schema in use", "view's schema", "file search path"],
)
def test_an_edit_reaches_what_depends_on_it_without_naming_it(project, rerun, sql):
    old, new = ({f"n{i}": s.replace("VALUE", v) for i, s in enumerate(sql)} for v in "12")
    rerun(old, new)()
    assert values(project, "u") == [2]
