"""Reads source files, and only from inside the project's folder."""

import os
import posixpath
import re
from collections.abc import Collection
from pathlib import Path

import msgspec

from etlxc.diagnostics import Place, Problem, SourceFile, Span, codes, limits

SETTINGS_FILE = "workflow_settings.yaml"
OLD_SETTINGS_FILE = "dataform.json"
# Beside `definitions/`, it binds outside tables to local data.
LOCAL_SOURCES_FILE = "local_sources.md"
TEMPLATE_SUFFIXES = (".html", ".htm", ".xml", ".txt", ".md", ".tmpl", ".tpl", ".gotmpl")
SOURCE_SUFFIXES = (".markdown", ".ipynb", ".sqlx", ".sql", ".js", ".yaml", *TEMPLATE_SUFFIXES)
# Only JavaScript's `require` and the settings read these, since most JSON files are data.
MODULE_SUFFIXES = (".json", ".cjs")
READABLE_SUFFIXES = (*SOURCE_SUFFIXES, *MODULE_SUFFIXES)
# NUL, and the two noncharacters that mark holes inside the compiler.
FORBIDDEN_CHARACTERS = "\0\ufdd0\ufdd1"


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str]


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._files: dict[str, SourceFile] = {}
        self._listings: dict[Path, list[str]] = {}

    @property
    def files(self) -> Collection[SourceFile]:
        """A live view of those that have been read."""
        return self._files.values()

    def names_below(self, folder: Path) -> list[str]:
        """Every file that is not hidden, through linked folders too, and each folder once."""
        if folder not in self._listings:
            names: list[str] = []
            seen = set()
            for parent, folders, files in os.walk(folder, followlinks=True):
                real = Path(parent).resolve()
                # A link to a folder of this same tree would give its files a second name.
                if real in seen or (real != Path(parent) and real.is_relative_to(folder)):
                    folders.clear()
                    continue
                seen.add(real)
                folders[:] = sorted(f for f in folders if f[0] != "." and f != "node_modules")
                prefix = Path(parent).relative_to(self.root).as_posix()
                names += (f"{prefix}/{file}".removeprefix("./") for file in files if file[0] != ".")
            self._listings[folder] = sorted(names)
        return self._listings[folder]

    def names_in(self, folder: str, pattern: str) -> list[str]:
        found = (self.root / folder).glob(pattern)
        return sorted(path.relative_to(self.root).as_posix() for path in found)

    def has_file(self, name: str) -> bool:
        return os.path.isfile(self.root / name)  # noqa: PTH113

    def find(self, name: str, beside: SourceFile, place: Place) -> SourceFile:
        """Read a file that a document names: from the document's folder, else the project's."""
        name = name.replace("\\", "/")
        nearby = posixpath.normpath(posixpath.join(posixpath.dirname(beside.path), name))
        try:
            is_nearby = (self.root / nearby).exists()
        except OSError:
            is_nearby = False
        return self.read(nearby if is_nearby else posixpath.normpath(name), place)

    def read(self, name: str, place: Place | None = None, *, is_module: bool = False) -> SourceFile:
        if name not in self._files:
            place = place or Span(SourceFile(name, "", str(self.root)))
            try:
                text = self._text_of(name, place, is_module)
            except OSError as error:
                raise Problem(codes.UNREADABLE, place, f"{name}: {error.strerror}") from error
            self._files[name] = _checked(SourceFile(name, text, str(self.root)))
        return self._files[name]

    def _text_of(self, name: str, place: Place, is_module: bool) -> str:
        path = self.root / name
        path.stat()  # report a missing file or a loop of links, which `resolve` may hide
        path = path.resolve()
        if posixpath.isabs(name) or not path.is_relative_to(self.root):
            advice = "use a relative path inside the project, or widen it with `--project`"
            raise Problem(codes.OUTSIDE_PROJECT, place, f"{name} leads out of the project", advice)
        suffixes = READABLE_SUFFIXES if is_module else SOURCE_SUFFIXES
        if not (path.is_file() and path.name.lower().endswith(suffixes)):
            advice = f"a compile reads only files that end in {', '.join(SOURCE_SUFFIXES)}"
            raise Problem(codes.UNREADABLE, place, f"{name} is not a pipeline source", advice)
        if path.stat().st_size > limits.SOURCE_BYTES:
            label = f"{name} is larger than {limits.SOURCE_BYTES // 2**20} MiB"
            raise Problem(codes.OVER_LIMIT, place, label, "split it into several files")
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            label = f"line {line} of {name} is not UTF-8"
            raise Problem(codes.UNREADABLE, place, label, "save the file as UTF-8") from error
        return _markdown_cells(text, place) if path.suffix.lower() == ".ipynb" else text


def _markdown_cells(text: str, place: Place) -> str:
    try:
        cells = msgspec.json.decode(text, type=_Notebook).cells
    except (msgspec.DecodeError, RecursionError) as error:
        raise Problem(codes.UNREADABLE, place, f"not a notebook: {error}") from error
    joined = "\n\n".join("".join(cell.source) for cell in cells if cell.cell_type == "markdown")
    return re.sub(r"\r\n?", "\n", joined)


def _checked(file: SourceFile) -> SourceFile:
    for character in FORBIDDEN_CHARACTERS:
        if (offset := file.text.find(character)) >= 0:
            label = f"U+{ord(character):04X} cannot stand in a text file"
            place = Span(file, offset, offset + 1)
            raise Problem(codes.UNREADABLE, place, label, "remove it, and save the file as UTF-8")
    return file
