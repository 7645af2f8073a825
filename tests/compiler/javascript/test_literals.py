"""A config that is read without JavaScript has the value that JavaScript gives it."""

import json

import pytest
import quickjs
from hypothesis import example, given
from hypothesis import strategies as st

from etlxc.javascript.literals import literal_object

KEYS = st.sampled_from(["a", "b", "'a'", '"c d"', '"1"', "2", "__proto__", "é", "/* ' */ b", ""])
ATOMS = st.sampled_from(
    [
        *("1", "-0", "1.0", "1e2", "010", "9007199254740993", "NaN", "true", "null", "a", ""),
        *("'x'", "'a: \"b\",]'", '"it\'s, }"', r"'\x41'", "'é\u2028'", "`t`", "1 + 1", "1 // '\n"),
    ]
)
COMMAS = st.sampled_from(["", ",", " ,\n", ",,"])


def objects(values):
    members = st.lists(st.builds("{}: {}".format, KEYS, values), max_size=3).map(", ".join)
    return st.builds("{{{}{}}}".format, members, COMMAS)


def arrays(values):
    return st.builds("[{}{}]".format, st.lists(values, max_size=2).map(", ".join), COMMAS)


@given(objects(st.recursive(ATOMS, lambda inner: objects(inner) | arrays(inner), max_leaves=3)))
@example("{a: [,]}")
@example("{b: 1, '1': 2}")
@example("{__proto__: {}}")
@example("{a: 1.0}")
@example("{a: 9007199254740993}")
def test_the_value_is_that_of_javascript(text):
    if (value := literal_object(text)) is not None:
        expected = json.loads(quickjs.Context().eval(f"JSON.stringify({text})"))
        assert json.dumps(value) == json.dumps(expected)


@pytest.mark.parametrize("text", ["{}", "{a: 'x', \"b\": {c: [1, true, null,],\n},}"])
def test_a_usual_config_needs_no_javascript(text):
    assert literal_object(text) is not None
