from functools import partial
from typing import TYPE_CHECKING, Any

import click

from etlxc.cli._compiling import compile_in_child
from etlxc.cli._shared import print_diagnostics, source_options

if TYPE_CHECKING:
    from etlxc.binding.verdict import Verdict
    from etlxc.compiler import Compilation


@click.command("check")
@click.argument("path", required=False)
@click.option("--complete", is_flag=True, help="Fail if any statement cannot be checked.")
@click.option("-v", "--verbose", is_flag=True, help="List every statement that was not checked.")
@source_options
def command(path: str | None, complete: bool, verbose: bool, **options: Any) -> None:
    """Compile, and bind each statement against empty tables.

    This finds unknown functions and type errors before a run. It opens no store and no data file.
    """
    from etlxc.binding.verdict import Verdict

    extract = partial(_check, options["strict"], verbose)
    verdict = compile_in_child(path, extract, Verdict, warn=False, **options)
    print_diagnostics(verdict.diagnostics, options["diagnostics"])
    click.echo(verdict.summary)
    if verdict.failed or (complete and not verdict.is_complete):
        raise SystemExit(1)


def _check(strict: bool, verbose: bool, compilation: "Compilation") -> "Verdict":
    from etlxc.binding.check import check_pipeline
    from etlxc.binding.check.findings import summary
    from etlxc.binding.verdict import Verdict
    from etlxc.cache.workers import usable_cores

    result = check_pipeline(compilation, strict=strict, processes=usable_cores())
    text = summary(result.statements, result.unchecked, in_full=verbose)
    return Verdict(result.diagnostics, text, result.failed, not result.unchecked)
