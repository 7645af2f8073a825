from pathlib import Path
from typing import Any

import click

from etlxc.cli._compiling import is_project, open_plan
from etlxc.cli._shared import WrongCall, output_to, source_options


@click.group("export")
def command() -> None:
    """Write a plan for another engine to run."""


@command.command("airflow")
@click.argument("source", metavar="[PATH|PLAN]", required=False)
@click.option("-o", "--output", metavar="FILE", help="Write the DAG here, not to standard output.")
@click.option("--dag-id", metavar="ID", help="Default: the pipeline's `name`, or the plan file's.")
@click.option("--schedule", metavar="CRON", help="Such as '0 6 * * *' or @daily. Default: none.")
@click.option(
    "--plan-path",
    metavar="PATH",
    help="Where tasks find the plan, from the DAG file's folder. Default: beside it.",
)
@source_options
def airflow(
    source: str | None,
    output: str | None,
    dag_id: str | None,
    schedule: str | None,
    plan_path: str | None,
    **options: Any,
) -> None:
    """Write a DAG file for Airflow 3.3 or later, with a task for each node."""
    from etlx_exec.cluster.airflow_tasks import airflow_id
    from etlx_exec.errors import UsageError
    from etlx_exec.scheduling.preflight import check_translated
    from etlx_plan.placement import files_left, why_tied
    from etlxc.views.airflow import airflow_dag

    if dag_id is not None and airflow_id(dag_id) != dag_id:
        raise WrongCall("--dag-id takes up to 200 letters, digits, `_`, `-` and single dots")
    opened = open_plan(source, **options)
    has_file = source is not None and source != "-" and not is_project(source)
    file = Path(source if source and has_file else "plan.json")
    try:
        check_translated(opened.nodes, can_skip=False)
    except UsageError as error:
        raise WrongCall(str(error)) from error
    if reason := why_tied(opened, opened.nodes):
        raise WrongCall(reason)
    dag_id = dag_id or airflow_id(str(opened.metadata.get("name") or file.stem))
    text = airflow_dag(opened, dag_id=dag_id, plan_path=plan_path or file.name, schedule=schedule)
    with output_to(output) as stream:
        stream.write(text.encode())
    for node in opened.nodes:
        if files := ", ".join(files_left(node)):
            click.echo(f"{node.id} leaves {files} on the worker that runs it.", err=True)
    if source != "-" and not has_file:
        click.echo("Its tasks read the plan: write that with `etlxc compile -o`.", err=True)
    if not plan_path:
        click.echo(f"The DAG `{dag_id}` expects {file.name} in the same folder.", err=True)
