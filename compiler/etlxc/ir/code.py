"""The JavaScript in scope for an item."""

import re
from dataclasses import dataclass, replace
from typing import Protocol

from etlxc.ir.document import Block
from etlxc.ir.targets import Reference, Target
from etlxc.sql.text import SqlText

_BUILT_IN = re.compile(r"\$\{\s*(?:vars[.\[]|dataform\.|ref\(|resolve\()")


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
    # Whether every `${` is JavaScript here.
    is_on: bool = False
    # The dialect in which `ref()` spells a name.
    dialect: str = ""

    def applies_to(self, sql: str) -> bool:
        """Elsewhere `${` is text, unless the SQL plainly uses a variable or a table's name."""
        return self.is_on or ("${" in sql and bool(_BUILT_IN.search(sql)))

    def with_blocks(self, blocks: tuple[Block, ...]) -> "Code":
        return replace(self, blocks=self.blocks + blocks, is_on=True)
