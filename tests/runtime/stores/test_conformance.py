"""Every kind of model, on every kind of store, against a table that is a Python list.

Each example is a pipeline with one model of each kind. It runs on a few drawn batches, some of
which fail an assertion. After each run, the store's own client must see the list's rows.
Snapshots and windows have histories of their own, in which rows also stay the same or go.
"""

import itertools
from bisect import bisect_right
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal
from operator import itemgetter
from typing import NamedTuple

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from each_store import every_store, model
from support import examples


class Type(NamedTuple):
    sql: str
    values: st.SearchStrategy
    # Makes the same Python value of what any store's client gives.
    read: object
    # Values that are easy to confuse with one another.
    keys: list


def _moment(value):
    return datetime.fromisoformat(str(value))


_TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=6)
_AWKWARD = ["", " ", "NULL", "it's", '"', "\\", "\\'", "%", "a\nb", "é", "😀", "007", "1e3"]
TYPES = [
    Type("INTEGER", st.integers(-(2**31), 2**31 - 1), int, [0, 1, -1]),
    Type("BIGINT", st.integers(-(2**63), 2**63 - 1), int, [2**53, 2**53 + 1, 2**63 - 1]),
    Type("HUGEINT", st.integers(-(2**62), 2**62), int, [2**53, 2**53 + 1, -1]),
    Type("VARCHAR", _TEXT | st.sampled_from(_AWKWARD), str, ["7", "007", "a", "A", "a ", ""]),
    Type("BOOLEAN", st.booleans(), bool, [True, False]),
    Type(
        "DOUBLE",
        st.floats(allow_nan=False, allow_infinity=False, allow_subnormal=False),
        float,
        [0.1, 0.3, 0.1 + 0.2],
    ),
    Type(
        "DECIMAL(12, 2)",
        st.decimals(-(10**9), 10**9, places=2),
        lambda value: Decimal(str(value)),
        [Decimal("0.10"), Decimal("0.11"), Decimal(100)],
    ),
    Type(
        "DATE",
        st.dates(date(1000, 1, 1)),
        lambda value: _moment(value).date(),
        [date(2024, 2, 29), date(1000, 1, 1), date(9999, 12, 31)],
    ),
    Type(
        "TIMESTAMP",
        st.datetimes(datetime(1000, 1, 1)),
        _moment,
        [datetime(2025, 1, 1, 23, 59, 59, micro) for micro in (0, 1, 700_000)],
    ),
    Type("BLOB", st.binary(max_size=4), bytes, [b"", b"\0", b"a", b"A"]),
]


class Row(NamedTuple):
    key: object
    part: object
    value: object
    # The models assert that this is 1.
    good: int


def _others(stored, batch, field):
    new = {getattr(row, field) for row in batch}
    return [row for row in stored if getattr(row, field) not in new]


# Each kind of model: its keys, and the rows that it keeps of those that it had.
MODELS = {
    "whole": ({"kind": "table"}, lambda stored, batch: []),
    "appended": ({}, lambda stored, batch: stored),
    "keyed": ({"unique_key": "key"}, lambda stored, batch: _others(stored, batch, "key")),
    "parted": ({"partition_by": "part"}, lambda stored, batch: _others(stored, batch, "part")),
    "computed": (
        {"partition_by": "coalesce(part, part)"},
        lambda stored, batch: _others(stored, batch, "part"),
    ),
    "both": (
        {"unique_key": "key", "partition_by": "part"},
        lambda stored, batch: _others(_others(stored, batch, "key"), batch, "part"),
    ),
}
_examples = itertools.count()


@st.composite
def histories(draw):
    """The columns' types, and for each run its batch and whether it is a full refresh."""
    types = [*draw(st.tuples(*[st.sampled_from(TYPES)] * 3)), TYPES[0]]
    key, part = (st.sampled_from([*each.keys, None]) for each in types[:2])
    rows = st.builds(Row, key, part, types[2].values | st.none(), st.just(1))
    runs = []
    for _ in range(3):
        size = draw(st.sampled_from([3, 2, 1, 3, 0]))
        batch = draw(st.lists(rows, min_size=size, max_size=size, unique_by=lambda row: row.key))
        mishap = draw(st.sampled_from([None, None, None, "assertion", "repeat", "refresh"]))
        if batch and mishap == "assertion":
            batch[-1] = batch[-1]._replace(good=0)
        if mishap == "repeat":
            batch += batch[:1]
        runs.append((batch, mishap == "refresh"))
    return types, runs


def literal(value, type):
    """In hexadecimal, so that no text looks like a placeholder."""
    if value is None:
        return f"NULL::{type.sql}"
    if isinstance(value, bytes):
        return f"unhex('{value.hex()}')"
    return f"decode(unhex('{str(value).encode().hex()}'))::{type.sql}"


def query(batch, types):
    rows = [Row(None, None, None, None), *batch]
    values = ", ".join(f"({', '.join(map(literal, row, types))})" for row in rows)
    return f"FROM (VALUES {values}) AS r(key, part, value, good) WHERE good IS NOT NULL"


