"""How a table or a view is defined, apart from its rows."""

import re
from typing import Literal, NamedTuple

_FORMULA = re.compile(r"\bGENERATED\b|\bAS\s*\(", re.IGNORECASE)
_COMPUTED_ON_WRITE = re.compile(
    r"\bTRIGGER\b|\bAUTOINCREMENT\b|\bDEFAULT\b(?!\s*\(?(?:-?[\d.]+|'[^']*'|NULL|TRUE|FALSE)\s*[,)])",
    re.IGNORECASE,
)


class Definition(NamedTuple):
    """Its two properties go by the words in the text, so they may be true without need."""

    kind: Literal["table", "view"]
    # The store's own DDL for it, and for what is attached to it.
    text: str

    @property
    def computes_reads(self) -> bool:
        """Whether it may have a generated column."""
        return bool(_FORMULA.search(self.text))

    @property
    def computes_writes(self) -> bool:
        """Whether it may have a trigger, or a default that is not a constant."""
        return bool(_COMPUTED_ON_WRITE.search(self.text))
