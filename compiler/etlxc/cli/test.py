from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from etlxc.cli._compiling import run_in_child
from etlxc.cli._shared import WrongCall, print_diagnostics, source_options

if TYPE_CHECKING:
    from etlxc.compiler import Compilation
    from etlxc.ir.unit_tests import UnitTest


@click.command("test")
@click.argument("path", required=False)
@click.option("--only", metavar="NAME", multiple=True, help="Run this test, section or model's.")
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.FloatRange(0, 86400, min_open=True),
    default=60,
    help="For each step of a test. Default: 60.",
)
@source_options
def command(path: str | None, only: Sequence[str], timeout: float, **options: Any) -> None:
    """Run the unit tests, on made-up rows in memory."""
    if run_in_child(path, partial(_run, only, timeout, options["diagnostics"]), **options):
        raise SystemExit(1)


def _run(only: Sequence[str], timeout: float, form: str, compilation: "Compilation") -> bytes:
    """Runs in the sandbox. The result is empty if all tests pass."""
    import gc

    from etlxc.binding.unit import run_tests
    from etlxc.binding.unit.outcomes import summary
    from etlxc.ir.unit_tests import UnitTest

    gc.freeze()
    gc.enable()  # unlike a compile, each test leaves garbage
    tests = _chosen(compilation.analysis.pipeline.declared(UnitTest), only)
    outcomes = []
    for outcome in run_tests(compilation, tests, timeout=timeout):
        click.echo(outcome.describe())
        outcomes.append(outcome)
    found = {*compilation.diagnostics, *(each for o in outcomes for each in o.diagnostics)}
    print_diagnostics(sorted(found), form)
    click.echo(summary(outcomes))
    return b"" if all(outcome.status == "passed" for outcome in outcomes) else b"failed"


def _chosen(tests: list["UnitTest"], only: Sequence[str]) -> list["UnitTest"]:
    from etlxc.diagnostics import did_you_mean

    names = {t: {n.lower() for n in (t.id, t.model.text, *t.id.split(".", 1))} for t in tests}
    known = {name for each in names.values() for name in each}
    for name in only:
        if name.lower() not in known:
            raise WrongCall(f"no test is called `{name}` or tests it. {did_you_mean(name, known)}")
    wanted = {name.lower() for name in only}
    return [test for test in tests if not only or names[test] & wanted]
