import gc
from pathlib import Path
from typing import Any

import click

from etlxc.cli._compiling import compile_plan_json
from etlxc.cli._locked import exit_at_once
from etlxc.cli._shared import WrongCall, output_to, print_diagnostics, source_options


@click.command("compile")
@click.argument("path", required=False)
@click.option("-o", "--output", metavar="FILE", help="Write the plan here, not to standard output.")
@click.option("--check", metavar="PLAN", help="Write nothing; fail if this plan is out of date.")
@source_options
def command(path: str | None, output: str | None, check: str | None, **options: Any) -> None:
    """Compile a pipeline to a plan, touching no data.

    PATH is a file or a folder. The default is pipeline.md, else config.md, else definitions/.
    """
    if check and output:
        raise click.UsageError("--check writes no plan, so it does not go with --output")
    if output and output.lower().endswith((".md", ".sqlx", ".sql", ".ipynb")):
        raise click.UsageError(f"a plan is JSON, and {output} may be a source: name another file")
    gc.disable()
    committed = _read(check) if check else None
    with output_to(output) as stream:
        compiled = compile_plan_json(path, **options)
        print_diagnostics(compiled.diagnostics, options["diagnostics"])
        plan = compiled.output
        if committed is None:
            stream.write(plan)
            stream.flush()
        elif committed.splitlines() != plan.splitlines():
            raise click.ClickException(f"{check} is out of date: run `etlxc compile -o {check}`")
    exit_at_once(0)


def _read(path: str) -> bytes:
    try:
        return Path(path).read_text(encoding="utf-8-sig", errors="replace").encode()
    except OSError as error:
        raise WrongCall(f"cannot read {path}: {error.strerror}") from error
