"""Account for the files that a compile did not read, but that look like part of the pipeline."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from etlxc.diagnostics import Code, Report, SourceFile, Span, codes
from etlxc.diagnostics.suggestions import near_miss
from etlxc.load import DEFAULT_PATHS, documents_in
from etlxc.load.project import OLD_SETTINGS_FILE, SETTINGS_FILE, Project

_Finding = tuple[str, Code, str, str]
_SETTINGS_FILES = (SETTINGS_FILE, OLD_SETTINGS_FILE)
_LIKE_SOURCES = (".markdown", ".md.txt", ".md ", ".sqlx.txt", ".sqlx ", ".slqx", ".sqxl", ".sqlxx")


def report_left_out(project: Project, target: Path, report: Report, *, is_default: bool) -> None:
    """Call it once all reading is done. `is_default` means that the call named no pipeline."""
    read = {file.path for file in project.files}
    findings = [*_settings(project, target, read)]
    if project.disk.is_folder(name := project.name_of(target)):
        findings += _in_folder(project, name, read)
    if is_default:
        findings += _other_defaults(project, target, read)
    for name, code, label, advice in findings:
        report.add(code, Span(SourceFile(name, "", str(project.root))), label, advice)


def _settings(project: Project, target: Path, read: set[str]) -> Iterator[_Finding]:
    root = project.root
    for name in project.disk.names_in("", "[wW]*") if SETTINGS_FILE not in read else ():
        if near_miss(name.removesuffix(".txt"), [SETTINGS_FILE]):
            yield name, codes.MISSPELT, "these settings are not read", f"name it {SETTINGS_FILE}"
    # The settings of a project that is compiled from outside its own folder.
    folders = [each for each in (target, *target.parents) if root in each.parents]
    outside = [folder.relative_to(root).as_posix() for folder in folders]
    outside += [".."] * (root.name == "definitions")
    for name in (f"{each}/{file}" for each in outside for file in _SETTINGS_FILES):
        if project.disk.exists(name):
            yield _foreign_settings(name)


def _foreign_settings(name: str) -> _Finding:
    label = "these settings are not read, because they are not in the project's folder"
    return name, codes.NO_EFFECT, label, "name their folder with `--project`"


def _in_folder(project: Project, folder: str, read: set[str]) -> Iterator[_Finding]:
    # An inactive item names its file without reading it.
    named = cache(lambda: {n for f in project.files for n in re.findall(r"[\w.-]+\.sql\b", f.text)})
    for name in project.disk.names_below(folder):
        if name in read:
            continue
        base = posixpath.basename(name)
        lower, is_definition = base.lower(), "definitions" in (project.root / name).parts
        if lower == "actions.yml" and is_definition:
            yield name, codes.MISSPELT, "these actions are not read", "name it actions.yaml"
        elif lower == "graph.yaml" and is_definition:
            yield name, codes.UNUSED, "only BigQuery can build a property graph", ""
        elif lower.endswith(".sql") and base not in named():
            advice = "name it in a key or in actions.yaml, or rename it to .sqlx"
            yield name, codes.UNUSED, "nothing uses this file", advice
        elif base in _SETTINGS_FILES and (posixpath.dirname(name) or ".") != folder:
            if any(each.startswith(name.removesuffix(base)) for each in read):
                yield _foreign_settings(name)
        elif lower.endswith(_LIKE_SOURCES) or (lower.endswith(".ipynb") and is_definition):
            label = "of a folder, only the .md and .sqlx files are compiled"
            yield name, codes.UNUSED, label, "rename it, or compile it by its name"


def _other_defaults(project: Project, target: Path, read: set[str]) -> Iterator[_Finding]:
    disk = project.disk
    for name in DEFAULT_PATHS:
        if disk.exists(name) and disk.real_name(name) != disk.real_name(project.name_of(target)):
            names = documents_in(project, name) if disk.is_folder(name) else [name]
            if not read.issuperset(names):
                label = f"this is left out, because {target.name} comes first"
                yield name, codes.UNUSED, label, "name what to compile, or `.` for the whole folder"
