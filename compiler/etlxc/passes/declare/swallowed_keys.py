"""Find keys that are indented too far, and so have become part of the value above them."""

import re
from collections.abc import Iterator

from etlxc.diagnostics import Problem, codes
from etlxc.passes.declare.key_table import keys_at
from etlxc.passes.declare.keys import Keys
from etlxc.passes.declare.sites import Key, Site
from etlxc.passes.declare.unused_keys import is_distinctive

_KEY_LINE = re.compile(r" +(?:- +)?(?P<name>\w+):(?: +(?P<value>.*))?")
# Unlike a sentence: nothing, one word, a list, a mapping, a quoted text or a query.
_LIKE_VALUE = re.compile(r"""\S*|[\[{"'].*|(?:SELECT|FROM|WITH) .*""")


def keys_in_text(keys: Keys, name: str) -> Iterator[Problem]:
    """In a text of several lines, such as `description: |`."""
    known = keys_at(keys.site)
    is_off = name != name.strip("_")
    if (
        is_off
        or name == "meta"
        or known.keys().isdisjoint(re.findall(r"(\w+):", keys.values[name]))
    ):
        return
    span = keys.place.child(name).locate()
    # Look at the lines as they were typed, since `>` joins them.
    for line in span.file.text[span.start : span.end].split("\n")[1:]:
        found = _KEY_LINE.fullmatch(line.rstrip())
        if found and (key := known.get(found["name"])) and not key.harmless:
            inner, value = found["name"], found["value"] or ""
            is_certain = _is_surely_key(key, value) and (inner not in keys.values or "- " in line)
            if is_certain or (is_distinctive(key) and inner not in keys.values):
                label = f"`{inner}` is part of this text, not a key"
                advice = f"indent it less; or write it as `{inner}` in backticks, if it is prose"
                code = codes.NO_EFFECT if is_certain else codes.UNUSED
                yield Problem(code, keys.place.child(name), label, advice)
                return


def _is_surely_key(key: Key, value: str) -> bool:
    if key.values:
        return value in key.values.split()
    return is_distinctive(key) and ("_" in key.name or bool(_LIKE_VALUE.fullmatch(value)))


def keys_in_columns(keys: Keys) -> Iterator[Problem]:
    """Under `columns`, a key becomes a column whose description is a list or a flag."""
    known = keys_at(keys.site)
    for name, value in keys.values["columns"].items():
        if name in known and is_distinctive(known[name]):
            describes = isinstance(value, str | None) or (
                isinstance(value, dict) and not value.keys().isdisjoint(keys_at(Site.COLUMN))
            )
            if not describes:
                place = keys.place.child("columns").child(name, on_key=True)
                label = f"`{name}` has no effect under `columns`"
                yield Problem(codes.NO_EFFECT, place, label, "indent it as `columns` is")
