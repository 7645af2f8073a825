"""The runtime acts on the plan's facts, and its examples hold."""

import doctest

import pytest
from msgspec.structs import replace

from etlx_exec import run_plan
from etlx_exec.scheduling import rerun
from etlx_plan import changes
from runtime.parts import logs, statuses
from support import etl


def test_a_run_does_the_same_whatever_its_nodes_kinds_are_called(project):
    plan = project.compile(etl(a="CREATE TABLE a AS SELECT 1", b="FROM 'in.csv'") + logs())
    plan = replace(plan, nodes=tuple(replace(node, kind="other") for node in plan.nodes))

    def run(**options):
        return statuses(run_plan(plan, directory=project.root, **options))

    assert run(only="a,b") == {"a": "ok", "b": "failed", "LOG": "ok"}
    project.write("in.csv", "n\n1\n")
    assert run(resume=True) == {"b": "ok", "LOG": "ok"}
    names = project.query("SELECT name FROM run_log WHERE item_key = 'a' ORDER BY name")
    assert names == [("S->a",), ("S->a->load:Main",)]
    assert run(rows=True) == {"a": "ok", "b": "skipped"}


@pytest.mark.parametrize("module", [rerun, changes])
def test_the_examples_in_docstrings_hold(module):
    failed, attempted = doctest.testmod(module)
    assert (failed, attempted > 0) == (0, True)
