"""Rename a model or a column.

The change is first made in copies of the statements' trees, where each name can be checked to mean
what it did. The edits to the text are then compiled in memory, and must give exactly those trees.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping

from etlxc.lsp.messages import Range, RefusalError, Rename, Renaming
from etlxc.lsp.worker.navigation import Navigator
from etlxc.lsp.worker.rename.change import Change
from etlxc.lsp.worker.rename.columns import rename_column
from etlxc.lsp.worker.rename.left_out import left_out
from etlxc.lsp.worker.rename.models import rename_model
from etlxc.lsp.worker.rename.unused_code import check_unused_code
from etlxc.lsp.worker.rename.verifying import verify
from etlxc.lsp.worker.snapshot import Snapshot
from etlxc.lsp.worker.symbols import Column, Occurrence, Written
from etlxc.lsp.worker.words import needs_quotes, text_of
from etlxc.sql.names import fold_case

# Compiles the project with these files replaced or removed.
Recompile = Callable[[Mapping[str, str | None]], Snapshot]


def renamable(file: str, offset: int, navigator: Navigator) -> Occurrence:
    """In `SELECT x FROM t`, it is the `x` of `t`, unless `t` is an outside table."""
    for error in navigator.snapshot.errors:
        raise RefusalError(f"fix the error at {error.file}:{error.line} first: it may hide a use")
    here = [each for each in navigator.at(file, offset) if not isinstance(each.symbol, Written)]
    if not here:
        raise RefusalError("only a model, or a column of a table, can be renamed")
    for each in here:
        symbol = (
            navigator.first_named(each.symbol) if isinstance(each.symbol, Column) else each.symbol
        )
        if navigator.builders(symbol):
            return each._replace(symbol=symbol)
    raise RefusalError(f"`{text_of(here[0].span)}` is named outside the pipeline")


def rename(request: Rename, navigator: Navigator, recompile: Recompile) -> Renaming:
    occurrence = renamable(request.file, request.offset, navigator)
    change = Change(text_of(occurrence.span), request.name.strip())
    if needs_quotes(change.new):
        raise RefusalError(f"`{change.new}` would need quotes: choose a plain name")
    if fold_case(change.new) == fold_case(change.old):
        raise RefusalError("to SQL, that is the same name")
    if isinstance(occurrence.symbol, Column):
        rename_column(occurrence.symbol, change, navigator)
    else:
        rename_model(occurrence, change, navigator, can_move=request.can_move)
    statements = (sql for steps in change.expected.values() for step in steps for sql in step)
    is_bigquery = any(sql.effects.statement.translations for sql in statements)
    if is_bigquery and needs_quotes(change.new, "bigquery"):
        raise RefusalError(f"`{change.new}` would need quotes in BigQuery: choose a plain name")
    check_unused_code(change, navigator.snapshot)
    edits = sorted(change.edits.items())
    verify(change, navigator.snapshot, recompile(_edited(change, navigator.snapshot)))
    return Renaming(edits, change.moves, [*change.notes, *left_out(change, navigator.snapshot)])


def _edited(change: Change, snapshot: Snapshot) -> dict[str, str | None]:
    by_file: dict[str, list[tuple[Range, str]]] = defaultdict(list)
    for place, text in sorted(change.edits.items()):
        by_file[place.file].append((place, text))
    texts: dict[str, str | None] = {}
    for name in {*by_file, *change.moves}:
        if name.lower().endswith(".ipynb"):
            raise RefusalError(f"{name} uses it, and a notebook cannot be edited")
        text, done = snapshot.files[name].text, 0
        parts: list[str] = []
        for place, new in by_file[name]:
            if place.start < done:
                raise RefusalError(f"two edits would overlap in {name}")
            parts += text[done : place.start], new
            done = place.end
        texts[name] = None
        texts[change.moves.get(name, name)] = "".join(parts) + text[done:]
    return texts
