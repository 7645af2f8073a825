"""Serve a console on loopback, and work its pages as a person would."""

import threading
from contextlib import contextmanager

import pytest


@contextmanager
def served(app):
    """Gives the port."""
    from etlx_console.server import listen, web_server

    server = web_server(app, listen("127.0.0.1", 0))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server.effective_port
    finally:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: server.asyncore.close_all(server._map))
        thread.join()


@pytest.fixture
def address(site):
    with served(site.app) as port:
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def tab(page, site, address):
    """Signed in. The test fails if a page asks any other address for anything."""
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{address}/?token={site.token}")
    yield page
    assert [url for url in asked if not url.startswith((f"{address}/", "data:"))] == []


def ready(control):
    """Once it is there, and its page's scripts have run."""
    control.wait_for()
    control.page.wait_for_load_state()
    return control


def field(tab, label):
    return ready(tab.get_by_label(label, exact=True))


def press(tab, name):
    ready(tab.get_by_role("button", name=name, exact=True)).click()


def follow(tab, name):
    tab.get_by_role("link", name=name, exact=True).click()


def row(tab, node):
    return tab.locator(f'[data-item="{node}"]')
