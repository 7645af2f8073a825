"""After an edit, `--changed-since` and `--resume` give the result of one full run, or refuse."""

from contextlib import contextmanager

from hypothesis import event, given
from hypothesis import strategies as st

from drawn_pipelines import (
    LOG,
    PLAIN_KINDS,
    contents,
    document,
    edits,
    failures,
    pipelines,
    run_options,
    run_top_to_bottom,
    workspace,
)
from etlx_exec import UsageError
from support import Project, examples

KINDS = (*PLAIN_KINDS, "incremental")


@contextmanager
def checked_against_a_full_run(versions):
    """The block runs the versions in turn, and the data must end as if only the last had run."""
    with workspace() as ours, workspace() as theirs:
        try:
            yield ours
        except UsageError as refusal:
            event("refused")
            assert refusal.questions
            assert any(map(keeps_something_between_runs, versions)), refusal
            return
        run_top_to_bottom(versions[-1], theirs)
        assert contents(ours, versions[-1]) == contents(theirs, versions[-1])


def keeps_something_between_runs(pipeline):
    return any(step.target == LOG or step.kind in ("incremental", "number") for step in pipeline)


@examples(20)
@given(st.data())
def test_changed_since_after_edits(data):
    versions = [data.draw(pipelines(KINDS))]
    for _ in range(data.draw(st.integers(1, 2))):
        versions.append(data.draw(edits(versions[-1], kinds=KINDS)))
    with checked_against_a_full_run(versions) as folder:
        project, options = Project(folder), run_options(folder)
        old = project.compile(document(versions[0], folder))
        assert project.run(**options).exit_status == 0
        result = project.run(document(versions[-1], folder), changed_since=old, **options)
        assert result.exit_status == 0


@examples(20)
@given(st.data())
def test_resume_after_failures_and_edits(data):
    versions = [data.draw(pipelines(KINDS))]
    for _ in range(data.draw(st.integers(1, 2))):
        versions.append(data.draw(edits(versions[-1], kinds=KINDS)))
    broken = [data.draw(failures(version)) for version in versions[:-1]]
    with checked_against_a_full_run(versions) as folder:
        project, options = Project(folder), run_options(folder)
        for number, version in enumerate(broken):
            result = project.run(document(version, folder), resume=number > 0, **options)
            assert result.exit_status == 1
        assert project.run(document(versions[-1], folder), resume=True, **options).exit_status == 0
