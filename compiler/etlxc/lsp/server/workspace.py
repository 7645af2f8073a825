"""The editor's open files, and a session for each pipeline that they belong to."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from pygls.uris import from_fs_path, to_fs_path

from etlxc.lsp.messages import Options
from etlxc.lsp.server.pipelines import (
    Pipeline,
    default_pipeline,
    enclosing_pipeline,
    lone_pipeline,
    may_be_source,
)
from etlxc.lsp.server.positions import Positions
from etlxc.lsp.server.session import Session

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class OpenFile(NamedTuple):
    uri: str
    text: str
    version: int


class Workspace:
    def __init__(
        self, named: Pipeline | None, options: Options, on_result: Callable[[], None]
    ) -> None:
        """`named` is the pipeline on the command line."""
        self.encoding = "utf-16"
        # In the order in which they were last edited.
        self.files: dict[Path, OpenFile] = {}
        self.sessions: dict[Pipeline, Session] = {}
        self._named, self._options, self._on_result = named, options, on_result
        # The editor's folders, with links followed, and as it spells them.
        self._folders: dict[Path, str] = {}

    def add_folder(self, uri: str) -> None:
        if folder := _local(uri):
            self._folders[Path(os.path.realpath(folder))] = folder

    def put(self, uri: str, text: str, version: int) -> None:
        if path := path_of(uri):
            self.files.pop(path, None)
            self.files[path] = OpenFile(uri, _LONE_SURROGATE.sub("\ufffd", text), version)
            self._update()

    def remove(self, uri: str) -> None:
        if path := path_of(uri):
            self.files.pop(path, None)

    def refresh(self) -> None:
        """Call it when files may have changed on disk."""
        for session in self.sessions.values():
            session.refresh()
        self._update()

    def close(self) -> None:
        while self.sessions:
            self.sessions.popitem()[1].close()

    def owner(self, uri: str) -> tuple[Session, str] | None:
        """The session that answers for a file, and the file's name there."""
        path = path_of(uri)
        if path is None or path.name.lower() == "readme.md":
            return None
        for pipeline in (self._enclosing(path), lone_pipeline(path, self._folders)):
            session = pipeline and self.sessions.get(pipeline)
            name = session and session.name_of(path)
            if session and name and (session.uses(name) or not session.has_compiled):
                return session, name
        return None

    def uri_of(self, session: Session, name: str) -> str:
        path = session.pipeline.root / name
        if path in self.files:
            return self.files[path].uri
        folder = next(filter(path.is_relative_to, self._folders), None)
        spelt = Path(self._folders[folder], path.relative_to(folder)) if folder else path
        return from_fs_path(str(spelt)) or ""

    def positions(self, session: Session, name: str) -> Positions:
        opened = self.files.get(session.pipeline.root / name)
        has_mark = bool(opened and opened.text.startswith("\ufeff"))
        return Positions(session.source(name), self.encoding, has_mark=has_mark)

    def _route(self) -> None:
        wanted = set(self._wanted())
        for pipeline in self.sessions.keys() - wanted:
            self.sessions.pop(pipeline).close()
        for pipeline in wanted - self.sessions.keys():
            self.sessions[pipeline] = Session(pipeline, self._options, self._update)
        for session in self.sessions.values():
            names = ((session.name_of(path), file.text) for path, file in self.files.items())
            session.set_texts({name: text for name, text in names if name})

    def _update(self) -> None:
        self._route()
        self._on_result()

    def _enclosing(self, path: Path) -> Pipeline | None:
        if self._named and path.is_relative_to(self._named.root):
            return self._named
        return enclosing_pipeline(path, self._folders)

    def _wanted(self) -> Iterator[Pipeline]:
        yield from filter(
            None, [self._named] if self._named else map(default_pipeline, self._folders)
        )
        for path, file in self.files.items():
            pipeline = self._enclosing(path)
            if pipeline and pipeline.holds(path):
                yield pipeline
            elif may_be_source(path, file.text):
                yield from filter(None, [pipeline, self._unless_imported(path, pipeline)])

    def _unless_imported(self, path: Path, importer: Pipeline | None) -> Pipeline | None:
        if importer:
            session = self.sessions.get(importer)
            if not (session and session.has_compiled) or session.uses(session.name_of(path) or ""):
                return None
        return lone_pipeline(path, self._folders)


def path_of(uri: str) -> Path | None:
    """As `locate` has it: links are followed to a file's folder, but not to the file."""
    if local := _local(uri):
        folder, name = os.path.split(local)
        return Path(os.path.realpath(folder), name)
    return None


def _local(uri: str) -> str | None:
    path = to_fs_path(uri) if uri.startswith("file:") else None
    return path if path and "\0" not in path else None
