"""`etlxc diff` and its companions, as people and CI call them."""

import json
import os
import re
import shutil
import subprocess

import pytest
from click.testing import CliRunner
from ruamel.yaml import YAML

from compiler.diff.compared import pipeline
from etlxc.cli import main
from etlxc.diff.result import CLASSES
from support import BIN, ROOT

OLD = pipeline(m="SELECT x FROM a WHERE x > 1", r="FROM m", other="FROM b")
NEW = OLD.replace("x > 1", "x > 2")
PAGE = (ROOT / "docs/review.md").read_text()

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


@pytest.fixture
def etlxc(project, monkeypatch):
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(project.root.parent))
    # The command switches the collector off, as a process that is about to end may.
    monkeypatch.setattr("gc.disable", lambda: None)
    return lambda *arguments, **options: CliRunner().invoke(
        main, arguments, catch_exceptions=False, **options
    )


@pytest.fixture
def plans(project):
    for name, text in (("old.json", OLD), ("new.json", NEW)):
        project.compile(text)
        (project.root / "plan.json").rename(project.root / name)


@pytest.fixture
def git(project):
    def run(*arguments, feed=""):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        options = {"cwd": project.root, "capture_output": True, "text": True, "check": True}
        env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.run(["git", *identity, *arguments], input=feed, env=env, **options).stdout

    run("init", "-b", "main")
    return run


def commit(project, git, text, name="pipeline.md"):
    project.write(name, text)
    git("add", ".")
    git("commit", "-m", "Edit")


def changed(result):
    assert result.exit_code == 0, result.stderr
    return {each["node"]: each["class"] for each in json.loads(result.stdout)["changes"]}


def test_json(etlxc, plans, project):
    new = (project.root / "new.json").read_bytes()
    result = etlxc("diff", "old.json", "-", "--format", "json", input=new)
    assert (changed(result), json.loads(result.stdout)["affected"]) == ({"S.m": "data"}, ["S.r"])
    for key in json.loads(result.stdout):
        assert f"| `{key}` |" in PAGE


def test_text_has_colour_only_on_a_terminal(etlxc, plans):
    assert "\x1b[" not in etlxc("diff", "old.json", "new.json").stdout
    assert "\x1b[33m" in etlxc("diff", "old.json", "new.json", color=True).stdout
    assert etlxc("diff", "old.json", "old.json").stdout == "No changes.\n"


def test_fail_on_trips_on_that_class_and_those_below(etlxc, plans):
    results = [etlxc("diff", "old.json", "new.json", "--fail-on", name) for name in CLASSES]
    assert [result.exit_code for result in results] == [1, 1, 1, 1, 0, 0]
    assert all("WHERE x > 2" in result.stdout for result in results)
    assert etlxc("diff", "old.json", "old.json", "--fail-on", "cosmetic").exit_code == 0


def is_one_line(result, words):
    return (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1) and (
        words in result.stderr
    )


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda plan: plan[: len(plan) // 2], "new.json: not a valid plan"),
        (lambda plan: b"", "the plan is empty"),
        (lambda plan: b"[]", "not a valid plan"),
        (lambda plan: plan.decode().encode("utf-16"), "not UTF-8"),
        (lambda plan: plan.replace(b'"format": 2', b'"format": 3'), "upgrade etlxc"),
        (lambda plan: plan.replace(b'"op": "sql"', b'"op": "spell"'), "not a valid plan"),
        (lambda plan: plan.replace(b'"id": "S.m"', b'"id": "S.n"'), "names the node 'S.m'"),
    ],
)
def test_a_bad_plan_gets_one_line(etlxc, plans, project, damage, words):
    project.write("new.json", damage((project.root / "new.json").read_bytes()))
    assert is_one_line(etlxc("diff", "old.json", "new.json"), words)
    assert is_one_line(etlxc("diff", "new.json", "old.json"), words)


def test_sql_that_was_damaged_by_hand_is_still_compared(etlxc, plans, project):
    project.write("new.json", (project.root / "new.json").read_text().replace("x > 2", "x > '"))
    assert changed(etlxc("diff", "old.json", "new.json", "--format", "json")) == {"S.m": "data"}


def test_wrong_sides_get_one_line(etlxc, plans):
    assert is_one_line(etlxc("diff", "gone.json", "new.json"), "cannot read gone.json")
    assert is_one_line(etlxc("diff", "-", "-"), "only one side")
    assert is_one_line(etlxc("diff", "main"), "'main' is neither a file nor a git revision")


