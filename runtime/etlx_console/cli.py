"""The `etlx-console` command."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from etlx_console.errors import Refused

_EXTRA = ("flask", "waitress", "cronsim", "pygments")


class _CannotStart(click.ClickException):
    exit_code = 2


@click.command(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option(
    "--port",
    metavar="N",
    type=click.IntRange(0, 65535),
    default=8470,
    help="The port; 0 takes any free one. Default: 8470.",
)
@click.option(
    "--data",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    default="~/.etlx-console",
    help="Where the registry, the token and pasted pipelines' data live. Default: ~/.etlx-console.",
)
@click.option(
    "--host",
    metavar="ADDRESS",
    default="127.0.0.1",
    help="The address to listen on. Default: 127.0.0.1, this machine only.",
)
@click.option("--url", metavar="URL", help="The address that people use, such as a proxy's.")
@click.option(
    "--max-runs",
    metavar="N",
    type=click.IntRange(1),
    default=4,
    help="How many pipelines may run at a time. Default: 4.",
)
@click.option("--new-token", is_flag=True, help="Replace the token, which signs everyone out.")
@click.version_option(package_name="etlxc")
def main(**options: Any) -> None:
    """Serve a web console to register, explore, run and schedule pipelines.

    It prints a link with its token. Whoever has the token can run SQL on this machine.
    """
    if not all(map(find_spec, _EXTRA)):
        raise _CannotStart("the console is an extra: pip install 'etlxc[console]'")
    if os.name != "posix":
        raise _CannotStart("the console needs Linux or macOS; on Windows, use WSL")
    from etlx_console.server import serve

    try:
        serve(**options)
    except Refused as error:
        raise _CannotStart(str(error)) from error
