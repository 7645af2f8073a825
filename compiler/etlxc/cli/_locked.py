"""Compile inside the sandbox. A locked process stays locked, so the commands use a child."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import click

from etlxc.cli._shared import WrongCall, print_diagnostics

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

    from etlxc.cache.records import Records
    from etlxc.cache.saved import SavedRecords
    from etlxc.compiler import Compilation

Encoder = Callable[["Compilation"], bytes]


class Reply(NamedTuple):
    """Plain data, because a pickle could carry code out of the sandbox."""

    description: bytes
    output: bytes
    records: bytes
    changed_records: bytes


def _load_compiler(saved: "SavedRecords | None") -> "Records | None":
    """Import the compiler, while another core reads the records. No thread is left after it."""
    gc.disable()  # a compile makes many objects and almost no garbage
    stored: list[bytes | None] = []
    reading = threading.Thread(target=lambda: stored.extend(saved.read() if saved else ()))
    reading.start()
    import_module("etlxc.compiler")
    from etlxc.cache.records import Records

    reading.join()
    return Records(*stored) if saved else None


def _compile_locked(path: str | None, *, diagnostics: str, **options: Any) -> "Compilation":
    """Compile in this process, or print the errors and exit with 1. The caller prints warnings."""
    import logging

    from etlxc.cache.workers import usable_cores
    from etlxc.compiler import CompileError, compile_pipeline
    from etlxc.load import NoPipelineError
    from etlxc.load.sandbox import Sandbox

    logging.getLogger("etlxc.javascript").addFilter(lambda _: shows_logs(diagnostics))
    try:
        return compile_pipeline(
            path, processes=usable_cores(), confine=Sandbox().confine, **options
        )
    except NoPipelineError as error:
        raise WrongCall(str(error)) from error
    except CompileError as error:
        print_diagnostics(error.diagnostics, diagnostics)
        raise SystemExit(1) from error


def shows_logs(diagnostics: str) -> bool:
    """A program reads standard error if it is JSON, so `console.log` must not write there."""
    return diagnostics != "json"


def in_child(
    path: str | None,
    encode: Encoder,
    preload: str,
    options: dict[str, Any],
    saved: "SavedRecords | None" = None,
    keep: Callable[[bytes, bytes], None] = lambda description, output: None,
) -> Reply:
    """This imports the module `preload` while it waits, and saves while the child ends."""
    import multiprocessing

    # Forking saves starting Python again. It is safe on Linux while there is only one thread.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(
        target=_child, args=(reader, writer, path, encode, options, saved), daemon=True
    )
    child.start()
    writer.close()
    if preload:
        import_module(preload)
    try:
        with reader:
            reply = Reply(*(reader.recv_bytes() for _ in Reply._fields))
    except (EOFError, OSError):
        child.join()
        if child.exitcode < 0:
            raise click.ClickException(f"signal {-child.exitcode} ended the compile") from None
        raise SystemExit(child.exitcode or 1) from None
    else:
        keep(reply.description, reply.output)
        if saved:
            saved.write(reply.records, reply.changed_records)
        return reply
    finally:
        child.kill()
        child.join()


def _child(
    reader: "Connection",
    writer: "Connection",
    path: str | None,
    encode: Encoder,
    options: dict[str, Any],
    saved: "SavedRecords | None",
) -> None:
    records = _load_compiler(saved)
    import logging

    from etlxc.cache.results import describe
    from etlxc.cache.saved import to_save
    from etlxc.compiler import CompileError

    reader.close()  # or a write would wait forever after the parent has died
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    logs: list[str] = []

    def remember(record: logging.LogRecord) -> bool:
        logs.append(record.getMessage())
        return True

    logging.getLogger("etlxc.javascript").addFilter(remember)
    try:
        compilation = _compile_locked(path, records=records, **options)
        output = encode(compilation)
        writer.send_bytes(describe(compilation.project, compilation.diagnostics, logs))
        writer.send_bytes(output)
        for part in to_save(records) if records else (b"", b""):
            writer.send_bytes(part)
    except CompileError as error:  # from `encode`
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
