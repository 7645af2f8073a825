import os
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click

from etlxc.cli._shared import WrongCall, open_plan

if TYPE_CHECKING:
    from etlx_plan.datasets import Dataset
    from etlx_plan.plan import Node, Plan


@click.command("lineage")
@click.argument("plan")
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
def command(plan: str, form: str, column: str | None, downstream: bool, **options: Any) -> None:
    """Show where each column comes from."""
    if downstream and column is None:
        raise click.UsageError("--downstream goes with --column")
    from etlxc.views.graph.mermaid import is_too_large
    from etlxc.views.lineage import drawing, tracing

    opened = open_plan(plan)
    datasets: Sequence[Dataset] = opened.datasets
    if column is not None:
        try:
            start = tracing.find_columns(datasets, column)
        except tracing.UnknownColumnError as error:
            raise WrongCall(str(error)) from error
        datasets = (tracing.downstream if downstream else tracing.upstream)(opened, start)
    if form == "json":
        from etlx_plan.storage import to_json

        click.echo(to_json({"datasets": datasets}), nl=False)
    elif form == "openlineage":
        shown = {dataset.id for dataset in datasets}
        nodes = (n for n in opened.nodes if column is None or not shown.isdisjoint(n.writes))
        _print_events(opened, nodes, **options)
    else:
        draw = drawing.as_text if form == "text" else drawing.as_mermaid
        text = draw(datasets, tracing.labels(opened.datasets))
        click.echo(text, nl=False)
        if form == "mermaid" and is_too_large(text):
            click.echo("warning: Mermaid draws no chart this large; use --column", err=True)


def _print_events(
    plan: "Plan",
    nodes: Iterable["Node"],
    time: str | None,
    namespace: str | None,
    stores: Sequence[str],
) -> None:
    import orjson

    from etlxc.views.lineage.events import plan_events

    mapping, output = _mapping(plan, stores), sys.stdout.buffer
    for event in plan_events(plan, nodes, time=_time(time), namespace=namespace, stores=mapping):
        output.write(orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE))
    output.flush()


def _mapping(plan: "Plan", pairs: Sequence[str]) -> dict[str, str]:
    from etlx_plan.openlineage.names import MAPPING_VARIABLE, read_mapping

    try:
        mapping = read_mapping(os.environ.get(MAPPING_VARIABLE, ""))
    except ValueError as error:
        raise WrongCall(str(error)) from error
    known = sorted({dataset.store for dataset in plan.datasets if dataset.kind != "file"})
    for pair in pairs:
        store, _, address = pair.rpartition("=")
        if store not in known or not address:
            listed = ", ".join(f"`{each}`" for each in known) or "none"
            raise WrongCall(f"--store takes ID=ADDRESS, and the plan's stores are: {listed}")
        mapping[store] = address
    return mapping


def _time(given: str | None) -> datetime:
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    try:
        if given:
            moment = datetime.fromisoformat(given)
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
        return datetime.fromtimestamp(int(epoch), UTC) if epoch else datetime.now(UTC)
    except (ValueError, OverflowError, OSError) as error:
        wanted = "a time such as 2025-01-31T12:00:00Z" if given else "a whole number of seconds"
        raise WrongCall(f"{'--time' if given else 'SOURCE_DATE_EPOCH'} takes {wanted}") from error
