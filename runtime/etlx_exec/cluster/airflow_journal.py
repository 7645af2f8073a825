"""One task's journal, kept in Airflow's task state store so that any machine can take it up."""

import hashlib
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from etlx_exec.errors import UsageError
from etlx_exec.executor import LogRecord
from etlx_exec.state.fingerprint import fingerprint
from etlx_exec.state.journal import Entry, Header, Journal
from etlx_exec.state.marks import Mark
from etlx_exec.state.resume import IN_DOUBT, is_finished, is_in_doubt
from etlx_plan.plan import Node, Step

FORMAT = 1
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
            for _, name in self.marks.current:
                store.delete(_key(name))
            self.marks.restart({node.id})
        self._memo.max_tries = max_tries
        self._keep_memo()
        self._others = 0

    @property
    def is_finished(self) -> bool:
        return is_finished(self, self._node)

    @property
    def own_records(self) -> list[LogRecord]:
        return self._memo.records + self.records[self._others :]

    def check_doubts(self) -> None:
        node = self._node
        for step in node.steps:
            mark = self.marks.current.get((node.id, step.name))
            if why := mark and _why_unsafe(node, step, mark):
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


def _why_unsafe(node: Node, step: Step, mark: Mark) -> str:
    # `--resume` would send it again, but a retry must not.
    if node.notifies and mark.progress in ("in_doubt", "committed"):
        return "its mail may have been sent"
    if is_in_doubt(node, step, mark):
        return IN_DOUBT
    committed = mark.progress in ("committed", "done") and not node.reports
    if committed and mark.fingerprint != fingerprint(step):
        return "it is committed, and its SQL has changed since"
    return ""


def _key(step: str) -> str:
    return f"etlx.{step}"


def _digest(record: LogRecord) -> str:
    return hashlib.sha256(msgspec.json.encode(record)).hexdigest()[:12]
