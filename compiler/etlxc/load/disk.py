"""Every look-up that a compile makes in the project's folder.

A question is put to the file system once, and its answer is kept. So a compile sees one version of
each file, and the cache can ask the same questions later to learn whether anything has changed.
"""

import errno
import os
import posixpath
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from functools import wraps
from itertools import islice
from pathlib import Path
from stat import S_ISREG
from typing import Any, NamedTuple, TypeVar, cast

import msgspec

from etlxc.diagnostics import Code, codes, limits

TEMPLATE_SUFFIXES = (".html", ".htm", ".xml", ".txt", ".md", ".tmpl", ".tpl", ".gotmpl")
SOURCE_SUFFIXES = (".markdown", ".ipynb", ".sqlx", ".sql", ".js", ".yaml", *TEMPLATE_SUFFIXES)
# Only JavaScript's `require` and the settings read these, since most JSON files are data.
MODULE_SUFFIXES = (".json", ".cjs")
READABLE_SUFFIXES = (*SOURCE_SUFFIXES, *MODULE_SUFFIXES)

# The name of a method of `Disk`, and its arguments.
Question = tuple[Any, ...]
# The names of those methods.
QUESTIONS: set[str] = set()
_Method = TypeVar("_Method", bound=Callable[..., object])


class Refusal(NamedTuple):
    """Why a file cannot be a source."""

    code: Code
    label: str
    advice: str = ""


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str]


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def _recorded(method: _Method) -> _Method:
    QUESTIONS.add(method.__name__)

    @wraps(method)
    def ask(self: "Disk", *arguments: object) -> object:
        question = (method.__name__, *arguments)
        if question not in self.answers:
            self.answers[question] = self._answer(question, method)
        return self.answers[question]

    return cast(_Method, ask)


class Disk:
    """Names are relative to the root, with forward slashes."""

    def __init__(self, root: Path, answers: Mapping[Question, object] | None = None) -> None:
        """`answers` are those that another `Disk` has just got."""
        self.root = root
        self.answers = dict(answers or {})
        self._given = len(self.answers)
        self._prefix = os.path.join(root, "")  # noqa: PTH118
        self._real_folders: dict[str, str] = {}

    def own_answers(self) -> dict[Question, object]:
        """All but those that it was given."""
        return dict(islice(self.answers.items(), self._given, None))

    def ask(self, questions: Iterable[Question]) -> list[object]:
        return [getattr(self, method)(*arguments) for method, *arguments in questions]

    def _answer(self, question: Question, method: Callable[..., object]) -> object:
        """Ask the file system. A subclass may get its answers elsewhere."""
        return method(self, *question[1:])

    @_recorded
    def exists(self, name: str, /) -> bool:
        return os.path.exists(self.root / name)  # noqa: PTH110

    @_recorded
    def is_file(self, name: str, /) -> bool:
        return os.path.isfile(self.root / name)  # noqa: PTH113

    @_recorded
    def is_folder(self, name: str, /) -> bool:
        return os.path.isdir(self.root / name)  # noqa: PTH112

    @_recorded
    def real_name(self, name: str, /) -> str:
        """With links followed. It is absolute if they lead out of the project."""
        return os.path.realpath(self.root / name).removeprefix(self._prefix)

    @_recorded
    def names_in(self, folder: str, pattern: str, /) -> list[str]:
        found = (self.root / folder).glob(pattern)
        return sorted(path.relative_to(self.root).as_posix() for path in found)

    @_recorded
    def names_below(self, folder: str, /) -> list[str]:
        """Every file that is not hidden, through linked folders too, and each folder once."""
        top = self.root / folder
        names: list[str] = []
        seen = set()
        for parent, folders, files in os.walk(top, followlinks=True):
            real = Path(parent).resolve()
            # A link to a folder of this same tree would give its files a second name.
            if real in seen or (real != Path(parent) and real.is_relative_to(top)):
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(f for f in folders if not _is_hidden_folder(f))
            prefix = Path(parent).relative_to(self.root).as_posix()
            names += (f"{prefix}/{file}".removeprefix("./") for file in files if file[0] != ".")
        return sorted(names)

    @_recorded
    def text(self, name: str, is_module: bool, /) -> str | Refusal:
        """The text of a source file inside the project."""
        try:
            return self._read(name, _suffixes(is_module))
        except OSError as error:
            return Refusal(codes.UNREADABLE, f"{name}: {error.strerror}")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            label = f"line {line} of {name} is not UTF-8"
            return Refusal(codes.UNREADABLE, label, "save the file as UTF-8")

    def _read(self, name: str, suffixes: tuple[str, ...]) -> str | Refusal:
        path, status = self._follow_links(name)
        if posixpath.isabs(name) or not f"{path}{os.sep}".startswith(self._prefix):
            advice = "use a relative path inside the project, or widen it with `--project`"
            return Refusal(codes.OUTSIDE_PROJECT, f"{name} leads out of the project", advice)
        if not (S_ISREG(status.st_mode) and path.lower().endswith(suffixes)):
            advice = f"a compile reads only files that end in {', '.join(SOURCE_SUFFIXES)}"
            return Refusal(codes.UNREADABLE, f"{name} is not a pipeline source", advice)
        if status.st_size > limits.SOURCE_BYTES:
            return _too_large(name)
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return _as_source(path, file.readall().decode())

    def _follow_links(self, name: str) -> tuple[str, os.stat_result]:
        """`Path.resolve` for each file would take longer than reading it."""
        path = name if os.path.isabs(name) else self._prefix + name  # noqa: PTH117
        if S_ISREG((status := os.lstat(path)).st_mode):
            folder, file = os.path.split(path)
            if folder not in self._real_folders:
                self._real_folders[folder] = os.path.realpath(folder)
            return f"{self._real_folders[folder].rstrip(os.sep)}{os.sep}{file}", status
        return os.path.realpath(path), os.stat(path)  # noqa: PTH116


