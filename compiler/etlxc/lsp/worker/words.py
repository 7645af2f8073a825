"""Find where a name that the compiler has understood was written."""

import re
from collections.abc import Iterator

from sqlglot import exp

from etlxc.diagnostics import Span
from etlxc.ir.document import Block
from etlxc.ir.mentions import Mention
from etlxc.sql.names import fold_case
from etlxc.sql.text import SqlText
from etlxc.sql.translation import Translation
from etlxc.sql.vocabulary import RESERVED


def text_of(span: Span) -> str:
    return span.file.text[span.start : span.end]


def holds(span: Span, offset: int) -> bool:
    """A cursor just after a word is still on it."""
    return span.start <= offset <= span.end


def extent_of(block: Block) -> Span:
    return Span(block.file, block.start, block.span(len(block.text), len(block.text)).end)


def words_in(span: Span, name: str, *, is_string: bool = False) -> list[Span]:
    """Each whole `name`, in any case and without its quotes."""
    before, after = (r"""(?<=["'`.])""", r"""(?=["'`])""") if is_string else (r"(?<!\w)", r"(?!\w)")
    pattern = re.compile(f"(?i){before}{re.escape(name)}{after}")
    found = pattern.finditer(span.file.text, span.start, span.end) if name else ()
    return [Span(span.file, *match.span()) for match in found]


def written_at(sql: SqlText, name: exp.Expr, text: str = "") -> list[Span]:
    """An identifier's place. If `${...}` made it, these are its namesakes in that code.

    `text` is its name as written, if the tree has been changed since.
    """
    text = text or name.name
    if "start" not in name.meta:
        return []
    start, end = name.meta["start"], name.meta["end"] + 1
    piece = sql.pieces[sql.piece_at(start)[0]]
    if isinstance(piece.source, Mention) and not piece.source.text:
        return []  # the compiler's own SQL
    if isinstance(piece.source, Translation) and isinstance(name.parent, exp.Column | exp.Table):
        # A translation knows only where a dotted name starts.
        parts = name.parent.parts
        later = [part for part in parts if part.meta.get("start", 0) > start]
        found = words_in(sql.span(parts[0].meta.get("start", start), end), text)
        return found[:1] if later else found[-1:]
    return words_in(sql.span(start, end), text)


def is_generated(sql: SqlText, name: exp.Expr) -> bool:
    """Whether a placeholder or `${...}` stands in its place."""
    start = name.meta.get("start", 0)
    return text_of(sql.span(start, start + 2)).startswith(("${", "<", "{"))


def needs_quotes(name: str) -> bool:
    """Whether a column of this name must be quoted in SQL."""
    return not re.fullmatch(r"[^\W\d]\w*", name) or fold_case(name) in RESERVED


def authors_texts(sql: SqlText) -> Iterator[SqlText]:
    """The text, and what its translated parts were translated from."""
    yield sql
    for source in {p.source: None for p in sql.pieces if isinstance(p.source, Translation)}:
        yield source.written
