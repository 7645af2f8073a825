"""What names and placeholders mean inside one item."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from etlxc.diagnostics import Place, Problem, Span, codes, did_you_mean
from etlxc.ir.code import Code
from etlxc.ir.deferred import Deferred
from etlxc.ir.document import Block
from etlxc.ir.querydoc import QueryDoc
from etlxc.ir.questions import Questions
from etlxc.ir.targets import Reference, Target
from etlxc.sql.names import Name, local_schema
from etlxc.sql.text import Written


class Stack(NamedTuple):
    """Queries to be joined by a set operator, each in its own item's scope."""

    queries: "tuple[tuple[Source, Scope], ...]"
    operator: str


class Composed(NamedTuple):
    """The author's texts, between pieces of the compiler's own, whose holes are marked."""

    parts: tuple[str | Written, ...]
    place: Place
    # The tables that the compiler's pieces name, as `ref()` would.
    references: tuple[Reference, ...] = ()

    def locate(self) -> Span:
        return self.place.locate()


Source = Written | QueryDoc | Stack | Composed


class Library:
    """The QueryDocs and imported `.sql` files of the whole project."""

    def __init__(self, questions: Questions) -> None:
        # The QueryDocs that are inactive, or too faulty to declare.
        self.unavailable: set[str] = set()
        self._entries: dict[str, dict[str, Deferred[QueryDoc] | Deferred[Block]]] = {}
        self._questions = questions
        questions.answerers["block"] = self._digest_of

    def add(self, name: str, file: str, entry: Deferred[QueryDoc] | Deferred[Block]) -> None:
        self._entries.setdefault(name, {})[file] = entry

    def names(self) -> list[str]:
        return list(self._entries)

    def find(self, name: str, file: str, place: Place) -> QueryDoc | Block | None:
        """A file's own entry comes first."""
        self._questions.note(("block", name, file))
        found = self._candidates(name, file)
        if len(found) > 1:
            label = f"`{name}` is defined in {' and in '.join(found)}"
            raise Problem(codes.AMBIGUOUS, place, label, "rename one of them")
        return next((entry.get() for entry in found.values()), None)

    def _candidates(
        self, name: str, file: str
    ) -> Mapping[str, Deferred[QueryDoc] | Deferred[Block]]:
        found = self._entries.get(name, {})
        return {file: found[file]} if file in found else found

    def _digest_of(self, name: str, file: str) -> bytes:
        stamps = [entry.stamp for entry in self._candidates(name, file).values()]
        if len(stamps) == 1:
            return stamps[0]
        return b"" if stamps or name in self.unavailable else b"none"


@dataclass(frozen=True, slots=True)
class Scope:
    title: str
    file: str
    library: Library
    code: Code
    # Nearest first: the item's, then the section's.
    blocks: tuple[Mapping[str, Source], ...]
    # The `table`, `file` and `tmp` placeholders, with their holes marked.
    placeholders: Mapping[str, str] = field(default_factory=dict)
    # The metadata, under `has_placeholders`.
    own_keys: Mapping[str, Any] = field(default_factory=dict)
    # The dialect that the author says the SQL is in; empty if none is declared.
    dialect: str = ""
    # The Google project that `dataset.table` is in.
    default_project: str = ""

    @property
    def is_sqlx(self) -> bool:
        """Whether the item is in one of Dataform's kinds of file, and not in Markdown."""
        return self.file.lower().endswith((".sqlx", ".js", ".yaml"))

    @property
    def is_bigquery(self) -> bool:
        return self.dialect == "bigquery"

    def local_name(self, parts: Sequence[str], references: Iterable[Reference] = ()) -> Name:
        """The table that `[[project.]dataset.]table` in BigQuery SQL stands for."""
        project, dataset, name = ["", "", *parts][-3:]
        # What `ref()` gave for a table in another store is a local name already.
        if any(r.is_foreign and r.target.parts(foreign=True) == [*parts] for r in references):
            return Name(project, dataset, name)
        schema = local_schema(project, dataset, self.default_project)
        own = self.code.target
        local = Target(name, own.place, schema, own.connection).parts() if own and schema else ()
        return Name(local[0] if len(local) == 3 else "", schema, name)

    def find(self, name: str, place: Place) -> Source | None:
        for blocks in self.blocks:
            if name in blocks:
                return blocks[name]
        return self.library.find(name, self.file, place)

    def names(self) -> list[str]:
        return [*(name for blocks in self.blocks for name in blocks), *self.library.names()]


def unknown_name(name: str, scope: Scope, place: Place) -> Problem:
    if name in scope.library.unavailable:
        label = f'the section "{name}" is inactive, or has faults'
        return Problem(codes.UNKNOWN_BLOCK, place, label, "switch it on, or this item off")
    advice = f"add a `sql` fence whose first line is `-- {name}`"
    label = f'item "{scope.title}" has no block of this name'
    return Problem(codes.UNKNOWN_BLOCK, place, label, did_you_mean(name, scope.names(), advice))
