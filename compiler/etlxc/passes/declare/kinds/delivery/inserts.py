"""Complete the target's `INSERT ... VALUES`, which has no rows, with the rows of the source."""

from dataclasses import replace

from sqlglot.tokenizer_core import Token

from etlxc.diagnostics import Problem, codes
from etlxc.ir.document import Block
from etlxc.ir.jobs import Script
from etlxc.ir.mentions import Mention
from etlxc.sql.text import Edit, SqlText
from etlxc.sql.tokens import tokenize, top_level, word

ROWS = "etlx_rows"
_ALL_COLUMNS = ("(:columns)", "([:columns])")


def with_rows(script: Script) -> Script:
    if not script.sources:  # its fault has been reported
        return script
    *earlier, source = script.sources
    if isinstance(source, Block | Mention):
        sql = SqlText.of(source)
        if edit := _completion(tokenize(sql)):
            return replace(script, sources=(*earlier, Mention(sql.edit([edit]).text, source)))
    advice = "write `INSERT INTO name (:columns) VALUES`"
    raise Problem(codes.BAD_INSERT, script.place, "the source's rows have no place in this", advice)


def _completion(tokens: list[Token]) -> Edit | None:
    outside = list(top_level(tokens))
    values = next((i for i in reversed(outside) if word(tokens, i) == "VALUES"), None)
    if values is None or word(tokens, values + 1) not in ("", ";", "ON"):
        return None
    before = max((i for i in outside if i < values), default=0)
    is_by_name = "".join(token.text.lower() for token in tokens[before:values]) in _ALL_COLUMNS
    first, manner = (before, "BY NAME ") if is_by_name else (values, "")
    gap = " " if tokens[first].start == tokens[first - 1].end + 1 else ""
    return Edit(tokens[first].start, tokens[values].end + 1, f"{gap}{manner}SELECT * FROM {ROWS}")
