"""NOTIFY: mail about the run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from etlx_plan import delivery
from etlx_plan.delivery import MailServer, SendMail
from etlx_plan.plan import Work
from etlx_plan.text import EnvHole, Text
from etlxc.diagnostics import Problem, codes
from etlxc.ir.jobs import Action, FileUse, Job, Lowering, Script
from etlxc.passes.declare.item import Item, Section
from etlxc.passes.declare.keys import Keys
from etlxc.passes.declare.kinds import each_job
from etlxc.passes.declare.kinds.delivery import settings
from etlxc.passes.declare.kinds.delivery.templates import Template, declare_template
from etlxc.passes.declare.paths import under
from etlxc.sql import holes
from etlxc.sql.placeholders import Style

_OUTCOMES = ("success", "failure", "always")


@dataclass(frozen=True)
class Mail(Action):
    # Its body is filled in when the queries are lowered.
    operation: SendMail
    body: Template
    attachments: list[FileUse]
    repeatable = False

    def scripts(self) -> Sequence[Script]:
        return list(self.body.queries.values())

    def files(self) -> Sequence[FileUse]:
        return self.attachments

    def lower(self, sql: Lowering) -> Work:
        return Work(operations=(replace(self.operation, body=self.body.lower(sql, html=True)),))


def declare(section: Section) -> list[object]:
    return each_job(section, _job)


def _job(item: Item) -> Job:
    to, cc, bcc = (_addresses(item, key) for key in ("to", "cc", "bcc"))
    if not (to or cc or bcc):
        raise item.keys.missing("to")
    folder = item.text("path", style=Style.PATH, keys=_holder(item, "path"))
    attachments = [
        FileUse(under(folder, item.resolve(mention, Style.PATH)), False, mention)
        for mention in item.keys.mentions("attachments")
    ]
    operation = SendMail(
        server=_server(item),
        sender=_setting(item, "smtp_from") or (EnvHole("SMTP_FROM"),),
        to=to,
        cc=cc,
        bcc=bcc,
        subject=holes.to_text(item.text("subject", style=Style.SUBJECT)),
        body=delivery.Template(()),
        attachments=tuple(holes.to_text(use.path) for use in attachments),
        timeout=settings.timeout(item),
    )
    body = declare_template(item, "body") if item.keys.entry("body") else Template("", {}, {})
    step = settings.delivery_step(item, Mail(operation, body, attachments))
    when = _holder(item, "when").choice("when", _OUTCOMES)
    return item.job("notify", [step], waits=True, when=when, loads=False, notifies=True)


def _addresses(item: Item, key: str) -> tuple[Text, ...]:
    entries = []
    for mention in item.keys.mentions(key):
        marked = item.resolve(mention, Style.TEXT).strip()
        if marked and not (holes.has_holes(marked) or re.search(r"\S@\S", marked)):
            advice = "write `name@example.com`, or `@ENV.NAME`"
            raise Problem(codes.BAD_VALUE, mention, "this is not a mail address", advice)
        entries.append(holes.to_text(marked))
    return tuple(filter(None, entries))


def _server(item: Item) -> MailServer:
    security = _holder(item, "smtp_tls")
    is_implicit = security.text("smtp_tls").lower() == "implicit"
    return MailServer(
        host=_setting(item, "smtp_host") or (EnvHole("SMTP_HOST"),),
        port=settings.port(item, _holder(item, "smtp_port"), "smtp_port"),
        user=_setting(item, "smtp_username"),
        password=settings.secret(item, item.inherited("smtp_password"), is_password=True),
        tls="implicit" if is_implicit else settings.tls(security, "smtp_tls"),
    )


def _setting(item: Item, name: str) -> Text:
    return settings.setting(item, _holder(item, name), name)


def _holder(item: Item, name: str) -> Keys:
    """The item's keys if they have this one, else the section's."""
    return item.keys if item.keys.entry(name) else item.section.keys
