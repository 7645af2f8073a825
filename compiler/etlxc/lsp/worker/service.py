"""Compile, and hand each request to the module that answers it."""

from collections.abc import Callable, Mapping
from typing import Any

from etlxc.cache.records import Records
from etlxc.compiler import Compilation, CompileError, compile_pipeline
from etlxc.diagnostics import SourceFile
from etlxc.load import NoPipelineError
from etlxc.load.disk import Disk, Overlay
from etlxc.load.project import OLD_SETTINGS_FILE, SETTINGS_FILE
from etlxc.lsp import messages
from etlxc.lsp.messages import Compiled, Range, RefusalError, Request, Start
from etlxc.lsp.worker.completion import complete
from etlxc.lsp.worker.hover import hover
from etlxc.lsp.worker.navigation import Navigator
from etlxc.lsp.worker.outline import outline, search
from etlxc.lsp.worker.parts import is_pipeline, parts_of
from etlxc.lsp.worker.rename import renamable, rename
from etlxc.lsp.worker.snapshot import Snapshot
from etlxc.sql.names import fold_case


class Service:
    def __init__(self, start: Start, disk: Callable[[], Disk]) -> None:
        """`disk` gives the project's folder as it is now."""
        self._start, self._disk = start, disk
        self._records = Records()
        self._texts: Mapping[str, str] = {}
        # `None` for prose.
        self._snapshot: Snapshot | None = None
        # The last one that had no error.
        self._sound: Snapshot | None = None

    def answer(self, request: Request[Any]) -> object:
        if isinstance(request, messages.Compile):
            compilation = self._compile(request.texts)
            snapshot = Snapshot(compilation) if compilation else None
            self._texts = request.texts
            self._snapshot = None if snapshot and self._is_prose(snapshot) else snapshot
            if snapshot and not snapshot.errors:
                self._sound = snapshot
            return Compiled(self._snapshot.diagnostics if self._snapshot else ())
        if isinstance(request, messages.Check):
            return self._check(request.texts)
        return self._snapshot and self._look_up(request, self._snapshot)

    def _look_up(self, request: Request[Any], snapshot: Snapshot) -> object:
        navigator = Navigator(snapshot)
        match request:
            case messages.Hover(file, text, offset):
                return hover(SourceFile(file, text), offset, snapshot)
            case messages.Complete(file, text, offset):
                return complete(
                    SourceFile(file, text),
                    offset,
                    dict.fromkeys([snapshot, self._sound or snapshot]),
                )
            case messages.Types(types):
                snapshot.checked_types = types
            case messages.Outline(file, text):
                return outline(parts_of(file, text, snapshot.dialect))
            case messages.Search(query):
                return search(query, snapshot)
            case messages.Definition(file, offset):
                return navigator.definitions_at(file, offset)
            case messages.References(file, offset, with_definition):
                here = navigator.at(file, offset)[:1]
                found = (each for one in here for each in navigator.references(one))
                return [Range.of(e.span) for e in found if with_definition or not e.is_definition]
            case messages.PrepareRename(file, offset):
                return Range.of(renamable(file, offset, navigator).span)
            case messages.Rename():
                return rename(request, navigator, self._recompile)
        return None

    def _recompile(self, texts: Mapping[str, str | None]) -> Snapshot:
        compilation = self._compile({**self._texts, **texts})
        if compilation is None:
            raise RefusalError("the pipeline's own file would have another name")
        return Snapshot(compilation)

    def _compile(self, texts: Mapping[str, str | None]) -> Compilation | None:
        root, path, options = self._start
        try:
            return compile_pipeline(
                path,
                project=root,
                records=self._records,
                disk=Overlay(self._disk(), texts),
                keep_going=True,
                **options._asdict(),
            )
        except CompileError as error:
            return error.partial
        except NoPipelineError:
            return None

    def _check(self, texts: Mapping[str, str]) -> Compiled:
        from etlxc.binding.check import check_pipeline

        compilation = self._compile(texts)
        if compilation is None or self._is_prose(Snapshot(compilation)):
            return Compiled()
        result = check_pipeline(compilation, strict=self._start.options.strict)
        types = {
            dataset: {fold_case(name): type_ for name, type_ in columns.items()}
            for dataset, columns in result.types.items()
        }
        return Compiled(result.diagnostics, types)

    def _is_prose(self, snapshot: Snapshot) -> bool:
        """A `pipeline.md` or a `definitions/` may be meant for people, or for another tool."""
        if snapshot.footprints:
            return False
        path = self._start.path
        for file in snapshot.files.values():
            # The project's settings say nothing about a document that is compiled by itself.
            if path and path.suffix and file.path in (SETTINGS_FILE, OLD_SETTINGS_FILE):
                continue
            parts = snapshot.parts(file)
            # A file that does not parse at present is what it was before.
            if is_pipeline(parts) or (not parts and (self._snapshot or _has_kind(file))):
                return False
        return bool(snapshot.files)


def _has_kind(file: SourceFile) -> bool:
    return file.path.lower().endswith(".sqlx") or "runs_as" in file.text
