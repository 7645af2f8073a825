"""A node's recipe: its operations, the values of its holes, and the names that its SQL uses."""

import hashlib
import re
from functools import cache, cached_property

import duckdb
import msgspec

from etlx_exec.executor import RunFacts
from etlx_exec.state.fingerprint import fingerprint
from etlx_exec.state.stamps import digest
from etlx_exec.values import Values
from etlx_plan.freshness import Freshness
from etlx_plan.operations import Attach, Write
from etlx_plan.plan import Node
from etlx_plan.statement import Sql
from etlx_plan.text import BaseHole, CredentialHole, EnvHole, FileHole, Hole, OutputHole
from etlx_plan.walk import find_all

# A word after AS is a name that the statement gives, and not one that it reads.
_WORD = re.compile(r"\bas +\w+\b(?!\s*[(.])|(\w+)")
_UNKNOWN = Freshness(always="its plan does not say whether it may be skipped", writes_more=True)


class Recipe:
    def __init__(self, node: Node, run: RunFacts, salt: str) -> None:
        self.node = node
        self.run = run
        self.facts = node.freshness or _UNKNOWN
        self.values = Values(run)
        self._salt = salt

    @cached_property
    def logic(self) -> str:
        steps = [fingerprint(step) for step in self.node.steps]
        return digest((duckdb.__version__, steps, msgspec.json.encode(self.facts)))

    @cached_property
    def hole_values(self) -> str:
        found: list[Hole] = []
        if b'"hole":' in msgspec.json.encode(self.node.steps):  # much faster than the search
            found = list(find_all(BaseHole, self.node.steps))  # type: ignore[arg-type]
        return digest([self._value(hole) for hole in found if not isinstance(hole, OutputHole)])

    @cached_property
    def attachments(self) -> dict[str, Attach]:
        return {each.store: each for each in find_all(Attach, self.node.steps)}

    @cached_property
    def incremental_logic(self) -> str:
        """Empty unless it is an incremental model."""
        operations = (each for step in self.node.steps for each in step.main.operations)
        writes = [each for each in operations if isinstance(each, Write) and each.incremental]
        return digest([each.sql for each in find_all(Sql, writes)]) if writes else ""

    @cached_property
    def words(self) -> frozenset[str]:
        """Every name that its SQL may read, in lower case, among other words."""
        texts = (self.values.fill_lines(each.sql) for each in find_all(Sql, self.node.steps))
        return frozenset(_WORD.findall("\n;".join(texts).lower()))

    def _value(self, hole: Hole) -> object:
        if isinstance(hole, FileHole) and self.run.file is None:
            return ""  # the holes of its default are in the list too
        value = self.values.fill((hole,))
        is_secret = isinstance(hole, EnvHole | CredentialHole | FileHole)
        return _slow_digest(value, self._salt) if is_secret else value


@cache
def _slow_digest(secret: str, salt: str) -> bytes:
    """Made as for a stored password, so that the state is no help in guessing one."""
    return hashlib.scrypt(ascii(secret).encode(), salt=salt.encode(), n=2**14, r=8, p=1)
