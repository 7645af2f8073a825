"""Call `etlxc` and `etlx-exec`, and read their JSON."""

import datetime as dt
import subprocess
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import msgspec
from msgspec import Struct

from etlx_console.errors import Refused
from etlx_plan.events import Event, NodeEnded

SECONDS_ALLOWED = 300
_RUNS_LOOKED_BACK = 100


def _program(package: str) -> tuple[str, ...]:
    # Use this installation, whatever is on PATH. -P stops Python importing a project's own .py
    # files.
    return (sys.executable, "-P", "-c", f"from {package}.cli import main; main()")


ETLXC = _program("etlxc")
ETLX_EXEC = _program("etlx_exec")


class Diagnostic(Struct, frozen=True):
    file: str
    line: int
    column: int
    length: int
    code: str
    severity: Literal["error", "warning"]
    headline: str
    label: str
    help: str
    # The line, with credentials masked.
    source: str


class Compiled(Struct, frozen=True):
    plan: bytes | None
    diagnostics: tuple[Diagnostic, ...]


class Cause(Struct, frozen=True):
    severity: str = msgspec.field(name="class")
    text: str


class Change(Struct, frozen=True):
    node: str
    severity: str = msgspec.field(name="class")
    status: str
    causes: tuple[Cause, ...]
    # The lines of a unified diff.
    sql: tuple[str, ...]
    # The id that a renamed node had.
    was: str | None = None


class Impact(Struct, frozen=True):
    node: str
    owners: tuple[str, ...]
    breaks: bool


class PlanDiff(Struct, frozen=True):
    """The part of `etlxc diff` that is shown, and kept with each version."""

    changes: tuple[Change, ...]
    impacts: tuple[Impact, ...]
    notes: tuple[Cause, ...]


class PastRun(Struct, frozen=True):
    run_id: str
    mode: Literal["run", "clean", "drop", "rows"]
    status: str
    resumed: int
    # A run from a terminal may have a time too.
    date: str

    @property
    def day(self) -> dt.date:
        return dt.datetime.fromisoformat(self.date).date()


@cache
def example() -> str:
    with TemporaryDirectory() as scratch:
        _output(*ETLXC, "init", scratch)
        return Path(scratch, "pipeline.md").read_text(encoding="utf-8")


def compile_text(source: str) -> Compiled:
    with TemporaryDirectory() as scratch:
        Path(scratch, "pipeline.md").write_text(source, encoding="utf-8")
        return compile_folder(Path(scratch))


def compile_folder(folder: Path, entry: str = "") -> Compiled:
    path = [str(folder / entry)] if entry else []
    done = _call(*ETLXC, "compile", "--diagnostics=json", f"--project={folder}", "--", *path)
    try:
        # What a pipeline's JavaScript logs comes first.
        last_line = done.stderr.rstrip().rpartition(b"\n")[2]
        diagnostics = msgspec.json.decode(last_line, type=tuple[Diagnostic, ...])
    except msgspec.DecodeError as error:
        raise Refused(f"It cannot be compiled: {complaint(done.stderr)}") from error
    return Compiled(None if done.returncode else done.stdout, diagnostics)


def diff(old: bytes, new: bytes) -> PlanDiff:
    with TemporaryDirectory() as scratch:
        paths = {Path(scratch, "old.json"): old, Path(scratch, "new.json"): new}
        for path, plan in paths.items():
            path.write_bytes(plan)
        found = _output(*ETLXC, "diff", "--format=json", *map(str, paths))
    return msgspec.json.decode(found, type=PlanDiff)


def graph(plan: bytes) -> str:
    return _output(*ETLXC, "graph", "--format=svg", "-", stdin=plan).decode()


def only(nodes: Iterable[str]) -> list[str]:
    return [f"--only=id:{node}" for node in nodes]


def dry_run(*arguments: str) -> list[str]:
    """The command. It takes the plan on standard input, and `node_events` reads its output."""
    return [*ETLX_EXEC, "-", "--dry-run", "--json", *arguments]


def node_events(output: bytes) -> dict[str, NodeEnded]:
    return {event.node: event for event in _events(output) if isinstance(event, NodeEnded)}


def _events(output: bytes) -> list[Event]:
    return msgspec.json.Decoder(Event).decode_lines(output)


def statements(plan: bytes, *arguments: str) -> dict[str, tuple[str, ...]]:
    """By node: the SQL that a run would send, with its dates filled in."""
    ended = node_events(_output(*dry_run(*arguments), stdin=plan))
    return {id: event.sql for id, event in ended.items()}


def history(folder: Path) -> list[PastRun]:
    """The last runs in the folder, whoever started them. Newest first."""
    options = ("--history", "--json", f"--limit={_RUNS_LOOKED_BACK}")
    return msgspec.json.Decoder(PastRun).decode_lines(
        _output(*ETLX_EXEC, "-C", str(folder), *options)
    )


def history_stamp(folder: Path) -> tuple[int, ...]:
    """It changes whenever a run starts or resumes in the folder, and is empty before the first."""
    try:
        return tuple((folder / ".etlx" / name).stat().st_mtime_ns for name in ("owner", "runs"))
    except OSError:
        return ()


def past_events(folder: Path, run_ids: Iterable[str]) -> list[Event]:
    runs = f"--history={','.join(run_ids)}"
    return _events(_output(*ETLX_EXEC, "-C", str(folder), runs, "--json"))


def run_to_resume(folder: Path) -> str | None:
    """The id of the run that `--resume` would continue in the folder."""
    return next((run.run_id for run in history(folder) if run.mode != "rows"), None)


def complaint(stderr: bytes) -> str:
    """A command's error message, without the word that introduces it."""
    text = stderr.decode(errors="replace").strip()
    return text.removeprefix("Error: ").removeprefix("error: ") or "it stopped without a message"


def _output(*command: str, stdin: bytes = b"") -> bytes:
    done = _call(*command, stdin=stdin)
    if done.returncode:
        raise Refused(complaint(done.stderr))
    return done.stdout


def _call(*command: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(command, input=stdin, capture_output=True, timeout=SECONDS_ALLOWED)
    except subprocess.TimeoutExpired as error:
        raise Refused(f"It took longer than the limit of {SECONDS_ALLOWED} seconds.") from error
