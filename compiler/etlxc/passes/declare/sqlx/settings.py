"""`workflow_settings.yaml`."""

from collections.abc import Mapping, Sequence
from typing import Any

from etlxc.diagnostics import Report, SourceFile
from etlxc.ir.document import Block, Document
from etlxc.ir.mentions import KeyPlace
from etlxc.load.metadata import read_metadata
from etlxc.load.project import Project
from etlxc.passes.declare.keys import Keys

SETTINGS_FILE = "workflow_settings.yaml"


def read_settings(project: Project, report: Report) -> Keys:
    """Empty if there is no such file."""
    with report:
        if project.names_in("", SETTINGS_FILE):
            file = project.read(SETTINGS_FILE)
            block = Block(file, 0, file.text, "yaml")
            return Keys(read_metadata(block), KeyPlace(block), {})
    return Keys({}, KeyPlace(Block(SourceFile(SETTINGS_FILE, ""), 0, "")), {})


def project_config(
    settings: Keys, documents: Sequence[Document], variables: Mapping[str, str]
) -> dict[str, Any]:
    """`dataform.projectConfig`. Later `vars` win: the settings, front matter, then `--var`."""
    merged: dict[str, Any] = {}
    for holder in (settings.values, *(document.front_matter for document in documents)):
        if isinstance(holder.get("vars"), dict):
            merged |= holder["vars"]
    schema = settings.values.get("defaultDataset") or "main"
    return {"vars": merged | dict(variables), "defaultSchema": schema}
