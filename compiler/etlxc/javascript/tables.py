"""The tables that `ref()` can name: which one a name means, and how SQL spells it.

The engine gets these answers as data. A plain call such as `ref("orders")` needs no engine.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from etlxc.ir.questions import Questions, digest
from etlxc.ir.targets import Target
from etlxc.sql.names import Name, fold_case

_TEXT = r"""(?:"[\w.-]+"|'[\w.-]+')"""
_PLAIN_CALL = re.compile(rf"\s*(ref|resolve)\(\s*({_TEXT}(?:\s*,\s*{_TEXT}){{,2}})\s*\)\s*", re.A)
_PART = re.compile(r"[\w.-]+")


class Found(NamedTuple):
    target: Target
    depends: bool
    is_foreign: bool
    sql: str


class Tables:
    def __init__(self, targets: Sequence[Target], questions: Questions) -> None:
        """`targets` may grow until `close`."""
        self._targets, self._questions = targets, questions
        self._indexed = self._sent = 0
        # The positions of the targets, by the last part of each name that they answer to.
        self._by_last_part: defaultdict[str, list[int]] = defaultdict(list)
        self._keys = cache(lambda position: targets[position].keys())

    def find(self, key: str) -> list[int]:
        """The positions of the targets that a name in lower case means.

        Each look-up that an item makes comes through here, the engine's too.
        """
        self._questions.note(("table", key.rpartition(".")[2]))
        return self._best(key)

    def close(self) -> None:
        """All targets are known, so from now on work that looks one up can be recorded."""
        self._questions.answerers["table"] = cache(self._digest_of)

    def _digest_of(self, last_part: str) -> bytes:
        return digest([self._targets[at].without_places() for at in self._ending_in(last_part)])

    def _ending_in(self, name: str) -> Sequence[int]:
        for position in range(self._indexed, len(self._targets)):
            for last_part in _last_parts(self._targets[position]):
                self._by_last_part[last_part].append(position)
        self._indexed = len(self._targets)
        return self._by_last_part.get(name, ())

    def _best(self, key: str) -> list[int]:
        ranked = [
            (2 * form + self._targets[position].is_hand_written, position)
            for position in self._ending_in(key.rpartition(".")[2])
            if (form := self._keys(position).get(key)) is not None
        ]
        best = min(ranked, default=(0, 0))[0]
        return [position for rank, position in ranked if rank == best]

    def plain_call(self, expression: str, caller: Target, dialect: str) -> Found | None:
        """What `ref("name")` gives. None for any other JavaScript, or if the name is at fault."""
        if not (call := _PLAIN_CALL.fullmatch(expression)):
            return None
        positions = self.find(fold_case(".".join(_PART.findall(call[2]))))
        if len(positions) != 1:
            return None
        target = self._targets[positions[0]]
        is_foreign = _store_of(target) != _store_of(caller)
        return Found(target, call[1] == "ref", is_foreign, _spelt(target, is_foreign, dialect))

    def news(self) -> dict[str, object]:
        """What the engine has not been told yet."""
        new, self._sent = self._targets[self._sent :], len(self._targets)
        if not new:
            return {}
        keys = {key: None for target in new for key in target.keys()}  # noqa: SIM118
        return {"tables": [*map(described, new)], "matches": [(k, self._best(k)) for k in keys]}


def described(target: Target) -> dict[str, object]:
    """A table as `prelude.js` knows it."""
    attachment = target.attachment
    name = Name(attachment.alias if attachment else "memory", target.stored_schema, target.name)
    return (_in_bigquery(target) or name)._asdict() | {
        "isInBigQuery": bool(_in_bigquery(target)),
        "store": _store_of(target),
        # By dialect: from its own store, and from another.
        "spellings": {
            dialect: [_spelt(target, is_foreign, dialect) for is_foreign in (False, True)]
            for dialect in ("", "bigquery")
        },
    }


def _last_parts(target: Target) -> set[str]:
    """Working out all keys is slow, and a name that is one word is the end of each of them."""
    named = target.action.written if target.action else target
    names = (target.action or target).title or named.name, named.name
    if all(map(str.isidentifier, names)):
        return set(map(fold_case, names))
    return {key.rpartition(".")[2] for key in target.keys()}  # noqa: SIM118


def _spelt(target: Target, is_foreign: bool, dialect: str) -> str:
    if dialect == "bigquery" and (name := _in_bigquery(target)):
        return f"`{'.'.join(filter(None, name))}`"
    sql = target.sql(foreign=is_foreign)
    return sql.replace('"', "`") if dialect == "bigquery" and sql.startswith('"') else sql


def _in_bigquery(target: Target) -> Name | None:
    return target.action.final if target.action and target.action.is_in_bigquery else None


def _store_of(target: Target) -> str:
    attachment = target.attachment
    return attachment.store.id if attachment and attachment.store else ""
