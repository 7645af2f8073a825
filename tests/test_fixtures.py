"""Each folder of fixtures/ is checked at every stage. `make snapshots` rewrites the expectations.

stderr.txt  the diagnostics, if there are any: of `etlxc check` in a folder `check_*`,
            of `etlxc test` in a folder `unit_*`, and otherwise of a compile
plan.json   the plan, for a folder without stderr.txt
rows.csv    the result of rows.sql after two runs, if the folder has that query
"""

import os
import shutil
from contextlib import chdir

import duckdb
import pytest
from click import unstyle

from etlx_plan.storage import to_json
from etlxc.binding.check import check_pipeline
from etlxc.binding.unit import run_tests
from etlxc.diagnostics import Code, codes
from etlxc.diagnostics.render import render
from support import ROOT, Project

FIXTURES = ROOT / "fixtures"
FAULTY = sorted((FIXTURES / "diagnostics").iterdir())
SOUND = sorted(path for path in FIXTURES.iterdir() if path.is_dir() and path.name != "diagnostics")


def matches(path, text):
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(text, encoding="utf-8", newline="\n")
    assert text == path.read_text(encoding="utf-8")


def copy_of(folder, tmp_path):
    return Project(shutil.copytree(folder, tmp_path / folder.name))


def diagnostics_of(folder):
    project = Project(folder)
    if folder.name.startswith("check_"):
        return check_pipeline(project.compilation()).diagnostics
    if folder.name.startswith("unit_"):
        return [d for outcome in run_tests(project.compilation()) for d in outcome.diagnostics]
    return project.diagnostics()


@pytest.mark.parametrize("folder", FAULTY, ids=lambda folder: folder.name)
def test_diagnostics(folder):
    matches(folder / "stderr.txt", unstyle(render(diagnostics_of(folder), "text")))


def test_each_diagnostic_has_a_fixture():
    shown = "".join((folder / "stderr.txt").read_text(encoding="utf-8") for folder in FAULTY)
    known = [code for code in vars(codes).values() if isinstance(code, Code)]
    assert [code for code in known if f"[{code.id}]" not in shown] == []


@pytest.mark.parametrize("folder", SOUND, ids=lambda folder: folder.name)
def test_plan(folder):
    compilation = Project(folder).compilation(strict=True)
    matches(folder / "plan.json", to_json(compilation.plan).decode())


@pytest.mark.parametrize(
    "folder", [path for path in SOUND if (path / "rows.sql").exists()], ids=lambda path: path.name
)
def test_rows(folder, tmp_path):
    project = copy_of(folder, tmp_path)
    project.compile()
    for date in ("2024-05-15", "2024-06-15"):
        assert project.run(date=date).exit_status == 0
    with chdir(project.root), duckdb.connect() as connection:
        connection.sql((folder / "rows.sql").read_text()).write_csv("rows.csv")
    matches(folder / "rows.csv", (project.root / "rows.csv").read_text(encoding="utf-8"))
