"""Read typed values out of metadata. Untyped dicts go no further than this."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from msgspec import Struct

from etlxc.diagnostics import Problem, codes, did_you_mean
from etlxc.ir.document import Block, Heading
from etlxc.ir.mentions import KeyPlace, Mention
from etlxc.javascript.host import Host
from etlxc.passes.declare.key_table import SPELLINGS, keys_at
from etlxc.passes.declare.sites import DEFAULTS, NOWHERE, Key, Site
from etlxc.passes.declare.unused_keys import judge
from etlxc.passes.declare.variables import fill_variables
from etlxc.sql.placeholders import fill_own_keys, scalar_text

Choice = TypeVar("Choice", bound=str)

_FLAGS = {"true": True, "yes": True, "on": True, "1": True} | {
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}
# These only describe, or are read before a heading's kind is known.
_COMMON_KEYS = frozenset({"name", "description"})
_HEADING_KEYS = ("active", "has_placeholders", "runs_as", "is_query")


class Entry(Struct, frozen=True):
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
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_as_prose(inner)}" for key, inner in value.items())
    if isinstance(value, list):
        return ", ".join(map(_as_prose, value))
    return "" if value is None else scalar_text(value)


def is_active(heading: Heading) -> bool:
    return heading.metadata.get("active") is None or Keys.of(heading, Site.ETL).flag("active")


class Keys:
    """A mapping of metadata at one site. It notes which keys are read, to account for the rest.

    Each method takes a key's name, and finds its other spellings in the table of keys. Given
    several names, it takes the first that is set. `null` and `""` count as absent.
    """

    __slots__ = ("_host", "_inner", "_read", "_site", "_table", "own_keys", "place", "values")

    def __init__(
        self, values: Mapping[str, Any], place: KeyPlace, site: Site, host: Host | None = None
    ) -> None:
        """The site `NOWHERE` is a mapping whose names the author chooses, such as `headers`."""
        self.values = values
        self.place = place
        self.site = site
        # What `<key>` may stand for, under `has_placeholders`.
        self.own_keys: Mapping[str, Any] = {}
        self._host = host
        self._read: set[str] = set()
        self._inner: dict[tuple[str | int, ...], Keys] = {}

    @staticmethod
    def of(heading: Heading, site: Site, host: Host | None = None) -> "Keys":
        block = heading.metadata_block or _heading_as_block(heading)
        keys = Keys(heading.metadata, KeyPlace(block), site, host)
        keys._read.update(_heading_keys_at(site))
        if "has_placeholders" in heading.metadata and keys.flag("has_placeholders"):
            meta = heading.metadata.get("meta")
            keys.own_keys = (meta if isinstance(meta, dict) else {}) | heading.metadata
        return keys

    @property
    def site(self) -> Site:
        return self._site

    @site.setter
    def site(self, site: Site) -> None:
        self._site, self._table = site, keys_at(site)

    def nested(self, entry: Entry) -> "Keys":
        """The mapping in one of this one's values. It is accounted for with this one."""
        if not isinstance(entry.value, dict):
            raise entry.wrong("keys and values")
        path = entry.place.path
        if path not in self._inner:
            key = self._table.get(str(path[len(self.place.path)]))
            inner = Keys(entry.value, entry.place, key.holds if key else NOWHERE, self._host)
            inner.own_keys = self.own_keys
            self._inner[path] = inner
        return self._inner[path]

    def pairs(self, name: str) -> list[tuple[Mention, Entry]]:
        """The names and values under a key, where the author chooses the names."""
        if (entry := self.entry(name)) is None:
            return []
        if not isinstance(entry.value, dict):
            raise entry.wrong("keys and values")
        child = entry.place.child
        return [
            (Mention(inner, child(inner, on_key=True)), Entry(value, child(inner)))
            for inner, value in entry.value.items()
        ]

    def entry(self, *names: str) -> Entry | None:
        for name in names:
            if key := self._table.get(name):
                if entry := self._entry_of(key):
                    return entry
            elif not self._table:
                if _is_set(value := self.values.get(name)):
                    return Entry(value, self.place.child(name))
            elif name not in SPELLINGS:
                raise LookupError(f"`{name}` is not in the table of keys")
        return None

    def _entry_of(self, key: Key) -> Entry | None:
        found = None
        for name in key.spellings if key.also else (key.name,):
            if (value := self.values.get(name)) is None or value == "":
                continue
            self._read.add(name)
            if found and found.value != value:
                label = f"`{name}` is another spelling of `{found.place.path[-1]}`"
                place = self.place.child(name, on_key=True)
                raise Problem(codes.REPEATED, place, label, "keep one of them")
            found = found or Entry(value, self.place.child(name))
        if found and key.names and self._host and not (key.holds and _has_mapping(found.value)):
            return Entry(fill_variables(found.value, found.place, self._host), found.place)
        return found

    def entries(self, *names: str) -> list[Entry]:
        entry = self.entry(*names)
        return entry.entries() if entry else []

    def mention(self, *names: str) -> Mention | None:
        entry = self.entry(*names)
        return self._filled(entry.as_mention()) if entry else None

    def mentions(self, *names: str) -> tuple[Mention, ...]:
        found = map(Entry.as_mention, self.entries(*names))
        return tuple(map(self._filled, found) if self.own_keys else found)

    def text(self, *names: str) -> str:
        mention = self.mention(*names)
        return mention.text if mention else ""

    def prose(self, name: str) -> str:
        """For a key that only describes, and so may hold anything, such as a list of owners."""
        value = self.values.get(name)
        # Most are plain text or absent, and there are several on every field.
        if name in self._table and (value is None or (type(value) is str and "${" not in value)):
            self._read.add(name)
            text = value or ""
        else:
            text = _as_prose(entry.value) if (entry := self.entry(name)) else ""
        return self.fill(text) if self.own_keys else text

    def required(self, *names: str) -> Mention:
        if mention := self.mention(*names):
            return mention
        raise self.missing(names[0])

    def missing(self, name: str) -> Problem:
        """If the key is there under a wrong name, that is the problem."""
        for written in self.free_metadata():
            problem = judge(written, self.values, self._site, self.place)
            if problem and getattr(problem.help, "meant", "") == name:
                return problem if problem.code.id.startswith("E") else self._absent(name)
        return self._absent(name)

    def _absent(self, name: str) -> Problem:
        return Problem(codes.MISSING_KEY, self.place, f"there is no `{name}`", f"add `{name}`")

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
        """Count keys as read, where ignoring them changes nothing."""
        self._read.update(names)

    @contextmanager
    def reading(self) -> Iterator[set[str]]:
        """The set gains the keys that are read within the block."""
        earlier, self._read = self._read, set()
        try:
            yield self._read
        finally:
            self._read = earlier | self._read

    def free_metadata(self) -> dict[str, Any]:
        """The keys that nothing has read, except those that `_` switches off."""
        unread = self.unread()
        return {
            name: value
            for name, value in (self.values.items() if unread else ())
            if name in unread and name == name.strip("_") and not self._is_known_and_idle(name)
        }

    def _is_known_and_idle(self, name: str) -> bool:
        """An empty key, or a section's default that no item needed."""
        if (key := self._table.get(name)) is None:
            return False
        return not _is_set(self.values[name]) or (self._site in DEFAULTS and not key.refused)

    def unread(self) -> set[str]:
        return self.values.keys() - self._read - _COMMON_KEYS

    def inner(self) -> Iterable["Keys"]:
        """The nested mappings that have been opened, less those that are switched off."""
        return (keys for keys in self._inner.values() if keys._table and keys._is_on())

    def _is_on(self) -> bool:
        return "active" not in self._read or _FLAGS.get(str(self.values["active"]).lower(), True)

    def _filled(self, mention: Mention) -> Mention:
        return mention._replace(text=self.fill(mention.text)) if self.own_keys else mention

    def fill(self, text: str) -> str:
        """Replace each `<key>`, under `has_placeholders`."""
        return fill_own_keys(text, self.own_keys)


@cache
def _heading_keys_at(site: Site) -> frozenset[str]:
    return frozenset(name for name in _HEADING_KEYS if name in keys_at(site))


def _is_set(value: object) -> bool:
    return value is not None and value != ""


def _has_mapping(value: object) -> bool:
    return any(isinstance(each, dict) for each in (value if isinstance(value, list) else [value]))


def _heading_as_block(heading: Heading) -> Block:
    file, start, end = heading.span
    return Block(file, start, file.text[start:end], owner=heading.id)
