from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import click

from etlx_exec.cli import DIRECTORY_OPTION
from etlxc.cli._shared import WrongCall, reading_data


@click.group("env")
def command() -> None:
    """List and remove the environments that `run --env` has made."""


@command.command("list")
@DIRECTORY_OPTION
def list_environments(directory: str) -> None:
    """Show each environment's size, and the tables and files that it holds."""
    from etlx_exec.environments.folder import FILES, listed
    from etlxc.query.table import printable

    with _working_in(directory):
        for environment in listed():
            environment.manifest = environment.read_manifest()
            items = sorted(environment.items())
            names = [f"{item.schema}.{item.name}" for item in items if item.group == "relation"]
            names += (
                item.name.removeprefix(f"{Path.cwd()}/") for item in items if item.place == FILES
            )
            held = "cut short" if environment.manifest.running else ", ".join(names) or "empty"
            click.echo(printable(f"{environment.name}  {environment.size() / 1e6:.1f} MB  {held}"))


@command.command("drop")
@click.argument("name")
@DIRECTORY_OPTION
def drop(name: str, directory: str) -> None:
    """Remove an environment with all that it holds."""
    from etlx_exec.environments.folder import Environment

    with _working_in(directory):
        Environment.named(name, must_exist=True).drop()


@contextmanager
def _working_in(directory: str) -> Iterator[None]:
    if not Path(directory).is_dir():
        raise WrongCall(f"the working folder {directory} does not exist")
    with reading_data(), chdir(directory):
        yield
