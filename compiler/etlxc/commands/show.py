import click

from etlxc.commands._shared import WrongCall, open_plan


@click.command("show")
@click.argument("plan")
@click.argument("node", required=False)
def command(plan: str, node: str | None) -> None:
    """Print the SQL that would run.

    NODE is a selector, as for `etlx-exec --only`.
    """
    from etlx_exec.errors import UsageError
    from etlx_exec.selection import Selectors
    from etlxc.views.show import show

    opened = open_plan(plan)
    try:
        only = Selectors(opened).resolve([node]) if node else None
    except UsageError as error:
        raise WrongCall(str(error)) from error
    click.echo(show(opened, only), nl=False)
