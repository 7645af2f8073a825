from pathlib import Path

import click

from etlxc.cli._shared import WrongCall, open_plan, output_to


@click.group("export")
def command() -> None:
    """Write a plan for another engine to run."""


@command.command("airflow")
@click.argument("plan")
@click.option("-o", "--output", metavar="FILE", help="Write the DAG here, not to standard output.")
@click.option("--dag-id", metavar="ID", help="Default: the pipeline's `name`, or the plan file's.")
@click.option("--schedule", metavar="CRON", help="Such as '0 6 * * *' or @daily. Default: none.")
@click.option(
    "--plan-path",
    metavar="PATH",
    help="Where tasks find the plan, from the DAG file's folder. Default: beside it.",
)
def airflow(
    plan: str, output: str | None, dag_id: str | None, schedule: str | None, plan_path: str | None
) -> None:
    """Write a DAG file for Airflow 3.3 or later, with a task for each node of PLAN."""
    from etlx_exec.cluster.airflow_tasks import airflow_id
    from etlx_plan.placement import files_left, why_tied
    from etlxc.views.airflow import airflow_dag

    if dag_id is not None and airflow_id(dag_id) != dag_id:
        raise WrongCall("--dag-id takes up to 200 letters, digits, `_`, `-` and single dots")
    opened, file = open_plan(plan), Path("plan.json" if plan == "-" else plan)
    if reason := why_tied(opened, opened.nodes):
        raise WrongCall(reason)
    dag_id = dag_id or airflow_id(str(opened.metadata.get("name") or file.stem))
    text = airflow_dag(opened, dag_id=dag_id, plan_path=plan_path or file.name, schedule=schedule)
    with output_to(output) as stream:
        stream.write(text.encode())
    for node in opened.nodes:
        if files := ", ".join(files_left(node)):
            click.echo(f"{node.id} leaves {files} on the worker that runs it.", err=True)
    if not plan_path:
        click.echo(f"The DAG `{dag_id}` expects {file.name} in the same folder.", err=True)
