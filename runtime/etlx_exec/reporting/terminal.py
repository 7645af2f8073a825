"""What a person sees: a line for each node, a bar for a long statement, and a summary."""

import re
import shlex
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from textwrap import indent
from typing import TextIO

import msgspec

from etlx_exec.state.history import RunSummary
from etlx_plan.events import Event, NodeEnded, NodeStarted, RunEnded, RunStarted, Status, StepEnded
from etlx_plan.wording import counted

_COLOURS = {"ok": 32, "warned": 33, "fresh": 2, "skipped": 2, "failed": 31, "blocked": 35}
_BAR_WIDTH = 24
# Messages can quote data, so strip control characters from them.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Report:
    """Prints a run's events. The bar is drawn from another thread."""

    def __init__(self, stream: TextIO, *, colour: bool = False, hints: bool = True) -> None:
        self._stream = stream
        self._colour = colour
        self._hints = hints
        self._lock = threading.Lock()
        self._bar_shown = False
        self._width = 0
        self._began: dict[str, float] = {}
        self._last_failure: dict[str, str] = {}

    def event(self, event: Event) -> None:
        match event:
            case RunStarted():
                self._width = min(max(map(len, event.nodes), default=0), 40)
                self.line(
                    f"run {event.run_id} for {event.date}: {counted(len(event.nodes), 'node')}"
                )
            case NodeStarted():
                with self._lock:
                    self._began[event.node] = time.monotonic()
            case StepEnded():
                self._step(event)
            case NodeEnded():
                with self._lock:
                    self._began.pop(event.node, None)
                self._node(event)
            case RunEnded():
                self.line(f"{event.status} in {event.duration:.2f} s: {_counts(event.counts)}")
                if event.status != "ok" and self._hints:
                    self.line("To continue this run, add --resume.")

    def progress(self, node: str, percent: float) -> None:
        seconds = time.monotonic() - self._began.get(node, 0)
        with self._lock:
            # When several nodes are running, show the bar of the one that started first.
            if node == next(iter(self._began), None):
                name = _CONTROL.sub("", node)[:38]
                write(self._stream, f"\r\x1b[K{_bar(percent, seconds)} {seconds:.0f} s {name}")
                self._bar_shown = True

    def line(self, text: str, lead: str = "") -> None:
        with self._lock:
            erase = "\r\x1b[K" if self._bar_shown else ""
            write(self._stream, f"{erase}{lead}{_CONTROL.sub('', text)}\n")
            self._bar_shown = False

    def _step(self, event: StepEnded) -> None:
        if event.attempt > 1:
            cause = self._last_failure.get(event.node, "").partition("\n")[0]
            self.line(f"retried  {event.node}: attempt {event.attempt}, after: {cause}")
        if event.status == "failed":
            self._last_failure[event.node] = event.message

    def _node(self, event: NodeEnded) -> None:
        status = f"{event.status:8}"
        if self._colour:
            status = f"\x1b[{_COLOURS[event.status]}m{status}\x1b[0m"
        text = f" {event.node:{self._width}} {event.duration:7.2f} s"
        if event.rows is not None:
            text += f"  {counted(event.rows, 'row')}"
        if "\n" in event.message:
            text += "\n" + indent(event.message, "    ")
            if self._hints and any(each.kept for each in event.validations):
                text += f"\n    To see the rows: etlxc query --failures {shlex.quote(event.node)}"
        elif event.message:
            text += f"  {event.message}"
        self.line(text, lead=status)


def print_json(value: Event | RunSummary) -> None:
    with suppress(OSError):
        sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
        sys.stdout.buffer.flush()


def print_listing(event: Event) -> None:
    """The result of `--dry-run`."""
    if isinstance(event, RunStarted):
        write(sys.stdout, f"-- dry run for {event.date}; nothing is run\n\n")
    elif isinstance(event, RunEnded) and (fresh := event.counts.get("fresh")):
        write(sys.stdout, f"-- {counted(fresh, 'node')} fresh\n")
    elif isinstance(event, NodeEnded) and event.reasons:
        why = "; ".join(reason.text for reason in event.reasons)
        notice = event.message.replace("dry run", "").strip("; ")
        write(sys.stdout, f"{event.node}: {why}\n" + (notice and f"  {notice}\n"))
    elif isinstance(event, NodeEnded) and event.status != "fresh":
        lines = event.sql or (f"-- {event.status}: {event.message}",)
        write(sys.stdout, "\n".join((f"-- {event.node}", *lines)) + "\n\n")


def print_rows(event: Event) -> None:
    """The result of `--rows`."""
    if isinstance(event, NodeEnded) and event.rows is not None:
        write(sys.stdout, f"{event.node}\t{event.rows}\n")


def print_changes(event: Event) -> None:
    """The result of `--clean` and `--drop`."""
    if isinstance(event, NodeEnded) and event.status == "ok":
        rows = "" if event.rows is None else f": {counted(event.rows, 'row')}"
        write(sys.stdout, f"-- {event.node}{rows}\n" + "".join(f"{sql};\n" for sql in event.sql))


def print_run(run: RunSummary) -> None:
    started = run.started[:19].replace("T", " ")
    mode = "" if run.mode == "run" else f" (--{run.mode})"
    line = f"{run.run_id}  {started} UTC  for {run.date}  {run.status:11} {run.duration:8.2f} s"
    write(sys.stdout, f"{line}  {_counts(run.counts)}{mode}\n")


def write(stream: TextIO, text: str) -> None:
    # Keep running if the pipe is closed or the disk is full.
    with suppress(OSError):
        stream.write(text)
        stream.flush()


def _bar(percent: float, seconds: float) -> str:
    if percent > 0:
        return (
            f"[{'#' * round(_BAR_WIDTH * min(percent, 100) / 100):-<{_BAR_WIDTH}}] {percent:.0f}%"
        )
    # DuckDB often has no estimate. Then the bar just moves, to show activity.
    return f"[{'-' * (int(seconds * 8) % (_BAR_WIDTH - 2)) + '###':-<{_BAR_WIDTH}}]"


def _counts(counts: Mapping[Status, int]) -> str:
    listed = [f"{count} {status}" for status, count in counts.items()]
    return ", ".join(listed) or "nothing to do"
