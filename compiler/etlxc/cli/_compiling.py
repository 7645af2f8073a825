"""How commands compile: from the cache if nothing has changed, and otherwise in the sandbox.

A locked process stays locked, so the compile runs in a child. Only the parent uses the cache.
"""

import gc
import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import click

from etlxc.cli._shared import WrongCall, print_diagnostics

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

    from etlx_plan.plan import Plan
    from etlxc.cache.results import Compiled
    from etlxc.compiler import Compilation

Result = TypeVar("Result")
Encoder = Callable[["Compilation"], bytes]
PIPELINE_SUFFIXES = (".md", ".markdown", ".sqlx", ".ipynb")


def compile_plan(path: str | None, *, warn: bool = True, **options: Any) -> "Plan":
    """The plan of a project. The options are those of `compile_in_child`."""
    from etlx_plan.plan import Plan

    return _decode(compile_plan_json(path, **options), Plan, warn, options["diagnostics"])


def compile_plan_json(path: str | None, **options: Any) -> "Compiled":
    """The plan as `etlxc compile` writes it. The caller prints warnings."""
    return _compile(path, _plan_json, **options)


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
    **options: Any,
) -> Result:
    """Return what `extract` makes of the compilation, inside the sandbox.

    The result is cached, so it must depend only on the compilation. It comes back as JSON of the
    type `kind`, because a pickle could carry code out of the sandbox. While it waits, this process
    imports the module that the option `preload` names.
    """
    compiled = _compile(path, partial(_extracted_json, extract), **options)
    return _decode(compiled, kind, warn, options["diagnostics"])


def compile_and_lock(
    path: str | None, *, diagnostics: str, no_cache: bool = True, **options: Any
) -> "Compilation":
    """Compile in this process, or print the errors and exit with 1. The caller prints warnings."""
    gc.disable()  # a compile makes many objects and almost no garbage
    import logging

    from etlxc.compiler import CompileError, compile_pipeline
    from etlxc.load import NoPipelineError
    from etlxc.load.sandbox import Sandbox

    logging.getLogger("etlxc.javascript").addFilter(lambda _: _shows_logs(diagnostics))
    try:
        return compile_pipeline(path, confine=Sandbox().confine, **options)
    except NoPipelineError as error:
        raise WrongCall(str(error)) from error
    except CompileError as error:
        print_diagnostics(error.diagnostics, diagnostics)
        raise SystemExit(1) from error


def _shows_logs(diagnostics: str) -> bool:
    """A program reads standard error if it is JSON, so `console.log` must not write there."""
    return diagnostics != "json"


def _plan_json(compilation: "Compilation") -> bytes:
    from etlx_plan.storage import to_json

    return to_json(compilation.plan)


def _extracted_json(
    extract: "Callable[[Compilation], object]", compilation: "Compilation"
) -> bytes:
    import msgspec

    return msgspec.json.encode(extract(compilation))


def _decode(compiled: "Compiled", kind: type[Result], warn: bool, diagnostics: str) -> Result:
    import msgspec

    if warn and compiled.diagnostics:
        print_diagnostics(compiled.diagnostics, diagnostics)
    return msgspec.json.decode(compiled.output, type=kind)


def _compile(
    path: str | None, encode: Encoder, *, no_cache: bool = False, preload: str = "", **options: Any
) -> "Compiled":
    import pickle

    from etlxc.cache.results import Results
    from etlxc.load import NoPipelineError, locate

    folder = options.get("project")
    try:
        project, target = locate(Path(path) if path else None, Path(folder) if folder else None)
        call = {
            # The function's name and arguments. This is hashed, and never loaded.
            "output": pickle.dumps(encode).hex(),
            # A plan is the same wherever its project is, so the copies that a diff makes share it.
            "root": encode is not _plan_json and str(project.root),
            "is_default": not path,
            **{k: v for k, v in options.items() if k not in ("project", "diagnostics", "now")},
        }
        results = Results(project, target, call, options.get("now"), is_on=not no_cache)
    except NoPipelineError as error:
        raise WrongCall(str(error)) from error
    if compiled := results.find():
        for line in compiled.logs if _shows_logs(options["diagnostics"]) else ():
            print(line, file=sys.stderr)
        return compiled
    return results.keep(*_in_child(path, encode, preload, options))


def _in_child(
    path: str | None, encode: Encoder, preload: str, options: dict[str, Any]
) -> tuple[bytes, bytes]:
    import multiprocessing

    # Forking saves starting Python again. It is safe on Linux while there is only one thread.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(
        target=_child, args=(reader, writer, path, encode, options), daemon=True
    )
    child.start()
    writer.close()
    if preload:
        import_module(preload)
    try:
        with reader:
            return reader.recv_bytes(), reader.recv_bytes()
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
    encode: Encoder,
    options: dict[str, Any],
) -> None:
    gc.disable()
    import logging

    from etlxc.cache.results import describe
    from etlxc.compiler import CompileError

    reader.close()  # or a write would wait forever after the parent has died
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    logs: list[str] = []

    def remember(record: logging.LogRecord) -> bool:
        logs.append(record.getMessage())
        return True

    logging.getLogger("etlxc.javascript").addFilter(remember)
    try:
        compilation = compile_and_lock(path, **options)
        output = encode(compilation)
        writer.send_bytes(describe(compilation.project, compilation.diagnostics, logs))
        writer.send_bytes(output)
    except CompileError as error:  # from `encode`
        print_diagnostics(error.diagnostics, options["diagnostics"])
        _exit_at_once(1)
    except click.ClickException as error:
        error.show()
        _exit_at_once(error.exit_code)
    except BrokenPipeError:
        _exit_at_once(1)
    _exit_at_once(0)


def _exit_at_once(status: int) -> NoReturn:
    """Freeing a large project's objects one by one is slow."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
