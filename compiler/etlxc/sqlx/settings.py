"""`workflow_settings.yaml`."""

from etlxc.declare.keys import Keys
from etlxc.diagnostics import Report, SourceFile
from etlxc.load.project import Project
from etlxc.parse.document import Block
from etlxc.parse.metadata import KeyPlace, read_metadata

SETTINGS_FILE = "workflow_settings.yaml"


def read_settings(project: Project, report: Report) -> Keys:
    """Empty if there is no such file."""
    with report:
        if project.names_in("", SETTINGS_FILE):
            file = project.read(SETTINGS_FILE)
            block = Block(file, 0, file.text, "yaml")
            return Keys(read_metadata(block), KeyPlace(block), {})
    return Keys({}, KeyPlace(Block(SourceFile(SETTINGS_FILE, ""), 0, "")), {})
