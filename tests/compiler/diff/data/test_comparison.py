"""The comparison of two tables, against one in plain Python."""

from collections import Counter

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from etlx_exec.engine.instance import CursorLink
from etlxc.diff.data.comparison import Comparison
from support import examples

_VALUES = st.none() | st.integers(0, 3)
_TABLES = st.lists(st.tuples(_VALUES, _VALUES, _VALUES), max_size=5)
CONNECTION = duckdb.connect(config={"threads": 1})


def compare(old, new, *keys):
    CONNECTION.execute(
        f"CREATE OR REPLACE TABLE old AS {old}; CREATE OR REPLACE TABLE new AS {new}"
    )
    comparison = Comparison(CursorLink(CONNECTION), "old", "new")
    return comparison, comparison.count(keys)


def table(rows):
    cells = (", ".join("NULL" if v is None else str(v) for v in row) for row in [*rows, (0, 0, 0)])
    values = f"(VALUES ({'), ('.join(cells)})) t(k, a, b)"
    return f"SELECT k::INT AS k, a::TEXT AS a, b::DOUBLE AS b FROM {values} LIMIT {len(rows)}"


@examples(40)
@given(_TABLES, _TABLES)
def test_the_counts_are_those_of_plain_python(old, new):
    _, counts = compare(table(old), table(new), ("k",))
    before, after = ({row[0]: row for row in rows} for rows in (old, new))
    if (len(before), len(after)) == (len(old), len(new)):
        pairs = [(before[k], after[k]) for k in before.keys() & after.keys()]
        columns = Counter(
            name for x, y in pairs for name, a, b in zip("kab", x, y, strict=True) if a != b
        )
        changed = sum(x != y for x, y in pairs)
        assert counts == (len(new) - len(pairs), len(old) - len(pairs), changed, columns, ("k",))
    else:
        added, removed = Counter(new) - Counter(old), Counter(old) - Counter(new)
        assert counts == (added.total(), removed.total(), 0, {}, ())


@pytest.mark.parametrize("keys", [(), (("k",),)])
@pytest.mark.parametrize(
    ("old", "new", "differs"),
    [
        ("0.1::DOUBLE + 0.2::DOUBLE", "0.3::DOUBLE", False),
        ("1.0000049999999999::DOUBLE", "1.0000050000000004::DOUBLE", False),
        ("'nan'::DOUBLE", "'nan'::DOUBLE", False),
        ("1.50::DECIMAL(9, 2)", "1.5::DECIMAL(5, 1)", False),
        ("10000000.01::DOUBLE", "10000000.02::DOUBLE", True),
        ("1e13::DOUBLE", "1e13::DOUBLE + 1", True),
        ("'inf'::DOUBLE", "1e308::DOUBLE", True),
        ("1.5::DOUBLE", "NULL::DOUBLE", True),
        ("9007199254740993::BIGINT", "9007199254740992::HUGEINT", True),
        ("'a' COLLATE NOCASE", "'A' COLLATE NOCASE", True),
        ("INTERVAL 1 MONTH", "INTERVAL 30 DAY", True),
        ("[1, NULL]", "[1, 2]", True),
        ("1", "'one'", True),
    ],
)
def test_what_counts_as_a_difference(old, new, differs, keys):
    comparison, counts = compare(f"SELECT 1 AS k, {old} AS v", f"SELECT 1 AS k, {new} AS v", *keys)
    assert counts.changed + counts.added == differs
    assert bool(comparison.samples(counts, 1)) == differs


def test_noise_is_seen_past_a_row_that_is_gone():
    old = "SELECT range * 0.1::DOUBLE AS v FROM range(1000)"
    new = "SELECT range / 10 AS v FROM range(1, 1000) ORDER BY v DESC"
    assert compare(old, new)[1][:2] == (0, 1)


def test_one_repeated_key_in_a_large_table_is_not_taken_for_a_key():
    old = "SELECT range AS k FROM range(200_001)"
    assert compare(old, f"{old} UNION ALL SELECT 7", ("k",))[1] == (1, 0, 0, {}, ())
