"""Serve a console over HTTP until it is told to stop."""

import logging
import signal
import socket
from contextlib import ExitStack, suppress
from pathlib import Path

import click
from flask import Flask
from waitress.server import BaseWSGIServer, create_server

from etlx_console.console import open_console
from etlx_console.errors import Refused
from etlx_console.folder import DataFolder
from etlx_console.uploads import LARGEST_UPLOAD
from etlx_console.web.app import LARGEST_REQUEST, create_app
from etlx_console.web.guard import Access, public_url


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
    # waitress reads a whole body before we check the token, so limit the size here too.
    server = create_server(
        app, sockets=[listener], threads=8, max_request_body_size=LARGEST_UPLOAD + LARGEST_REQUEST
    )
    assert isinstance(server, BaseWSGIServer)
    return server
