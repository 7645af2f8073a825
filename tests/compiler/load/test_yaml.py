"""The short cut for flat mappings gives what the parser gives."""

from hypothesis import example, given
from hypothesis import strategies as st

from etlxc.diagnostics import SourceFile
from etlxc.ir.document import Block
from etlxc.load.yaml import flat_mapping
from etlxc.load.yaml_events import parse_yaml
from support import examples

words = st.sampled_from(["a", "b.c", "true", "Null", "1", "1.50", "0x1", "_"])
noise = st.sampled_from([*" \t\n:#,-\"'[]{}&*!|>%@`~\\\x85\xa0\u2028\ufeffé😀", "---", ": "])
texts = st.lists(words | noise, max_size=3).map("".join)
lists = st.lists(words | texts, max_size=3)
values = st.one_of(
    st.builds(" {}{}".format, words, texts),
    texts.map(' "{}"'.format),
    lists.map(lambda each: f" [{', '.join(each)}]"),
    st.lists(st.builds("\n{}- {}".format, st.sampled_from(["", "  "]), words)).map("".join),
)
documents = st.lists(st.builds("{}:{}\n".format, words, values), max_size=3).map("".join)


@examples(400)
@given(documents)
@example("a: b\n  c\n")
@example("a:\n- b\n  - c\n")
@example("a: b\n\n  c\n")
@example("a: b\na: c\n")
def test_a_flat_mapping_is_what_the_parser_reads(text):
    if mapping := flat_mapping(text):
        parsed = parse_yaml(Block(SourceFile("a.yaml", text), 0, text, "yaml"))
        assert repr(mapping) == repr(parsed)
