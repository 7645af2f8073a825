from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from etlxc.cli._shared import reading_data, reading_options, source_options, working_folder

if TYPE_CHECKING:
    from etlx_plan.plan import Plan
    from etlxc.diff.result import Diff

# Spelt out here, so that `--help` imports nothing.
_CLASSES = ("cosmetic", "docs", "additive", "data", "unknown", "breaking")
_TERMINAL_SAMPLES = 3


@click.command("diff")
@click.argument("old")
@click.argument("new", required=False)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "markdown", "json"]),
    default="text",
    help="`markdown` fits a pull-request comment.",
)
@click.option(
    "--fail-on", type=click.Choice(_CLASSES), help="Exit 1 on a change of this class, or a worse."
)
@click.option("--path", metavar="PATH", help="The pipeline to compile, as for `etlxc compile`.")
@click.option("--data", is_flag=True, help="Build both sides in private, and count what differs.")
@click.option(
    "--samples",
    metavar="N",
    type=click.IntRange(0, 1000),
    help="With --data: show totals and rows.",
)
@reading_options
@source_options
def command(old: str, new: str | None, form: str, fail_on: Any, **options: Any) -> None:
    """Say what a change does to the data. Only --data reads any, and nothing writes it.

    OLD and NEW are each a plan file, a pipeline's file, a git revision to compile, or
    REVISION:FILE for a committed plan. Without NEW, the working tree is compiled. `main...`
    compares it with the commit at which it left main.
    """
    from etlx_plan.storage import to_json
    from etlxc.cli._diff_sides import open_sides

    reading = {name: options.pop(name) for name in ("directory", "date", "lock_wait", "samples")}
    is_measured = options.pop("data")
    if not is_measured and any(value not in (None, ".") for value in reading.values()):
        raise click.UsageError("--samples, --date, --lock-wait and -C go with --data")
    if is_measured and reading["directory"] == "." and Path(options["path"] or ".").exists():
        _, reading["directory"] = working_folder(options["path"], options["project"], ".")
    elif is_measured:
        options["project"], _ = working_folder(
            options["path"], options["project"], reading["directory"]
        )
    sides = open_sides(old, new, **options)
    from etlxc.diff.compare import diff_plans
    from etlxc.diff.render.markdown import as_markdown
    from etlxc.diff.render.text import as_text

    diff = diff_plans(*sides)
    if is_measured:
        # A pull request has more readers than a warehouse, so only text shows values unasked.
        if reading["samples"] is None and form == "text":
            reading["samples"] = _TERMINAL_SAMPLES
        diff = _measured(diff, *sides[:2], **reading)
    if form == "text":
        click.echo(as_text(diff), nl=False)
    else:
        click.echo(to_json(diff) if form == "json" else as_markdown(diff).encode(), nl=False)
    if diff.failed_builds:
        advice = "" if reading["samples"] is not None else "; add `--samples 0` to see why"
        raise click.ClickException(f"not everything could be built and compared{advice}")
    if fail_on and diff.failed_checks:
        raise click.ClickException(f"--fail-on {fail_on}: a check now fails")
    if fail_on and diff.reaches(fail_on):
        raise click.ClickException(f"--fail-on {fail_on}: the change is {diff.class_}")


def _measured(diff: "Diff", old: "Plan", new: "Plan", **options: Any) -> "Diff":
    from msgspec.structs import replace

    from etlxc.diff.data.measure import measure

    with reading_data():
        return replace(diff, **measure(old, new, **options)._asdict())
