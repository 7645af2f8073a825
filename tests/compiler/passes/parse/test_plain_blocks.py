"""The pattern for plain blocks gives what marko gives."""

import re
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from etlxc.diagnostics import Problem, SourceFile
from etlxc.passes.parse import markdown
from support import examples

LINES = (
    *("", "", " ", "# A", "## b c", "## b #", "####### g", "#a", "### *x*", "## a  b", "##\xa0n"),
    *("```", "```", "```sql", "```YAML a.b", "```sql a b", "````", " ```", "``` ", "~~~", "a ```"),
    *("Prose", "key: value", "a `b`", "---", "===", "- item", "  inner", "    code", "> quote"),
    *("<!--", "-->", "<div>", "[link]: /url", "1. one", "\x0c", "```sql\n```", "```js\nx\n```"),
)


def outline(text):
    found = []
    try:
        found.extend(markdown.read_outline(SourceFile("a.md", text), 0))
    except Problem as problem:
        found.append(problem.code)
    return found


@examples(400)
@given(st.lists(st.sampled_from(LINES), max_size=8), st.sampled_from(["", "\n"]))
def test_a_plain_block_is_what_marko_reads(lines, end):
    text = "\n".join(lines) + end
    with patch.object(markdown, "_PLAIN_BLOCK", re.compile("(?!)")):
        expected = outline(text)
    assert outline(text) == expected
