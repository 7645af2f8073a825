import click

from etlxc.cli._shared import open_plan, selected


@click.command("show")
@click.argument("plan")
@click.argument("node", required=False)
def command(plan: str, node: str | None) -> None:
    """Print the SQL that would run.

    NODE is a selector, as for `etlx-exec --only`.
    """
    from etlxc.views.show import show

    opened = open_plan(plan)
    only = selected(opened, [node] if node else [])
    click.echo(show(opened, only), nl=False)
