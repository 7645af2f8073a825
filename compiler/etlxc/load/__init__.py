"""Find the pipeline's files and read them. No other part of a compile opens a file."""

import posixpath
from pathlib import Path

from etlxc.diagnostics import Report, SourceFile
from etlxc.load.project import LOCAL_SOURCES_FILE, Project

DEFAULT_PATHS = ("pipeline.md", "config.md", "definitions")
_DOCUMENT_SUFFIXES = (".md", ".sqlx")


class NoPipelineError(Exception):
    """The call names no pipeline that exists."""


def locate(path: Path | None, folder: Path | None) -> tuple[Project, Path]:
    """The project, and the file or folder in it to compile."""
    base = (folder or Path.cwd()).resolve()
    if not base.is_dir():
        raise NoPipelineError(f"the project's folder {folder} does not exist")
    if path is None:
        path = next((base / name for name in DEFAULT_PATHS if (base / name).exists()), None)
        if path is None:
            raise NoPipelineError(
                "found no pipeline.md, config.md or definitions/ here; "
                "name a pipeline, or start one with `etlxc init`"
            )
    elif folder and not path.exists():
        path = base / path
    if not path.exists():
        raise NoPipelineError(f"{path} does not exist")
    # Do not resolve a symbolic link to a file here: `Project.read` checks where it leads.
    target = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    if not target.is_relative_to(base):
        if folder:
            raise NoPipelineError(f"{path} is not inside the project's folder {folder}")
        base = target if target.is_dir() else target.parent
    return Project(base), target


def load(project: Project, target: Path, report: Report) -> list[SourceFile]:
    names = [project.name_of(target)]
    if project.disk.is_folder(names[0]):
        names = documents_in(project, names[0])
        if names and project.disk.is_file(LOCAL_SOURCES_FILE):
            names = list(dict.fromkeys([LOCAL_SOURCES_FILE, *names]))
    if not names:
        raise NoPipelineError(f"{target} holds no .md or .sqlx file")
    files = []
    for name in names:
        with report:
            files.append(project.read(name))
    return files


def documents_in(project: Project, folder: str) -> list[str]:
    return [name for name in project.disk.names_below(folder) if _is_document(name, project)]


def _is_document(name: str, project: Project) -> bool:
    base = posixpath.basename(name).lower()
    if base.endswith(".js") or base == "actions.yaml":
        return "definitions" in (project.root.name, *name.split("/"))
    return base.endswith(_DOCUMENT_SUFFIXES) and base != "readme.md"
