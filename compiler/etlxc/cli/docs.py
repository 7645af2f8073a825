import click

from etlxc.cli._shared import open_plan, output_to


@click.command("docs")
@click.argument("plan")
@click.option("-o", "--output", metavar="FILE", required=True, help="Where to write the page.")
@click.option("--title", help="The page's title, in place of the front matter's.")
def command(plan: str, output: str, title: str | None) -> None:
    """Write one HTML page with the dictionary, owners, rules, SQL and lineage."""
    from etlxc.views.docs.page import page

    html = page(open_plan(plan), title)
    with output_to(output) as stream:
        stream.write(html.encode())
