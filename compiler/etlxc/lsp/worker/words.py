"""Find where a name that the compiler has understood was written."""

import re
from collections.abc import Iterator

from sqlglot import exp

from etlxc.diagnostics import SourceFile, Span
from etlxc.ir.document import Block
from etlxc.ir.mentions import KeyPlace, Mention
from etlxc.lsp.worker.metadata import scalars_in
from etlxc.sql.names import fold_case
from etlxc.sql.text import Piece, SqlText
from etlxc.sql.translation import Translation
from etlxc.sql.vocabulary import RESERVED


def text_of(span: Span) -> str:
    return span.file.text[span.start : span.end]


def whole(text: str) -> Span:
    """To look for words in a text that is no file."""
    return Span(SourceFile("", text), 0, len(text))


def holds(span: Span, offset: int) -> bool:
    """A cursor just after a word is still on it."""
    return span.start <= offset <= span.end


def extent_of(block: Block) -> Span:
    return Span(block.file, block.start, block.span(len(block.text), len(block.text)).end)


def words_in(span: Span, name: str, *, is_string: bool = False) -> list[Span]:
    """Each whole `name`, in any case and without its quotes."""
    before, after = (
        (r"""(?<=["'`.])""", r"""(?=["'`])""")
        if is_string
        else (r"(?:(?<!\w)|(?<=\\[nt]))", r"(?!\w)")
    )
    pattern = re.compile(f"(?i){before}{re.escape(name)}{after}")
    found = pattern.finditer(span.file.text, span.start, span.end) if name else ()
    return [Span(span.file, *match.span()) for match in found]


def written_at(sql: SqlText, name: exp.Expr, text: str = "") -> list[Span]:
    """An identifier's place. If `${...}` made it, these are its namesakes in that code.

    `text` is its name as written, if the tree has been changed since.
    """
    if "start" not in name.meta:
        return []
    text, start, end = text or name.name, name.meta["start"], name.meta["end"] + 1
    index, inside = sql.piece_at(start)
    piece = sql.pieces[index]
    if not isinstance(piece.source, Translation):
        return _in_piece(piece.cut(inside, inside + end - start), text)
    # A translation knows only where a dotted name starts.
    parts = name.parent.parts if isinstance(name.parent, exp.Column | exp.Table) else [name]
    first = parts[0].meta.get("start", start)
    bounds = piece.source.written_bounds(piece.offset + inside - (start - first))
    pieces = piece.source.written.slice(*bounds).pieces if bounds else ()
    found = [span for each in pieces for span in _in_piece(each, text)]
    if any(each.stands_for for each in pieces):
        return found
    return found[-1:] if name is parts[-1] else found[:1]


def _in_piece(piece: Piece, name: str) -> list[Span]:
    source, start = piece.source, piece.offset
    end = start + (len(piece.text) if piece.stands_for is None else piece.stands_for)
    if not isinstance(source, Mention):
        return words_in(source.span(start, end), name)
    # Quotes, escapes and indentation shift a value's text, but its words keep their order.
    read = words_in(whole(source.text), name)
    written = words_in(_value_of(source), name) if read else []
    pairs = zip(read, written, strict=True) if len(read) == len(written) else ()
    return [place for word, place in pairs if start <= word.start < end]


def _value_of(mention: Mention) -> Span:
    """Outside YAML and JSON, the compiler knows only where the key is."""
    place = mention.place
    if isinstance(place, KeyPlace) and place.block.language in ("js", "toml"):
        path = tuple(step if isinstance(step, str) else None for step in place.path)
        for scalar in scalars_in(place.block):
            if scalar.path == path and scalar.text.replace("\\", "") == mention.text.replace(
                "\\", ""
            ):
                return scalar.span
    return place.locate()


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