def read_row(values, types):
    pairs = zip(values, types, strict=True)
    return Row(*(None if value is None else type.read(value) for value, type in pairs))


def stored_rows(store, table, types):
    return Counter(read_row(values, types) for values in store.rows(table))


@every_store
@settings(examples(3), suppress_health_check=list(HealthCheck), deadline=None)
@given(history=histories())
def test_a_store_holds_what_a_list_would(store, history):
    types, runs = history
    example = next(_examples)
    tables = dict.fromkeys(MODELS)
    for batch, full_refresh in runs:
        shared = {"kind": "incremental", "assertions": {"row_conditions": ["good = 1"]}}
        items = [
            model(f"{name}_{example}", query(batch, types), **shared | keys)
            for name, (keys, _) in MODELS.items()
        ]
        view = model(f"view_{example}", f"FROM whole_{example} WHERE good = 1", "view")
        nodes = store.run(*items, view, full_refresh=full_refresh)
        repeats = len({row.key for row in batch}) < len(batch)
        for name, (keys, kept) in MODELS.items():
            fails = any(not row.good for row in batch) or (repeats and "unique_key" in keys)
            node = nodes[f"{name}_{example}"]
            assert node.status == ("failed" if fails else "ok"), node.message
            if not fails:
                tables[name] = kept([] if full_refresh else tables[name] or [], batch) + batch
            if tables[name] is not None:
                assert stored_rows(store, f"{name}_{example}", types) == Counter(tables[name]), name
        if tables["whole"] is not None:
            assert stored_rows(store, f"view_{example}", types) == Counter(tables["whole"])


@st.composite
def sources(draw):
    """The columns' types, and what a source holds at each run. Values recur, so that rows do."""
    types = [*draw(st.tuples(*[st.sampled_from(TYPES)] * 3)), TYPES[0]]
    key, part, value = (st.sampled_from([*each.keys[:3], None]) for each in types[:3])
    rows = st.lists(
        st.builds(Row, key, part, value, st.just(1)), max_size=3, unique_by=itemgetter(0)
    )
    batches = [draw(rows.filter(len))]
    for _ in range(4):
        last, change = batches[-1], draw(st.sampled_from(["value", "gone", "back", "any", "none"]))
        edited = [row._replace(value=draw(value)) for row in last]
        changed = {"value": edited, "gone": last[1:], "back": batches[0], "none": last}
        batches.append(changed[change] if change in changed else draw(rows))
    return types, batches, draw(part)


def with_versions(versions, batch, run, seen_in):
    """A version is a row, the run that opened it, and the run that closed it."""
    new = {row.key: row for row in batch}
    kept = []
    for row, opened, closed in versions:
        if closed is None and row.key in new and seen_in(new[row.key]) == seen_in(row):
            del new[row.key]
        elif closed is None:
            closed = run
        kept.append((row, opened, closed))
    return kept + [(row, run, None) for row in new.values()]


def stored_versions(store, table, types, starts):
    """Each time becomes the number of the run in which it lies."""

    def run_at(time):
        return time and bisect_right(starts, _moment(time)) - 1

    return Counter(
        (read_row(values, types), run_at(opened), run_at(closed))
        for *values, opened, closed in store.rows(table)
    )


SNAPSHOTS = {"all": ({}, tuple), "tracked": ({"track": ["part"]}, itemgetter(1))}


@every_store
@settings(examples(2), suppress_health_check=list(HealthCheck), deadline=None)
@given(source=sources())
def test_snapshots_and_windows_hold_what_a_list_would(store, source):
    types, batches, day = source
    example = next(_examples)
    versions, starts, held = {name: [] for name in SNAPSHOTS}, [], []
    window = f"part IS NOT DISTINCT FROM {literal(day, types[1])}"
    for run, batch in enumerate(batches):
        sql = query(batch, types)
        items = [
            model(f"{name}_{example}", sql, "snapshot", unique_key="key", allow_empty=True, **keys)
            for name, (keys, _) in SNAPSHOTS.items()
        ]
        daily = f"FROM ({sql}) ${{when(incremental(), `WHERE {window}`)}}"
        items.append(model(f"window_{example}", daily, "incremental", replace_where=window))
        starts.append(datetime.now(UTC).replace(tzinfo=None))
        nodes = store.run(*items)
        assert [node.message for node in nodes.values() if node.status != "ok"] == []
        for name, (_, seen_in) in SNAPSHOTS.items():
            versions[name] = with_versions(versions[name], batch, run, seen_in)
            stored = stored_versions(store, f"{name}_{example}", types, starts)
            assert stored == Counter(versions[name]), name
        if not held:  # a table with no rows is built whole
            outside = [row for row in batch if row.part != day]
        held = outside + [row for row in batch if row.part == day]
        assert stored_rows(store, f"window_{example}", types) == Counter(held)
