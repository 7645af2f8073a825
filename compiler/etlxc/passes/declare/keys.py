"""Read typed values out of metadata. Untyped dicts go no further than this."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from etlxc.diagnostics import Problem, Report, codes, did_you_mean
from etlxc.diagnostics.redaction import redact_values
from etlxc.diagnostics.suggestions import near_miss
from etlxc.ir.document import Block, Heading
from etlxc.ir.mentions import KeyPlace, Mention
from etlxc.sql.placeholders import fill_own_keys, scalar_text

Choice = TypeVar("Choice", bound=str)

_FLAGS = {"true": True, "yes": True, "on": True, "1": True} | {
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}
# Every heading may have these.
_COMMON_KEYS = frozenset({"name", "description", "active", "has_placeholders"})


class Entry(NamedTuple):
    value: Any
    place: KeyPlace

    def wrong(self, expected: str, help: str = "") -> Problem:
        key = next((step for step in reversed(self.place.path) if isinstance(step, str)), "this")
        return Problem(codes.BAD_VALUE, self.place, f"`{key}` takes {expected}", help)

    def entries(self) -> list["Entry"]:
        """A list's entries; a single value counts as a list of one."""
        if not isinstance(self.value, list):
            return [self]
        listed = enumerate(self.value)
        return [Entry(value, self.place.child(i)) for i, value in listed if value is not None]

    def as_mention(self) -> Mention:
        if isinstance(self.value, dict | list):
            raise self.wrong("text", "if it holds `: ` or starts with a bracket, put it in quotes")
        return Mention(scalar_text(self.value), self.place)


def _as_prose(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_as_prose(inner)}" for key, inner in value.items())
    if isinstance(value, list):
        return ", ".join(map(_as_prose, value))
    return "" if value is None else scalar_text(value)


def is_active(heading: Heading) -> bool:
    return heading.metadata.get("active") is None or Keys.of(heading).flag("active")


class Keys:
    """A mapping of metadata. It notes which keys are asked for; the rest are the author's own.

    Each method takes a key's spellings. `null` and `""` count as absent.
    """

    __slots__ = ("_asked", "_own_keys", "place", "values")

    def __init__(self, values: Mapping[str, Any], place: KeyPlace, own_keys: Mapping[str, Any]):
        self.values = values
        self.place = place
        self._own_keys = own_keys
        self._asked: set[str] = set()

    @staticmethod
    def of(heading: Heading) -> "Keys":
        block = heading.metadata_block or _heading_as_block(heading)
        keys = Keys(heading.metadata, KeyPlace(block), {})
        if "has_placeholders" in heading.metadata and keys.flag("has_placeholders"):
            keys._own_keys = heading.metadata
        return keys

    @property
    def own_keys(self) -> Mapping[str, Any]:
        """What `<key>` may stand for."""
        return self._own_keys

    def nested(self, entry: Entry) -> "Keys":
        if not isinstance(entry.value, dict):
            raise entry.wrong("keys and values")
        return Keys(entry.value, entry.place, self._own_keys)

    def entry(self, *names: str) -> Entry | None:
        self._asked.update(names)
        for name in names:
            if (value := self.values.get(name)) is not None and value != "":
                return Entry(value, self.place.child(name))
        return None

    def entries(self, *names: str) -> list[Entry]:
        entry = self.entry(*names)
        return entry.entries() if entry else []

    def mention(self, *names: str) -> Mention | None:
        entry = self.entry(*names)
        return entry and self._filled(entry.as_mention())

    def mentions(self, *names: str) -> tuple[Mention, ...]:
        found = map(Entry.as_mention, self.entries(*names))
        return tuple(map(self._filled, found) if self._own_keys else found)

    def text(self, *names: str) -> str:
        mention = self.mention(*names)
        return mention.text if mention else ""

    def prose(self, name: str) -> str:
        """For a key that only describes, and so may hold anything, such as a list of owners."""
        self._asked.add(name)
        value = self.values.get(name)
        text = value if type(value) is str else _as_prose(value)
        return self.fill(text) if self._own_keys else text

    def required(self, *names: str) -> Mention:
        if mention := self.mention(*names):
            return mention
        raise self.missing(names[0])

    def missing(self, name: str) -> Problem:
        unknown = self.values.keys() - self._asked
        slip = next((key for key in sorted(unknown) if near_miss(key, [name])), None)
        advice = f"did you mean `{name}` where it says `{slip}`?" if slip else f"add `{name}`"
        return Problem(codes.MISSING_KEY, self.place, f"there is no `{name}`", advice)

    def flag(self, name: str, *, default: bool = False) -> bool:
        if (entry := self.entry(name)) is None:
            return default
        if (flag := _FLAGS.get(str(entry.value).lower())) is None:
            raise entry.wrong("true or false")
        return flag

    def number(self, name: str, *, whole: bool = False) -> float | None:
        """A number that is not negative."""
        if (entry := self.entry(name)) is None:
            return None
        pattern = r"\d{1,15}" if whole else r"\d{1,15}(\.\d+)?"
        if not re.fullmatch(pattern, str(entry.value), re.ASCII):
            raise entry.wrong("a whole number, 0 or more" if whole else "a number, 0 or more")
        return float(entry.value) if "." in str(entry.value) else int(entry.value)

    def choice(self, name: str, choices: Sequence[Choice]) -> Choice | None:
        if (entry := self.entry(name)) is None:
            return None
        given = str(entry.value)
        if chosen := next((choice for choice in choices if choice == given.lower()), None):
            return chosen
        raise entry.wrong(f"one of {', '.join(choices)}", did_you_mean(given, choices))

    def allow(self, *names: str) -> None:
        """Count keys as known, though nothing reads them here."""
        self._asked.update(names)

    def remainder(self, report: Report) -> dict[str, Any]:
        """The keys that nothing asked for, with a warning for each that looks like a slip."""
        unknown = self.values.keys() - self._asked - _COMMON_KEYS
        if not unknown:
            return {}
        self.warn_of_credentials(unknown, report)
        known = frozenset(self._asked | _COMMON_KEYS)
        kept = {
            key: value
            for key, value in self.values.items()
            if key in unknown and key == key.strip("_")
        }
        for key in kept:
            if meant := _near_miss(key, known):
                place = self.place.child(key, on_key=True)
                label = f"`{key}` is kept as metadata, and has no effect"
                report.add(codes.NEAR_MISS, place, label, f"did you mean `{meant}`?")
        return kept

    def warn_of_credentials(self, names: Iterable[str], report: Report) -> None:
        """For keys that have no effect: the plan masks these, but the document shows them."""
        for name in names:
            if redact_values(self.values[name], name) != self.values[name]:
                label = "this looks like a credential"
                advice = "remove it, or write `@ENV.NAME`"
                report.add(codes.TYPED_CREDENTIAL, self.place.child(name), label, advice)

    def _filled(self, mention: Mention) -> Mention:
        return mention._replace(text=self.fill(mention.text)) if self._own_keys else mention

    def fill(self, text: str) -> str:
        """Replace each `<key>`, under `has_placeholders`."""
        return fill_own_keys(text, self._own_keys)


_near_miss = lru_cache(maxsize=4096)(near_miss)


def _heading_as_block(heading: Heading) -> Block:
    file, start, end = heading.span
    return Block(file, start, file.text[start:end], owner=heading.id)
