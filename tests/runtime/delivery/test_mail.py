import email
import email.policy
from contextlib import ExitStack

import pytest

from etlx_exec.errors import UsageError
from runtime.delivery.loopback import HOST, PASSWORD, USER, cutting, silent_server, smtp_server
from runtime.delivery.parts import exports, failed, outcome, succeeded
from support import etl, item, section

pytestmark = pytest.mark.extra


@pytest.fixture
def start(monkeypatch):
    with ExitStack() as stack:

        def start(**options):
            server = stack.enter_context(smtp_server(**options))
            monkeypatch.setenv("SMTP_HOST", HOST)
            monkeypatch.setenv("SMTP_PORT", str(server.port))
            monkeypatch.setenv("SMTP_FROM", "Pipeline <etl@a.test>")
            return server

        yield start


@pytest.fixture
def smtp(start):
    return start()


@pytest.fixture
def login(monkeypatch):
    monkeypatch.setenv("SMTP_USERNAME", USER)
    monkeypatch.setenv("SMTP_PASSWORD", PASSWORD)


def notify(section_keys=None, **keys):
    mail = item("m", **{"to": "ann@a.test"} | keys)
    return section("MAIL", mail, runs_as="NOTIFY", **(section_keys or {}))


def send(project, **keys):
    return outcome(project, notify(**keys), retry_pause=0, date="2024-05-15")


def only_mail(server):
    [envelope] = server.mails
    return email.message_from_bytes(envelope.content, policy=email.policy.default)


def test_a_mail(project, smtp, monkeypatch):
    monkeypatch.setenv("TEAM", "cy@a.test; di@bücher.test,")
    project.write("out/é 20240515.csv", b"1,2\r\n\xff"), project.write("out/b.csv.gz", "")
    text = notify(
        {"path": "out"},
        to=['"Lee; Ann, Jr" <ann@a.test>', "Zoë <zoe@a.test>"],
        cc="@ENV.TEAM",
        bcc="hidden@a.test",
        subject="Sales YYYY-MM-DD ✓",
        body="<table>{{range .q.data}}{{.n}}{{end}} {{.title}} {{.run.status}} {{.run.date}}",
        data_sql=["q"],
        data={"title": "for {YYYY}"},
        attachments=["é YYYYMMDD.csv", "*.gz"],
        blocks={"q": "SELECT 42 AS n"},
    )
    succeeded(outcome(project, text, date="2024-05-15"))
    mail, envelope = only_mail(smtp), smtp.mails[0]
    names = ["ann@a.test", "zoe@a.test", "cy@a.test", "di@xn--bcher-kva.test", "hidden@a.test"]
    assert (envelope.mail_from, envelope.rcpt_tos) == ("etl@a.test", names)
    assert [each.display_name for each in mail["To"].addresses] == ["Lee; Ann, Jr", "Zoë"]
    assert (len(mail["Cc"].addresses), mail["Subject"]) == (2, "Sales 2024-05-15 ✓")
    assert b"hidden" not in envelope.content
    assert mail.get_body(["html"]).get_content() == "<table>42 for 2024 ok 2024-05-15"
    attached = {p.get_filename(): p.get_payload(decode=True) for p in mail.iter_attachments()}
    assert attached == {"é 20240515.csv": b"1,2\r\n\xff", "b.csv.gz": b""}


@pytest.mark.parametrize(
    "text", ["a\r\nBcc: eve@a.test", "=?utf-8?q?a=0D=0ABcc:_eve@a.test?=", "<b>{{.x}}" + "é" * 999]
)
def test_text_stays_text(project, smtp, monkeypatch, text):
    monkeypatch.setenv("TEXT", text)
    keys = {"data_sql": "q", "blocks": {"q": "SELECT '@ENV.TEXT' AS v"}}
    body = "@ENV.TEXT|{{(index .q.data 0).v}}"
    succeeded(send(project, subject="@ENV.TEXT", body=body, **keys))
    mail = only_mail(smtp)
    assert (mail["Subject"], mail["Bcc"]) == (" ".join(text.split()), None)
    escaped = text.replace("<", "&lt;").replace(">", "&gt;")
    assert mail.get_content() == f"{escaped}|{escaped}"


@pytest.mark.parametrize(
    "value", ["a@a.test\r\nBcc: eve@a.test", "nobody", "a@a.test b@a.test", ""]
)
def test_what_is_no_address_is_refused(project, smtp, monkeypatch, value):
    monkeypatch.setenv("TO", value)
    assert "mail" in failed(send(project, to="@ENV.TO"))
    assert smtp.mails == []


