"""Reads source files, and only from inside the project's folder."""

import posixpath
from collections.abc import Collection
from pathlib import Path

from etlxc.diagnostics import Place, Problem, SourceFile, Span, codes
from etlxc.ir.questions import Questions, digest
from etlxc.load.disk import Disk, Refusal

SETTINGS_FILE = "workflow_settings.yaml"
OLD_SETTINGS_FILE = "dataform.json"
# Beside `definitions/`, it binds outside tables to local data.
LOCAL_SOURCES_FILE = "local_sources.md"
# NUL, and the two noncharacters that mark holes inside the compiler.
FORBIDDEN_CHARACTERS = "\0\ufdd0\ufdd1"


class Project:
    """Look at the file system only through `disk`, or the cache will not notice a change."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.disk = Disk(root)
        # Whether JavaScript has asked for the time. Only then does the result depend on `--now`.
        self.has_read_clock = False
        # False once a result has depended on the machine's load. It is then not cached.
        self.is_repeatable = True
        self._files: dict[str, SourceFile] = {}
        self.questions = Questions()
        self.questions.answerers["file"] = self._digest_of

    @property
    def files(self) -> Collection[SourceFile]:
        """A live view of those that have been read."""
        return self._files.values()

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def note_clock_read(self) -> None:
        self.has_read_clock = True
        self.questions.note(("clock",))

    def find(self, name: str, beside: SourceFile, place: Place) -> SourceFile:
        """Read a file that a document names: from the document's folder, else the project's."""
        self.questions.note(("file", name, beside.path))
        return self.read(self._path_of(name, beside.path), place)

    def _path_of(self, name: str, beside: str) -> str:
        name = name.replace("\\", "/")
        nearby = posixpath.normpath(posixpath.join(posixpath.dirname(beside), name))
        return nearby if self.disk.exists(nearby) else posixpath.normpath(name)

    def _digest_of(self, name: str, beside: str) -> bytes:
        try:
            file = self.read(self._path_of(name, beside))
        except Problem:
            return b""
        return digest(file.path, file.text)

    def read(self, name: str, place: Place | None = None, *, is_module: bool = False) -> SourceFile:
        if name not in self._files:
            text = self.disk.text(name, is_module)
            if isinstance(text, Refusal):
                place = place or Span(SourceFile(name, "", str(self.root)))
                raise Problem(text.code, place, text.label, text.advice)
            self._files[name] = _checked(SourceFile(name, text, str(self.root)))
        return self._files[name]


def _checked(file: SourceFile) -> SourceFile:
    for character in FORBIDDEN_CHARACTERS:
        if (offset := file.text.find(character)) >= 0:
            label = f"U+{ord(character):04X} cannot stand in a text file"
            place = Span(file, offset, offset + 1)
            raise Problem(codes.UNREADABLE, place, label, "remove it, and save the file as UTF-8")
    return file
