"""Turn the command's two arguments into plans."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from stat import S_ISDIR
from typing import Any

import click

from etlx_plan.plan import FORMAT, Plan
from etlx_plan.storage import PlanError, parse_plan
from etlxc.cli._compiling import PIPELINE_SUFFIXES, compile_plan, open_plan
from etlxc.cli._shared import WrongCall, locate_project
from etlxc.diff.data_files import data_paths, may_name
from etlxc.diff.packages import lend_packages
from etlxc.diff.revisions import Repository, RevisionError

_EMPTY = Plan(format=FORMAT, nodes=(), datasets=())


def open_sides(old: str, new: str | None, **options: Any) -> tuple[Plan, Plan, list[str]]:
    """The two plans, and the data files that differ between two revisions."""
    if old == new == "-":
        raise WrongCall("only one side can be standard input")
    # Both sides see one moment, so that the time of day is no change.
    options["now"] = options["now"] or datetime.now(UTC)
    sides = _Sides(**options)
    try:
        if new is None and ".." in old and not _is_file(old):
            old, new = sides.split_range(old)
        plans = sides.open(old, is_new=False), sides.open(new, is_new=True)
        changed_files = sides.changed_data(old, new, plans[1])
    except RevisionError as error:
        raise WrongCall(str(error)) from error
    if plans[0] is plans[1] is _EMPTY:
        raise WrongCall("neither revision has a pipeline here: name it with --path")
    return *plans, changed_files


def _is_file(name: str) -> bool:
    """Or meant to be one. A folder does not count: `main` may be both that and a branch."""
    is_named_as_one = name.lower().endswith((".json", *PIPELINE_SUFFIXES)) and ":" not in name
    with suppress(OSError, ValueError):
        return name == "-" or is_named_as_one or not S_ISDIR(Path(name).stat().st_mode)
    return False


class _Sides:
    def __init__(self, path: str | None, project: str | None, strict: bool, **options: Any) -> None:
        self._path, self._project, self._strict, self._options = path, project, strict, options

    def split_range(self, text: str) -> tuple[str, str | None]:
        """`A..B` is A and B, and `A...B` starts where B left A. No B means the working tree."""
        old, dots, new = text.partition("..." if "..." in text else "..")
        if dots == "...":
            old = Repository(self._locate()[0]).merge_base(old or "HEAD", new or "HEAD")
        return old or "HEAD", new or None

    def open(self, name: str | None, *, is_new: bool) -> Plan:
        if name is None:
            return self._compile(self._path, self._project, is_new=is_new)
        if _is_file(name):
            is_source = name.lower().endswith(PIPELINE_SUFFIXES)
            return (
                self._compile(name, self._project, is_new=is_new) if is_source else open_plan(name)
            )
        revision, _, file = name.partition(":")
        if not file:
            return self._compile_revision(name, is_new=is_new)
        try:
            return parse_plan(Repository(Path.cwd()).read(revision, file))
        except PlanError as error:
            raise WrongCall(f"{name}: {error}") from error

    def changed_data(self, old: str, new: str | None, plan: Plan) -> list[str]:
        if any(name and (_is_file(name) or ":" in name) for name in (old, new)):
            return []
        patterns = {pattern for _, pattern in data_paths(plan)}
        return Repository(self._locate()[0]).changed_files(
            old, new, lambda file: any(may_name(pattern, file) for pattern in patterns)
        )

    def _compile(
        self, path: str | None, project: str | None, *, is_new: bool, copy_of: Path | None = None
    ) -> Plan:
        """The old side's warnings are nobody's to fix."""
        strict = self._strict and is_new
        return compile_plan(
            path, warn=is_new, project=project, strict=strict, copy_of=copy_of, **self._options
        )

    def _locate(self) -> tuple[Path, Path | None]:
        """The project's folder, and the pipeline within it, which the working tree may lack."""
        folder = Path(self._project or ".").resolve()
        if self._path is None:
            return folder, None
        try:
            project, target = locate_project(self._path or ".", self._project)
        except WrongCall:
            if Path(self._path).is_absolute() or ".." in Path(self._path).parts:
                raise
            return folder, Path(self._path)
        return project.root, target.relative_to(project.root)

    def _compile_revision(self, revision: str, *, is_new: bool) -> Plan:
        folder, target = self._locate()
        with _sources_at(revision, folder) as copy:
            from etlxc.load import DEFAULT_PATHS

            if not any((copy / name).exists() for name in ([target] if target else DEFAULT_PATHS)):
                click.echo(
                    f"note: {revision} has no pipeline here, so it counts as empty", err=True
                )
                return _EMPTY
            try:
                return self._compile(
                    str(copy / target) if target else None, str(copy), is_new=is_new, copy_of=folder
                )
            except SystemExit:
                click.echo(f"Error: the revision {revision} does not compile", err=True)
                raise


@contextmanager
def _sources_at(revision: str, folder: Path) -> Iterator[Path]:
    repository = Repository(folder)
    commit = repository.commit(revision)
    from etlxc.load.disk import READABLE_SUFFIXES

    with tempfile.TemporaryDirectory(prefix="etlxc-") as scratch:
        try:
            repository.copy_sources(commit, READABLE_SUFFIXES, Path(scratch))
            lend_packages(folder, Path(scratch), READABLE_SUFFIXES)
        except OSError as error:
            raise RevisionError(f"cannot copy {revision!r}: {error.strerror}") from error
        yield Path(scratch).resolve()
