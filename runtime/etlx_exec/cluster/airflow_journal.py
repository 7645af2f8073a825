"""One task's journal, kept in Airflow's task state store so that any machine can take it up."""

import hashlib
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from etlx_exec.errors import UsageError
from etlx_exec.executor import LogRecord
from etlx_exec.state.journal import FORMAT, Entry, Header, Journal, Mark
from etlx_exec.state.resume import doubt
from etlx_plan.plan import Node

_MEMO = "etlx"


class StateStore(Protocol):
    def get(self, key: str) -> Any: ...
    def set(self, key: str, value: Any) -> None: ...
    def delete(self, key: str) -> None: ...


class _Memo(Struct, kw_only=True):
    format: int
    # Airflow raises it when a person clears the task, and never for a retry of its own.
    max_tries: int
    # Those of tries that failed. Airflow deletes a task's XCom before each try.
    records: list[LogRecord] = []
    # For LOGS: a digest of each record that it has saved.
    saved: list[str] = []


class TaskJournal(Journal):
    """A retry, or a clear after a failure, is a resume. A clear after a success starts anew."""

    def __init__(self, header: Header, node: Node, store: StateStore, max_tries: int) -> None:
        super().__init__(header)
        self._node, self._store = node, store
        stored = store.get(_MEMO) or {"format": FORMAT, "max_tries": max_tries}
        if stored["format"] != FORMAT:
            raise UsageError(f"the task's state has format {stored['format']}, not {FORMAT}")
        self._memo = msgspec.convert(stored, _Memo)
        for step in node.steps:
            if mark := store.get(_key(step.name)):
                self.recall(msgspec.convert(mark, Mark))
        if self._memo.max_tries != max_tries and (self.is_finished or node.notifies):
            while self.marks:
                store.delete(_key(self.marks.popitem()[1].step))
        self._memo.max_tries = max_tries
        self._keep_memo()
        self._others = 0

    @property
    def is_finished(self) -> bool:
        marks = [self.marks.get((self._node.id, step.name)) for step in self._node.steps]
        return all(mark and mark.progress in ("done", "skipped") for mark in marks)

    @property
    def own_records(self) -> list[LogRecord]:
        return self._memo.records + self.records[self._others :]

    def check_doubts(self) -> None:
        node = self._node
        for step in node.steps:
            mark = self.marks.get((node.id, step.name))
            why = mark and doubt(node, step, mark)
            # `--resume` would send it again, but a retry must not.
            if mark and node.notifies and mark.progress in ("in_doubt", "committed"):
                why = "its mail may have been sent"
            if why:
                raise UsageError(
                    f"cannot go on with {node.id}, step {step.name}: {why}.\n"
                    "Look at the data. Then mark the task as a success; or, to run the step "
                    f"again, delete the key `{_key(step.name)}` from the task's state and clear it."
                )

    def take_over(self, records: list[LogRecord]) -> None:
        """Have the records of other tasks, less those that this one has saved, as the run's."""
        saved = set(self._memo.saved)
        self.records = [record for record in records if _digest(record) not in saved]
        self.saved.clear()
        self._others = len(self.records)

    def add(self, entry: Entry) -> None:
        super().add(entry)
        if not isinstance(entry, Mark):
            return
        try:
            if entry.records and entry.progress in ("committed", "done"):
                digests = map(_digest, self.records[: entry.records])
                self._memo.saved = sorted({*self._memo.saved, *digests})
                self._keep_memo()
            self._store.set(_key(entry.step), msgspec.to_builtins(entry))
        except Exception as error:
            self.trouble = f"cannot keep the task's state in Airflow: {error}"

    def keep_records(self) -> None:
        """Call after a failure, for the next try."""
        self._memo.records, self._others = self.own_records, len(self.records)
        self._keep_memo()

    def _keep_memo(self) -> None:
        self._store.set(_MEMO, msgspec.to_builtins(self._memo))


def _key(step: str) -> str:
    return f"etlx.{step}"


def _digest(record: LogRecord) -> str:
    return hashlib.sha256(msgspec.json.encode(record)).hexdigest()[:12]
