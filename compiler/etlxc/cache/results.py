"""The results of whole compiles, which are found without importing the compiler.

The call and the pipeline's documents name a manifest. It lists every other question that the last
such compile asked of the disk. Today's answers to those questions name the result.
"""

import json
import marshal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import msgspec

from etlxc.cache.folder import Folder
from etlxc.diagnostics import Diagnostic, Report
from etlxc.load import NoPipelineError, load
from etlxc.load.disk import Question
from etlxc.load.project import Project

# The output has a file of its own, so that it is read without a copy.
_OUTPUT = "-output"


class Compiled(NamedTuple):
    output: bytes
    diagnostics: tuple[Diagnostic, ...]
    # What `console.log` printed.
    logs: list[str]


class _Manifest(msgspec.Struct):
    questions: list[Question]
    has_read_clock: bool


class _Description(msgspec.Struct):
    manifest: _Manifest
    # A digest of the answers that the compile itself got: a file may have changed meanwhile.
    answers: str
    is_repeatable: bool
    diagnostics: tuple[Diagnostic, ...]
    logs: list[str]


def describe(project: Project, diagnostics: Sequence[Diagnostic], logs: list[str]) -> bytes:
    """What `Results.keep` needs to know of a compile, besides its output."""
    answers = project.disk.own_answers()
    manifest = _Manifest([*answers], project.has_read_clock)
    digest = digest_of([*answers.values()])
    return _encode(_Description(manifest, digest, project.is_repeatable, (*diagnostics,), logs))


def as_compiled(description: bytes, output: bytes, root: Path) -> Compiled:
    """The result may have come from a copy of the project in another folder than `root`."""
    described = _decode(description)
    found = tuple(replace(each, root=each.root and str(root)) for each in described.diagnostics)
    return Compiled(output, found, described.logs)


class Results:
    """The results for one call. `call` holds the options that they depend on."""

    def __init__(
        self,
        folder: Folder,
        project: Project,
        target: Path,
        call: Mapping[str, object],
        now: datetime | None,
    ) -> None:
        self._folder, self._project, self._now = folder, project, now
        with suppress(NoPipelineError):  # the compile reports it, as it does any other fault
            load(project, target, Report())
        # Which files count as definitions also depends on the path to the project.
        placing = project.root.name == "definitions", "definitions" in project.root.parts
        # The look-ups that found the documents, which the compile need not repeat.
        self.answers = dict(project.disk.answers)
        documents = [*self.answers.items()]
        self._key = digest_of([folder.installation, sorted(call.items()), placing, documents])

    def find(self) -> Compiled | None:
        if not (listed := self._folder.read(self._key)):
            return None
        manifest = msgspec.convert(json.loads(listed), _Manifest)
        answers = digest_of(self._project.disk.ask(manifest.questions))
        name = self._name(manifest, answers)
        description, output = self._folder.read(name), self._folder.read(name + _OUTPUT)
        if description is None or output is None:
            return None
        return as_compiled(description, output, self._project.root)

    def keep(self, description: bytes, output: bytes) -> None:
        described = _decode(description)
        if described.is_repeatable:
            name = self._name(described.manifest, described.answers)
            self._folder.write(name + _OUTPUT, output)
            self._folder.write(name, description)
            self._folder.write(self._key, _encode(described.manifest))

    def _name(self, manifest: _Manifest, answers: str) -> str:
        clock = manifest.has_read_clock and str(self._now)
        return digest_of([self._key, manifest.questions, answers, clock])


def _encode(value: object) -> bytes:
    """Unlike msgspec, `json` takes file names and arguments that are not UTF-8."""
    return json.dumps(msgspec.to_builtins(value)).encode()


def _decode(description: bytes) -> _Description:
    return msgspec.convert(json.loads(description), _Description)


def digest_of(value: object) -> str:
    """`marshal` is much faster than JSON, and in this version equal values give equal bytes."""
    return sha256(marshal.dumps(msgspec.to_builtins(value), 2)).hexdigest()
