import click


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of a plan."""
    from etlx_plan.storage import json_schema, to_json

    click.echo(to_json(json_schema()), nl=False)
