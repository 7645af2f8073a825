"""Name the places that keep the old name, and that this compile makes no SQL of."""

from collections.abc import Iterator

from etlxc.diagnostics import Span
from etlxc.javascript.scanning import strings_in
from etlxc.lsp.messages import Range
from etlxc.lsp.worker.rename.change import Change
from etlxc.lsp.worker.snapshot import Snapshot
from etlxc.lsp.worker.words import words_in
from etlxc.passes.declare.keys import is_active

_MOST_LISTED = 5


def left_out(change: Change, snapshot: Snapshot) -> Iterator[str]:
    texts = {
        "items that are switched off": _switched_off(change.old, snapshot),
        "JavaScript files, which may use it under other variables": _strings(change.old, snapshot),
    }
    for where, spans in texts.items():
        words = (word for span in spans for word in words_in(span, change.old))
        if kept := [word.describe() for word in words if Range.of(word) not in change.edits]:
            places = ", ".join(dict.fromkeys(kept[:_MOST_LISTED]))
            yield f"`{change.old}` is unchanged in {where}: {places}"


def _switched_off(name: str, snapshot: Snapshot) -> Iterator[Span]:
    for part in (each for file in snapshot.files_with(name) for each in snapshot.parts(file)):
        if (part.value("disabled") and not snapshot.own_jobs(part)) or not is_active(part.heading):
            yield part.extent


def _strings(name: str, snapshot: Snapshot) -> Iterator[Span]:
    for file in snapshot.files_with(name):
        if file.path.endswith(".js") and "node_modules" not in file.path:
            yield from (Span(file, *each) for each in strings_in(file.text, 0, len(file.text)))
