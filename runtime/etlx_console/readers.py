"""Read rows with `etlxc query`, without ever being in a run's way.

A reader of a DuckDB or SQLite file locks its writers out. So no query starts while a run uses the
same folder or store, and a run's start ends those that are open.
"""

import os
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from tempfile import TemporaryFile
from typing import IO

import msgspec
from msgspec import Struct

from etlx_console import tools
from etlx_console.data import PipelineData
from etlx_console.errors import Conflict, NotFound, Refused
from etlx_console.folder import DataFolder
from etlx_console.plans import Workflows
from etlx_console.registry import Registry
from etlx_console.registry.runs import Run
from etlx_plan.wording import is_number_type

PAGE_ROWS = 100
LONGEST_CELL = 2000
LONGEST_QUERY = 20_000
QUERY_SECONDS = 30
_LARGEST_PAGE = 16 * 2**20
# Each takes one of the web server's eight threads.
_MOST_AT_ONCE = 4
# For a query's process to start, and to remove its temporary files when it is told to stop.
_START_SECONDS, _STOP_SECONDS = 15, 2


class Busy(Conflict):
    """A run has the data. The same request will work when it has ended."""


class Column(Struct, frozen=True):
    name: str
    type: str

    @property
    def is_number(self) -> bool:
        return is_number_type(self.type)


class Page(Struct, frozen=True):
    """It has one row and one character more than are shown, to tell whether there are more."""

    columns: list[Column]
    rows: list[list[str | None]]
    offset: int
    total: int | None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Window:
    day: date
    offset: int = 0
    sort: str | None = None
    descending: bool = False
    # Counting reads all the rows, unless they are a DuckDB table's.
    count: bool = False

    def options(self) -> list[str]:
        sort = [f"--sort={self.sort}", *["--descending"] * self.descending]
        return [
            *(f"--date={self.day}", f"--offset={self.offset}", f"--limit={PAGE_ROWS + 1}"),
            *(() if self.sort is None else sort),
            *(() if self.count else ["--no-count"]),
        ]


@dataclass(eq=False)
class _Reader:
    data: PipelineData
    process: subprocess.Popen[bytes]
    # The run for which it was stopped.
    gave_way_to: int | None = None

    def stop(self) -> None:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_STOP_SECONDS)
        self.process.kill()
        self.process.wait()


class Readers:
    def __init__(self, registry: Registry, workflows: Workflows, folder: DataFolder) -> None:
        self._registry = registry
        self._workflows = workflows
        self._folder = folder
        self._open: set[_Reader] = set()
        self._lock = threading.Lock()

    def data_of(self, pipeline: int, version: int) -> PipelineData:
        pipelines = self._registry.pipelines
        found = pipelines.get(pipeline)
        return PipelineData(
            self._workflows.get(pipeline, version),
            self._folder.working_folder(found),
            pipelines.variables(pipeline),
            hidden=self._folder.root,
            is_project=bool(found.folder),
        )

    def rows(self, data: PipelineData, text: str, window: Window) -> Page:
        """`text` is a table's id, or SQL."""
        if len(text) > LONGEST_QUERY:
            raise Refused(f"A query has at most {LONGEST_QUERY:,} characters.")
        options = ["--plan=-", f"--hide={data.hidden}", *window.options()]
        return self._query(data, [*options, "--", text])

    def failing_rows(self, data: PipelineData, run: Run, node: str, window: Window) -> Page:
        page = self._query(data, ["--failures", *window.options(), "--", node])
        if not any(note.endswith(f" {run.runtime_id}") for note in page.notes):
            raise NotFound(f"{node} has run since run {run.id}, whose rows are no longer kept.")
        return page

    @contextmanager
    def between_runs(self, data: PipelineData) -> Iterator[None]:
        """Refuse if a run uses the data. None starts until the block ends, so keep it short."""
        with self._lock:
            for run in self._registry.runs.active():
                if run.status == "running" and self._shares(run, data):
                    raise Busy(f"Run {run.id} is using this data.")
            yield

    def make_way(self, run: Run) -> None:
        """Call it when the run is marked as running, and before its process starts."""
        with self._lock:
            for reader in self._open:
                if self._shares(run, reader.data):
                    reader.gave_way_to = run.id
                    reader.stop()

    def _shares(self, run: Run, data: PipelineData) -> bool:
        return not data.places.isdisjoint(self.data_of(run.pipeline, run.version).places)

    def _query(self, data: PipelineData, arguments: list[str]) -> Page:
        if any("\0" in argument for argument in arguments):
            raise Refused("The text has a NUL character.")
        limits = (f"--timeout={QUERY_SECONDS}", f"--max-chars={LONGEST_CELL + 1}")
        command = [*tools.ETLXC, "query", "-C", str(data.folder), "--format=page", *limits]
        output, said = self.output(
            data, [*command, *arguments], QUERY_SECONDS + _START_SECONDS, _LARGEST_PAGE + 1
        )
        if len(output) > _LARGEST_PAGE:
            limit = _LARGEST_PAGE // 2**20
            raise Refused(f"The page is over {limit} MiB. Query fewer of its columns.")
        page = msgspec.json.decode(output, type=Page)
        lines = said.decode(errors="replace").splitlines()
        notes = tuple(line.removeprefix("note: ") for line in lines if line.startswith("note: "))
        return msgspec.structs.replace(page, notes=notes)

    def output(
        self, data: PipelineData, command: list[str], seconds: int, most_bytes: int = -1
    ) -> tuple[bytes, bytes]:
        """Give a command the plan, and return its standard output and its messages."""
        with TemporaryFile() as plan, TemporaryFile() as output, TemporaryFile() as messages:
            plan.write(data.workflow.json)
            plan.seek(0)
            with self.reading(data, command, plan, output, messages) as process:
                try:
                    status = process.wait(seconds)
                except subprocess.TimeoutExpired as error:
                    raise Refused(f"It timed out after {seconds} s.") from error
            messages.seek(0)
            said = messages.read(LONGEST_QUERY)
            if status:
                raise Refused(tools.complaint(said))
            output.seek(0)
            return output.read(most_bytes), said

    @contextmanager
    def reading(
        self, data: PipelineData, command: list[str], *streams: IO[bytes]
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Start a process that reads the data. Raises `Busy` if a run has it, or takes it."""
        stdin, stdout, stderr = streams
        with self.between_runs(data):
            if len(self._open) >= _MOST_AT_ONCE:
                raise Conflict(f"{_MOST_AT_ONCE} queries are open already. Try again in a moment.")
            data.create_folder()
            process = subprocess.Popen(
                command,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                env=os.environ | data.variables,
            )
            self._open.add(reader := _Reader(data, process))
        try:
            yield process
        finally:
            reader.stop()
            with self._lock:
                self._open.remove(reader)
        if reader.gave_way_to and process.returncode:
            raise Busy(f"The query was stopped, because run {reader.gave_way_to} needs the data.")
