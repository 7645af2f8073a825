"""The console as a new user meets it, in a real browser."""

import select
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest

from browser import chromium, expect, page  # noqa: F401
from console_browser import address, field, follow, press, row, served, tab  # noqa: F401
from support import ROOT, etl

# ruff: noqa: F811
pytestmark = pytest.mark.extra


@pytest.fixture(autouse=True)
def at_work(site):
    with site.console.at_work():
        yield


def test_from_pasting_the_taxi_example_to_a_scheduled_run(tab, site):
    taxi = (ROOT / "fixtures/taxi/pipeline.md").read_text()
    mistaken = taxi.replace("load_sql: list_methods", "load_sql: list_method")
    line = mistaken.splitlines().index("load_sql: list_method") + 1
    assert site.token not in tab.url

    follow(tab, "Add a pipeline")
    field(tab, "Name").fill("Taxi tips")
    field(tab, "Markdown").fill(mistaken)
    press(tab, "Save")
    expect(tab.locator(".diagnostic.error")).to_contain_text("did you mean list_methods?")
    expect(tab.locator(".painted .error")).to_have_attribute("data-number", str(line))
    press(tab, f"Line {line}")
    tab.keyboard.type("list_methods")  # the diagnostic has selected the wrong word
    expect(tab.locator(".painted .error")).to_have_count(0)
    press(tab, "Save")

    field(tab, "Run date").fill("2024-05-15")
    press(tab, "Run SAMPLE.month")
    expect(row(tab, "SAMPLE.month")).to_contain_text("succeeded")
    expect(tab.locator('[data-node="SAMPLE.month"]')).to_have_class("node ok")
    expect(row(tab, "LOAD.trips")).to_contain_text("not run")
    expect(tab.get_by_role("button", name="Next step")).to_have_text("Next step: trips")

    press(tab, "Run all")
    expect(row(tab, "LOAD.trips")).to_contain_text("3,000 rows")
    expect(tab.locator(".activity")).to_contain_text("warned #2")

    press(tab, "Run LOAD.trips")
    press(tab, "Run it anyway")
    expect(row(tab, "LOAD.trips")).to_contain_text("failed")
    tab.locator('[data-node="LOAD.trips"]').click()
    validations = tab.get_by_role("region", name="Validations")
    expect(validations).to_contain_text("2024-05 is already in the warehouse.")
    expect(validations).to_contain_text("FROM trips WHERE month = '2024-05'")

    follow(tab, "Jobs")
    follow(tab, "Add a job")
    field(tab, "Schedule").fill("30 6 2 * *")
    field(tab, "Time zone").fill("America/New_York")
    expect(tab.locator("#coming")).to_contain_text("Sun 2 Jun 2024, 06:30 EDT")
    press(tab, "Save the job")
    expect(tab.locator("#job-1")).to_contain_text("None yet")
    follow(tab, "Runs")
    expect(tab.locator("tbody tr")).to_have_count(3)
    site.clock.set("2024-06-02 10:30")
    for words in ("scheduled", "2024-06-01", "warned"):
        expect(tab.locator("#run-4")).to_contain_text(words)


def test_dropping_asks_first_and_a_refusal_is_shown_in_place(tab, site, project):
    id = site.add(project, etl(a="CREATE TABLE a AS SELECT 1 AS x"), in_folder=True)
    project.run()
    follow(tab, "p")
    field(tab, "Run date").press("Enter")
    field(tab, "More for S.a").click()
    press(tab, "Drop…")
    expect(tab.locator("main")).to_contain_text("DROP TABLE")
    assert all(run.from_terminal for run in site.registry.runs.newest(9))
    press(tab, "Drop 1 item")
    expect(tab.locator(".facts")).to_contain_text("succeeded")
    assert project.query("SHOW TABLES") == []

    follow(tab, "Settings")
    field(tab, "Type its name to confirm").fill("q")
    press(tab, "Delete")
    expect(tab.get_by_role("alert")).to_contain_text("type its name exactly")
    assert site.registry.pipelines.get(id)


