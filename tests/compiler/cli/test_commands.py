import json

import jsonschema
import pytest

from support import ROOT, etl, item

WARNING = etl(item("a", load_sql="SELECT 1", retrys=1))


def etlxc(project, *arguments, **options):
    return project.command("etlxc", *arguments, **options)


def test_init_gives_a_project_that_compiles_runs_and_passes_its_test(project):
    assert etlxc(project, "init").returncode == 0
    compiled = etlxc(project, "compile", "--strict")
    assert project.command("etlx-exec", "-", input=compiled.stdout).returncode == 0
    assert (project.root / "out/revenue.csv").read_text().splitlines()[
        1
    ] == "Corner Bakery,2,165.25"
    assert [etlxc(project, name).returncode for name in ("test", "check")] == [0, 0]


def test_init_overwrites_nothing(project):
    project.write("pipeline.md", "mine")
    assert etlxc(project, "init").returncode == 2
    assert (project.root / "pipeline.md").read_text() == "mine"


def test_a_failed_compile_writes_no_plan_and_keeps_the_old_one(project):
    project.write("pipeline.md", etl(a="nothing"))
    project.write("plan.json", "old")
    for arguments in ([], ["-o", "plan.json"]):
        result = etlxc(project, "compile", *arguments)
        assert (result.returncode, result.stdout) == (1, "")
    assert (project.root / "plan.json").read_text() == "old"
    assert sorted(path.name for path in project.root.iterdir()) == ["pipeline.md", "plan.json"]


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_the_output_may_be_a_link_to_a_pipe(project, stream):
    project.write("pipeline.md", WARNING)
    result = etlxc(project, "graph", "-o", f"/dev/{stream}")
    assert result.returncode == 0
    assert etlxc(project, "graph").stdout in getattr(result, stream) != ""


def test_strict_makes_warnings_errors(project):
    project.write("config.md", WARNING)
    assert etlxc(project, "compile").returncode == 0
    result = etlxc(project, "compile", "--strict", "--diagnostics", "json")
    [diagnostic] = json.loads(result.stderr)
    assert (result.returncode, diagnostic["severity"], diagnostic["line"]) == (1, "error", 12)


@pytest.mark.parametrize(
    "arguments",
    [
        ["compile", "missing.md"],
        ["compile", "--project", "missing"],
        ["compile", "--var", "novalue"],
        ["compile", "-o", "pipeline.md"],
        ["compile", "--check", "missing.json"],
        ["show", "missing.json"],
        ["show", "plan.json", "--var", "a=b"],
        ["run", "plan.json"],
        ["run", "missing.md"],
        ["run", "--only", "nothing"],
        ["show", "plan.json", "nothing"],
    ],
)
def test_a_wrong_call_exits_with_2_and_loses_nothing(project, arguments):
    project.compile(WARNING)
    result = etlxc(project, *arguments)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert (project.root / "pipeline.md").read_text() == WARNING


def test_the_project_is_the_files_own_folder_when_it_is_elsewhere(project):
    (project.root.parent / "other.md").write_text(WARNING)
    assert (
        json.loads(etlxc(project, "compile", "../other.md").stdout)["nodes"][0]["file"]
        == "other.md"
    )


def test_github_annotations_name_files_from_the_repositorys_root(project):
    project.write("pipeline.md", WARNING)
    workspace = {"GITHUB_WORKSPACE": str(project.root.parent)}
    result = etlxc(project, "compile", "--diagnostics", "github", env=workspace)
    assert result.stderr.startswith("::warning file=project/pipeline.md,line=12,")


def test_show_prints_the_sql_of_the_selected_nodes(project):
    project.compile(etl(a="SELECT '@ENV.X {YYYY}'", b="SELECT 2"))
    shown = etlxc(project, "show", "plan.json", "a").stdout
    assert ("SELECT '@ENV.X {YYYY}';" in shown, "SELECT 2" in shown) == (True, False)


def test_the_views_compile_the_project_here(project):
    project.compile(etl(a="CREATE TABLE old AS SELECT 1 AS n"))
    project.write("pipeline.md", etl(a="CREATE TABLE new AS SELECT 1 AS n", b="SELECT 2"))
    shown = etlxc(project, "show", "a").stdout
    assert ("TABLE new" in shown, "SELECT 2" in shown) == (True, False)
    assert "new" in etlxc(project, "lineage", "pipeline.md").stdout


def test_plans_follow_the_schema(project):
    validator = jsonschema.Draft202012Validator(json.loads(etlxc(project, "schema").stdout))
    plans = [json.loads(path.read_bytes()) for path in (ROOT / "fixtures").glob("*/plan.json")]
    assert plans
    for plan in plans:
        validator.validate(plan)
    assert not validator.is_valid(plans[0] | {"nodes": [{"id": "a"}]})
