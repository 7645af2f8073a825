"""Keep one pipeline compiled while its files change."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from etlxc.diagnostics import Diagnostic, Report, SourceFile, Span, codes
from etlxc.load import NoPipelineError, load
from etlxc.load.disk import QUESTIONS, Disk, Question, plain_text
from etlxc.load.project import Project
from etlxc.lsp.messages import (
    Answers,
    Check,
    Compile,
    Compiled,
    Options,
    RefusalError,
    Reply,
    Request,
    Start,
    Types,
)
from etlxc.lsp.server.pipelines import Pipeline
from etlxc.lsp.server.process import Worker

# Not every editor reports changes on disk, so a pause in typing is used to look for them.
_PAUSE_SECONDS = 1.0
_LEAST_PATIENCE_SECONDS = 2.0


class Session:
    def __init__(self, pipeline: Pipeline, options: Options, on_result: Callable[[], None]) -> None:
        self.pipeline = pipeline
        self.diagnostics: tuple[Diagnostic, ...] = ()
        # It grows with every change to a source.
        self.version = 0
        # Set while `diagnostics` are those of the present text.
        self.is_current = asyncio.Event()
        path = None if pipeline.is_default else pipeline.target
        self._start = Start(pipeline.root, path, options)
        # A fault in it must not end the loop that compiles.
        self._on_result = partial(asyncio.get_running_loop().call_soon, on_result)
        self._texts: dict[str, str] = {}
        self._disk = Disk(pipeline.root)
        self._worker = self._new_worker()
        self._has_compiled = asyncio.Event()
        self._has_changed = asyncio.Event()
        self._patience = _LEAST_PATIENCE_SECONDS
        self._checking: asyncio.Task[None] | None = None
        self._compiling = asyncio.create_task(self._keep_compiled())
        self._changed()

    def close(self) -> None:
        self._changed()
        self._compiling.cancel()
        self._worker.stop()
        # Requests that are waiting go on, and are refused.
        self._has_compiled.set()
        self.is_current.set()

    def name_of(self, path: Path) -> str | None:
        root = self.pipeline.root
        return path.relative_to(root).as_posix() if path.is_relative_to(root) else None

    def uses(self, name: str) -> bool:
        """Whether the file is among the pipeline's own, or the compile has read it."""
        is_read = any(("text", name, flag) in self._disk.answers for flag in (False, True))
        return is_read or self.pipeline.holds(self.pipeline.root / name)

    @property
    def has_compiled(self) -> bool:
        return self._has_compiled.is_set()

    def source(self, name: str) -> SourceFile:
        if name in self._texts:
            return SourceFile(name, plain_text(self._texts[name]))
        text = self._disk.answers.get(("text", name, False)) or self._disk.text(name, True)
        return SourceFile(name, text if isinstance(text, str) else "")

    def set_texts(self, texts: dict[str, str]) -> None:
        """The files that are open. To open or close a saved one changes nothing."""
        earlier, self._texts = self._texts, texts
        if any(texts[name] != earlier[name] for name in texts.keys() & earlier.keys()) or not all(
            self._is_saved(name, (earlier | texts)[name]) for name in texts.keys() ^ earlier.keys()
        ):
            self._changed()

    def _is_saved(self, name: str, text: str) -> bool:
        known = self._disk.answers.get(("text", name, False))
        return plain_text(text) == (known or Disk(self.pipeline.root).text(name, True))

    def refresh(self) -> None:
        """Look for changes on disk."""
        known, self._disk = self._disk.answers, Disk(self.pipeline.root)
        answers = zip(known, self._disk.ask(known), strict=True)
        if changed := {key: answer for key, answer in answers if answer != known[key]}:
            self._worker.send(Answers(changed))
            self._changed()

    def check(self) -> None:
        if self._checking is None:
            self._checking = asyncio.create_task(self._check())

    async def ask(self, request: Request[Reply]) -> Reply | None:
        if self._worker.has_ended and not self._compiling.cancelling():
            self._has_compiled.clear()
            self.is_current.clear()
            self._has_changed.set()
        await (self._has_compiled if request.is_quick else self.is_current).wait()
        return await self._worker.ask(request)

    def _changed(self) -> None:
        self.version += 1
        self.is_current.clear()
        self._has_changed.set()
        if self._checking:
            self._checking.cancel()
            self._checking = None

    def _new_worker(self) -> Worker:
        worker = Worker(self._start, self._look_up)
        # Sending these files ahead saves a round trip for each.
        project = Project(self.pipeline.root)
        project.disk = self._disk
        with suppress(NoPipelineError):
            load(project, self.pipeline.target, Report())
        worker.send(Answers(self._disk.answers))
        return worker

    def _look_up(self, question: Question) -> object:
        if question[0] not in QUESTIONS:
            raise PermissionError(f"a compile may not ask {question[0]}")
        return self._disk.ask([question])[0]

    async def _keep_compiled(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_changed.wait(), _PAUSE_SECONDS)
            if not self._has_changed.is_set():
                self.refresh()
                await self._has_changed.wait()
            self._has_changed.clear()
            was_running = self.has_compiled and not self._worker.has_ended
            diagnostics = (await self._compile()).diagnostics
            if was_running and self._worker.has_ended:
                self._has_changed.set()  # try once more, with a new worker
            if not self._has_changed.is_set():
                self.diagnostics = diagnostics
                self._on_result()
                self.is_current.set()

    async def _compile(self) -> Compiled:
        """After a newer edit, a compile may go on for as long as starting afresh would take."""
        if self._worker.has_ended:
            self._has_compiled.clear()
            self._worker = self._new_worker()
        began = time.monotonic()
        compiling = asyncio.create_task(self._diagnose(self._worker, Compile(self._texts)))
        changing = asyncio.create_task(self._has_changed.wait())
        await asyncio.wait([compiling, changing], return_when=asyncio.FIRST_COMPLETED)
        changing.cancel()
        await asyncio.wait([compiling], timeout=self._patience)
        if not compiling.done():
            self._worker.stop()
            self._patience *= 2
        elif not self.has_compiled:
            self._patience = max(time.monotonic() - began, _LEAST_PATIENCE_SECONDS)
            self._has_compiled.set()
        return await compiling

    async def _check(self) -> None:
        """In a worker of its own, which an edit can end at once."""
        await self.is_current.wait()
        if all(each.severity != "error" for each in self.diagnostics):
            worker = self._new_worker()
            try:
                checked = await self._diagnose(worker, Check(self._texts))
            finally:
                worker.stop()
            with suppress(RefusalError):
                await self._worker.ask(Types(checked.types))
            self.diagnostics = checked.diagnostics
        self._on_result()

    async def _diagnose(self, worker: Worker, request: Compile | Check) -> Compiled:
        try:
            return await worker.ask(request) or Compiled()
        except RefusalError as error:
            # Silence would look like success.
            report = Report()
            for name in filter(self.uses, self._texts):
                report.add(codes.UNREADABLE, Span(self.source(name)), f"no result: {error}")
            return Compiled(report.diagnostics)
