"""Refuse a rename that JavaScript may undo under other variables.

`${when(vars.env == "prod", "WHERE amount > 0")}` gives no SQL in `dev`, so no tree has that name.
"""

from collections.abc import Iterator

from etlxc.diagnostics import Span
from etlxc.javascript.scanning import strings_in
from etlxc.lsp.messages import Range, RefusalError
from etlxc.lsp.worker.expanding import Expander, interpolations
from etlxc.lsp.worker.parts import Part
from etlxc.lsp.worker.rename.change import Change
from etlxc.lsp.worker.snapshot import Snapshot
from etlxc.lsp.worker.words import extent_of, text_of, whole, words_in


def check_unused_code(change: Change, snapshot: Snapshot) -> None:
    tables = [table.name for table in map(snapshot.dataset, sorted(change.tables)) if table]
    for part in (p for file in snapshot.files_with(change.old) for p in snapshot.parts(file)):
        if not ("${" in text_of(part.extent) and words_in(part.extent, change.old)):
            continue
        jobs = snapshot.jobs_using(part)
        # Other items may have a column of the same name, unless they too can read the table.
        is_reached = not tables or any(job.job.id in change.expected for job in jobs)
        values = Expander(part, jobs, snapshot).values
        for word in [*[change.old] * is_reached, *tables] if jobs else ():
            written = [span for text in _strings(part) for span in words_in(text, word)]
            given = sum(_count(word, values.get(text_of(each), [])) for each in _calls(part))
            left = [span for span in written if Range.of(span) not in change.edits]
            if left and len(written) > given:
                reason = f"JavaScript may put this `{word}` into SQL under other variables"
                raise RefusalError(f"{left[0].describe()}: {reason}")


def _count(word: str, values: list[str]) -> int:
    return max((len(words_in(whole(value), word)) for value in values), default=0)


def _calls(part: Part) -> Iterator[Span]:
    """Each `${...}` in its SQL."""
    for span in part.sql_extents():
        for start, end in interpolations(text_of(span)):
            yield Span(span.file, span.start + start, span.start + end)


def _strings(part: Part) -> Iterator[Span]:
    for code in (*_calls(part), *map(extent_of, part.heading.code)):
        found = strings_in(part.file.text, code.start, code.end)
        yield from (Span(part.file, *bounds) for bounds in found)
