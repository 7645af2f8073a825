"""Judge a key that was written and never read: is it free metadata, or a mistake?

It is an error wherever ignoring it could change data or skip a check.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from etlxc.diagnostics import Problem, codes, did_you_mean
from etlxc.diagnostics.suggestions import Suggestion, count_typos, letters_of, near_miss
from etlxc.ir.mentions import KeyPlace
from etlxc.passes.declare.key_table import KEYS, SPELLINGS, STEPS, keys_at
from etlxc.passes.declare.sites import (
    ANYWHERE,
    CLOSED,
    JOB_ITEMS,
    JOB_SECTIONS,
    NOUNS,
    SECTIONS,
    Key,
    Site,
    family_of,
)

_OR_META = "; if it is only metadata, put it under `meta`"
# Ordinary words that are one letter away from a key.
_NOT_TYPOS = frozenset({"extracts", "projected", "scheme", "tables", "transforms"})
_DESCRIBING = frozenset({"name", "description", "meta"})
_CONNECTION = re.compile(r"(?:duckdb|sqlite3|postgres|mysql|ducklake):(?! |//)")
# In upper case, since a sentence may start with "Select" or "Update".
_STATEMENT = re.compile(
    r"\s*(?:SELECT|INSERT|UPDATE|DELETE|MERGE|CREATE|ALTER|DROP|TRUNCATE|COPY)\s+\S"
)


def judge(name: str, values: Mapping[str, Any], site: Site, parent: KeyPlace) -> Problem | None:
    """What is wrong with the unread key `name` of a mapping, if anything."""
    place, value = parent.child(name, on_key=True), values[name]
    if key := keys_at(site).get(name):
        return _without_effect(key, values, place)
    if problem := _wrong_name(name, site, place, _same_letters(name, site)):
        return problem
    if key := _foreign(name, site):
        label = f"`{name}` has no effect: here the key is `{key.name}`"
        advice = Suggestion(f"use `{key.name}`{_OR_META}", name, key.name)
        # `disabled: true` and `tests: [...]` need another value as well.
        is_drop_in = not (key.holds or isinstance(value, bool))
        return Problem(codes.MISSPELT, place, label, advice if is_drop_in else str(advice))
    if key := _belongs_elsewhere(name, value, site):
        return _misplaced(key, site, place)
    problem = _wrong_name(name, site, place, _typo_of(name, site))
    if problem and problem.code == codes.NEAR_MISS and _is_operative(value):
        return Problem(codes.MISSPELT, place, f"there is no key `{name}`", problem.help)
    if problem:
        return problem
    if site in CLOSED:
        known = [spelling for spelling, key in keys_at(site).items() if not key.refused]
        advice_text = did_you_mean(name, known, f"remove it{_OR_META}")
        return Problem(codes.UNKNOWN_KEY, place, f"{NOUNS[site]} has no such key", advice_text)
    if name.startswith(STEPS) and name.endswith(("_sql", "_patt")) and site is Site.ETL:
        advice_text = did_you_mean(name, keys_at(site), f"remove it{_OR_META}")
        return Problem(codes.MISSPELT, place, f"a step has no key `{name}`", advice_text)
    return (
        next(_swallowed(name, values, site, parent), None)
        or _by_parts(name, site, place)
        or _by_value(name, values, site, place)
    )


def _by_parts(name: str, site: Site, place: KeyPlace) -> Problem | None:
    """`assertions.non_null` and `load_active` are made of real keys, but are none."""
    known = keys_at(site)
    outer, dot, inner = name.partition(".")
    if dot and outer in known and known[outer].holds and not known[outer].harmless:
        advice = f"write `{outer}:`, and indent `{inner}` under it"
        return Problem(codes.MISSPELT, place, f"there is no key `{name}`", advice)
    step, _, rest = name.partition("_")
    if site is Site.ETL and step in STEPS:
        key = known.get(rest) or _foreign(rest, site)
        if key and not key.harmless:
            meant = step + key.name.removeprefix("load") if "load_" in key.name else key.name
            advice = f"use `{meant}`{_OR_META}"
            return Problem(codes.MISSPELT, place, f"a step has no key `{name}`", advice)
    return None


def _by_value(name: str, values: Mapping[str, Any], site: Site, place: KeyPlace) -> Problem | None:
    """Whatever its name, a key that holds checks, SQL or a connection may be meant to act."""
    if site not in JOB_ITEMS | JOB_SECTIONS:
        return None
    value = values[name]
    if any(map(_is_check, value if isinstance(value, list) else [value])):
        homes = {Site.ETL: "`load_validation`", Site.MODEL: "`assertions`"}
        advice = f"use {homes.get(site, 'a DATA_QUALITY rule')}{_OR_META}"
        return Problem(codes.NO_EFFECT, place, "these checks do not run", advice)
    if name.endswith("_sql") and site in JOB_ITEMS:
        advice = did_you_mean(name, keys_at(site), f"remove it{_OR_META}")
        return Problem(codes.NO_EFFECT, place, "this SQL does not run", advice)
    # Beside a real `connection`, as in the Go ETLX's documents, another only describes the store.
    if _is_operative(value) and not (values.get("connection") and _CONNECTION.match(value)):
        label = f"`{name}` is kept as metadata, so this is not used"
        return Problem(codes.UNUSED, place, label, f"correct the key's name{_OR_META}")
    return None


def _is_operative(value: object) -> bool:
    """Whether it is a connection or SQL."""
    return isinstance(value, str) and bool(_CONNECTION.match(value) or _STATEMENT.match(value))


def _is_check(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    is_validation = str(value.get("type")) in keys_at(Site.VALIDATION)["type"].values.split()
    return is_validation or not value.keys().isdisjoint(
        keys_at(Site.ASSERTIONS).keys() - _DESCRIBING
    )


def _misplaced(key: Key, site: Site, place: KeyPlace) -> Problem:
    if key.refused:
        return _refused(key, place)
    home = key.where & family_of(site) or key.where
    holders = [each.name for each in keys_at(site).values() if each.holds & home]
    if holders:
        advice = f"indent it under `{holders[-1]}`"
    elif home in SECTIONS and site not in SECTIONS:
        advice = "move it under a `#` heading"
    else:
        advice = f"it belongs to {' or '.join(NOUNS[each] for each in list(home)[:2])}"
    label = f"`{place.path[-1]}` has no effect in {NOUNS[site]}"
    return Problem(codes.NO_EFFECT, place, label, advice + _OR_META)


def _belongs_elsewhere(name: str, value: object, site: Site) -> Key | None:
    """The key of another site that the author must have meant."""
    for key in _keys_elsewhere(name, site):
        # An absent flag is false anyway. Only `active` is true by default.
        if value is False and key.name != "active":
            continue
        if key.values and key.free:
            if str(value).lower() in key.values.split():
                return key
        elif key.where & family_of(site) or site not in key.free:
            return key
    return None


@lru_cache(maxsize=4096)
def _keys_elsewhere(name: str, site: Site) -> list[Key]:
    """Those of the site's own family come first."""
    letters, family = letters_of(name), family_of(site)
    found = [key for key in KEYS if letters in map(letters_of, key.spellings)]
    if site in SECTIONS or site is Site.FRONT_MATTER:
        found += [key for key in KEYS if key.where & family and name in key.foreign.split()]
    found = [key for key in found if not key.harmless and site not in key.where]
    found = [key for key in found if not (key.refused and key.free)]
    return sorted(found, key=lambda key: not key.where & family)


