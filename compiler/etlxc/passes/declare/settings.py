"""The project's settings: `workflow_settings.yaml`, and the `vars` of front matter."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from etlxc.diagnostics import Problem, Report, SourceFile, Span, codes
from etlxc.diagnostics.suggestions import near_miss
from etlxc.ir.document import Block, Document
from etlxc.ir.mentions import KeyPlace, Mention
from etlxc.javascript.host import Host
from etlxc.load.metadata import read_metadata
from etlxc.load.project import SETTINGS_FILE, Project
from etlxc.passes.declare.accounting import Accounting
from etlxc.passes.declare.key_table import DIALECTS
from etlxc.passes.declare.keys import Keys
from etlxc.passes.declare.sites import Site

# The keys that say where a table goes, and their names in the settings file.
_LOCATION = {"connection": "connection", "schema": "defaultDataset"}


class Settings(NamedTuple):
    keys: Keys
    # `all`, `sqlx`, or nothing if the file does not say.
    applies_to: str | None = None

    def default(self, name: str, site: Site) -> Mention | None:
        """The project's value of a key that neither an item nor its section sets."""
        # A source with no connection describes its table wherever that is.
        takes_location = site is Site.SQLX or (self.applies_to == "all" and site is not Site.SOURCE)
        if name in _LOCATION and not takes_location:
            return None
        return self.keys.mention(_LOCATION.get(name, name))

    def check_reaches(self, name: str, usual: str) -> None:
        """Call it for a Markdown model that does not set `name`, and so would get `usual`.

        Applying the setting would move a table that exists, and ignoring it would split a project.
        """
        setting = self.keys.mention(_LOCATION[name])
        if setting and setting.text != usual and self.applies_to is None:
            label = "this applies to .sqlx files, but not to the project's Markdown models"
            advice = (
                "add `applies_to: all` to build Markdown models there too, "
                f"or `applies_to: sqlx` to leave them in `{usual}`"
            )
            raise Problem(codes.NO_EFFECT, setting, label, advice)


def read_settings(
    project: Project, documents: Sequence[Document], variables: Mapping[str, str], report: Report
) -> tuple[Settings, Host]:
    """The settings, and the JavaScript host that has the project's variables."""
    block = Block(SourceFile(SETTINGS_FILE, ""), 0, "")
    values: dict[str, Any] = {}
    with report:
        if project.names_in("", SETTINGS_FILE):
            file = project.read(SETTINGS_FILE)
            block = Block(file, 0, file.text, "yaml")
            values = read_metadata(block)
    config: dict[str, Any] = {"vars": {}, "defaultSchema": "main"}
    host = Host(project, config)
    keys = Keys(values, KeyPlace(block), Site.SETTINGS, host)
    settings = Settings(Keys({}, keys.place, Site.SETTINGS))
    with Accounting(keys, report):
        own = {name.text: entry.value for name, entry in keys.pairs("vars")}
        config["vars"] = own | _front_matter_vars(documents, report) | dict(variables)
        config["defaultSchema"] = keys.text("defaultDataset") or "main"
        keys.choice("dialect", DIALECTS)
        settings = Settings(keys, keys.choice("applies_to", ("all", "sqlx")))
    # A host that has filled in `defaultDataset` was started without it.
    return settings, Host(project, config)


def _front_matter_vars(documents: Sequence[Document], report: Report) -> dict[str, Any]:
    """All documents share them, so two must not disagree."""
    values: dict[str, Any] = {}
    for document in documents:
        if (block := document.front_matter_block) is None:
            continue
        keys = Keys(document.front_matter, KeyPlace(block), Site.FRONT_MATTER)
        with Accounting(keys, report):
            for name, entry in keys.pairs("vars"):
                if values.setdefault(name.text, entry.value) != entry.value:
                    label = f"another document gives `{name.text}` another value"
                    advice = f"set it once, in {SETTINGS_FILE} or in one document"
                    report.add(codes.REPEATED, name, label, advice)
    return values


def check_variables_are_used(
    variables: Iterable[str], files: Collection[SourceFile], report: Report
) -> None:
    """After `--var evn=prod`, a run would go to the default environment."""
    for name in variables:
        word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
        if not any(word.search(file.text) for file in files):
            known = {found for file in files for found in re.findall(r"\bvars\.(\w+)", file.text)}
            meant = near_miss(name, known)
            code = codes.MISSPELT if meant else codes.UNUSED
            advice = f"did you mean `--var {meant}`?" if meant else "remove it from the command"
            place = Span(next(iter(files)))
            report.add(code, place, f"`--var {name}` is given, but no file uses it", advice)
