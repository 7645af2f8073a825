from datetime import datetime
from importlib.util import find_spec

import click

from etlxc.cli._shared import WrongCall, compile_options, locate_project


@click.command("lsp")
@click.argument("path", required=False)
@click.option("--stdio", is_flag=True, expose_value=False, hidden=True)  # some clients pass it
@compile_options
def command(
    path: str | None,
    project: str | None,
    variables: dict[str, str],
    now: datetime | None,
    strict: bool,
) -> None:
    """Serve an editor, over standard input and output.

    It finds the pipeline of each open file. Give PATH if yours is a folder with another name than
    definitions/.
    """
    if not find_spec("pygls"):
        raise WrongCall("the language server is an extra: pip install 'etlxc[lsp]'")
    from etlxc.lsp.messages import Options
    from etlxc.lsp.server.handlers import serve
    from etlxc.lsp.server.pipelines import Pipeline

    named = None
    if path or project:
        sources, target = locate_project(path, project)
        named = Pipeline.at(sources.root, target)
    serve(named, Options(variables, now, strict))