def _without_effect(key: Key, values: Mapping[str, Any], place: KeyPlace) -> Problem | None:
    """The key stands where it may, but the other keys leave it nothing to do."""
    name = str(place.path[-1])
    if key.refused:
        return _refused(key, place)
    if key.harmless or values[name] is False or _is_switched_off(key.needs, values):
        return None
    if key.needs:
        label = f"without `{key.needs}`, `{name}` has no effect"
        return Problem(codes.NO_EFFECT, place, label, f"add `{key.needs}`, or remove this")
    label = f"`{name}` has no effect for this type of item"
    return Problem(codes.NO_EFFECT, place, label, f"remove it{_OR_META}")


def _is_switched_off(needed: str, values: Mapping[str, Any]) -> bool:
    """`_load_sql`, or an empty `load_sql`, switches off a whole step, with its hooks and checks."""
    key = next((key for key in KEYS if key.name == needed), None)
    if key is None:
        return False
    is_off = any(
        name.strip("_") in key.spellings and (name != name.strip("_") or not value)
        for name, value in values.items()
    )
    return is_off or _is_switched_off(key.needs, values)


def _refused(key: Key, place: KeyPlace) -> Problem:
    return Problem(codes.UNSUPPORTED, place, f"etlxc has no `{place.path[-1]}`", key.meaning)


def _wrong_name(name: str, site: Site, place: KeyPlace, meant: str | None) -> Problem | None:
    if meant is None:
        return None
    key = keys_at(site).get(meant) or keys_at(family_of(site))[meant]
    if key.refused:
        return _refused(key, place)
    # Two typos turn a short name into another word: `connection`, `collection`.
    may_be_a_word = len(letters_of(meant)) <= 10 and count_typos(name, meant) > 1
    if site not in CLOSED and (key.harmless or may_be_a_word):
        label = f"`{name}` is kept as metadata, and has no effect"
        return Problem(codes.NEAR_MISS, place, label, Suggestion.of(name, meant))
    advice = Suggestion(f"did you mean `{meant}`? If not, put it under `meta`", name, meant)
    return Problem(codes.MISSPELT, place, f"there is no key `{name}`", advice)


@lru_cache(maxsize=4096)
def _same_letters(name: str, site: Site) -> str | None:
    return next((known for known in keys_at(site) if letters_of(known) == letters_of(name)), None)


@lru_cache(maxsize=4096)
def _typo_of(name: str, site: Site) -> str | None:
    if name in _NOT_TYPOS or name in SPELLINGS:
        return None
    own = [known for known, key in keys_at(site).items() if not key.refused]
    nearby = keys_at(family_of(site)).items()
    return near_miss(name, own) or near_miss(name, [n for n, key in nearby if is_distinctive(key)])


@lru_cache(maxsize=4096)
def _foreign(name: str, site: Site) -> Key | None:
    letters = letters_of(name)
    keys = (key for key in KEYS if site in key.where)
    return next((key for key in keys if letters in map(letters_of, key.foreign.split())), None)


def is_distinctive(key: Key | None) -> bool:
    """Among keys that do something, its name is no ordinary word."""
    return key is not None and not (key.harmless or key.refused or key.free == ANYWHERE)


def _swallowed(
    name: str, values: Mapping[str, Any], site: Site, parent: KeyPlace
) -> Iterator[Problem]:
    """Real keys that are indented under free metadata. A YAML anchor there may be merged in."""
    for inner in values[name] if isinstance(values[name], dict) else ():
        key = keys_at(site).get(inner)
        if is_distinctive(key) and inner not in values:
            place = parent.child(name).child(inner, on_key=True)
            label = f"`{inner}` has no effect under `{name}`"
            advice = f"indent it as `{name}` is; if it is only metadata, put `{name}` under `meta`"
            yield Problem(codes.NO_EFFECT, place, label, advice)