def test_settings_may_be_keys(project, start, authority, monkeypatch):
    server = start(tls_context=authority.context())
    authority.trust()
    for name in ("SMTP_HOST", "SMTP_PORT", "SMTP_FROM"):
        monkeypatch.delenv(name)
    with pytest.raises(UsageError, match=r"(?s)SMTP_FROM is not.*SMTP_HOST is not.*SMTP_PASSWORD"):
        send(project, smtp_username=USER)
    keys = {"smtp_from": "me@a.test", "smtp_username": USER, "smtp_password": "plain-secret"}
    succeeded(outcome(project, notify({"smtp_host": HOST, "smtp_port": server.port}, **keys)))
    assert (server.logins, server.mails[0].mail_from) == (["plain-secret"], "me@a.test")
    assert project.codes() == ["W107"]


@pytest.mark.parametrize(("option", "mode"), [("tls_context", None), ("ssl_context", "implicit")])
def test_a_password_goes_only_over_verified_tls(project, start, authority, login, option, mode):
    server = start(**{option: authority.context()})
    assert "not trusted" in failed(send(project, smtp_tls=mode))
    assert server.logins == []
    authority.trust()
    succeeded(send(project, smtp_tls=mode))
    assert server.logins == [PASSWORD]


def test_with_no_tls_there_is_no_login(project, smtp, login, monkeypatch):
    assert "no password is sent" in failed(send(project))
    monkeypatch.delenv("SMTP_USERNAME"), monkeypatch.delenv("SMTP_PASSWORD")
    assert "does not offer TLS" in failed(send(project, smtp_tls=True))
    assert smtp.logins + smtp.mails == []


def test_tls_can_be_left_off_for_a_relay(project, start, authority):
    start(tls_context=authority.context())
    succeeded(send(project, smtp_tls=False))


def test_a_wrong_password(project, start, authority, login, monkeypatch):
    server = start(tls_context=authority.context())
    authority.trust()
    monkeypatch.setenv("SMTP_PASSWORD", "made-up-wröng")
    assert "refused the login: 535" in failed(send(project, retries=2))
    assert (server.logins, server.mails) == (["made-up-wröng"], [])


@pytest.mark.parametrize(
    ("reply", "cause", "attempts"),
    [(None, "may have been accepted", 1), ("451 later", "451 later", 3), ("554 no", "554 no", 1)],
)
def test_only_a_mail_that_was_not_taken_is_sent_again(project, smtp, reply, cause, attempts):
    smtp.reply = reply
    assert cause in failed(send(project, retries=2))
    assert len(smtp.mails) == attempts


def test_a_server_that_is_silent_or_hangs_up(project, smtp):
    with silent_server() as port:
        assert "timed out" in failed(send(project, smtp_port=port, timeout=0.2))
    with cutting(smtp.port, 60) as port:
        assert "may have" not in failed(send(project, smtp_port=port))


def test_a_refused_address_does_not_keep_the_mail_from_the_others(project, smtp):
    assert "550 no such user" in failed(send(project, to="gone@a.test"))
    assert "was sent, but" in failed(send(project, cc="gone@a.test", retries=2))
    assert [mail.rcpt_tos for mail in smtp.mails] == [["ann@a.test"]]


def test_a_missing_attachment_or_a_failed_query_sends_nothing(project, smtp):
    assert "there is no file none.csv" in failed(send(project, attachments="none.csv"))
    with (project.root / "large").open("wb") as large:
        large.truncate(101 * 2**20)
    assert "limit of 100 MiB" in failed(send(project, attachments="large"))
    assert "boom" in failed(send(project, body="x", data_sql="SELECT error('boom')"))
    assert smtp.mails == []


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ({}, "ok"),
        ({"when": "failure"}, "ok"),
        ({"when": "success"}, "skipped"),
        ({"condition": "SELECT false"}, "skipped"),
        ({"attachments": "a.csv"}, "blocked"),
        ({"attachments": "a.csv", "when": "always"}, "ok"),
    ],
)
def test_after_a_failure(project, smtp, keys, status):
    project.write("a.csv", "yesterday's")
    text = exports(item("e", export_sql="COPY (SELECT error('no')) TO '<fname>'", path="a.csv"))
    text += notify(body='{{.run.status}}: {{join ", " .run.failed}}', **keys)
    assert outcome(project, text).status == status
    if status == "ok":
        assert only_mail(smtp).get_body().get_content() == "failed: OUT.e"
    else:
        assert smtp.mails == []


def test_mail_waits_and_is_never_repeatable(project):
    plan = project.compile(
        etl(a="CREATE TABLE a AS SELECT 1") + notify().replace("NOTIFY", "NOTIFICATION")
    )
    mail = plan.nodes[1]
    assert (mail.kind, mail.edges[0].reason, mail.steps[0].repeatable) == ("notify", "waits", False)
    assert plan.variables == ("SMTP_FROM", "SMTP_HOST")


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"to": None}, "E102"),
        ({"to": "ann"}, "E101"),
        ({"body": "mail_body"}, "E201"),
        ({"body": "{{if .x}}"}, "E701"),
        ({"atachments": "a"}, "E120"),
    ],
)
def test_faults_in_a_mail(project, keys, code):
    assert project.codes(notify(**keys)) == [code]
