"""Collect every problem of a compile."""

from dataclasses import dataclass, field, replace
from types import TracebackType
from typing import Literal, NamedTuple

from etlxc.diagnostics.fixes import Fix, fix_of
from etlxc.diagnostics.places import Place
from etlxc.diagnostics.redaction import redact_line


class Code(NamedTuple):
    """A kind of problem. Ids that start with `E` are errors, and those with `W` warnings."""

    id: str
    headline: str


@dataclass(frozen=True, order=True)
class Diagnostic:
    file: str
    line: int
    column: int
    code: str
    severity: Literal["error", "warning"]
    headline: str
    label: str
    help: str
    source: str
    # On its first line.
    length: int
    # One past its last character.
    end_line: int = 1
    end_column: int = 1
    # The folder that `file` is relative to.
    root: str = field(default="", compare=False, repr=False)
    # The edit that `help` offers, if it offers one.
    fix: Fix | None = field(default=None, compare=False)


class Problem(Exception):
    """Raised to give up on one item. `with report:` records it, and the compile goes on."""

    def __init__(self, code: Code, place: Place, label: str, help: str = "") -> None:
        super().__init__(label)
        self.code, self.place, self.label, self.help = code, place, label, help


class Report:
    def __init__(self, *, strict: bool = False) -> None:
        self._found: set[Diagnostic] = set()
        self._strict = strict
        # Real errors, not warnings under `--strict`.
        self.errors = 0
        # All that were added, repeats included.
        self.count = 0

    def add(self, code: Code, place: Place, label: str, help: str = "") -> None:
        file, start, end = span = place.locate()
        index = file.line_at(start)
        first, last = file.line_bounds(index)
        end_line, end_column = file.position(start + max(len(file.text[start:end].rstrip()), 1))
        diagnostic = Diagnostic(
            file=file.path,
            line=index + 1,
            column=max(start - first, 0) + 1,
            code=code.id,
            severity="error" if code.id.startswith("E") else "warning",
            headline=code.headline,
            label=label,
            help=str(help),
            source=redact_line(file.text[first:last]),
            root=file.root,
            length=max(min(end, last) - start, 1),
            end_line=end_line,
            end_column=end_column,
            fix=fix_of(help, span),
        )
        self.take(diagnostic)

    def take(self, diagnostic: Diagnostic) -> None:
        """Add one that is complete, as from another report that is not strict."""
        self.errors += diagnostic.severity == "error"
        self.count += 1
        self._found.add(replace(diagnostic, severity="error") if self._strict else diagnostic)

    def record(self, problem: Problem) -> None:
        self.add(problem.code, problem.place, problem.label, problem.help)

    @property
    def broken(self) -> bool:
        return self.errors > 0

    @property
    def failed(self) -> bool:
        return self.broken or (self._strict and bool(self._found))

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """In source order."""
        return tuple(sorted(self._found))

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> bool:
        if isinstance(error, Problem):
            self.record(error)
        return isinstance(error, Problem)
