from typing import Any

import click

from etlxc.cli._compiling import compile_and_lock
from etlxc.cli._shared import print_diagnostics, source_options


@click.command("check")
@click.argument("path", required=False)
@click.option("--complete", is_flag=True, help="Fail if any statement cannot be checked.")
@click.option("-v", "--verbose", is_flag=True, help="List every statement that was not checked.")
@source_options
def command(path: str | None, complete: bool, verbose: bool, **options: Any) -> None:
    """Compile, and bind each statement against empty tables.

    This finds unknown functions and type errors before a run. It opens no store and no data file.
    """
    compilation = compile_and_lock(path, **options)
    from etlxc.binding.check import check_pipeline
    from etlxc.binding.check.findings import summary

    result = check_pipeline(compilation, strict=options["strict"])
    print_diagnostics(result.diagnostics, options["diagnostics"])
    click.echo(summary(result.statements, result.unchecked, in_full=verbose))
    if result.failed or (complete and result.unchecked):
        raise SystemExit(1)
