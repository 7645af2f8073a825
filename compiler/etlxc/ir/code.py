"""The JavaScript in scope for an item."""

from dataclasses import dataclass, replace
from typing import Protocol

from etlxc.ir.document import Block
from etlxc.ir.targets import Reference, Target
from etlxc.sql.text import SqlText


class Interpolator(Protocol):
    def interpolate(self, code: "Code", sql: SqlText, references: list[Reference]) -> SqlText:
        """Replace each `${...}` in `sql`, and add the tables that it names to `references`."""


@dataclass(frozen=True, eq=False, slots=True)
class Code:
    """An item's JavaScript. An incremental model has two: for a full build and for an update."""

    host: Interpolator
    # Outermost first.
    blocks: tuple[Block, ...] = ()
    target: Target | None = None
    incremental: bool = False
    # Whether `${` means anything here.
    is_on: bool = False

    def with_blocks(self, blocks: tuple[Block, ...]) -> "Code":
        return replace(self, blocks=self.blocks + blocks, is_on=True)
