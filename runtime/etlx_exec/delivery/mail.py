"""Send a mail over SMTP."""

import base64
import os
import smtplib
import socket
import ssl
from contextlib import closing, suppress

from etlx_exec.delivery.failures import Refused, network_failure
from etlx_exec.delivery.message import Mail, compose_mail
from etlx_exec.engine.context import DeliveryContext
from etlx_exec.errors import StepError
from etlx_plan.delivery import SendMail

_USUAL_PORT, _IMPLICIT_TLS_PORT = "587", 465


def send_mail(operation: SendMail, context: DeliveryContext) -> None:
    mail = compose_mail(operation, context)
    sending = _Sending(operation, context)
    try:
        with closing(sending.connect()) as client:
            sending.secure(client)
            sending.log_in(client)
            sending.send(client, mail)
    except smtplib.SMTPResponseException as error:
        raise _declined(error.smtp_code, error.smtp_error) from error
    except OSError as error:
        doing = f"send mail through {sending.host}:{sending.port}"
        raise network_failure(doing, error, in_doubt=sending.may_have_arrived) from error


class _Sending:
    def __init__(self, operation: SendMail, context: DeliveryContext) -> None:
        server = operation.server
        self._context, self._timeout, self._tls = context, operation.timeout, server.tls
        self._user = context.fill(server.user) or os.environ.get("SMTP_USERNAME", "")
        self._password = context.fill(server.password) or os.environ.get("SMTP_PASSWORD", "")
        self.host = context.fill(server.host)
        port = context.fill(server.port) or os.environ.get("SMTP_PORT") or _USUAL_PORT
        if not (self.host and port.isdecimal()):
            raise Refused("SMTP_HOST must be a server's name, and SMTP_PORT a number")
        self.port = int(port)
        self.may_have_arrived = False
        if self._password:
            context.hide(self._password)
            # Also mask the encoded forms, which a server could echo in an error.
            for sent in (self._password, self._plain_login()):
                context.hide(base64.b64encode(sent.encode()).decode())

    def connect(self) -> smtplib.SMTP:
        # Given no name for this machine, smtplib asks DNS for one, with no time limit.
        address = (self.host, self.port, socket.gethostname())
        if self._tls == "implicit" or (self.port == _IMPLICIT_TLS_PORT and self._tls != "off"):
            trust = ssl.create_default_context()
            return smtplib.SMTP_SSL(*address, timeout=self._timeout, context=trust)
        return smtplib.SMTP(*address, timeout=self._timeout)

    def secure(self, client: smtplib.SMTP) -> None:
        client.ehlo_or_helo_if_needed()
        if isinstance(client, smtplib.SMTP_SSL):
            return
        if self._tls != "off" and client.has_extn("starttls"):
            client.starttls(context=ssl.create_default_context())
            client.ehlo_or_helo_if_needed()
        elif self._password:
            raise Refused("the connection to the mail server has no TLS, so no password is sent")
        elif self._tls == "required":
            raise Refused("the mail server does not offer TLS")

    def log_in(self, client: smtplib.SMTP) -> None:
        if self._plain_login().isascii():
            if self._password:
                client.login(self._user, self._password)
            return
        # smtplib can only send ASCII.
        login = base64.b64encode(self._plain_login().encode()).decode()
        _expect(235, *client.docmd("AUTH", f"PLAIN {login}"))

    def send(self, client: smtplib.SMTP, mail: Mail) -> None:
        """If some addresses are refused, the others still get the mail, and the step fails."""
        _expect(250, *client.mail(mail.sender))
        answers = {address: client.rcpt(address) for address in mail.recipients}
        refused = {address: reply for address, reply in answers.items() if reply[0] >= 300}
        if len(refused) == len(answers):
            raise _declined(*answers[mail.recipients[0]])
        self._context.stop.check()
        self.may_have_arrived = True
        _expect(250, *client.data(mail.content))
        with suppress(OSError):
            client.quit()
        if refused:
            listed = ", ".join(f"{address} ({_reply(*why)})" for address, why in refused.items())
            raise Refused(f"the mail was sent, but the server refused {listed}")

    def _plain_login(self) -> str:
        return f"\0{self._user}\0{self._password}"


def _expect(wanted: int, code: int, text: bytes) -> None:
    if code != wanted:
        raise smtplib.SMTPResponseException(code, text)


def _declined(code: int, text: bytes | str) -> StepError:
    """A 4xx code is temporary, so it may be retried."""
    what = "the login" if code in (534, 535) else "the mail"
    kind = StepError if code in range(400, 500) else Refused
    return kind(f"the mail server refused {what}: {_reply(code, text)}")


def _reply(code: int, text: bytes | str) -> str:
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"
