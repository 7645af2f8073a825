"""Find where a name that the compiler has understood was written."""

import re
from collections.abc import Iterator

from sqlglot import Dialect, exp

from etlxc.diagnostics import SourceFile, Span
from etlxc.ir.document import Block
from etlxc.ir.mentions import KeyPlace, Mention
from etlxc.lsp.worker.metadata import scalars_in
from etlxc.sql import holes
from etlxc.sql.names import fold_case
from etlxc.sql.text import Piece, SqlText, Written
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
    """An identifier's place. If `${...}` made it, that may be any of its namesakes in the code.

    `text` is its name as written, if the tree has been changed since.
    """
    if "start" not in name.meta:
        return []
    text, start = text or name.name, name.meta["start"]
    index, inside = sql.piece_at(start)
    piece = sql.pieces[index]
    if not isinstance(piece.source, Translation):
        return _in_piece(piece, inside, inside + name.meta["end"] + 1 - start, text)
    # A translation knows only where a dotted name starts and ends.
    parts = name.parent.parts if isinstance(name.parent, exp.Column | exp.Table) else [name]
    first, written = parts[0].meta.get("start", start), piece.source.written
    bounds = piece.source.written_bounds(piece.offset + inside - (start - first)) or (0, 0)
    for word in words_in(Span(whole(written.text).file, *bounds), text)[
        :: -1 if name is parts[-1] else 1
    ]:
        index, inside = written.piece_at(word.start)
        return _in_piece(written.pieces[index], inside, inside + len(text), text)
    return []


def _in_piece(piece: Piece, start: int, end: int, name: str) -> list[Span]:
    """`start` and `end` are in the piece's own text."""
    if piece.stands_for is None:
        return _in_source(piece.source, piece.offset + start, piece.offset + end, name)
    in_code = _in_source(piece.source, piece.offset, piece.offset + piece.stands_for, name)
    return _same_words(piece.text, in_code, name, start, end) or in_code


def _in_source(source: Written, start: int, end: int, name: str) -> list[Span]:
    if not isinstance(source, Mention):
        return words_in(source.span(start, end), name)
    written = words_in(_value_of(source), name) if source.text else []
    return _same_words(source.text, written, name, start, end)


def _same_words(text: str, written: list[Span], name: str, start: int, end: int) -> list[Span]:
    """Quotes, escapes and code shift a text from its source, but its words keep their order."""
    read = words_in(whole(text), name)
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


def needs_quotes(name: str, dialect: str = "") -> bool:
    """Whether a column of this name must be quoted in SQL."""
    if dialect == "bigquery":
        reserved = Dialect.get_or_raise(dialect).generator_class.RESERVED_KEYWORDS
        return not re.fullmatch(r"(?a)[^\W\d]\w*", name) or fold_case(name) in reserved
    return not re.fullmatch(r"[^\W\d]\w*", name) or fold_case(name) in RESERVED


def quoted(name: str, dialect: str) -> str:
    """To BigQuery, a name in double quotes is a string."""
    return f"`{name}`" if dialect == "bigquery" else holes.identifier(name)


def authors_texts(sql: SqlText) -> Iterator[SqlText]:
    """The text, and what its translated parts were translated from."""
    yield sql
    for source in {p.source: None for p in sql.pieces if isinstance(p.source, Translation)}:
        yield source.written
