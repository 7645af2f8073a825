from typing import Any

import click

from etlxc.cli._shared import source_options

# Spelt out here, so that `--help` imports nothing.
_CLASSES = ("cosmetic", "docs", "additive", "data", "unknown", "breaking")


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
@source_options
def command(old: str, new: str | None, form: str, fail_on: Any, **options: Any) -> None:
    """Say what a change does to the data, touching none.

    OLD and NEW are each a plan file, a pipeline's file, a git revision to compile, or
    REVISION:FILE for a committed plan. Without NEW, the working tree is compiled. `main...`
    compares it with the commit at which it left main.
    """
    from etlx_plan.storage import to_json
    from etlxc.cli._diff_sides import open_sides

    sides = open_sides(old, new, **options)
    from etlxc.diff.compare import diff_plans
    from etlxc.diff.render.markdown import as_markdown
    from etlxc.diff.render.text import as_text

    diff = diff_plans(*sides)
    if form == "text":
        click.echo(as_text(diff), nl=False)
    else:
        click.echo(to_json(diff) if form == "json" else as_markdown(diff).encode(), nl=False)
    if fail_on and diff.reaches(fail_on):
        raise click.ClickException(f"--fail-on {fail_on}: the change is {diff.class_}")
