"""Refuse SQL whose `--` comment runs on, because YAML has joined its lines.

    load_sql: >
      DELETE FROM orders -- cancelled ones
      WHERE status = 'cancelled'

This value is one line, so the `WHERE` is part of the comment and every row would be deleted.
"""

import re

from etlxc.diagnostics import Problem, codes
from etlxc.diagnostics.places import find_in_yaml
from etlxc.diagnostics.suggestions import letters_of
from etlxc.ir.mentions import KeyPlace, Mention
from etlxc.javascript.scanning import SqlScanner
from etlxc.sql.text import Written

_DASHES = re.compile("--")


def check_comments_end(source: Written) -> None:
    place = source.place if isinstance(source, Mention) else None
    if not (isinstance(place, KeyPlace) and "--" in source.text):
        return
    node = find_in_yaml(place.block.text, place.path, False)
    if node is None or not isinstance(node.value, str):
        return
    lines = place.block.text.split("\n")[node.start_mark.line : node.end_mark.line + 1]
    if node.style == "|" or len(lines) == 1:
        return
    typed = "\n".join(letters_of(line.partition("--")[2]) for line in lines)
    for dashes in SqlScanner(node.value).marks(_DASHES):
        comment = node.value[dashes.start() :].partition("\n")[0]
        if letters_of(comment) not in typed:
            label = "YAML joins these lines, so a `--` comment hides the SQL below it"
            advice = "start the value with `|`, which keeps the lines"
            raise Problem(codes.BAD_VALUE, place, label, advice)
