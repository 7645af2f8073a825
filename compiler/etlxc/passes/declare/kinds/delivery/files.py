"""An action that only reads and writes files."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from etlx_plan.delivery import Delivery
from etlx_plan.plan import Work
from etlx_plan.urls import is_url
from etlxc.diagnostics import Problem, codes
from etlxc.ir.jobs import Action, FileUse, Lowering
from etlxc.ir.mentions import Mention
from etlxc.passes.declare.item import Item
from etlxc.passes.declare.paths import under_section_path


@dataclass(frozen=True)
class FileAction(Action):
    operation: Delivery
    read: Sequence[FileUse]
    written: FileUse
    repeatable: bool | None = None

    def files(self) -> Sequence[FileUse]:
        return (*self.read, self.written)

    def lower(self, sql: Lowering) -> Work:
        return Work(operations=(self.operation,))


def local_path(item: Item, mention: Mention) -> str:
    path = under_section_path(item, mention)
    if not path or is_url(path):
        advice = "to reach a server, use a download or an upload action"
        raise Problem(codes.BAD_VALUE, mention, "this must be a path on this machine", advice)
    return path


def is_glob(path: str) -> bool:
    """Brackets alone do not make a glob, because `report[1].csv` is more often a file's name."""
    return "*" in path or "?" in path


def names_folder(path: str) -> bool:
    return posixpath.basename(path) in ("", ".", "..")


def as_folder(path: str) -> str:
    return f"{path.rstrip('/') if path else '.'}/"
