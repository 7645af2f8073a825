from typing import Any

import click

from etlxc.cli._compiling import open_plan
from etlxc.cli._shared import output_to, source_options


@click.command("docs")
@click.argument("source", metavar="[PATH|PLAN]", required=False)
@click.option("-o", "--output", metavar="FILE", required=True, help="Where to write the page.")
@click.option("--title", help="The page's title, in place of the front matter's.")
@source_options
def command(source: str | None, output: str, title: str | None, **options: Any) -> None:
    """Write one HTML page with the dictionary, owners, rules, SQL and lineage."""
    from etlxc.views.docs.page import page

    html = page(open_plan(source, **options), title)
    with output_to(output) as stream:
        stream.write(html.encode())
