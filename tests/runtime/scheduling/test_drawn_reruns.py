"""After an edit, `--changed-since` and `--resume` give the result of one full run, or refuse."""

import re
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

# Not `census`: it would count the table that a removed step leaves behind.
KINDS = (*PLAIN_KINDS, "incremental", "number")


@st.composite
def edited_pipelines(draw):
    """A pipeline, and then one or two later versions of it."""
    versions = [draw(pipelines(KINDS, roots=draw(st.booleans())))]
    for _ in range(draw(st.integers(1, 2))):
        versions.append(draw(edits(versions[-1], kinds=KINDS)))
    return versions


@contextmanager
def checked_against_a_full_run(versions):
    """The block runs the versions in turn, and the data must end as if only the last had run."""
    with workspace() as ours, workspace() as theirs:
        try:
            yield ours
        except UsageError as refusal:
            event("refused")
            assert refusal.questions
            assert any(map(may_be_refused, versions)), refusal
            return
        run_top_to_bottom(versions[-1], theirs)
        assert contents(ours, versions[-1]) == contents(theirs, versions[-1])


def may_be_refused(pipeline):
    """Whether it keeps something between runs, or the compiler is unsure what a step touches."""
    keeps = any(step.target == LOG or step.kind in ("incremental", "number") for step in pipeline)
    views = [step.target for step in pipeline if step.kind == "view"]
    has_roots = re.search("/folder/|@ENV|~/|<tmp>", document(pipeline, "/folder"))
    return keeps or len(set(views)) < len(views) or has_roots


@examples(20)
@given(edited_pipelines())
def test_changed_since_after_edits(versions):
    with checked_against_a_full_run(versions) as folder:
        project, options = Project(folder), run_options(folder)
        old = project.compile(document(versions[0], folder))
        assert project.run(**options).exit_status == 0
        result = project.run(document(versions[-1], folder), changed_since=old, **options)
        assert result.exit_status == 0


@examples(20)
@given(edited_pipelines(), st.data())
def test_resume_after_failures_and_edits(versions, data):
    broken = [data.draw(failures(version)) for version in versions[:-1]]
    with checked_against_a_full_run(versions) as folder:
        project, options = Project(folder), run_options(folder)
        for number, version in enumerate(broken):
            result = project.run(document(version, folder), resume=number > 0, **options)
            assert result.exit_status == 1
        assert project.run(document(versions[-1], folder), resume=True, **options).exit_status == 0
