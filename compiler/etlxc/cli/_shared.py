"""Options and helpers that several commands share."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from etlx_plan.plan import Plan
    from etlxc.diagnostics import Diagnostic
    from etlxc.load.project import Project

Command = TypeVar("Command", bound=Callable[..., None])


class WrongCall(click.ClickException):
    """The command line or a plan file is wrong. The exit status is 2."""

    exit_code = 2


def _variables(_: click.Context, __: click.Parameter, pairs: Sequence[str]) -> dict[str, str]:
    if wrong := [pair for pair in pairs if not pair.partition("=")[0] or "=" not in pair]:
        raise click.BadParameter(f"{wrong[0]!r} is not of the form KEY=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)


def _moment(_: click.Context, __: click.Parameter, text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not like 2025-03-01 or 2025-03-01T06:30") from None


_COMPILE_OPTIONS = (
    click.option("--project", metavar="DIR", help="The folder that sources may be read from."),
    click.option(
        "--var",
        "variables",
        metavar="KEY=VALUE",
        multiple=True,
        callback=_variables,
        help="Set a compile-time variable.",
    ),
    click.option(
        "--now", metavar="TIME", callback=_moment, help="Set JavaScript's clock, as YYYY-MM-DD."
    ),
    click.option("--strict", is_flag=True, help="Make warnings errors."),
)
_SOURCE_OPTIONS = (
    *_COMPILE_OPTIONS,
    click.option("--no-cache", is_flag=True, help="Neither read nor write the compile cache."),
    click.option(
        "--diagnostics",
        type=click.Choice(["text", "json", "github"]),
        default="text",
        help="How to print problems.",
    ),
)


def source_options(command: Command) -> Command:
    """The options of a command that compiles. Pass them on to a function of `_compiling`."""
    return _with_options(command, _SOURCE_OPTIONS)


def compile_options(command: Command) -> Command:
    """Only the options that bear on a compile's result."""
    return _with_options(command, _COMPILE_OPTIONS)


def _with_options(command: Command, options: Sequence[Callable[[Command], Command]]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def reading_options(command: Command) -> Command:
    """The options of a command that reads a project's data, as `etlx-exec` spells them."""
    from etlx_exec.cli import DATE_OPTION, DIRECTORY_OPTION, LOCK_WAIT_OPTION

    return DIRECTORY_OPTION(DATE_OPTION(LOCK_WAIT_OPTION(command)))


@contextmanager
def reading_data() -> Iterator[None]:
    """Report a failed read with exit status 1, and a wrong option with 2."""
    from etlx_exec.errors import UsageError
    from etlxc.query.request import QueryError
    from etlxc.query.table import printable

    try:
        yield
    except UsageError as error:
        raise WrongCall(str(error)) from error
    except QueryError as error:  # its message may quote data
        raise click.ClickException(printable(str(error), keep="\n\t")) from error


def take_source_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the values of `source_options` from a command's options, and return them."""
    names = ("project", "variables", "now", "no_cache", "strict", "diagnostics")
    return {name: options.pop(name) for name in names}


def working_folder(path: str | None, project: str | None, given: str) -> tuple[str | None, str]:
    """The values of `--project` and `-C` for a command that compiles and then touches data.

    Each defaults to the other, so that a project's relative paths mean the same from anywhere.
    """
    if given == "." and not (path or project):
        return project, given
    from etlxc.load import DEFAULT_PATHS

    if given != ".":
        has_pipeline = any(Path(given, name).exists() for name in DEFAULT_PATHS)
        return given if has_pipeline and not (path or project) else project, given
    return project, str(locate_project(path, project)[0].root)


def locate_project(path: str | None, project: str | None) -> "tuple[Project, Path]":
    from etlxc.load import NoPipelineError, locate

    try:
        return locate(Path(path) if path else None, Path(project) if project else None)
    except NoPipelineError as error:
        raise WrongCall(str(error)) from error


def print_diagnostics(found: Sequence["Diagnostic"], form: str) -> None:
    if found or form == "json":
        from etlxc.diagnostics.render import render

        click.echo(render(found, form), err=True, nl=False)


def selected(plan: "Plan", selectors: Sequence[str]) -> set[str] | None:
    """The ids of the nodes that selectors match, as for `etlx-exec --only`; `None` for all."""
    from etlx_exec.errors import UsageError
    from etlx_exec.scheduling.selection import Selectors

    try:
        return Selectors(plan).resolve(selectors) if selectors else None
    except UsageError as error:
        raise WrongCall(str(error)) from error


@contextmanager
def output_to(path: str | None) -> Iterator[IO[bytes]]:
    """Standard output, or a file that replaces `path` only if the block raises no error."""
    if path is None or path == "-" or _is_standard_output(path):
        yield sys.stdout.buffer
        return
    # A link to a pipe, such as `/dev/fd/63`, resolves to no path.
    is_device = Path(path).exists() and not Path(path).is_file()
    target = Path(path) if is_device else Path(path).resolve()
    draft = target if is_device else target.with_name(f".{target.name}.{os.getpid()}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as stream:
            yield stream
        if not is_device:
            draft.replace(target)
    except OSError as error:
        raise WrongCall(f"cannot write {path}: {error.strerror}") from error
    finally:
        if not is_device and draft.exists():
            draft.unlink()


def _is_standard_output(path: str) -> bool:
    """As `/dev/stdout` is. Replacing its file would lose what `>>` was to append to."""
    try:
        return os.path.samestat(Path(path).stat(), os.fstat(sys.stdout.fileno()))
    except OSError:
        return False
