"""A worker's threads: one reads requests, one answers the quick ones, and the main one compiles.

The process is locked before it reads a request, and can then open none of the project's files. It
asks the server for them, which reads only what a compile may.
"""

import gc
import json
import logging
import os
import pickle
import signal
import sys
import threading
import traceback
from _thread import interrupt_main
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any, NoReturn

import msgspec

from etlxc.load.disk import Disk, Question
from etlxc.load.sandbox import Sandbox
from etlxc.lsp.messages import Answers, RefusalError, Request, Start
from etlxc.lsp.worker.service import Service

_Call = tuple[int, Request[Any]]
# A collection stops every thread, so it waits for a pause if it can. These count objects.
_GARBAGE_IN_A_PAUSE, _GARBAGE_WHILE_BUSY = 50_000, 1_200_000
_PAUSE_SECONDS = 2
_TURN_SECONDS, _GIVE_WAY_SECONDS = 0.0005, 0.05


class _Channel:
    """Standard input and output. Whatever else is printed goes to standard error."""

    def __init__(self) -> None:
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        self._lock = threading.Lock()

    def receive(self) -> Any:
        return pickle.load(sys.stdin.buffer)

    def send(self, kind: str, number: int, content: object) -> None:
        line = json.dumps([kind, number, msgspec.to_builtins(content)]).encode()
        with self._lock:
            self._output.write(line + b"\n")
            self._output.flush()


class _Worker:
    def __init__(self, channel: _Channel) -> None:
        self._channel = channel
        start: Start = channel.receive()
        self._service = Service(start, lambda: _ServersDisk(start, self._look_up))
        self._calls: SimpleQueue[_Call] = SimpleQueue()
        self._quick_calls: SimpleQueue[_Call] = SimpleQueue()
        self._answering = threading.Lock()
        self._answers: dict[Question, object] = {}
        self._answered = threading.Condition()

    def listen(self) -> NoReturn:
        try:
            while True:
                message = self._channel.receive()
                if isinstance(message, Answers):
                    with self._answered:
                        self._answers |= message.answers
                        self._answered.notify_all()
                else:
                    (self._quick_calls if message[1].is_quick else self._calls).put(message)
        finally:
            os._exit(0)  # the server has gone

    def answer_quickly(self) -> NoReturn:
        while True:
            call = self._quick_calls.get()
            with self._answering:
                interrupt_main()  # it calls `give_way`
                self._reply(*call)

    def give_way(self, *_: object) -> None:
        """Halt the compile for a quick request. Not for long: that may need one of its locks."""
        if self._answering.acquire(timeout=_GIVE_WAY_SECONDS):
            self._answering.release()

    def work(self) -> NoReturn:
        in_use = 0
        while True:
            try:
                self._reply(*self._calls.get(timeout=_PAUSE_SECONDS))
                allowed = _GARBAGE_WHILE_BUSY
            except Empty:
                allowed = _GARBAGE_IN_A_PAUSE
            if sys.getallocatedblocks() > in_use + allowed:
                gc.collect()
                in_use = sys.getallocatedblocks()

    def _reply(self, number: int, request: Request[Any]) -> None:
        try:
            self._channel.send("reply", number, self._service.answer(request))
        except RefusalError as refusal:
            self._channel.send("refusal", number, str(refusal))
        except Exception as error:
            print("".join(traceback.format_exception(error)), file=sys.stderr)
            self._channel.send("refusal", number, f"a fault in etlxc: {error!r}")

    def _look_up(self, question: Question) -> object:
        if question not in self._answers:
            self._channel.send("question", 0, question)
            with self._answered:
                self._answered.wait_for(lambda: question in self._answers)
        return self._answers[question]


class _ServersDisk(Disk):
    def __init__(self, start: Start, look_up: Callable[[Question], object]) -> None:
        super().__init__(start.root)
        self._look_up = look_up

    def _answer(self, question: Question, method: Callable[..., object]) -> object:
        return self._look_up(question)


def main() -> NoReturn:
    gc.disable()
    sys.setswitchinterval(_TURN_SECONDS)
    logging.getLogger("etlxc.javascript").disabled = True
    # The kernel's lock holds only for threads that start after it.
    Sandbox().confine(None)
    gc.freeze()  # collections need not look at the modules
    worker = _Worker(_Channel())
    signal.signal(signal.SIGINT, worker.give_way)
    threading.stack_size(2**24)  # for sqlglot's parser
    for task in (worker.listen, worker.answer_quickly):
        threading.Thread(target=task, daemon=True).start()
    worker.work()


if __name__ == "__main__":
    main()
