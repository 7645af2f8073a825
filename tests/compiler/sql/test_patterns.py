"""Patterns intersect exactly when some text matches both."""

import re
from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from etlx_plan.text import DateHole, EnvHole, TmpHole
from etlxc.sql import holes
from etlxc.sql.file_patterns import PathIndex, may_overlap, parse_path
from etlxc.sql.patterns import ANY, STAR, intersect
from support import examples

REGEXES = {"a": "a", "1": "1", "/": "/", "[0-9]": "[0-9]", "[!/]": "[^/]", STAR: "[^/]*", ANY: ".*"}
TEXTS = ["".join(each) for length in range(7) for each in product("a1/", repeat=length)]
patterns = st.lists(st.sampled_from(list(REGEXES)), max_size=3).map(tuple)

ROOTS = ["", "/", "../", "~/", "s3://b/", *(holes.mark(h) + "/" for h in (EnvHole("D"), TmpHole()))]
NAMES = ["a", "a.csv", "b.csv", "*", "**", "*.csv", "a?.csv", "a1.csv", "a1", "t/", "**/data_*"]
NAMES += [f"a{holes.mark(hole)}.csv" for hole in (DateHole("YY"), EnvHole("E"))]
paths = st.builds(
    lambda root, names, written: parse_path(root + "/".join(names), written=written),
    st.sampled_from(ROOTS),
    st.lists(st.sampled_from(NAMES), min_size=1, max_size=3),
    st.booleans(),
)


@examples(200)
@given(patterns, patterns)
def test_intersect_agrees_with_trying_every_text(one, other):
    first, second = (re.compile("".join(map(REGEXES.get, each))) for each in (one, other))
    assert intersect(one, other) == any(first.fullmatch(t) and second.fullmatch(t) for t in TEXTS)


@examples(200)
@given(st.lists(paths, max_size=8), paths)
def test_the_index_misses_no_path(indexed, path):
    expected = [position for position, other in enumerate(indexed) if may_overlap(other, path)]
    assert PathIndex(indexed).overlapping(path) == expected


def test_the_index_finds_exported_folders_under_other_roots():
    folders = ["a", "a1", "t/a", "t/a1", f"t/a{holes.mark(DateHole('YY'))}"]
    exports = [parse_path(f"{r}{f}/**/data_*", written=True) for r in ROOTS for f in folders]
    index = PathIndex(exports)
    for root, *names in product(ROOTS, ["t", "*"], ["a", "a?", "a12", "k=1"], ["data_0.csv"]):
        path = parse_path(root + "/".join(names))
        expected = [at for at, export in enumerate(exports) if may_overlap(export, path)]
        assert index.overlapping(path) == expected
