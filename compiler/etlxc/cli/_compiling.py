"""How commands compile: always inside the sandbox.

A locked process stays locked. So a command that touches nothing else locks its own process, and a
command that goes on to run, query or write compiles in a child process.
"""

import gc
import os
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import click

from etlxc.cli._shared import WrongCall, print_diagnostics

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

    from etlx_plan.plan import Plan
    from etlxc.compiler import Compilation

Result = TypeVar("Result")
PIPELINE_SUFFIXES = (".md", ".markdown", ".sqlx", ".ipynb")


def compile_and_lock(path: str | None, *, diagnostics: str, **options: Any) -> "Compilation":
    """Compile in this process, or print the errors and exit with 1. The caller prints warnings."""
    gc.disable()  # a compile makes many objects and almost no garbage
    import logging

    from etlxc.compiler import CompileError, compile_pipeline
    from etlxc.load import NoPipelineError
    from etlxc.load.sandbox import Sandbox

    # A program reads standard error then, so `console.log` must not write there.
    logging.getLogger("etlxc.javascript").disabled = diagnostics == "json"
    try:
        return compile_pipeline(path, confine=Sandbox().confine, **options)
    except NoPipelineError as error:
        raise WrongCall(str(error)) from error
    except CompileError as error:
        print_diagnostics(error.diagnostics, diagnostics)
        raise SystemExit(1) from error


def compile_plan(path: str | None, **options: Any) -> "Plan":
    """The plan of a project. The options are those of `compile_in_child`."""
    from etlx_plan.plan import Plan

    return compile_in_child(path, attrgetter("plan"), Plan, **options)


def open_plan(source: str | None, **options: Any) -> "Plan":
    """The plan in a file, or that of a project. `None` means the project here."""
    gc.disable()
    if source is None or is_project(source):
        return compile_plan(source, **options)
    if options.get("variables") or options.get("project") or options.get("now"):
        raise WrongCall(f"{source} is compiled already, so --var, --now and --project cannot apply")
    from etlx_plan.storage import PlanError, read_plan

    try:
        return read_plan(source)
    except PlanError as error:
        raise WrongCall(str(error)) from error


def is_project(source: str) -> bool:
    return source.lower().endswith(PIPELINE_SUFFIXES) or os.path.isdir(source)  # noqa: PTH112


def compile_in_child(
    path: str | None,
    extract: "Callable[[Compilation], Result]",
    kind: type[Result],
    *,
    warn: bool = True,
    preload: str = "",
    **options: Any,
) -> Result:
    """Compile in a locked child process, and return what `extract` makes of the compilation.

    The result comes back as JSON of the type `kind`, because a pickle could carry code out of the
    sandbox. While it waits, this process imports the module `preload`.
    """
    import multiprocessing

    import msgspec

    # Forking saves starting Python again. It is safe on Linux while there is only one thread.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(
        target=_child, args=(reader, writer, path, extract, warn, options), daemon=True
    )
    child.start()
    writer.close()
    if preload:
        import_module(preload)
    try:
        with reader:
            return msgspec.json.decode(reader.recv_bytes(), type=kind)
    except (EOFError, OSError):
        child.join()
        if child.exitcode < 0:
            raise click.ClickException(f"signal {-child.exitcode} ended the compile") from None
        raise SystemExit(child.exitcode or 1) from None
    finally:
        child.kill()
        child.join()


def _child(
    reader: "Connection",
    writer: "Connection",
    path: str | None,
    extract: "Callable[[Compilation], object]",
    warn: bool,
    options: dict[str, Any],
) -> None:
    gc.disable()
    import msgspec

    from etlxc.compiler import CompileError

    reader.close()  # or a write would wait forever after the parent has died
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        compilation = compile_and_lock(path, **options)
        if warn and compilation.diagnostics:
            print_diagnostics(compilation.diagnostics, options["diagnostics"])
        writer.send_bytes(msgspec.json.encode(extract(compilation)))
    except CompileError as error:  # from `extract`
        print_diagnostics(error.diagnostics, options["diagnostics"])
        exit_at_once(1)
    except click.ClickException as error:
        error.show()
        exit_at_once(error.exit_code)
    except BrokenPipeError:
        exit_at_once(1)
    exit_at_once(0)


def exit_at_once(status: int) -> NoReturn:
    """Freeing a large project's objects one by one is slow."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
