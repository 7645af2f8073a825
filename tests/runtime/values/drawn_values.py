"""Values that are hard to quote, and a search for their fragments in all that a run leaves."""

from hypothesis import strategies as st

# No digit, no dot and no real word, so a value that broke loose could name no host or port.
MARKS = ["Zqx", "Jvq", "Qzk"]
_AWKWARD = [*"'\"\\ @/#?&=:;%$*[]{}+,<>é€\n\t", "''", "--", "/*", "$$", "\\'", "' OR 'z'='z"]
_FRAGMENT = 8


def values(without=""):
    """Each has a mark after every awkward piece, so its fragments can be told from other text."""
    awkward = st.sampled_from([text for text in _AWKWARD if not set(text) & set(without)])
    pairs = st.lists(st.tuples(st.sampled_from(MARKS), awkward), min_size=2, max_size=12)
    ends = st.sampled_from(["", *MARKS])
    return st.tuples(ends, awkward, pairs, ends).map(
        lambda drawn: drawn[0] + drawn[1] + "".join(map("".join, drawn[2])) + drawn[3]
    )


def strings_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [text for part in value for text in strings_in(part)]
    return [value] if isinstance(value, str) else []


def leaks(value, project, *outputs):
    """The value's fragments of eight characters that are in the outputs or under `.etlx/`."""
    files = [path for path in project.root.glob(".etlx/**/*") if path.is_file()]
    seen = "\0".join([*strings_in(outputs), *(path.read_text(errors="replace") for path in files)])
    fragments = (value[start : start + _FRAGMENT] for start in range(len(value) - _FRAGMENT + 1))
    return [part for part in fragments if part in seen and any(mark in part for mark in MARKS)]


def messages(result):
    return [[node.message, *node.sql] for node in result.nodes.values()]
