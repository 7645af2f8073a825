"""Start a worker, send it requests, and answer its questions about the disk."""

import asyncio
import json
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import count

import msgspec

from etlxc.load.disk import Question
from etlxc.lsp.messages import Answers, RefusalError, Reply, Request, Start

_LONGEST_REPLY = 2**30
# -P keeps the working folder off `sys.path`, where a stranger's `sqlglot.py` would be run.
_COMMAND = (sys.executable, "-P", "-m", "etlxc.lsp.worker")


class WorkerEndedError(RefusalError):
    pass


class Worker:
    def __init__(self, start: Start, look_up: Callable[[Question], object]) -> None:
        self._look_up = look_up
        self._numbers = count()
        self._waiting: dict[int, asyncio.Future[object]] = {}
        self._outbox: asyncio.Queue[bytes] = asyncio.Queue()
        self._task = asyncio.create_task(self._run())
        self._task.add_done_callback(self._fail_waiting)
        self.send(start)

    @property
    def has_ended(self) -> bool:
        return self._task.done() or bool(self._task.cancelling())

    def stop(self) -> None:
        self._task.cancel()

    def send(self, message: object) -> None:
        self._outbox.put_nowait(pickle.dumps(message))

    async def ask(self, request: Request[Reply]) -> Reply | None:
        """There is no reply about a file that is only prose."""
        number = next(self._numbers)
        future = self._waiting[number] = asyncio.get_running_loop().create_future()
        self.send((number, request))
        if self._task.done():
            self._fail_waiting(self._task)
        try:
            reply: Reply | None = msgspec.convert(await future, request.reply | None)
        finally:
            del self._waiting[number]
        return reply

    async def _run(self) -> None:
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *_COMMAND, stdin=pipe, stdout=pipe, limit=_LONGEST_REPLY
        )
        assert process.stdin and process.stdout
        writing = asyncio.create_task(self._write(process.stdin))
        try:
            while (line := await process.stdout.readline()).endswith(b"\n"):
                self._receive(*json.loads(line))
        finally:
            writing.cancel()
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def _write(self, stream: asyncio.StreamWriter) -> None:
        while True:
            stream.write(await self._outbox.get())

    def _receive(self, kind: str, number: int, content: list[object]) -> None:
        if kind == "question":
            question = tuple(content)
            self.send(Answers({question: self._look_up(question)}))
        elif (future := self._waiting.get(number)) and not future.done():
            if kind == "reply":
                future.set_result(content)
            else:
                future.set_exception(RefusalError(str(content)))

    def _fail_waiting(self, task: "asyncio.Task[None]") -> None:
        cause = None if task.cancelled() else task.exception()
        for future in self._waiting.values():
            if not future.done():
                future.set_exception(WorkerEndedError(str(cause or "the compiler's process ended")))
