"""One `etlx-exec` process, tracked through files so that it can outlive the console.

The process holds a lock on the file that is its standard output. So any console can tell whether it
is alive, and that its process id has not been reused.
"""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from etlx_console import tools
from etlx_console.locks import try_lock
from etlx_console.registry.runs import Stop
from etlx_plan.events import Event

_SIGNALS = {"cancel": signal.SIGTERM, "kill": signal.SIGKILL}


class RunProcess:
    def __init__(self, folder: Path, run: int) -> None:
        self.log = folder / f"{run}.log"
        self._events = folder / f"{run}.jsonl"
        self._child: subprocess.Popen[bytes] | None = None
        self._read = 0
        self._sent: Stop | None = None

    def start(self, arguments: Sequence[str], variables: Mapping[str, str]) -> int:
        """Start the process, and return its id. It waits until `give` sends it the plan."""
        with self._events.open("wb") as events, self.log.open("wb") as log:
            try_lock(events)
            self._child = subprocess.Popen(
                [*tools.ETLX_EXEC, "-", "--json", *arguments],
                stdin=subprocess.PIPE,
                stdout=events,
                stderr=log,
                env=os.environ | variables,
                start_new_session=True,  # a Ctrl-C for the console is not for its runs
            )
        return self._child.pid

    def give(self, plan: bytes) -> None:
        assert self._child and self._child.stdin
        with suppress(BrokenPipeError), self._child.stdin as stdin:
            stdin.write(plan)

    def is_alive(self) -> bool:
        with self._events.open("ab") as events:
            return not try_lock(events)

    def new_events(self) -> list[Event]:
        with self._events.open("rb") as file:
            file.seek(self._read)
            whole_lines, newline, _ = file.read().rpartition(b"\n")
        self._read += len(whole_lines + newline)
        events, decoder = [], msgspec.json.Decoder(Event)
        for line in whole_lines.splitlines():
            # DuckDB can be made to print here too.
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                events.append(decoder.decode(line))
        return events

    def rewind(self) -> None:
        self._read = 0

    def stop(self, process: int, how: Stop) -> None:
        """Send each signal only once, because a second SIGTERM makes the runtime exit at once."""
        if how != self._sent:
            self._sent = how
            with suppress(ProcessLookupError):
                os.kill(process, _SIGNALS[how])

    @property
    def is_adopted(self) -> bool:
        """Whether an earlier console started the process."""
        return self._child is None

    def discard(self, *, keep_log: bool) -> None:
        if self._child:
            self._child.wait()
        self._events.unlink(missing_ok=True)
        if not keep_log:
            self.log.unlink(missing_ok=True)
