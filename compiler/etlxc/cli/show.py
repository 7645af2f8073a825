import os
from typing import Any

import click

from etlxc.cli._compiling import is_project, open_plan
from etlxc.cli._shared import selected, source_options


@click.command("show")
@click.argument("source", metavar="[PATH|PLAN]", required=False)
@click.argument("node", required=False)
@source_options
def command(source: str | None, node: str | None, **options: Any) -> None:
    """Print the SQL that would run.

    NODE is a selector, as for `--only`. `etlxc show orders` shows that node of the project here.
    """
    from etlxc.views.show import show

    if source and node is None and not _is_source(source):
        source, node = None, source
    opened = open_plan(source, **options)
    only = selected(opened, [node] if node else [])
    click.echo(show(opened, only), nl=False)


def _is_source(argument: str) -> bool:
    is_plan = argument == "-" or argument.lower().endswith(".json")
    return is_plan or is_project(argument) or os.path.lexists(argument)
