"""The text of an exported DAG. tests/airflow runs such DAGs."""

import ast
import random
import re

from msgspec.structs import replace

from etlx_exec.cluster.airflow_tasks import OUTCOME_TASK, airflow_id
from etlxc.views.airflow import airflow_dag
from support import etl, item, section

SHARED = "postgres:host=db password=typed-in-secret dbname=@ENV.DB"
LOGS = section("LOG", runs_as="LOGS", connection=SHARED, save_log_sql="FROM '<fname>'")
AWKWARD = ["'", '"""', "\\", "\n", "\r", "\0", "\u2028", "$x", "{{ x }}", "é", "😀", " ", "/", "."]


def tasks(text):
    """The arguments of each `add(...)`, which must all be literals."""
    calls = [line.value for line in ast.parse(text).body if isinstance(line, ast.Expr)]
    return {
        call.args[0].value: {word.arg: ast.literal_eval(word.value) for word in call.keywords}
        for call in calls
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "add"
    }


def export(project, *options, **more):
    return project.command("etlxc", "export", "airflow", *options, **more)


def test_a_task_for_each_node_with_its_edges_retries_and_rule(project):
    first = item("a", load_sql="CREATE TABLE a AS SELECT 1", retries=2)
    project.compile(etl(first, b="COPY a TO 'a.csv'", connection=SHARED) + LOGS)
    done = export(project, "plan.json", env={"DB": "made-up-name"})
    found = tasks(done.stdout)
    assert found.pop("LOG")["trigger_rule"] == "all_done"
    assert found == {"S.a": {"retries": 2}, "S.b": {"after": ["S.a"]}}
    assert OUTCOME_TASK in done.stdout
    assert not re.search("made-up-name|typed-in-secret", done.stdout)
    assert done.stderr.splitlines() == [
        "S.b leaves a.csv on the worker that runs it.",
        "The DAG `plan` expects plan.json in the same folder.",
    ]


def test_options(project):
    project.compile("---\nname: sales\n---\n" + etl(a="SELECT 1", connection="duckdb:"))
    text = (project.root / "plan.json").read_text()
    options = ("--schedule", "@daily", "--plan-path", "../plans/p.json", "-o", "dags/d.py")
    assert export(project, "-", *options, input=text).returncode == 0
    dag = (project.root / "dags/d.py").read_text()
    assert "'sales',\n    schedule='@daily'," in dag
    assert "/ '../plans/p.json'" in dag
    assert OUTCOME_TASK not in dag
    assert export(project, "plan.json", "--dag-id", "a b").returncode == 2


def test_any_node_id_stays_text_and_gives_a_valid_distinct_task_id(project):
    rng = random.Random(1)
    ids = {"".join(rng.choices([*AWKWARD, "a", "-"], k=rng.randint(1, 5))) for _ in range(2000)}
    ids |= {OUTCOME_TASK, "a b", "a_b", "a..b", "x" * 300, "x" * 301, "a\n", airflow_id("a b")}
    plan = project.compile(etl(a="SELECT 1", connection="duckdb:"))
    plan = replace(plan, nodes=tuple(replace(plan.nodes[0], id=id) for id in sorted(ids)))
    found = tasks(airflow_dag(plan, dag_id="d", plan_path="".join(AWKWARD)))
    assert {options.get("node", task) for task, options in found.items()} == ids
    assert OUTCOME_TASK not in found
    for task in found:
        assert re.fullmatch(r"[A-Za-z0-9_.-]{1,250}", task)
        assert ".." not in task
