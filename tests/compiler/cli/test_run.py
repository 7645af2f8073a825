import json

from etlx_plan.storage import to_json
from etlxc.cli.run import _only_models_overlap
from support import etl, item


def model(name, query):
    return item(name, materialize="table", query=query)


def run(project, *arguments):
    """Each node's status."""
    result = project.command("etlxc", "run", "--json", *arguments)
    events = map(json.loads, result.stdout.splitlines())
    return {e["node"]: e["status"] for e in events if e["event"] == "node"}


def test_run_compiles_and_skips_what_is_fresh(project):
    project.write("pipeline.md", etl(model("a", "SELECT ${vars.n} AS n"), model("b", "SELECT 2")))
    assert run(project, "--var", "n=1") == {"S.a": "ok", "S.b": "ok"}
    assert run(project, "--var", "n=5") == {"S.a": "ok", "S.b": "fresh"}
    assert run(project, "--var", "n=5", "--force", "--only", "b") == {"S.b": "ok"}
    assert project.query("FROM a") == [(5,)]


def test_a_pipeline_that_does_not_compile_runs_nothing(project):
    project.write("pipeline.md", etl(model("a", "SELECT 1"), b="nothing"))
    result = project.command("etlxc", "run")
    assert (result.returncode, "E201" in result.stderr) == (1, True)
    assert [path.name for path in project.root.iterdir()] == ["pipeline.md"]


def test_another_folder_is_both_the_project_and_the_working_folder(project):
    project.write("shop/pipeline.md", etl(model("a", "FROM 'a.csv'")))
    project.write("shop/a.csv", "n\n1\n")
    assert run(project, "-C", "shop") == {"S.a": "ok"}
    assert run(project, "--project", "shop") == {"S.a": "fresh"}


def test_by_default_only_models_overlap(project):
    plan = project.compile(etl(model("a", "SELECT 1"), model("b", "SELECT 2"), c="SELECT 3"))
    events = []
    project.write("plan.json", to_json(_only_models_overlap(plan)))
    project.run(jobs=3, on_event=events.append)
    kinds = [(type(event).__name__, event.node) for event in events if hasattr(event, "node")]
    assert kinds[:2] == [("NodeStarted", "S.a"), ("NodeStarted", "S.b")]
    assert kinds[-3:] == [(kind, "S.c") for kind in ("NodeStarted", "StepEnded", "NodeEnded")]