def test_pipeline_files_are_compiled(etlxc, project):
    project.write("old.md", OLD)
    project.write("new.md", NEW)
    assert changed(etlxc("diff", "old.md", "new.md", "--format", "json"))["S.m"] == "data"


@needs_git
def test_a_revision_is_compared_with_the_working_tree_and_nothing_is_touched(etlxc, project, git):
    commit(project, git, OLD)
    project.write("pipeline.md", NEW)
    (project.root / "main").mkdir()

    def everything():
        files = (path for path in project.root.rglob("*") if path.is_file())
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}

    before = everything()
    assert changed(etlxc("diff", "main", "--format", "json")) == {"S.m": "data"}
    assert everything() == before


@needs_git
def test_ranges_and_committed_plans(etlxc, project, git):
    project.compile(OLD)
    commit(project, git, OLD)
    git("branch", "topic")
    commit(project, git, OLD.replace("20 AS x", "21 AS x"))
    git("switch", "topic")
    commit(project, git, NEW)
    own, both = {"S.m": "data"}, {"S.m": "data", "S.b": "data"}
    for sides, expected in [
        (["main..."], own),
        (["main...topic"], own),
        (["main:plan.json"], own),
        (["HEAD~1", "HEAD"], own),
        (["main..topic"], both),
        (["main"], both),
    ]:
        assert changed(etlxc("diff", *sides, "--format", "json")) == expected


@needs_git
def test_a_project_in_a_folder_with_imports_and_links(etlxc, project, git, monkeypatch):
    text = pipeline(m="[[query]]").replace("[[query]]", "sql/é.sql")
    project.write("shop/kept/é.sql", "CREATE TABLE m AS SELECT 1 AS v")
    (project.root / "shop/sql").symlink_to("kept")
    project.write(".gitattributes", "*.sql export-ignore\n")
    commit(project, git, text, "shop/models/one.md")
    project.write("shop/kept/é.sql", "CREATE TABLE m AS SELECT 2 AS v")
    options = ["--path", "models", "--format", "json"]
    assert changed(etlxc("diff", "HEAD", "--project", "shop", *options)) == {"S.m": "data"}
    monkeypatch.chdir(project.root / "shop")
    assert changed(etlxc("diff", "HEAD", *options)) == {"S.m": "data"}


@needs_git
def test_a_revision_without_a_pipeline_is_empty_and_a_broken_one_is_named(etlxc, project, git):
    commit(project, git, "Notes.", "README.md")
    commit(project, git, OLD.replace("SELECT x FROM", "SELECT (x FROM"))
    project.write("pipeline.md", OLD)
    assert {*changed(etlxc("diff", "HEAD~1", "--format", "json")).values()} == {"additive"}
    broken = etlxc("diff", "HEAD")
    assert broken.exit_code == 1
    assert broken.stderr.endswith("the revision HEAD does not compile\n")
    assert etlxc("diff", "HEAD~1", "HEAD", "--path", "mistyped.md").exit_code == 2


@needs_git
def test_a_revision_whose_content_is_not_at_hand(etlxc, project, git):
    commit(project, git, OLD)
    name = git("rev-parse", "HEAD:pipeline.md").strip()
    (project.root / ".git/objects" / name[:2] / name[2:]).unlink()
    assert etlxc("diff", "HEAD").exit_code == 2


@needs_git
@pytest.mark.parametrize(
    "name",
    [
        "nowhere",
        "",
        "HEAD~9",
        "^HEAD",
        "--output=made",
        "-h",
        "--all...",
        "HEAD..--git-dir",
        "a\nb",
    ],
)
def test_an_unknown_revision_gets_one_line_and_is_never_an_option(etlxc, project, git, name):
    commit(project, git, OLD)
    assert is_one_line(etlxc("diff", "--", name), "is neither a file nor a git revision")
    assert {path.name for path in project.root.iterdir()} == {".git", "pipeline.md"}


@needs_git
def test_a_revision_cannot_reach_out_of_its_copy(etlxc, project, git):
    commit(project, git, OLD)
    assert is_one_line(etlxc("diff", "HEAD:plan.json"), "has no file 'plan.json'")
    above = git("mktree", feed=f"040000 tree {git('rev-parse', 'HEAD^{tree}').strip()}\t..\n")
    made = git("commit-tree", "-m", "By hand", above.strip()).strip()
    assert is_one_line(etlxc("diff", made), "leads out of the project")


