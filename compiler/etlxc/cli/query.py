import shutil
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from etlx_exec.cli import ENV_OPTION
from etlxc.cli._compiling import compile_in_child, open_plan
from etlxc.cli._shared import (
    WrongCall,
    reading_data,
    reading_options,
    source_options,
    take_source_options,
    working_folder,
)

if TYPE_CHECKING:
    from etlxc.compiler import Compilation
    from etlxc.query.request import Query

_TABLE_ROWS = 20
_ROW_NUMBER = click.IntRange(0, 2**62 - 1)


@click.command("query")
@click.argument("text")
@click.option(
    "--failures", is_flag=True, help="TEXT is a node: show the rows that failed its checks."
)
@click.option("--path", metavar="PATH", help="The pipeline, as for `etlxc compile`.")
@click.option("--plan", metavar="FILE", help="Compile nothing, and read only this plan's data.")
@click.option("--hide", metavar="DIR", multiple=True, help="With --plan: read nothing in DIR.")
@click.option("--limit", metavar="N", type=_ROW_NUMBER, help="Default: 20 for a table, else all.")
@click.option("--offset", metavar="N", type=_ROW_NUMBER, default=0, help="Rows to skip.")
@click.option("--sort", metavar="COLUMN", help="Sort the rows by this column.")
@click.option("--descending", is_flag=True, help="With --sort: the largest first.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "json", "page"]),
    default="table",
    help="`page` is the table as JSON, with its types and row count.",
)
@click.option("--no-count", is_flag=True, help="Do not count the rows beyond the table or page.")
@click.option("--max-chars", metavar="N", type=_ROW_NUMBER, help="Cut a table's or page's values.")
@click.option(
    "--timeout", metavar="SECONDS", type=click.FloatRange(0.001), help="Stop the query after this."
)
@ENV_OPTION
@reading_options
@source_options
def command(text: str, path: str | None, form: Any, **options: Any) -> None:
    """Show rows, and write nothing.

    TEXT is a model or a QueryDoc, whose query runs as it is written now against the stored tables.
    Or it is a source, a table, or SQL, in which ref('name') works.
    """
    if options["descending"] and options["sort"] is None:
        raise click.UsageError("--descending goes with --sort")
    if options["hide"] and not options["plan"]:
        raise click.UsageError("--hide goes with --plan")
    if options["plan"] and (path or options["env"] or options["failures"]):
        raise click.UsageError("--plan does not go with --path, --env or --failures")
    from etlxc.query.request import Query

    sources = take_source_options(options)
    directory = options["directory"]
    if not options["plan"]:
        sources["project"], directory = working_folder(path, sources["project"], directory)
    if options["failures"]:
        query = _failures(directory, options["env"], text)
    elif options["plan"]:
        query = _from_plan(options["plan"], text, options["hide"], sources)
    else:
        query = compile_in_child(
            path, partial(_prepare, text), Query, warn=False, preload="etlxc.query.rows", **sources
        )
    from etlx_plan.wording import counted
    from etlxc.query.connection import Where
    from etlxc.query.rows import Window

    if query.left_out:
        click.echo(
            f"note: left out {counted(query.left_out, 'statement')} that would write", err=True
        )
    limit = options["limit"]
    if limit is None and form in ("table", "page"):
        limit = _TABLE_ROWS
    window = Window(limit, options["offset"], options["sort"], options["descending"])
    where = Where(directory, *(options[key] for key in ("date", "lock_wait", "env", "timeout")))
    with reading_data():
        _print(
            query,
            form,
            window,
            where,
            count=not options["no_count"],
            max_chars=options["max_chars"],
        )


def _prepare(text: str, compilation: "Compilation") -> "Query":
    from etlxc.query.prepare import prepare_query
    from etlxc.query.request import QueryError

    try:
        return prepare_query(compilation, text)
    except QueryError as error:
        raise WrongCall(str(error)) from error


def _from_plan(file: str, text: str, hidden: Sequence[str], sources: dict[str, Any]) -> "Query":
    from etlxc.query.confinement import limit_process_memory
    from etlxc.query.from_plan import query_from_plan

    plan = open_plan(file, **sources)
    limit_process_memory()
    with reading_data():
        return query_from_plan(plan, text, hidden)


def _failures(directory: str, env: str | None, node: str) -> "Query":
    """Nothing is compiled, so the rows can be seen while the pipeline is being mended."""
    from etlx_exec.environments.folder import Environment
    from etlx_exec.state.failures import FAILURES
    from etlxc.query.failures import failures_query
    from etlxc.query.table import printable

    with reading_data():
        own = env is not None and Environment.named(env, Path(directory), must_exist=True)
        query, notes = failures_query(own.failures if own else Path(directory, FAILURES), node)
    for note in notes:
        click.echo(f"note: {printable(note)}", err=True)
    return query


def _print(query: "Query", form: Any, *options: Any, **paging: Any) -> None:
    import msgspec

    from etlxc.query.rows import fetch_page, stream_rows
    from etlxc.query.table import as_table, printable

    if form == "table":
        width = shutil.get_terminal_size(fallback=(sys.maxsize, 0)).columns
        chunks: Any = [as_table(fetch_page(query, *options, **paging), width).encode()]
    elif form == "page":
        chunks = [msgspec.json.encode(fetch_page(query, *options, **paging)) + b"\n"]
    else:
        chunks = stream_rows(query, form, *options)
    is_terminal = sys.stdout.isatty()
    for chunk in chunks:
        shown = printable(chunk.decode(), keep="\n\t").encode() if is_terminal else chunk
        sys.stdout.buffer.write(shown)
    sys.stdout.buffer.flush()
