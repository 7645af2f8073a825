"""Read YAML. Most metadata is a few `key: value` lines, which need no parser."""

import re

from etlxc.ir.document import Block
from etlxc.load.yaml_scalars import typed

# Control characters, and the line breaks and spaces that only Unicode has.
_ODD = r"\x00-\x1f\x7f-\xa0\u2028\u2029\ufeff\ufffe\uffff"
_WORD = r"\w[\w.]*+"
_ENTRY = re.compile(
    rf"(\w{{1,99}}):(?: (\w[^:#{_ODD}]*+(?<! ))"
    rf'| ("[^"\\{_ODD}]*+")'
    rf"|( \[(?:{_WORD}(?:, {_WORD})*+)?\]|\n( *)- {_WORD}(?:\n\5- {_WORD})*+))\n"
    r"|.+",
    re.ASCII | re.DOTALL,
)
_words = re.compile(_WORD).findall


def read_yaml(block: Block) -> object:
    if mapping := flat_mapping(block.text):
        return mapping
    from etlxc.load.yaml_events import parse_yaml

    return parse_yaml(block)


def flat_mapping(text: str) -> dict[str, object] | None:
    r"""Keys that each have a simple value or a list of words. None if there is anything else.

    >>> flat_mapping('name: orders\nretries: 2\nowner: "Ops: EU"\ntags: [daily, eu]\n')
    {'name': 'orders', 'retries': 2, 'owner': 'Ops: EU', 'tags': ['daily', 'eu']}
    >>> flat_mapping("name: orders  # a comment\n")
    """
    mapping: dict[str, object] = {}
    for key, plain, quoted, words, _ in _ENTRY.findall(text):
        if not key or key in mapping:
            return None
        if plain:
            mapping[key] = typed(plain)
        else:
            mapping[key] = quoted[1:-1] if quoted else [*map(typed, _words(words))]
    return mapping
