"""FTP and SFTP servers on loopback, which can be told to misbehave."""

import os
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from runtime.delivery.loopback import HOST, PASSWORD, USER, hang_up, in_background, listening


@contextmanager
def ftp_server(root):
    """The user's home is `root`/home. With `cut`, a data connection ends after so many bytes."""
    state = SimpleNamespace(cut=None, may_rename=True, logins=[])
    handlers = pytest.importorskip("pyftpdlib.handlers")
    from pyftpdlib.authorizers import DummyAuthorizer
    from pyftpdlib.ioloop import IOLoop
    from pyftpdlib.servers import FTPServer

    class Data(handlers.DTPHandler):
        def send(self, data):
            return 0 if self.is_cut() else super().send(data)

        def handle_read_event(self):
            return None if self.is_cut() else super().handle_read_event()

        def is_cut(self):
            if state.cut and self.get_transmitted_bytes() > state.cut:
                self.close()
                self.cmd_channel.close()
                return True
            return False

    class Handler(handlers.FTPHandler):
        authorizer, dtp_handler = DummyAuthorizer(), Data
        auth_failed_timeout, use_sendfile = 0.001, False

        def ftp_PASS(self, line):
            state.logins.append(line)
            super().ftp_PASS(line)

        def on_login(self, user):
            self.fs.cwd = "/home"

        def ftp_RNFR(self, path):
            return super().ftp_RNFR(path) if state.may_rename else self.respond("550 Denied.")

    (root / "home").mkdir(parents=True)
    Handler.authorizer.add_user(USER, PASSWORD, str(root), perm="elradfmw")
    server, stopping = FTPServer((HOST, 0), Handler, ioloop=IOLoop()), threading.Event()

    def serve():
        while not stopping.is_set():
            server.ioloop.loop(0.01, blocking=False)
        server.close_all()

    state.port = server.address[1]
    thread = in_background(serve)
    yield state
    stopping.set()
    thread.join()


@contextmanager
def ftps_server(tls):
    """Just enough FTP to send `secret`, and only in the TLS session that logged in."""
    state = SimpleNamespace(commands=[])
    replies = {"USER": "331 more", "PWD": '257 "/"', "SIZE": "213 6"}

    def send_file(data):
        with data, tls.wrap_socket(data.accept()[0], server_side=True) as stream:
            stream.sendall(b"secret" if stream.session_reused else b"")
            stream.unwrap()

    def serve(control):
        with suppress(OSError):
            control.sendall(b"220 ready\r\n")
            while words := control.recv(1024).decode().split():
                state.commands.append(verb := words[0])
                reply = replies.get(verb, "200 done")
                if verb == "USER" and not isinstance(control, ssl.SSLSocket):
                    reply = "530 TLS first"
                elif verb == "PASV":
                    data = socket.create_server((HOST, 0))
                    reply = "227 (127,0,0,1,{},{})".format(*divmod(data.getsockname()[1], 256))
                elif verb == "RETR":
                    control.sendall(b"150 sending\r\n")
                    send_file(data)
                control.sendall(f"{reply}\r\n".encode())
                if verb == "AUTH":
                    control = tls.wrap_socket(control, server_side=True)

    with listening(serve) as state.port:
        yield state


@contextmanager
def sftp_server(root):
    """As `ftp_server`. `key` is the server's, and `client_key` one that it lets in."""
    paramiko = pytest.importorskip("paramiko")
    state = SimpleNamespace(cut=None, may_rename=True, has_posix_rename=True, logins=[])
    state.key, state.client_key = paramiko.ECDSAKey.generate(), paramiko.ECDSAKey.generate()

    class Gate(paramiko.ServerInterface):
        def check_auth_password(self, user, password):
            state.logins.append(password)
            return 0 if (user, password) == (USER, PASSWORD) else paramiko.AUTH_FAILED

        def check_auth_publickey(self, user, key):
            return 0 if key == state.client_key else paramiko.AUTH_FAILED

        def check_channel_request(self, kind, number):
            return paramiko.OPEN_SUCCEEDED

    def serve(connection):
        files = _files(paramiko, root, state, connection)
        transport = paramiko.Transport(connection)
        transport.add_server_key(state.key)
        transport.set_subsystem_handler("sftp", paramiko.SFTPServer, files)
        with suppress(paramiko.SSHException, EOFError, OSError):
            transport.start_server(server=Gate())

    (root / "home").mkdir(parents=True)
    with listening(serve) as state.port:
        yield state


def _files(paramiko, root, state, connection):
    def reporting(method):
        def reported(self, path, *arguments):
            try:
                result = method(self, root / path.lstrip("/"), *arguments)
            except OSError as error:
                return paramiko.SFTPServer.convert_errno(error.errno)
            return paramiko.SFTP_OK if result is None else result

        return reported

    class Handle(paramiko.SFTPHandle):
        def read(self, offset, length):
            self.cut_at(offset)
            return super().read(offset, length)

        def write(self, offset, data):
            self.cut_at(offset)
            return super().write(offset, data)

        def cut_at(self, offset):
            if state.cut and offset > state.cut:
                hang_up(connection)

    class Files(paramiko.SFTPServerInterface):
        def canonicalize(self, path):
            return os.path.normpath(Path("/home", path))

        @reporting
        def list_folder(self, path):
            return [paramiko.SFTPAttributes.from_stat(p.stat(), p.name) for p in path.iterdir()]

        @reporting
        def stat(self, path):
            return paramiko.SFTPAttributes.from_stat(path.stat())

        @reporting
        def open(self, path, flags, attributes):
            handle = Handle(flags)
            handle.readfile = handle.writefile = path.open("wb" if flags else "rb", buffering=0)
            return handle

        @reporting
        def remove(self, path):
            path.unlink()

        @reporting
        def mkdir(self, path, attributes):
            path.mkdir()

        @reporting
        def rename(self, old, new):
            if not state.may_rename:
                return paramiko.SFTP_PERMISSION_DENIED
            (root / new.lstrip("/")).hardlink_to(old)
            return old.unlink()

        @reporting
        def posix_rename(self, old, new):
            if not (state.may_rename and state.has_posix_rename):
                return paramiko.SFTP_OP_UNSUPPORTED
            old.replace(root / new.lstrip("/"))
            return None

    return Files
