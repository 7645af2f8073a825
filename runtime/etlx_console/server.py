"""Serve a console over HTTP until it is told to stop."""

import logging
import signal
import socket
from contextlib import ExitStack, suppress
from copy import copy
from pathlib import Path

import click
from flask import Flask
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import BaseWSGIServer, create_server
from werkzeug import Request

from etlx_console.console import open_console
from etlx_console.errors import Refused
from etlx_console.folder import DataFolder
from etlx_console.uploads import LARGEST_UPLOAD
from etlx_console.web.app import LARGEST_REQUEST, create_app
from etlx_console.web.guard import Access, public_url

# Enough for a form whose sign-in has run out to get the sign-in page, and kept in memory.
_LARGEST_ANONYMOUS = 2**18


def serve(
    *, port: int, data: Path, host: str, url: str | None, max_runs: int, new_token: bool
) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        address = public_url(url, host, listener.getsockname()[1])
        try:
            console = stack.enter_context(open_console(DataFolder(data), max_runs=max_runs))
            access = Access(console.folder.token(renew=new_token), address)
        except OSError as error:
            raise Refused(f"cannot use {error.filename or data}: {error.strerror}") from error
        server = web_server(create_app(console, access), listener)
        with suppress(KeyboardInterrupt), console.at_work():
            click.echo(f"The console keeps its data in {console.folder.root}. Open:", err=True)
            click.echo(access.link)
            server.run()
        if going := [run for run in console.registry.runs.active() if run.status == "running"]:
            listed = ", ".join(f"run {run.id} (process {run.process})" for run in going)
            click.echo(f"Still going: {listed}. The next start picks them up.", err=True)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise Refused(f"cannot listen on {host}, port {port}: {cause}") from error


def web_server(app: Flask, listener: socket.socket) -> BaseWSGIServer:
    """waitress reads a whole body before the application sees it, so its headers set the limit."""

    class Parser(HTTPRequestParser):
        path: str

        def parse_header(self, header_plus: bytes) -> None:
            super().parse_header(header_plus)
            sent = Request({f"HTTP_{name}": value for name, value in self.headers.items()})
            self.adj = copy(self.adj)
            self.adj.max_request_body_size = _largest_body(app, sent, self.path)

    class Channel(HTTPChannel):
        parser_class = Parser

    server = create_server(app, sockets=[listener], threads=8)
    assert isinstance(server, BaseWSGIServer)
    server.channel_class = Channel
    return server


def _largest_body(app: Flask, sent: Request, path: str) -> int:
    if not app.extensions["access"].is_signed_in(sent):
        return _LARGEST_ANONYMOUS
    # The margin lets the application explain a limit that is only just passed.
    return LARGEST_REQUEST + (LARGEST_UPLOAD if path.endswith("/upload") else LARGEST_REQUEST)
