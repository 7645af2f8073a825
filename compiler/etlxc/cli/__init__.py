"""The `etlxc` command. Each module here defines one subcommand, called `command`.

`etlxc --help` imports them all, so each imports what it works with only when it runs.
"""

import pkgutil
from importlib import import_module

import click


class _Commands(click.Group):
    """Imports only the command that is called."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(__path__)
        return sorted(module.name for module in modules if not module.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="etlxc")
def main() -> None:
    """Build, query and review data pipelines written in Markdown."""
