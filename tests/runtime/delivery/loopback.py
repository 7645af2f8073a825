"""SMTP and HTTP servers and plain sockets on loopback, which can be told to misbehave."""

import http.server
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest

from servers import free_port

HOST, USER, PASSWORD = "127.0.0.1", "ann", "made-up pa$SWORD é"


def in_background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


@contextmanager
def listening(serve):
    """Gives a port, and calls `serve` with each connection in a thread of its own."""
    connections = []

    def accept():
        with suppress(OSError):
            while True:
                connections.append(listener.accept()[0])
                in_background(serve, connections[-1])

    with socket.create_server((HOST, 0)) as listener:
        in_background(accept)
        yield listener.getsockname()[1]
        for each in (listener, *connections):
            hang_up(each)


def hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()


def silent_server():
    return listening(lambda connection: None)


def cutting(port, after):
    """A relay that hangs up once so many bytes have gone one way."""

    def pump(source, target):
        left = after
        with suppress(OSError):
            while left and (data := source.recv(min(left, 2**16))):
                target.sendall(data)
                left -= len(data)
        hang_up(source), hang_up(target)

    def relay(client):
        server = socket.create_connection((HOST, port))
        in_background(pump, client, server)
        pump(server, client)

    return listening(relay)


class Authority:
    """Issues the servers' certificates. Nothing trusts it until `trust` is called."""

    def __init__(self, folder, monkeypatch):
        self._ca = pytest.importorskip("trustme").CA()
        self._file, self._monkeypatch = str(folder / "ca.pem"), monkeypatch
        self._ca.cert_pem.write_to_path(self._file)

    def trust(self):
        self._monkeypatch.setenv("SSL_CERT_FILE", self._file)

    def context(self, name=HOST):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._ca.issue_cert(name).configure_cert(context)
        return context


@contextmanager
def http_server(tls=None):
    """`answers` maps a path to bytes, or to a status and headers. `requests` is what came."""
    state = SimpleNamespace(answers={}, requests=[])

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            state.requests.append(self)
            answer = state.answers.get(self.path.partition("?")[0], (404, {}))
            if answer is None:
                return
            if isinstance(answer, bytes):
                answer = (200, {"Content-Length": len(answer)}, answer)
            status, headers, *body = answer
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"".join(body))

        do_GET = do_POST = do_PUT = answer

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer((HOST, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        in_background(server.serve_forever, 0.01)
        state.port = server.server_port
        state.url = f"{'https' if tls else 'http'}://{HOST}:{state.port}"
        yield state
        server.shutdown()


@contextmanager
def smtp_server(**options):
    """`reply` is the answer to a mail; `None` hangs up in its place."""
    controller = pytest.importorskip("aiosmtpd.controller")
    from aiosmtpd.smtp import AuthResult

    state = SimpleNamespace(port=free_port(), mails=[], logins=[], reply="250 OK")

    class Handler:
        async def handle_RCPT(self, server, session, envelope, address, options):
            if address.startswith("gone@"):
                return "550 no such user"
            envelope.rcpt_tos.append(address)
            return "250 OK"

        async def handle_DATA(self, server, session, envelope):
            state.mails.append(envelope)
            if state.reply is None:
                server.transport.abort()
            return state.reply or ""

    def authenticate(server, session, envelope, mechanism, login):
        state.logins.append(login.password.decode())
        return AuthResult(success=state.logins[-1] in (PASSWORD, "plain-secret"), handled=False)

    server = controller.Controller(
        Handler(), HOST, state.port, server_hostname="mail.test", ready_timeout=60,
        authenticator=authenticate, auth_require_tls=False, **options,
    )  # fmt: skip
    server.start()
    yield state
    server.stop()
