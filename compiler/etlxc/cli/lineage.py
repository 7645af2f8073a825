import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from etlxc.cli._compiling import open_plan
from etlxc.cli._shared import WrongCall, source_options, take_source_options

if TYPE_CHECKING:
    from etlx_plan.datasets import Dataset


@click.command("lineage")
@click.argument("source", metavar="[PATH|PLAN]", required=False)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "mermaid", "openlineage"]),
    default="text",
    help="Default: text.",
)
@click.option("--column", metavar="TABLE.COL", help="Only this column, and what it comes from.")
@click.option("--downstream", is_flag=True, help="With --column: what comes from it instead.")
@click.option("--time", metavar="ISO", help="The events' time. Default: SOURCE_DATE_EPOCH, or now.")
@click.option(
    "--namespace",
    metavar="NAME",
    envvar="OPENLINEAGE_NAMESPACE",
    help="The namespace of the events' jobs. Default: OPENLINEAGE_NAMESPACE, or etlxc.",
)
@click.option(
    "--store",
    "stores",
    metavar="ID=ADDRESS",
    multiple=True,
    help="The address by which the catalog knows a store.",
)
@source_options
def command(
    source: str | None, form: str, column: str | None, downstream: bool, **options: Any
) -> None:
    """Show where each column comes from."""
    if downstream and column is None:
        raise click.UsageError("--downstream goes with --column")
    from etlxc.sql.names import labels
    from etlxc.views.graph.mermaid import is_too_large
    from etlxc.views.lineage import drawing, tables, tracing

    opened = open_plan(source, **take_source_options(options))
    datasets: Sequence[Dataset] = opened.datasets
    if column is not None:
        try:
            start = tracing.find_columns(datasets, column)
        except tracing.UnknownColumnError as error:
            raise WrongCall(str(error)) from error
        datasets = (tracing.downstream if downstream else tracing.upstream)(opened, start)
    # No column is among these sources, so none of them is downstream of one.
    whole = {} if downstream else tables.sources_without_columns(opened)
    if form == "json":
        from etlx_plan.storage import to_json

        reads = {each.id: whole[each.id] for each in datasets if whole.get(each.id)}
        click.echo(to_json({"datasets": datasets, **({"reads": reads} if reads else {})}), nl=False)
    elif form == "openlineage":
        from etlxc.views.lineage import events

        shown = {dataset.id for dataset in datasets}
        nodes = (n for n in opened.nodes if column is None or not shown.isdisjoint(n.writes))
        try:
            lines = events.as_json_lines(opened, nodes, **options)
        except ValueError as error:
            raise WrongCall(str(error)) from error
        sys.stdout.buffer.writelines(lines)
    else:
        draw = drawing.as_text if form == "text" else drawing.as_mermaid
        text = draw(datasets, labels(opened.datasets), whole)
        click.echo(text, nl=False)
        if form == "mermaid" and is_too_large(text):
            click.echo("warning: Mermaid draws no chart this large; use --column", err=True)
