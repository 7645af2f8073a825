import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from etlxc.cli._compiling import compile_in_child
from etlxc.cli._shared import (
    locate_project,
    output_to,
    reading_data,
    reading_options,
    source_options,
    take_source_options,
    working_folder,
)

if TYPE_CHECKING:
    from etlxc.compiler import Compilation
    from etlxc.sources.observing import Observed
    from etlxc.sources.outside import Survey


@click.command("sources")
@click.argument("path", required=False)
@click.option("--write", is_flag=True, help="Add or update the SOURCES items in the project.")
@click.option("--check", is_flag=True, help="Exit with 1 if a source differs from its item.")
@reading_options
@source_options
def command(path: str | None, write: bool, check: bool, **options: Any) -> None:
    """Ask the outside tables and files for their columns, and print SOURCES items for them.

    It opens every store and file read-only.
    """
    if write and check:
        raise click.UsageError("give only one of --write and --check")
    sources = take_source_options(options)
    sources["project"], directory = working_folder(path, sources["project"], options["directory"])
    survey = _survey_in_sandbox(path, sources, preload="etlxc.sources.observing")
    from etlx_plan.wording import counted
    from etlxc.query.connection import Where
    from etlxc.query.table import printable
    from etlxc.sources.drift import differences
    from etlxc.sources.observing import observe

    with reading_data():
        found = observe(survey.sources, Where(directory, options["date"], options["lock_wait"]))
    changed = [each for each in found if each.columns != each.source.columns]
    unbound = [each for each in found if each.problem and each.source.in_bigquery]
    skeletons = [each for each in unbound if not each.source.item]
    changed += skeletons if write else ()
    if write and changed:
        _write(changed, path, sources, survey.is_for_bigquery)
    elif not (write or check):
        _print([each for each in found if each.columns or each in skeletons])
    for each in unbound:
        click.echo(printable(f"unbound: {each.source.in_bigquery}"), err=True)
    for each in changed if write or check else ():
        lines = (f"  {line}" for line in differences(each, survey.plan))
        click.echo("\n".join(map(printable, (each.source.dataset, *lines))))
    failed = [each for each in found if each.problem and not each.source.in_bigquery]
    for source, _, problem in failed:
        advice = f"\n  {source.fetched_by} fetches it, so run that first" * bool(source.fetched_by)
        click.echo(printable(f"error: {source.dataset}: {problem}{advice}", keep="\n"), err=True)
    outcome = f", {len(changed):,} {'written' if write else 'not as described'}" * (write or check)
    trouble = f", {len(failed):,} with errors" * bool(failed)
    trouble += f", {len(unbound):,} unbound" * bool(unbound)
    click.echo(f"{counted(len(found), 'source')}{outcome}{trouble}", err=True)
    if failed or (check and (changed or unbound)):
        raise SystemExit(1)


def _survey_in_sandbox(path: str | None, sources: dict[str, Any], **options: Any) -> "Survey":
    from etlxc.sources.outside import Survey

    return compile_in_child(path, _survey, Survey, warn=False, **sources, **options)


def _survey(compilation: "Compilation") -> "Survey":
    from etlxc.sources.survey import survey

    return survey(compilation)


def _print(found: list["Observed"]) -> None:
    from etlxc.sources.writing import as_markdown

    if found:
        click.echo(as_markdown(found), nl=False)


def _write(
    changed: list["Observed"], path: str | None, sources: dict[str, Any], is_for_bigquery: bool
) -> None:
    """Write the files, and put them back unless a compile then finds what was meant."""
    from etlxc.load.project import LOCAL_SOURCES_FILE
    from etlxc.sources.writing import CannotEdit, edited_files

    project, target = locate_project(path, sources["project"])
    if is_for_bigquery and target.is_dir():
        target = project.root / LOCAL_SOURCES_FILE
    try:
        contents = edited_files(project.root, target, changed)
    except CannotEdit as error:
        raise click.ClickException(f"nothing is written: {error}") from error
    before = {file: file.read_bytes() if file.exists() else None for file in contents}
    try:
        for file, content in contents.items():
            _replace(file, content)
        again = _survey_in_sandbox(path, sources | {"strict": False})
        described = {source.dataset: source.columns for source in again.sources}
        for source, columns, _ in changed:
            if described.get(source.dataset) != columns:
                raise click.ClickException(f"cannot describe {source.dataset}: do it by hand")
    except BaseException:
        for file, old in before.items():
            _replace(file, old)
        click.echo("Nothing is written. Without --write, this prints the items.", err=True)
        raise


def _replace(file: Path, content: bytes | None) -> None:
    if content is None:
        file.unlink(missing_ok=True)
        return
    with output_to(str(file)) as stream:
        stream.write(content)
        if file.exists():
            shutil.copymode(file, stream.name)
