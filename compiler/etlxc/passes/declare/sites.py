"""The places where keys are written, and the shape of a row in the table of keys."""

from enum import Flag, auto
from functools import cache
from typing import NamedTuple


class Site(Flag):
    """One kind of mapping. A union of them says where a key may stand."""

    # Items
    ETL = auto()
    MODEL = auto()
    RULE = auto()
    SCRIPT = auto()
    STACKED_QUERY = auto()
    EXPORT = auto()
    MAIL = auto()
    ACTION = auto()
    SOURCE = auto()
    TEST = auto()
    IMPORT = auto()
    FIELD = auto()
    # Sections
    ETL_SECTION = auto()
    RULES = auto()
    SCRIPTS = auto()
    STACK = auto()
    EXPORTS = auto()
    MAILS = auto()
    ACTIONS = auto()
    SOURCES = auto()
    TESTS = auto()
    IMPORTS = auto()
    QUERYDOC = auto()
    LOGS = auto()
    # Mappings under a key
    VALIDATION = auto()
    ASSERTIONS = auto()
    FRESHNESS = auto()
    PLACEMENT = auto()
    FORMULA = auto()
    PARAMS = auto()
    COPY_SIDE = auto()
    COLUMN = auto()
    SOURCE_FILE = auto()
    TABLE_NAME = auto()
    BIGQUERY = auto()
    # Outside the headings
    SQLX = auto()
    SETTINGS = auto()
    FRONT_MATTER = auto()

    # Sites are looked up for every heading, and Enum's own hash is written in Python.
    __hash__ = object.__hash__


NOWHERE = Site(0)
ANYWHERE = ~NOWHERE

# How a message names each site.
NOUNS = {
    Site.ETL: "a hand-written ETL item",
    Site.MODEL: "a model (an item with `materialize`)",
    Site.RULE: "a quality rule",
    Site.SCRIPT: "a SCRIPTS item",
    Site.STACKED_QUERY: "a MULTI_QUERIES item",
    Site.EXPORT: "an EXPORTS item",
    Site.MAIL: "a NOTIFY item",
    Site.ACTION: "an ACTIONS item",
    Site.SOURCE: "a SOURCES item",
    Site.TEST: "a TESTS item",
    Site.IMPORT: "a REQUIRES item",
    Site.FIELD: "a QueryDoc's field",
    Site.ETL_SECTION: "an ETL section",
    Site.RULES: "a DATA_QUALITY section",
    Site.SCRIPTS: "a SCRIPTS section",
    Site.STACK: "a MULTI_QUERIES section",
    Site.EXPORTS: "an EXPORTS section",
    Site.MAILS: "a NOTIFY section",
    Site.ACTIONS: "an ACTIONS section",
    Site.SOURCES: "a SOURCES section",
    Site.TESTS: "a TESTS section",
    Site.IMPORTS: "a REQUIRES section",
    Site.QUERYDOC: "a QueryDoc's section",
    Site.LOGS: "a LOGS section",
    Site.VALIDATION: "a validation",
    Site.ASSERTIONS: "`assertions`",
    Site.FRESHNESS: "`freshness`",
    Site.PLACEMENT: "an entry of `mapping`",
    Site.FORMULA: "an entry of `formulas`",
    Site.PARAMS: "`params`",
    Site.COPY_SIDE: "the `source` or `target` of `db_2_db`",
    Site.COLUMN: "an entry of `columns`",
    Site.SOURCE_FILE: "a file in `source`",
    Site.TABLE_NAME: "a table's name in parts",
    Site.BIGQUERY: "`bigquery`",
    Site.SQLX: "a .sqlx file's `config`",
    Site.SETTINGS: "workflow_settings.yaml",
    Site.FRONT_MATTER: "the front matter",
}

# Sites that stand near each other in a document, so that a key easily lands in the wrong one.
_FAMILIES = (
    Site.ETL_SECTION | Site.ETL | Site.MODEL | Site.VALIDATION | Site.ASSERTIONS,
    Site.RULES | Site.RULE,
    Site.SCRIPTS | Site.SCRIPT,
    Site.STACK | Site.STACKED_QUERY,
    Site.EXPORTS | Site.EXPORT | Site.PLACEMENT | Site.FORMULA,
    Site.MAILS | Site.MAIL,
    Site.ACTIONS | Site.ACTION | Site.PARAMS | Site.COPY_SIDE,
    Site.SOURCES | Site.SOURCE | Site.COLUMN | Site.FRESHNESS,
    Site.TESTS | Site.TEST,
    Site.IMPORTS | Site.IMPORT,
    Site.QUERYDOC | Site.FIELD | Site.SOURCE_FILE,
    Site.SQLX | Site.ASSERTIONS | Site.TABLE_NAME,
    Site.SETTINGS | Site.FRONT_MATTER,
)

# These take no free metadata outside `meta`.
CLOSED = (
    Site.SQLX | Site.BIGQUERY | Site.SETTINGS | Site.ASSERTIONS | Site.FRESHNESS | Site.TABLE_NAME
)
# Sections whose items run, and take defaults from them.
JOB_SECTIONS = (
    Site.ETL_SECTION | Site.RULES | Site.SCRIPTS | Site.EXPORTS | Site.MAILS | Site.ACTIONS
)
# Their keys are defaults, which no item need use.
DEFAULTS = JOB_SECTIONS | Site.SOURCES | Site.TESTS | Site.IMPORTS | Site.SETTINGS
SECTIONS = DEFAULTS & ~Site.SETTINGS | Site.STACK | Site.LOGS | Site.QUERYDOC
JOB_ITEMS = Site.ETL | Site.MODEL | Site.RULE | Site.SCRIPT | Site.EXPORT | Site.MAIL | Site.ACTION
ITEMS = JOB_ITEMS | Site.STACKED_QUERY | Site.SOURCE | Site.TEST | Site.IMPORT | Site.FIELD
HEADINGS = SECTIONS | ITEMS


@cache
def family_of(site: Site) -> Site:
    related = site
    for family in _FAMILIES:
        if site & family:
            related |= family
    return related


def with_models(site: Site) -> Site:
    """Until its metadata is read, an ETL item may be a model."""
    return site | Site.MODEL if site is Site.ETL else site


class Key(NamedTuple):
    """A row of the table of keys. Lists of words are written with spaces between them."""

    name: str
    where: Site
    meaning: str
    # Its other spellings.
    also: str = ""
    # Other tools' names for it. They are refused, with this name as the fix.
    foreign: str = ""
    # The site of the mappings in its value.
    holds: Site = NOWHERE
    # The values that it takes, if they are few.
    values: str = ""
    # The key without which it has no effect.
    needs: str = ""
    # Ignoring it can neither change data nor skip a check.
    harmless: bool = False
    # Where the same word is ordinary metadata. Sites of its own family never count.
    free: Site = NOWHERE
    # Its value names something, so `${...}` in it is filled in.
    names: bool = False
    # Another tool's key that we do not have: `meaning` says what to write instead.
    refused: bool = False
    # What an editor takes its value for: `sql` (or a block's name), `column` (of the item's own
    # table), `condition` (on those columns), `table`, `table.column`, `node`, or `self` (the item's
    # own table). In `column: x`, the value is a mapping from columns to `x`.
    refers: str = ""

    @property
    def spellings(self) -> tuple[str, ...]:
        return (self.name, *self.also.split())
