"""Find and read the project's settings file."""

from contextlib import suppress
from typing import Any

from etlxc.diagnostics import Problem, SourceFile, Span, codes
from etlxc.ir.document import Block
from etlxc.load.metadata import read_metadata
from etlxc.load.project import OLD_SETTINGS_FILE, SETTINGS_FILE, Project

NO_SETTINGS = Block(SourceFile(SETTINGS_FILE, ""), 0, "")


def read_settings_file(project: Project) -> tuple[Block, dict[str, Any]]:
    names = [name for name in (SETTINGS_FILE, OLD_SETTINGS_FILE) if project.disk.names_in("", name)]
    if not names:
        return NO_SETTINGS, {}
    file = project.read(names[-1], is_module=True)
    if len(names) > 1:
        label = f"the project also has {SETTINGS_FILE}"
        raise Problem(codes.REPEATED, Span(file), label, "keep one of the two files")
    block = Block(file, 0, file.text, file.path.rpartition(".")[2])
    return block, read_metadata(block)


def is_for_bigquery(settings: dict[str, Any]) -> bool:
    """Whether the project is Dataform's own: written for BigQuery, with Dataform's defaults."""
    has_project = bool(settings.get("defaultProject") or settings.get("defaultDatabase"))
    warehouse = settings.get("warehouse") or ("bigquery" if has_project else "")
    dialect = settings.get("dialect") or ("duckdb" if settings.get("connection") else "bigquery")
    return str(warehouse).lower() == str(dialect).lower() == "bigquery"


def sqlx_dialect(project: Project) -> str:
    """For parsing, which comes before the faults of the settings are reported."""
    with suppress(Problem):
        return "bigquery" if is_for_bigquery(read_settings_file(project)[1]) else ""
    return ""
