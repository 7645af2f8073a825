import os
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click

from etlx_exec.cli import run_and_exit, run_options
from etlxc.cli._compiling import compile_plan
from etlxc.cli._shared import WrongCall, source_options, take_source_options, working_folder

if TYPE_CHECKING:
    from etlx_plan.plan import Plan

# Each query uses all cores where it can, so more models at once mostly cost memory.
_MOST_JOBS = 4


@click.command("run")
@click.argument("path", required=False)
@click.option("--force", is_flag=True, help="Also run what is up to date.")
@source_options
@run_options
def command(path: str | None, force: bool, **options: Any) -> None:
    """Compile a pipeline, and run what is out of date.

    PATH is as for `etlxc compile`. Without --jobs, independent managed models are built side by
    side, and every other step runs alone. --changed-since also takes a git revision.
    """
    if path and path.lower().endswith(".json"):
        raise WrongCall(f"this command takes a pipeline; run a plan with `etlx-exec {path}`")
    sources = take_source_options(options)
    sources["project"], options["directory"] = working_folder(
        path, sources["project"], options["directory"]
    )
    if options["history"] is not None:
        run_and_exit(None, **options)
    sources["now"] = sources["now"] or datetime.now(UTC)
    if options["changed_since"] is None:
        plan = compile_plan(path, preload="etlx_exec.api", **sources)
    else:
        from etlxc.cli._diff_sides import open_sides
        from etlxc.diff.data_files import with_readers_changed

        old, plan, files = open_sides(options["changed_since"], None, path=path, **sources)
        options["changed_since"] = with_readers_changed(old, files)
    if options["jobs"] is None and options["cluster"] is None:
        plan, options["jobs"] = _only_models_overlap(plan), min(os.cpu_count() or 1, _MOST_JOBS)
    builds = not (options["clean"] or options["drop"] or options["rows"])
    run_and_exit(plan, stale=builds, force=force and builds, **options)


def _only_models_overlap(plan: "Plan") -> "Plan":
    """Add a lock that the steps of managed models share, and that any other step holds alone."""
    from msgspec.structs import replace

    from etlx_plan.operations import Write
    from etlx_plan.plan import Lock

    nodes = []
    for node in plan.nodes:
        is_model = any(isinstance(op, Write) for s in node.steps for op in s.main.operations)
        lock = Lock("run", shared_as="models" if is_model else "")
        steps = tuple(replace(step, locks=(*step.locks, lock)) for step in node.steps)
        nodes.append(replace(node, steps=steps))
    return replace(plan, nodes=tuple(nodes))
