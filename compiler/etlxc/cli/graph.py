from typing import Any

import click

from etlxc.cli._compiling import open_plan
from etlxc.cli._shared import output_to, selected, source_options


@click.command("graph")
@click.argument("source", metavar="[PATH|PLAN]", required=False)
@click.option(
    "--format",
    "form",
    type=click.Choice(["mermaid", "dot", "svg"]),
    default="mermaid",
    show_default=True,
    help="How to draw it.",
)
@click.option(
    "--only", metavar="A,B", multiple=True, help="Draw only these nodes, as in `+orders+`."
)
@click.option("-o", "--output", metavar="FILE", help="Write here, not to standard output.")
@source_options
def command(
    source: str | None, form: str, only: tuple[str, ...], output: str | None, **options: Any
) -> None:
    """Draw the DAG of a project or a plan."""
    from etlxc.views.graph.mermaid import is_too_large
    from etlxc.views.graph.render import graph

    opened = open_plan(source, **options)
    picture = graph(opened, form, selected(opened, only))
    with output_to(output) as stream:
        stream.write(picture.encode())
    if form == "mermaid" and is_too_large(picture):
        click.echo("note: too large for Mermaid's defaults; try --only or --format svg", err=True)
