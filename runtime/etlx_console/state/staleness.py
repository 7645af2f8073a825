"""Ask the runtime what is stale, in the background. Pages show the last answer that still holds."""

import threading
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

from etlx_console import tools
from etlx_console.clock import Clock
from etlx_console.errors import Refused
from etlx_console.readers import Busy, Readers
from etlx_plan.events import Reason

# By item: why the runtime would run it. An item with no reason is proved to be up to date.
Verdicts = dict[str, tuple[Reason, ...]]

# A file can change at any time, so a page that is opened later than this asks again.
_ANSWER_HOLDS = timedelta(seconds=5)
# Less than a run's wait for a locked database, so that a run from a terminal gets its turn.
_SECONDS_ALLOWED = 10
_DATES_KEPT = 256


class Question(NamedTuple):
    pipeline: int
    version: int
    date: date
    # The last run that may have changed data. An answer from before it is void.
    after_run: int
    items: tuple[str, ...]


@dataclass(frozen=True)
class _Answer:
    question: Question
    at: datetime
    verdicts: Verdicts


class Staleness:
    def __init__(self, readers: Readers, clock: Clock) -> None:
        self._readers = readers
        self._clock = clock
        self._lock = threading.Lock()
        self._asked: dict[tuple[int, date], Question] = {}
        self._answers: dict[tuple[int, date], _Answer] = {}
        # Grows whenever an answer is new, so that open pages redraw.
        self.changes = 0

    def verdicts(self, question: Question, *, ask: bool) -> Verdicts:
        """What is known now. With `ask`, a missing or old answer is fetched by a later `tick`."""
        key = question.pipeline, question.date
        with self._lock:
            answer = self._answers.get(key)
            if answer and answer.question != question:
                answer = None
            is_recent = answer and abs(self._clock() - answer.at) < _ANSWER_HOLDS
            if ask and question.items and not is_recent:
                self._asked[key] = question
        return answer.verdicts if answer else {}

    def tick(self) -> None:
        """Answer the open questions. One that a run displaces is asked again when the run ends."""
        while self._asked:
            with self._lock:
                key, question = self._asked.popitem()
            if (verdicts := self._ask(question)) is not None:
                self._keep(key, _Answer(question, self._clock(), verdicts))

    def _ask(self, question: Question) -> Verdicts | None:
        """The check may hold a database open, so it gives way to runs as any reader does."""
        try:
            data = self._readers.data_of(question.pipeline, question.version)
            options = ("-C", str(data.folder), "--stale", f"--date={question.date}")
            command = tools.dry_run(*options, *tools.only(question.items))
            ended = tools.node_events(self._readers.output(data, command, _SECONDS_ALLOWED)[0])
        except Busy:
            return None
        except Refused:  # Then nothing is proved, and the order of the runs decides.
            return {}
        return {
            id: ended[id].reasons
            for id in question.items
            if id in ended and (ended[id].reasons or ended[id].status == "fresh")
        }

    def _keep(self, key: tuple[int, date], answer: _Answer) -> None:
        with self._lock:
            old = self._answers.pop(key, None)
            self._answers[key] = answer
            if len(self._answers) > _DATES_KEPT:
                del self._answers[next(iter(self._answers))]
            if not old or (old.question, old.verdicts) != (answer.question, answer.verdicts):
                self.changes += 1
