"""`etlxc diff --data`."""

import json
import shutil

from each_store import model
from etlxc.diff.data.measure import measure
from in_environment import changing_nothing
from support import ROOT, etl

SALES = "CREATE TABLE sales AS SELECT id, id % 3 AS shop, 7000 + id AS amount FROM range(9) t(id)"
VIEW = "CREATE OR REPLACE VIEW"


def measured(project, old, new, *, is_deployed=False):
    project.query(SALES)
    plans = project.compile(old), project.compile(new)
    if is_deployed:
        assert project.run(old).exit_status == 0
    with changing_nothing(project.root):
        result = measure(*plans, directory=project.root)
    assert not list(project.root.glob(".etlx/envs/*")) + list(project.root.glob(".etlx/envs/.*"))
    return result, {table.name: table for table in result.data}


def test_rows_are_matched_by_a_key_an_assertion_a_group_by_or_as_multisets(project):
    def pipeline(amount):
        rows = f"SELECT id, {amount} AS amount FROM sales"
        return etl(
            model("keyed", rows, "incremental", unique_key="id"),
            model("asserted", rows, assertions={"unique_key": ["id"]}),
            model("grouped", f"SELECT shop, sum({amount}) AS amount FROM sales GROUP BY ALL"),
            model("copied", "FROM grouped", "view"),
            model("same", "SELECT count(*) AS n FROM asserted"),
            plain=f"CREATE TABLE plain AS {rows}",
        )

    _, tables = measured(project, pipeline("amount"), pipeline("if(id = 4, 0, amount)"))
    assert {name: (t.key, t.added, t.removed, t.columns) for name, t in tables.items()} == {
        "keyed": (("id",), 0, 0, {"amount": 1}),
        "asserted": (("id",), 0, 0, {"amount": 1}),
        "grouped": (("shop",), 0, 0, {"amount": 1}),
        "copied": (("shop",), 0, 0, {"amount": 1}),
        "same": ((), 0, 0, {}),
        "plain": ((), 1, 1, {}),
    }


def test_a_new_step_is_compared_with_the_stored_table(project):
    old = etl(a="SELECT 1")
    _, tables = measured(
        project, old, etl(a="DELETE FROM sales WHERE id < 2", b="CREATE TABLE b AS SELECT 1")
    )
    assert [(t.name, t.status, t.rows_before, t.rows_after) for t in tables.values()] == [
        ("sales", "both", 9, 7),
        ("b", "added", 0, 1),
    ]


def test_a_column_that_is_not_deterministic_is_named_and_not_counted(project):
    def pipeline(least):
        rows = f"SELECT id, random() AS luck, '{{TSTAMP}}' AS at FROM sales WHERE id >= {least}"
        return etl(model("m", rows), model("after", "SELECT id, 2 * luck AS more FROM m"))

    _, tables = measured(project, pipeline(0), pipeline(1))
    found = [(t.not_deterministic, t.added, t.removed) for t in tables.values()]
    assert found == [(("luck",), 0, 1), (("more",), 0, 1)]


def test_a_column_that_depends_on_row_order_is_named_and_still_counted(project):
    def pipeline(amount):
        columns = f"first({amount}) AS one, list(id) AS ids, list(id ORDER BY id) AS sorted"
        return etl(model("m", f"SELECT shop, {columns} FROM sales GROUP BY shop"))

    _, tables = measured(project, pipeline("amount"), pipeline("amount + 1"))
    assert (tables["m"].not_deterministic, tables["m"].columns) == (("ids", "one"), {"one": 3})


def test_the_name_of_a_written_file_is_no_difference(project):
    def pipeline(n):
        return etl(
            a=f"COPY (SELECT {n} AS n) TO 'a.csv'",
            b="CREATE TABLE b AS SELECT filename FROM 'a.csv'",
        )

    _, tables = measured(project, pipeline(1), pipeline(2))
    assert (tables["b"].rows_after, tables["b"].added, tables["b"].removed) == (1, 0, 0)


def test_a_check_that_now_fails_is_named_and_its_table_still_compared(project):
    def pipeline(amount):
        rows = f"SELECT id, {amount} AS amount FROM sales"
        return etl(model("m", rows, assertions={"non_null": ["amount"]}), model("n", "FROM m"))

    result, tables = measured(project, pipeline("amount"), pipeline("nullif(amount, 7001)"))
    [check] = result.failed_checks
    assert (check.node, "amount" in check.check, check.rows) == ("S.m", True, 1)
    assert [table.added for table in tables.values()] == [1, 1]


def test_a_table_that_could_not_be_built_is_never_called_the_same(project):
    project.query(SALES)
    project.run(etl(model("m", "FROM sales"), model("n", "FROM m")))
    shutil.copy(project.root / "pipeline.md", project.root / "old.md")
    project.write(
        "pipeline.md",
        etl(model("m", "SELECT ('x' || amount)::INT AS id FROM sales"), model("n", "FROM m")),
    )
    done = project.command("etlxc", "diff", "old.md", "--data", "--format", "json")
    diff = json.loads(done.stdout)
    assert (done.returncode, diff["data"]) == (1, [])
    assert diff["failed_builds"] == [{"node": "S.m", "side": "new"}]


def test_taxi_values_are_shown_in_text_and_elsewhere_only_on_request(project):
    text = (ROOT / "fixtures/taxi/pipeline.md").read_text()
    project.run(text, date="2024-03-01")
    project.write("old.md", text)
    project.write("pipeline.md", text.replace("@tips / @fares, 1)", "@tips / @fares, 2)"))

    def etlxc(*arguments):
        with changing_nothing(project.root):
            done = project.command("etlxc", *arguments, "--date", "2024-03-01")
        assert done.returncode == 0, done.stderr
        return done.stdout

    etlxc("run", "--env", "dev")
    assert "19.46" in etlxc("query", "FROM tipping", "--env", "dev")
    comment = etlxc("diff", "old.md", "--data", "--format", "markdown")
    assert (
        comment.splitlines()[5]
        == "| `tipping` | 2 of 4 rows | 4 | 4 | 0 | 0 | 2 | `tip_percent`: 2 rows |"
    )
    assert "19.46" not in comment and "total" not in comment
    assert "19.5 -> 19.46" in etlxc("diff", "old.md", "--data")


def test_a_view_is_compared_though_it_is_created_before_the_change(project):
    def pipeline(value):
        return etl(
            first="COPY (SELECT 1 AS n) TO 'a1.csv'",
            views=[f"{VIEW} v AS FROM sales", f"{VIEW} files AS FROM 'a*.csv'"],
            last=[
                f"UPDATE sales SET shop = {value + 5} WHERE id = 0",
                f"COPY (SELECT {value} AS n) TO 'a2.csv'",
            ],
        )

    _, tables = measured(project, pipeline(2), pipeline(3), is_deployed=True)
    assert [(tables[name].added, tables[name].removed) for name in ("v", "files")] == [(1, 1)] * 2
