"""Plans that a release has written. They are never rewritten, and every later release runs them."""

from pathlib import Path

import pytest

PLANS = sorted(Path(__file__).parent.glob("plan-format-*.json"))


@pytest.mark.parametrize("path", PLANS, ids=lambda path: path.stem)
def test_a_released_plan_still_runs(project, path):
    project.write("plan.json", path.read_bytes())
    assert project.run(date="2024-05-15").exit_status == 0
    assert (project.root / "summary_202405.txt").read_text().split() == [
        "visitors:",
        "5",
        "visits:",
        "5",
    ]
