"""One item being declared: its keys and scope, and the parts that all kinds share."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple, get_args

from msgspec import Struct

from etlx_plan.plan import Maintenance
from etlx_plan.text import DateHole, ScratchHole, TmpHole
from etlxc.diagnostics import Problem, Report, SourceFile, codes, did_you_mean
from etlxc.diagnostics.redaction import redact, redact_values
from etlxc.ir.code import Code
from etlxc.ir.document import Document, Heading
from etlxc.ir.jobs import Job, Script, StepSpec
from etlxc.ir.mentions import Mention
from etlxc.ir.querydoc import QueryDoc
from etlxc.ir.scope import Library, Scope
from etlxc.ir.statements import Statement
from etlxc.ir.targets import Connection, Target
from etlxc.javascript.host import Host
from etlxc.load.project import Project
from etlxc.passes.declare.connections import declare_connection
from etlxc.passes.declare.key_table import DIALECTS, STEPS
from etlxc.passes.declare.keys import Entry, Keys
from etlxc.passes.declare.settings import Settings
from etlxc.passes.declare.sites import Site
from etlxc.passes.declare.sql_values import read_source
from etlxc.sql import holes
from etlxc.sql.placeholders import Style, resolve_text


class OtherPasses(NamedTuple):
    """What declaring needs from other passes. `compiler.py` hands it in."""

    # For a document that REQUIRES imports.
    parse: Callable[[SourceFile], Document]
    # For a connection that is written as an ATTACH statement.
    resolve_script: Callable[[Script, Report], tuple[Statement, ...]]


class Workspace(Struct):
    """What every section of a compile can reach."""

    project: Project
    library: Library
    javascript: Host
    report: Report
    passes: OtherPasses
    settings: Settings
    # Set by a template that reads the documents.
    needs_conf: bool = False
    # A digest of the settings and the JavaScript that every item sees.
    stamp: bytes = b""


class Section(Struct, frozen=True):
    heading: Heading
    keys: Keys
    # The active ones.
    headings: list[Heading]
    workspace: Workspace
    item_site: Site

    def as_item(self) -> "Item":
        """For a kind whose section is itself the node."""
        return Item(self, self.heading)


class Item:
    def __init__(self, section: Section, heading: Heading) -> None:
        self.section = section
        self.heading = heading
        self.workspace = section.workspace
        self.report = section.workspace.report
        self.keys = section.keys
        if heading is not section.heading:
            self.keys = Keys.of(heading, section.item_site, self.workspace.javascript)
        # The file placeholder. A kind that has its own sets it before it reads any SQL.
        self.file: str | None = None
        # Likewise set for a managed model.
        self.target: Target | None = None
        # The tables that `ref()` can name through it.
        self.offers: list[Target] = []

    @cached_property
    def table(self) -> str:
        """The table placeholder, with holes marked."""
        named = self.keys.mention("table") or self.keys.mention("name")
        return resolve_text(named, Style.TEXT, {}) if named else self.heading.title

    @property
    def default_file(self) -> str:
        name = re.sub(r"[^\w.-]+", "_", holes.display(self.table))
        return f"{holes.mark(ScratchHole())}/{name}_{holes.mark(DateHole('YYYYMMDD'))}.csv"

    @cached_property
    def scope(self) -> Scope:
        file = self.file or self.text("file", "path", style=Style.PATH) or self.default_file
        return Scope(
            self.heading.title,
            self.heading.span.file.path,
            self.workspace.library,
            self._code(),
            (self.heading.blocks, self.section.heading.blocks),
            {"table": self.table, "tmp": holes.mark(TmpHole()), "file": file},
            self.keys.own_keys,
            self.dialect,
            self.workspace.settings.project,
        )

    @cached_property
    def dialect(self) -> str:
        settings = self.workspace.settings
        nearest_first = (self.keys, self.section.keys, settings.keys)
        declared = [keys.choice("dialect", DIALECTS) for keys in nearest_first]
        is_bigquery = settings.is_dataform and settings.reaches(self.keys.site)
        if is_bigquery and not any(keys.values.get("connection") for keys in nearest_first):
            declared.append("bigquery")
        return next(filter(None, declared), "")

    def _code(self) -> Code:
        host, heading, section = self.workspace.javascript, self.heading, self.section.heading
        blocks = heading.code if heading is section else section.code + heading.code
        if blocks:
            host.read_includes()
        if not (blocks or self.target or host.may_run_anywhere):
            return Code(host)
        target = self.target or Target(self.table, heading.span, connection=self._main_connection())
        is_on = bool(blocks or self.target) or self.keys.site in (Site.RULE, Site.EXPORT)
        return Code(host, blocks, target, is_on=is_on, dialect=self.dialect)

    def _main_connection(self) -> Connection | None:
        names = (f"{step}_conn" for step in reversed(STEPS))
        own = next((name for name in names if self.keys.values.get(name)), "")
        # A step that uses a bad connection reports it.
        with suppress(Problem):
            return self.connection(own) if own else self.connection()
        return None

    def resolve(self, mention: Mention, style: Style) -> str:
        """Text that is not SQL, with its placeholders replaced and its holes marked."""
        placeholders = {"table": self.table, "tmp": holes.mark(TmpHole())}
        if self.file:
            placeholders["file"] = self.file
        return resolve_text(mention, style, placeholders, self.report)

    def text(self, *names: str, style: Style = Style.TEXT, keys: Keys | None = None) -> str:
        mention = (keys or self.keys).mention(*names)
        return self.resolve(mention, style) if mention else ""

    def inherited(self, name: str) -> Mention | None:
        """The item's value of a key, else its section's, else the project's."""
        own = self.keys.mention(name) or self.section.keys.mention(name)
        return own or self.workspace.settings.default(name, self.keys.site)

    def connection(self, *names: str) -> Connection | None:
        """From the first of these keys that is set, else the item's or section's `connection`."""
        general = self.inherited("connection")
        return self.connection_of(self.keys.mention(*names) or general)

    def connection_of(self, mention: Mention | None) -> Connection | None:
        if mention is None:
            return None
        if not (attach := re.match(r"(?i)\s*(ATTACH\s*)?'|\s*(ATTACH)\s", mention.text)):
            return declare_connection(self.resolve(mention, Style.ADDRESS), mention)
        sql = mention if attach.lastindex else mention._replace(text=f"ATTACH {mention.text}")
        workspace = self.workspace
        scope = Scope(self.heading.title, "", workspace.library, Code(workspace.javascript), ())
        statements = workspace.passes.resolve_script(Script((sql,), scope, mention), self.report)
        return Connection("; ".join(statement.sql.text for statement in statements), mention)

    def script(self, *names: str, keys: Keys | None = None) -> Script | None:
        """The value of a key that takes SQL."""
        entries = (keys or self.keys).entries(*names)
        return self.script_of(entries) if entries else None

    def script_of(self, entries: Sequence[Entry]) -> Script | None:
        sources = []
        for entry in entries:
            if not isinstance(entry.value, str):
                raise entry.wrong("SQL or a block's name", "if the SQL holds `: `, quote it")
            if entry.value.strip():
                with self.report:
                    mention = Mention(entry.value, entry.place)
                    sources.append(read_source(mention, self.scope, self.workspace.project))
        is_blank = not any(entry.value.strip() for entry in entries)
        return None if is_blank else Script(tuple(sources), self.scope, entries[0].place)

    def required_script(self, *names: str) -> Script:
        if script := self.script(*names):
            return script
        raise self.keys.missing(names[0])

    def maintenance(self) -> dict[Maintenance, Script]:
        scripts = {chore: self.script(f"{chore}_sql") for chore in get_args(Maintenance)}
        return {chore: script for chore, script in scripts.items() if script}

    def query_doc(self) -> QueryDoc | None:
        if (name := self.keys.mention("_query_doc")) is None:
            return None
        library = self.workspace.library
        found = library.find(name.text, self.heading.span.file.path, name)
        if found is None and name.text in library.unavailable:
            return None
        if not isinstance(found, QueryDoc):
            advice = did_you_mean(name.text, library.names())
            raise Problem(codes.UNKNOWN_BLOCK, name, "no QueryDoc has this name", advice)
        return found

    def job(self, kind: str, steps: Sequence[StepSpec], **particulars: Any) -> Job:
        """Call it last: the keys that are still unread are the author's own metadata."""
        keys, section = self.keys, self.section.keys
        is_item = self.heading is not self.section.heading
        timeout = self._inherited_number("timeout")
        job = Job(
            id=self.heading.id,
            kind=kind,
            place=self.heading.span,
            section=self.section.heading.title,
            item=self.heading.title if is_item else "",
            steps=tuple(steps),
            description=redact(keys.prose("description")),
            owner=keys.prose("owner") or section.prose("owner"),
            tags=tuple(dict.fromkeys(_tags(section) + _tags(keys))),
            date=_date(self.inherited("date_ref")),
            retries=int(self._inherited_number("retries", whole=True) or 0),
            timeout=float(timeout) if timeout else None,
            depends_on=keys.mentions("depends_on")
            + (section.mentions("depends_on") if is_item else ()),
            reads_previous=keys.mentions("reads_previous"),
            **particulars,
        )
        keys.allow("table", "connection")
        own = keys.free_metadata()
        if not own:
            return job
        return replace(job, metadata={key: redact_values(own[key], key) for key in own})

    def _inherited_number(self, name: str, *, whole: bool = False) -> float | None:
        own, general = (keys.number(name, whole=whole) for keys in (self.keys, self.section.keys))
        return general if own is None else own


def _tags(keys: Keys) -> list[str]:
    return [tag.strip() for tag in keys.prose("tags").split(",") if tag.strip()]


def _date(mention: Mention | None) -> str:
    try:
        return date.fromisoformat(mention.text).isoformat() if mention else ""
    except ValueError:
        assert mention
        raise Problem(codes.BAD_VALUE, mention, "`date_ref` takes a date as YYYY-MM-DD") from None
