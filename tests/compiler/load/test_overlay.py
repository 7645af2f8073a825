"""Sources from memory, and what a compile with errors still gives."""

import pytest

from etlxc import CompileError
from etlxc.load.disk import Disk, Overlay
from support import etl

SOUND = etl(a="CREATE TABLE a AS SELECT 1 AS x")
UNCLOSED = "# T\n\n```yaml\nruns_as: ETL\n"


def test_texts_in_memory_replace_add_and_remove_files(project):
    project.write("definitions/a.md", UNCLOSED)
    project.write("definitions/gone.md", UNCLOSED)
    texts = {
        "definitions/a.md": "\ufeff" + SOUND.replace("\n", "\r\n"),
        "definitions/gone.md": None,
        "definitions/new/b.sqlx": 'config {type: "view"}\nSELECT ${vars.n} AS y',
        "definitions/.hidden/c.md": UNCLOSED,
        "workflow_settings.yaml": "vars: {n: 1}",
    }
    plan = project.compilation(disk=Overlay(Disk(project.root), texts)).plan
    assert {node.id for node in plan.nodes} == {"S.a", "b"}


def test_an_open_link_out_of_the_project_is_still_refused(project):
    outside = project.write("../outside.md", SOUND)
    (project.root / "pipeline.md").symlink_to(outside)
    assert project.codes(disk=Overlay(Disk(project.root), {"pipeline.md": SOUND})) == ["E002"]


@pytest.mark.parametrize("broken", [UNCLOSED, etl(b="SELEC 1")])
def test_the_sound_items_have_results_beside_a_broken_file(project, broken):
    project.write("definitions/a.md", SOUND)
    project.write("definitions/b.md", broken)
    with pytest.raises(CompileError) as raised:
        project.compilation(keep_going=True)
    assert raised.value.diagnostics == project.diagnostics()
    assert [dataset.name for dataset in raised.value.partial.plan.datasets] == ["a"]
