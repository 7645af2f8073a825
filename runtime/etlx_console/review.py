"""Compare a draft with the version in use, and find what its author should see before saving."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from etlx_console import tools
from etlx_console.console import Console
from etlx_console.errors import Refused
from etlx_console.plans import Workflow, sections_of
from etlx_console.registry.pipelines import Draft, Pipeline
from etlx_console.restoring import as_restored
from etlx_console.targets import Renames, target_name
from etlx_console.tools import Diagnostic, PlanDiff
from etlx_plan.storage import parse_plan
from etlx_plan.wording import counted


def compared(console: Console, pipeline: Pipeline, draft: Draft) -> Draft:
    """The draft, with its diff and its renames."""
    if draft.plan is None:
        return draft
    try:
        in_use = console.workflows.latest(pipeline)
        diff = tools.diff(in_use.json, draft.plan)
    except Refused:
        # An older release's plan may be unreadable. That must not stop a new version.
        return draft
    if _breaking(diff) and (restored := console.registry.pipelines.same_as(pipeline.id, draft)):
        diff = as_restored(console, in_use, restored, draft.plan, diff)
    return replace(draft, diff=diff, renames=_renames(in_use, draft.plan, diff))


def concerns(console: Console, pipeline: Pipeline | None, draft: Draft) -> list[str]:
    """Why the draft is saved only after "Save anyway". Empty if nothing speaks against it."""
    if pipeline is None:
        return [*_new_warnings((), draft)]
    known = console.registry.pipelines.version(pipeline.id, pipeline.version).warnings
    return [
        *_breaks(draft.diff),
        *_new_warnings(known, draft),
        *_lost_jobs(console, pipeline, draft),
    ]


def _renames(old: Workflow, plan: bytes, diff: PlanDiff) -> Renames:
    """A section is renamed if it is gone, and all that is left of its items is in one new one."""
    items = {change.was: change.node for change in diff.changes if change.was}
    new = sections_of(parse_plan(plan))
    homes = {node.id: heading for heading, nodes in new.items() for node in nodes}
    sections = {}
    for heading in old.sections.keys() - new.keys():
        ids = (items.get(node.id, node.id) for node in old.sections[heading])
        match [*{homes[id] for id in ids if id in homes}]:
            case [home] if home not in old.sections:
                sections[heading] = home
    return Renames(items, sections)


def _breaking(diff: PlanDiff) -> int:
    severities = [each.severity for each in diff.changes] + [each.severity for each in diff.notes]
    return severities.count("breaking")


def _breaks(diff: PlanDiff | None) -> Iterator[str]:
    if diff is None:
        yield "It could not be compared with the version in use."
    elif many := _breaking(diff):
        yield f"It has {counted(many, 'breaking change')}."


def _new_warnings(known: tuple[Diagnostic, ...], draft: Draft) -> Iterator[str]:
    """A warning that was accepted with the version in use is not asked about again."""
    old, new = (Counter((w.code, w.label) for w in each) for each in (known, draft.diagnostics))
    if many := (new - old).total():
        yield f"It has {counted(many, 'new warning' if known else 'warning')}."


def _lost_jobs(console: Console, pipeline: Pipeline, draft: Draft) -> Iterator[str]:
    if not (draft.plan and (jobs := console.registry.jobs.all(pipeline.id))):
        return
    new = Workflow(pipeline.id, pipeline.version + 1, draft.plan, parse_plan(draft.plan), {})
    for target in dict.fromkeys(job.target for job in jobs):
        if not new.has(draft.renames.target(target)):
            yield f"A job runs {target_name(target)}, which this version does not have."
