"""Drawn pipelines and edits: an environment and a measured diff, against plain DuckDB."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

import drawn_pipelines as drawn
from etlx_exec import run_plan
from etlxc.diff.data.measure import measure
from in_environment import changing_nothing, rows_in
from support import Project, examples


def full_run(*pipelines):
    with drawn.workspace() as folder:
        for pipeline in pipelines:
            drawn.run_top_to_bottom(pipeline, folder)
        return drawn.contents(folder)


@st.composite
def changes(draw):
    """An append to `LOG` is left out, since a full run would repeat it and nothing else does."""
    repeatable = lambda pipeline: all(step.target != drawn.LOG for step in pipeline)  # noqa: E731
    old = draw(drawn.pipelines(max_steps=5).filter(repeatable))
    return old, draw(drawn.edits(old).filter(repeatable))


def in_environment(project, datasets):
    def name(dataset):
        return f"'{dataset}'" if dataset.startswith("out/") else dataset

    # This pipeline gives the stores the aliases that the datasets' names begin with.
    step = drawn.Step("q", "create", "w.main.a"), drawn.Step("r", "create", "x.main.a")
    project.write("pipeline.md", drawn.document(step, project.root))
    query = " UNION ALL ".join(f"SELECT '{each}', v FROM {name(each)}" for each in datasets)
    rows = rows_in(project, query)
    return {each: sorted(int(v) for name, v in rows if name == each) for each in datasets}


@examples(8)
@given(changes(), st.booleans())
def test_an_environment_and_its_diff_equal_a_full_run_on_a_copy(change, by_state):
    old, new = change
    before, after = full_run(old), full_run(old, new)
    with drawn.workspace() as folder:
        project, options = Project(folder), drawn.run_options(folder)
        old_plan = project.compile(drawn.document(old, folder))
        assert project.run(**options, stale=by_state).exit_status == 0
        new_plan = project.compile(drawn.document(new, folder))
        with changing_nothing(folder):
            since = None if by_state else old_plan
            result = run_plan(new_plan, directory=folder, env="dev", changed_since=since, **options)
            assert result.exit_status == 0, [node.message for node in result.nodes.values()]
            seen = in_environment(project, after)
            measured = measure(old_plan, new_plan, directory=folder, date=drawn.DATE)
    assert seen == after
    assert not measured.failed_builds
    counts = {
        table.dataset.partition(":")[2].replace(".duckdb#", "."): (table.added, table.removed)
        for table in measured.data
    }
    for name in (step.target for step in new if step.target not in drawn.FILES):
        was, now = Counter(before.get(name, ())), Counter(after[name])
        assert counts.get(name, (0, 0)) == ((now - was).total(), (was - now).total())
