"""Put a mail together. Names and subjects are encoded, never parsed, so they stay text."""

import mimetypes
import re
from collections.abc import Iterable
from email import encoders, utils
from email.header import Header
from email.message import Message
from email.mime.base import MIMEBase
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from pathlib import Path
from typing import NamedTuple

from etlx_exec.delivery.failures import Refused
from etlx_exec.delivery.files import fill_pattern, matching
from etlx_exec.delivery.templates import fill_template
from etlx_exec.engine.context import DeliveryContext
from etlx_plan.delivery import SendMail
from etlx_plan.text import Text, display

MAX_ATTACHED_BYTES = 100 * 2**20
_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+", re.ASCII)
# Printable ASCII that no reader will take for an encoded word, and that can be folded.
_PLAIN = re.compile(r"(?!.*=\?|.*\S{70})[ -~]*")
_SEMICOLON_OUTSIDE_QUOTES = re.compile(r';(?=(?:[^"]*"[^"]*")*[^"]*$)')


class Mailbox(NamedTuple):
    name: str
    address: str


class Mail(NamedTuple):
    sender: str
    recipients: list[str]
    content: bytes


def compose_mail(operation: SendMail, context: DeliveryContext) -> Mail:
    senders, to, cc, bcc = (
        _mailboxes(texts, context)
        for texts in ([operation.sender], operation.to, operation.cc, operation.bcc)
    )
    if len(senders) != 1:
        raise Refused(f"the sender, {display(operation.sender)}, must be one address")
    if not (recipients := list(dict.fromkeys(each.address for each in to + cc + bcc))):
        raise Refused("the mail has no recipient")
    message = _content(operation, context)
    for header, mailboxes in (("From", senders), ("To", to), ("Cc", cc)):
        if mailboxes:
            message[header] = ", ".join(map(_spelt, mailboxes))
    subject = " ".join(context.fill(operation.subject).split())
    message["Subject"] = Header(subject, _charset(subject), header_name="Subject")  # type: ignore[assignment]
    message["Date"] = utils.formatdate(localtime=True)
    message["Message-ID"] = utils.make_msgid(domain=senders[0].address.rpartition("@")[2])
    message["Auto-Submitted"] = "auto-generated"
    content = message.as_bytes(policy=message.policy.clone(linesep="\r\n"))
    return Mail(senders[0].address, recipients, content)


def _content(operation: SendMail, context: DeliveryContext) -> Message:
    patterns = [fill_pattern(text, context) for text in operation.attachments]
    files = [file for pattern in patterns for file in matching(pattern)]
    if sum(file.stat().st_size for file in files) > MAX_ATTACHED_BYTES:
        raise Refused(f"the attachments are over the limit of {MAX_ATTACHED_BYTES // 2**20} MiB")
    body = MIMEText(fill_template(operation.body, context, run=_run(context)), "html", "utf-8")
    if not files:
        return body
    context.release_stores()
    return MIMEMultipart(_subparts=[body, *map(_attachment, dict.fromkeys(files))])


def _run(context: DeliveryContext) -> dict[str, object]:
    return {
        "id": context.facts.run_id,
        "date": context.facts.date.date(),
        "status": "failed" if context.failed else "ok",
        "failed": context.failed,
    }


def _attachment(file: Path) -> Message:
    kind, compression = mimetypes.guess_type(file.name)
    if kind is None or compression or kind.startswith(("message/", "multipart/")):
        kind = "application/octet-stream"
    part = MIMEBase(*kind.split("/"))
    part.set_payload(file.read_bytes())
    encoders.encode_base64(part)
    name = file.name if _PLAIN.fullmatch(file.name) else ("utf-8", "", file.name)
    part.add_header("Content-Disposition", "attachment", filename=name)
    return part


def _mailboxes(texts: Iterable[Text], context: DeliveryContext) -> list[Mailbox]:
    mailboxes = []
    for text in texts:
        filled = _SEMICOLON_OUTSIDE_QUOTES.sub(",", context.fill(text)).strip(", \n")
        found = utils.getaddresses([filled]) if filled else []
        listed = [Mailbox(name, _with_ascii_domain(address)) for name, address in found]
        if not filled.isprintable() or not all(_ADDRESS.fullmatch(box.address) for box in listed):
            raise Refused(f"{display(text)} is not a mail address, or a list of them")
        mailboxes += listed
    return mailboxes


def _with_ascii_domain(address: str) -> str:
    user, at, domain = address.rpartition("@")
    return address if domain.isascii() else user + at + domain.encode("idna").decode()


def _spelt(mailbox: Mailbox) -> str:
    if _PLAIN.fullmatch(mailbox.name):
        return utils.formataddr(mailbox)
    return f"{Header(mailbox.name, 'utf-8').encode(maxlinelen=0)} <{mailbox.address}>"


def _charset(text: str) -> str:
    return "us-ascii" if _PLAIN.fullmatch(text) else "utf-8"