def fenced(language):
    return [text for _, text in re.findall(rf"(?ms)^(`{{3,}}){language}\n(.*?)^\1$", PAGE)]


@needs_git
def test_the_example_in_the_docs(etlxc, project, git):
    [text], session = fenced("markdown"), fenced("console")[0]
    commit(project, git, text)
    project.write("pipeline.md", text.replace(", 2)", ", 3)"))
    assert "$ etlxc diff main\n" + etlxc("diff", "main").stdout == session


@needs_git
@pytest.mark.parametrize(
    ("text", "statuses", "heading"),
    [
        (NEW, [0, 0], "Plan diff: data"),
        (OLD.replace("SELECT x FROM", "SELECT y FROM"), [0, 1], "Plan diff: breaking"),
    ],
    ids=["passes", "breaks"],
)
def test_the_workflow_in_the_docs(project, git, tmp_path, text, statuses, heading):
    commit(project, git, OLD)
    git("switch", "-c", "topic")
    commit(project, git, text)
    workflow = YAML(typ="safe").load(next(each for each in fenced("yaml") if "jobs:" in each))
    scripts = {step.get("name"): step.get("run") for step in workflow["jobs"]["review"]["steps"]}
    summary = tmp_path / "summary.md"
    env = {"BASE": "main", "RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(summary)}
    env["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    env["XDG_CACHE_HOME"] = os.environ["XDG_CACHE_HOME"]
    ended = [
        subprocess.run(["bash", "-e", "-c", scripts[name]], cwd=project.root, env=env, check=False)
        for name in ("Compile", "Compare")
    ]
    assert [each.returncode for each in ended] == statuses
    assert heading in summary.read_text()


def test_the_pre_commit_hooks_keep_a_committed_plan_fresh(project):
    hooks = YAML(typ="safe").load(ROOT / ".pre-commit-hooks.yaml")
    write, check = ([*hook["entry"].split(), *hook["args"]] for hook in hooks)
    assert all(f"`{hook['id']}`" in PAGE for hook in hooks)
    project.compile(OLD)
    project.write("pipeline.md", NEW)
    stale = project.command(*check)
    assert (stale.returncode, "plan.json is out of date" in stale.stderr) == (1, True)
    assert [project.command(*call).returncode for call in (write, check)] == [0, 0]


def test_diagnostics_as_workflow_commands(project):
    project.write("pipeline.md", pipeline(m="no_such_block"))
    result = project.command("etlxc", "compile", "--diagnostics", "github")
    assert (result.returncode, result.stdout) == (1, "")
    assert re.fullmatch(r"::error file=pipeline.md,line=\d+,col=\d+,title=E.*::.+\n", result.stderr)


def test_changed_since_runs_a_change_and_its_dependants(project, plans):
    project.run(OLD)
    ended = project.run(NEW, changed_since=project.root / "old.json").nodes
    assert {name: node.status for name, node in ended.items()} == {"S.m": "ok", "S.r": "ok"}


def test_two_files_of_different_names_compare_as_their_contents_do(project, etlxc):
    project.write("old.md", OLD)
    project.write("new.md", NEW)
    diff = json.loads(etlxc("diff", "old.md", "new.md", "--format", "json").stdout)
    assert ([change["node"] for change in diff["changes"]], diff["affected"]) == (["S.m"], ["S.r"])


@needs_git
@pytest.mark.parametrize(
    ("file", "affected"),
    [
        ("rates.csv", ["S.rates", "S.r"]),
        ("days/2024-01-02.csv", ["S.days"]),
        ("parts/deep/new.csv", ["S.parts"]),
        ("unread.csv", []),
    ],
)
def test_a_changed_data_file_is_reported(project, etlxc, git, file, affected):
    text = pipeline(
        rates="FROM './rates.csv'",
        r="FROM rates",
        days="FROM 'days/{YYYY-MM-DD}.csv'",
        parts="FROM 'parts/**/*.csv'",
    )
    for name in ("rates.csv", "days/2024-01-02.csv", "unread.csv"):
        project.write(name, "n\n1\n")
    commit(project, git, text)
    project.write(file, "n\n2\n")
    uncommitted = etlxc("diff", "main", "--format", "json").stdout
    commit(project, git, text)
    assert etlxc("diff", "main~1", "main", "--format", "json").stdout == uncommitted
    diff = json.loads(uncommitted)
    assert (diff["class"], diff["affected"]) == ("data" if affected else None, affected)
    assert (file in etlxc("diff", "main~1").stdout) == bool(affected)
