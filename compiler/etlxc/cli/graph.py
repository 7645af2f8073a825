import click

from etlxc.cli._shared import open_plan, output_to, selected


@click.command("graph")
@click.argument("plan")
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
def command(plan: str, form: str, only: tuple[str, ...], output: str | None) -> None:
    """Draw a plan's DAG."""
    from etlxc.views.graph.mermaid import is_too_large
    from etlxc.views.graph.render import graph

    opened = open_plan(plan)
    picture = graph(opened, form, selected(opened, only))
    with output_to(output) as stream:
        stream.write(picture.encode())
    if form == "mermaid" and is_too_large(picture):
        click.echo("note: too large for Mermaid's defaults; try --only or --format svg", err=True)