class Overlay(Disk):
    """A disk with some files replaced by texts in memory. `None` removes a file."""

    def __init__(self, under: Disk, texts: Mapping[str, str | None]) -> None:
        super().__init__(under.root)
        self._under, self._texts = under, texts

    def _answer(self, question: Question, method: Callable[..., object]) -> object:
        kind, name, *arguments = question
        answer = getattr(self._under, kind)(name, *arguments)
        if kind == "names_below":
            return self._listed(answer, lambda each: _is_below(each, name))
        if kind == "names_in":
            return self._listed(answer, lambda each: _matches(each, name, arguments[0]))
        if name not in self._texts:
            return answer
        text = self._texts[name]
        if kind in ("exists", "is_file"):
            return text is not None
        if kind != "text" or self._is_forbidden(name, arguments[0]):
            return answer
        if text is None:
            return Refusal(codes.UNREADABLE, f"{name}: {os.strerror(errno.ENOENT)}")
        return _too_large(name) if len(text) > limits.SOURCE_BYTES else _as_source(name, text)

    def _listed(self, saved: list[str], matches: Callable[[str], bool]) -> list[str]:
        removed = (name for name, text in self._texts.items() if text is None)
        return sorted({*saved, *filter(matches, self._texts)}.difference(removed))

    def _is_forbidden(self, name: str, is_module: bool) -> bool:
        """Opening a file in an editor does not make it a source."""
        real = self._under.real_name(name)
        return os.path.isabs(real) or not real.lower().endswith(_suffixes(is_module))  # noqa: PTH117


def _suffixes(is_module: bool) -> tuple[str, ...]:
    return READABLE_SUFFIXES if is_module else SOURCE_SUFFIXES


def _is_hidden_folder(name: str) -> bool:
    return name[0] == "." or name == "node_modules"


def _is_below(name: str, folder: str) -> bool:
    prefix = "" if folder in ("", ".") else f"{folder}/"
    parts = name.removeprefix(prefix).split("/")
    return name.startswith(prefix) and not any(map(_is_hidden_folder, parts))


def _matches(name: str, folder: str, pattern: str) -> bool:
    parent, base = posixpath.split(name)
    is_there = _is_below(name, folder) if pattern.startswith("**/") else parent == folder
    return is_there and fnmatchcase(base, pattern.removeprefix("**/"))


def _too_large(name: str) -> Refusal:
    label = f"{name} is larger than {limits.SOURCE_BYTES // 2**20} MiB"
    return Refusal(codes.OVER_LIMIT, label, "split it into several files")


def _as_source(path: str, text: str) -> str | Refusal:
    text = plain_text(text)
    return _markdown_cells(text) if path.lower().endswith(".ipynb") else text


def plain_text(text: str) -> str:
    """As the compiler sees a file: with no byte-order mark, and with lines that end in LF."""
    return _with_plain_newlines(text.removeprefix("\ufeff"))


def _markdown_cells(text: str) -> str | Refusal:
    try:
        cells = msgspec.json.decode(text, type=_Notebook).cells
    except (msgspec.DecodeError, RecursionError) as error:
        return Refusal(codes.UNREADABLE, f"not a notebook: {error}")
    joined = "\n\n".join("".join(cell.source) for cell in cells if cell.cell_type == "markdown")
    return _with_plain_newlines(joined)


def _with_plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
