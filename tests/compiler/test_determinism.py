import difflib

import pytest

from etlx_plan.storage import to_json
from support import ROOT, Project

TAXI = (ROOT / "fixtures/taxi/pipeline.md").read_text(encoding="utf-8")


def test_the_bytes_depend_on_the_sources_alone(tmp_path):
    settings = [
        ("a", "\n", {"TZ": "UTC", "PYTHONHASHSEED": "1"}),
        ("b/déjà vu", "\r\n", {"TZ": "Asia/Tokyo", "PYTHONHASHSEED": "2", "ETL_TMPDIR": "/x"}),
        (
            "c",
            "\r",
            {"TZ": "America/Lima", "PYTHONHASHSEED": "3", "LC_ALL": "C", "PYTHONUTF8": "0"},
        ),
    ]
    plans = set()
    for folder, line_end, environment in settings:
        project = Project(tmp_path / folder)
        project.write("pipeline.md", TAXI.replace("\n", line_end))
        assert (
            project.command("etlxc", "compile", "-o", "plan.json", env=environment).returncode == 0
        )
        plans.add((project.root / "plan.json").read_bytes())
    assert len(plans) == 1


def changed_lines(project, old, new):
    assert old in TAXI
    before, after = (
        to_json(project.compile(text)).decode().splitlines()
        for text in (TAXI, TAXI.replace(old, new))
    )
    return [line for line in difflib.ndiff(before, after) if line[0] in "+-"]


def test_editing_prose_changes_no_byte(project):
    assert changed_lines(project, "The first month creates", "A new\n\nparagraph. It creates") == []


@pytest.mark.parametrize(
    ("old", "new"),
    [("@fares, 1)", "@fares, 2)"), ("Dollars in fares.", "Fares."), ("// 6 + 1", "// 6\n + 1")],
)
def test_editing_one_column_changes_a_few_lines(project, old, new):
    assert 2 <= len(changed_lines(project, old, new)) <= 4
