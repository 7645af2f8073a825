"""The project's settings: its settings file, and the `vars` of front matter."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from etlxc.diagnostics import Problem, Report, SourceFile, Span, codes
from etlxc.diagnostics.suggestions import near_miss
from etlxc.ir.document import Document
from etlxc.ir.mentions import KeyPlace, Mention
from etlxc.javascript.host import Host
from etlxc.load.project import SETTINGS_FILE, Project
from etlxc.load.settings import NO_SETTINGS, is_for_bigquery, read_settings_file
from etlxc.passes.declare.accounting import Accounting
from etlxc.passes.declare.key_table import DIALECTS
from etlxc.passes.declare.keys import Keys
from etlxc.passes.declare.sites import Site

# The keys that say where a table goes, and their names in the settings file.
_LOCATION = {"connection": "connection", "schema": "defaultDataset"}
_AFFIXES = ("projectSuffix", "datasetSuffix", "namePrefix")
# Each setting's name in `dataform.projectConfig`.
_PROJECT_CONFIG = {
    "defaultProject": "defaultDatabase",
    "defaultDataset": "defaultSchema",
    "defaultAssertionDataset": "assertionSchema",
    "defaultLocation": "defaultLocation",
    "projectSuffix": "databaseSuffix",
    "datasetSuffix": "schemaSuffix",
    "namePrefix": "tablePrefix",
}


class Settings(NamedTuple):
    keys: Keys
    # `all`, `sqlx`, or nothing if the file does not say.
    applies_to: str | None = None
    # The project is written for BigQuery, and Dataform's defaults hold.
    is_dataform: bool = False
    # The Google project.
    project: str = ""

    def reaches(self, site: Site) -> bool:
        """Whether the settings say where the tables of such an item go."""
        # A source with no connection describes its table wherever that is.
        return site is Site.SQLX or (self.applies_to == "all" and site is not Site.SOURCE)

    def default(self, name: str, site: Site) -> Mention | None:
        """The project's value of a key that neither an item nor its section sets."""
        if name in _LOCATION and not self.reaches(site):
            return None
        return self.keys.mention(_LOCATION.get(name, name))

    def check_no_affixes(self) -> None:
        """Call it for a Markdown item that runs. A suffix would not keep it off its usual table."""
        if (affix := self.keys.mention(*_AFFIXES)) and self.applies_to != "sqlx":
            label = "this applies to Dataform's files, but not to the project's Markdown items"
            advice = "add `applies_to: sqlx`, or put a variable in `defaultDataset`"
            raise Problem(codes.NO_EFFECT, affix, label, advice)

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
    project: Project,
    documents: Sequence[Document],
    variables: Mapping[str, str],
    now: datetime | None,
    report: Report,
) -> tuple[Settings, Host]:
    """The settings, and the JavaScript host that has the project's variables."""
    block = NO_SETTINGS
    values: dict[str, Any] = {}
    with report:
        block, values = read_settings_file(project)
    config: dict[str, Any] = {"vars": {}, "defaultSchema": "main"}
    keys = Keys(values, KeyPlace(block), Site.SETTINGS, Host(project, config, now))
    settings = Settings(Keys({}, keys.place, Site.SETTINGS))
    with Accounting(keys, report):
        own = {name.text: entry.value for name, entry in keys.pairs("vars")}
        config["vars"] = own | _front_matter_vars(documents, report) | dict(variables)
        config |= {old: keys.text(new) for new, old in _PROJECT_CONFIG.items() if keys.text(new)}
        is_dataform = is_for_bigquery(values)
        _check_warehouse(keys, is_dataform)
        config["warehouse"] = "bigquery" if is_dataform else "duckdb"
        applies_to = keys.choice("applies_to", ("all", "sqlx"))
        settings = Settings(keys, applies_to, is_dataform, keys.text("defaultProject"))
    # A host that has filled in `defaultDataset` was started without it.
    return settings, Host(project, config, now)


def _check_warehouse(keys: Keys, is_dataform: bool) -> None:
    warehouse, dialect = keys.mention("warehouse"), keys.choice("dialect", DIALECTS)
    if warehouse and warehouse.text.lower() != "bigquery" and not dialect:
        label = f"etlxc does not translate the SQL of {warehouse.text}"
        raise Problem(codes.UNSUPPORTED, warehouse, label, "if DuckDB can run it, set `dialect`")
    if (suffix := keys.mention("projectSuffix")) and not (
        is_dataform and keys.text("defaultProject")
    ):
        label = "these tables are in no Google project, so this would not keep them apart"
        raise Problem(codes.NO_EFFECT, suffix, label, "use `datasetSuffix`")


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
