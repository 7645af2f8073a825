"""Every order that the DAG allows gives the result of running from top to bottom."""

import tempfile
from collections import defaultdict
from fnmatch import fnmatchcase
from itertools import permutations
from pathlib import Path

import msgspec
from hypothesis import assume, given, note
from hypothesis import strategies as st

from drawn_pipelines import (
    KINDS,
    contents,
    document,
    pipelines,
    run_options,
    run_top_to_bottom,
    workspace,
)
from etlx_exec import run_plan
from etlx_plan.graph import needs_of, reachable
from etlxc import CompileError
from support import Project, examples


@examples(20)
@given(pipelines(KINDS, roots=True), st.data())
def test_any_allowed_order_gives_the_result_of_top_to_bottom(pipeline, data):
    with workspace() as ours, workspace() as theirs:
        text = document(pipeline, ours)
        note(text)
        try:
            plan = Project(ours).compile(text)
        except CompileError as error:
            # A model between two writers, whose stores are spelt differently, is refused.
            assume("spell the location alike" not in error.diagnostics[0].help)
            raise
        # A serial run takes the first node that is ready, so this draws an allowed order.
        nodes = data.draw(st.just(plan.nodes[::-1]) | st.permutations(plan.nodes))
        shuffled = msgspec.structs.replace(plan, nodes=tuple(nodes))
        result = run_plan(shuffled, directory=ours, jobs=1, **run_options(ours))
        run_top_to_bottom(pipeline, theirs)
        assert result.exit_status == 0, result
        assert contents(ours) == contents(theirs)


@examples(100)
@given(pipelines(KINDS, max_steps=9, roots=True), st.data())
def test_steps_that_conflict_are_ordered_however_they_are_spread_over_files(pipeline, data):
    with tempfile.TemporaryDirectory() as folder:
        project, texts = Project(Path(folder)), defaultdict(str)
        for step in pipeline:
            texts[data.draw(st.integers(0, 2))] += document([step], folder)
        for number, text in texts.items():
            project.write(f"definitions/{number}.md", text)
        assume({"E301", "E302", "E306"}.isdisjoint(project.codes()))
        needs = needs_of(project.compile().nodes)
    upstream = {node: reachable(needs, [node]) for node in needs}
    for one, other in permutations(pipeline, 2):
        used = (other.target, *other.sources)
        if one.kind != "rule" and any(fnmatchcase(one.target, name) for name in used):
            assert one.node in upstream[other.node] or other.node in upstream[one.node]
