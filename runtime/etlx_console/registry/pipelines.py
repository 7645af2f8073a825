"""Pipelines, their versions and their variables."""

import re
import sqlite3
import unicodedata
from datetime import datetime

import msgspec
from msgspec import Struct

from etlx_console.errors import Conflict, NotFound, Refused
from etlx_console.registry.database import Database
from etlx_console.targets import Renames
from etlx_console.tools import Diagnostic, PlanDiff

LONGEST_NAME = 80
LONGEST_VALUE = 65_536
_VERSION_COLUMNS = "pipeline, number, saved_at, note, warnings, diff, renames"


class Pipeline(Struct, frozen=True):
    id: int
    name: str
    # The project folder, and what to compile in it. Both are empty for pasted Markdown.
    folder: str
    entry: str
    # The latest one, which is the one that runs.
    version: int


class Version(Struct, frozen=True):
    pipeline: int
    number: int
    saved_at: datetime
    note: str
    warnings: tuple[Diagnostic, ...]
    # The difference from the previous version.
    diff: PlanDiff | None
    renames: Renames


class Draft(Struct, frozen=True):
    """A compiled edit that is not saved yet. It can be saved only if it has a plan."""

    source: str
    plan: bytes | None
    diagnostics: tuple[Diagnostic, ...]
    diff: PlanDiff | None = None
    renames: Renames = Renames()


class Pipelines:
    def __init__(self, database: Database) -> None:
        self._db = database

    def all(self) -> list[Pipeline]:
        found = self._db.all(Pipeline, "SELECT * FROM pipelines")
        return sorted(found, key=lambda pipeline: pipeline.name.casefold())

    def in_folder(self, folder: str) -> list[Pipeline]:
        sql = "SELECT * FROM pipelines WHERE folder = nullif(:folder, '')"
        return self._db.all(Pipeline, sql, folder=folder)

    def names(self) -> dict[int, str]:
        return {pipeline.id: pipeline.name for pipeline in self.all()}

    def get(self, id: int) -> Pipeline:
        if found := self._db.first(Pipeline, "SELECT * FROM pipelines WHERE id = :id", id=id):
            return found
        raise NotFound("There is no such pipeline. It may have been deleted.")

    def add(
        self, name: str, draft: Draft, at: datetime, *, folder: str = "", entry: str = ""
    ) -> Pipeline:
        with self._db.transaction():
            name = self._free_name(name)
            id = self._db.insert("pipelines", name=name, folder=folder, entry=entry, version=0)
            return self.add_version(id, draft, at, after=0)

    def add_version(
        self, id: int, draft: Draft, at: datetime, *, after: int, note: str = ""
    ) -> Pipeline:
        """`after` is the version that the author started from."""
        with self._db.transaction():
            self.check_latest(id, after)
            row = {"pipeline": id, "number": after + 1, "saved_at": at, "note": note}
            content: dict[str, object] = {
                "source": draft.source,
                "plan": draft.plan,
                "diff": draft.diff,
            }
            content["renames"] = draft.renames
            self._db.insert("versions", warnings=draft.diagnostics, **row, **content)
            self._db.update("pipelines", {"id": id}, version=after + 1)
            return self.get(id)

    def check_latest(self, id: int, version: int) -> None:
        if (latest := self.get(id).version) != version:
            raise Conflict(f"Someone saved version {latest} while you were working.")

    def rename(self, id: int, name: str, *, was: str) -> None:
        with self._db.transaction():
            if (current := self.get(id).name) != was:
                raise Conflict(f"Someone has just renamed this pipeline to “{current}”.")
            self._db.update("pipelines", {"id": id}, name=self._free_name(name, own=id))

    def delete(self, id: int) -> None:
        with self._db.transaction():
            running = "SELECT id FROM runs WHERE pipeline = :id AND status = 'running'"
            if run := self._db.value(running, id=id):
                raise Conflict(f"Run {run} is still going. Cancel it, or wait until it ends.")
            self._db.execute("DELETE FROM pipelines WHERE id = :id", id=id)

    def versions(self, id: int) -> list[Version]:
        """Newest first."""
        sql = f"SELECT {_VERSION_COLUMNS} FROM versions WHERE pipeline = :id ORDER BY number DESC"
        return self._db.all(Version, sql, id=id)

    def version(self, id: int, number: int) -> Version:
        return msgspec.convert(dict(self._version_row(_VERSION_COLUMNS, id, number)), Version)

    def same_as(self, id: int, draft: Draft) -> int | None:
        """The last version that has the draft's plan, or its text."""
        number: int | None = self._db.value(
            "SELECT max(number) FROM versions"
            " WHERE pipeline = :id AND (plan = :plan OR source = nullif(:source, ''))",
            id=id,
            plan=draft.plan,
            source=draft.source,
        )
        return number

    def renames_since(self, id: int, version: int) -> list[Renames]:
        """Oldest first."""
        sql = "SELECT renames FROM versions WHERE pipeline = :id AND number > :old ORDER BY number"
        rows = self._db.execute(sql, id=id, old=version)
        return [msgspec.convert(row[0], Renames) for row in rows]

    def target_now(self, id: int, target: str, version: int) -> str:
        """What a target of an earlier version is called in the latest one."""
        for renames in self.renames_since(id, version):
            target = renames.target(target)
        return target

    def source(self, id: int, number: int) -> str:
        return str(self._version_row("source", id, number)[0])

    def plan(self, id: int, number: int) -> bytes:
        return bytes(self._version_row("plan", id, number)[0])

    def variables(self, id: int) -> dict[str, str]:
        rows = self._db.execute("SELECT name, value FROM variables WHERE pipeline = :id", id=id)
        return {row["name"]: row["value"] for row in rows}

    def set_variable(self, id: int, name: str, value: str) -> None:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,199}", name):
            raise Refused("A variable's name is letters, digits and _, and starts with no digit.")
        if "\0" in value or len(value.encode()) > LONGEST_VALUE:
            raise Refused(f"A variable holds at most {LONGEST_VALUE:,} bytes, and no NUL.")
        if not value.strip() and name in self.variables(id):
            raise Refused(f"{name} keeps its value. Type a new one, or press Remove.")
        self._db.execute(
            "REPLACE INTO variables VALUES (:id, :name, :value)", id=id, name=name, value=value
        )

    def unset_variable(self, id: int, name: str) -> None:
        sql = "DELETE FROM variables WHERE pipeline = :id AND name = :name"
        self._db.execute(sql, id=id, name=name)

    def _free_name(self, typed: str, own: int | None = None) -> str:
        name = unicodedata.normalize("NFC", " ".join(typed.split()))
        if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
            raise Refused(f"Give the pipeline a name of 1 to {LONGEST_NAME} visible characters.")
        for other in self.all():
            if other.id != own and other.name.casefold() == name.casefold():
                raise Refused(f"There is a pipeline named “{other.name}” already.")
        return name

    def _version_row(self, columns: str, id: int, number: int) -> sqlite3.Row:
        sql = f"SELECT {columns} FROM versions WHERE pipeline = :id AND number = :number"
        if rows := self._db.execute(sql, id=id, number=number):
            return rows[0]
        raise NotFound(f"This pipeline has no version {number}.")