def test_the_second_of_two_editors_sees_the_first_and_keeps_their_text(tab, site, project):
    first, theirs, mine = (etl(a=f"CREATE TABLE a AS SELECT {n} AS x") for n in (1, 2, 3))
    id = site.add(project, "\n" + first)
    follow(tab, "p")
    follow(tab, "Edit")
    expect(tab.get_by_label("Markdown")).to_have_value("\n" + first)
    site.post(f"/pipelines/{id}/edit", source=theirs, base=1)
    field(tab, "Markdown").fill(mine)
    press(tab, "Save")
    expect(tab.locator("#findings .added")).to_contain_text("SELECT 2")
    expect(tab.get_by_label("Markdown")).to_have_value(mine)
    press(tab, "Save mine as version 3")
    expect(tab.get_by_role("region", name="Changes to the plan")).to_contain_text("S.a")
    assert [site.registry.pipelines.source(id, n) for n in (2, 3)] == [theirs, mine]


def test_a_page_on_another_port_cannot_use_the_cookie(page, site, address, project):
    site.add(project, etl(a="SELECT 1"))
    form = f'<form method="post" action="{address}/pipelines/1/delete">'
    project.write("index.html", form + '<button name="name" value="p">Go</button></form>')
    page.goto(address)
    expect(page.get_by_role("heading")).to_have_text("Sign in")
    field(page, "Token").fill(site.token)
    press(page, "Sign in")
    expect(page.get_by_role("heading")).to_have_text("Pipelines")

    handler = partial(SimpleHTTPRequestHandler, directory=project.root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    press(page, "Go")
    expect(page.locator("main")).to_contain_text("Requests from other sites are refused.")
    assert site.registry.pipelines.names() == {1: "p"}


class _Relay(BaseRequestHandler):
    """Ends TLS, and passes the bytes on as they are."""

    def handle(self):
        with (
            suppress(OSError),
            self.server.tls.wrap_socket(self.request, server_side=True) as outer,
            socket.create_connection(("127.0.0.1", self.server.console_port)) as inner,
        ):
            while True:
                for source in select.select([outer, inner], [], [])[0]:
                    if not (data := source.recv(65536)):
                        return
                    (inner if source is outer else outer).sendall(data)


@contextmanager
def tls_proxy(folder):
    pem = folder / "proxy.pem"
    key = ["-newkey", "rsa:2048", "-nodes", "-keyout", pem, "-out", pem]
    command = ["openssl", "req", "-x509", "-subj", "/CN=etl.localhost", *key]
    subprocess.run(command, check=True, capture_output=True)
    with ThreadingTCPServer(("127.0.0.1", 0), _Relay) as proxy:
        proxy.daemon_threads = True
        proxy.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        proxy.tls.load_cert_chain(pem)
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        yield proxy
        proxy.shutdown()


def test_signing_in_and_out_behind_a_tls_proxy(chromium, site, project, tmp_path):
    from etlx_console.web.app import create_app
    from etlx_console.web.guard import Access

    site.add(project, etl(a="CREATE TABLE a AS SELECT 1 AS x"))
    with tls_proxy(tmp_path) as proxy, chromium.new_context(ignore_https_errors=True) as context:
        # Chromium itself takes every name under `localhost` for loopback.
        url = f"https://etl.localhost:{proxy.server_address[1]}"
        link = f"{url}/pipelines/1/item?node=S.a&date=2024-05-15"
        with served(create_app(site.console, Access(site.token, url))) as proxy.console_port:
            tab = context.new_page()
            tab.goto(link)
            for token in ("wrong", site.token):
                with tab.expect_navigation():
                    field(tab, "Token").fill(token)
                    press(tab, "Sign in")
            expect(tab).to_have_url(link)
            assert [(each["secure"], each["httpOnly"]) for each in context.cookies()] == [
                (True, True)
            ]
            press(tab, "Run S.a")
            expect(tab.get_by_role("region", name="Result")).to_contain_text("succeeded")
            press(tab, "Sign out")
            expect(tab.get_by_role("heading", name="Sign in")).to_be_visible()
            assert context.cookies() == []
