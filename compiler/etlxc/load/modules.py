"""Read the files that JavaScript may `require`. The engine itself can open none."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from etlxc.diagnostics import SourceFile
from etlxc.ir.document import Block
from etlxc.load.metadata import read_metadata
from etlxc.load.project import Project
from etlxc.load.yaml import read_yaml

_CALL = re.compile(r"""\b(require|getContents)\s*\(\s*(?:(["'`])([^"'`$\n]+)\2\s*\))?""")
_CODE = (".js", ".cjs")
_ENDINGS = ("", *_CODE, ".json")
_DATA = (".json", ".yaml", ".sql", ".md")
# The engine has its own.
_CORE = "@dataform/core"


class Module(NamedTuple):
    file: SourceFile
    # The path of each request that is written out in it.
    requires: dict[str, str]
    # What it exports, as JSON, if it is not code.
    data: str | None = None

    @property
    def is_code(self) -> bool:
        return self.file.path.lower().endswith(_CODE)


def include_names(paths: Iterable[str]) -> dict[str, str]:
    """The path of each `includes/NAME.js`, by its NAME."""
    found = (re.fullmatch(r"includes/([^/]+)\.js", path) for path in paths)
    return {match[1]: match[0] for match in found if match}


def read_modules(project: Project) -> dict[str, Module]:
    """The project's JavaScript files, the files that call `require`, and all that they require."""
    for include in project.disk.names_in("includes", "**/*.js"):
        project.read(include)
    waiting = [
        file
        for file in project.files
        if file.path.lower().endswith(_CODE) or "require" in file.text or "getContents" in file.text
    ]
    modules: dict[str, Module] = {}
    has_computed_request = False
    while waiting:
        file = waiting.pop()
        if file.path in modules:
            continue
        requires: dict[str, str] = {}
        modules[file.path] = Module(file, requires)
        for function, _, request in _CALL.findall(file.text):
            request = f"./{request}" if request and function == "getContents" else request
            names = []
            if request and (name := _find(project, request, posixpath.dirname(file.path))):
                requires[request] = name
                names = [name]
            elif not (request or has_computed_request or "node_modules" in file.path):
                has_computed_request = True
                names = [*_own_modules(project)]
            for name in names:
                if name.endswith(_CODE):
                    waiting.append(project.read(name, is_module=True))
                else:
                    modules[name] = _data_module(project.read(name, is_module=True))
    return dict(sorted(modules.items()))


def _own_modules(project: Project) -> Iterator[str]:
    for folder in ("includes", "definitions"):
        names = project.disk.names_below(folder)
        yield from (name for name in names if name.endswith((*_CODE, ".json")))


def _find(project: Project, request: str, folder: str) -> str | None:
    """As Node finds it, and also from the project's folder, as Dataform does."""
    if request.startswith(_CORE):
        return None
    starts = [folder, ""] if request.startswith(".") else ["", *_package_folders(folder)]
    paths = (posixpath.normpath(posixpath.join(start, request.lstrip("/"))) for start in starts)
    return next(filter(None, (_as_module(project, path) for path in paths)), None)


def _package_folders(folder: str) -> Iterator[str]:
    yield posixpath.join(folder, "node_modules")
    if folder:
        yield from _package_folders(posixpath.dirname(folder))


def _as_module(project: Project, path: str) -> str | None:
    if name := _as_file(project, path):
        return name
    main = None
    if manifest := _as_file(project, posixpath.normpath(f"{path}/package.json")):
        file = project.read(manifest, is_module=True)
        main = read_metadata(Block(file, 0, file.text, "json")).get("main")
    entries = [f"{path}/{main}", f"{path}/{main}/index"] if isinstance(main, str) else []
    found = (_as_file(project, posixpath.normpath(each)) for each in (*entries, f"{path}/index"))
    return next(filter(None, found), None)


def _as_file(project: Project, path: str) -> str | None:
    # A hidden file, such as `.df-credentials.json`, is nobody's module.
    if path.startswith(("/", "../")) or posixpath.basename(path).startswith("."):
        return None
    names = (path + ending for ending in _ENDINGS)
    return next(
        (n for n in names if n.endswith((*_CODE, *_DATA)) and project.disk.is_file(n)), None
    )


def _data_module(file: SourceFile) -> Module:
    if file.path.endswith(".json"):
        return Module(file, {}, file.text)
    exports: dict[str, object] = {"query" if file.path.endswith(".sql") else "contents": file.text}
    if file.path.endswith(".yaml"):
        exports = {"asJson": read_yaml(Block(file, 0, file.text, "yaml"))}
    return Module(file, {}, json.dumps(exports))
