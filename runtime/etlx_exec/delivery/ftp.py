"""FTP, with TLS where the server has it."""

import ftplib
import socket
import ssl
from contextlib import suppress
from pathlib import Path
from typing import Any

from fsspec.implementations.ftp import FTPFileSystem

from etlx_exec.delivery.failures import Refused
from etlx_exec.delivery.file_servers import LoginServer, check_size
from etlx_exec.delivery.files import CHUNK
from etlx_plan.delivery import Ftp


class _Client(ftplib.FTP_TLS):
    def ntransfercmd(self, cmd: str, rest: Any = None) -> tuple[socket.socket, int | None]:
        """Most servers insist that a data connection resumes the login's TLS session."""
        data, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
        if isinstance(self.sock, ssl.SSLSocket):
            session = self.sock.session
            data = self.context.wrap_socket(data, server_hostname=self.host, session=session)
        return data, size


class _FileSystem(FTPFileSystem):  # type: ignore[misc]
    """Uses our own client, because fsspec's does not verify certificates."""

    def __init__(self, client: ftplib.FTP) -> None:
        self.ftp = client
        super().__init__(client.host)

    def _connect(self) -> None:
        pass

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        """A `?` or a `#` is part of the name."""
        return "/" + path.strip("/")


class FtpServer(LoginServer[Ftp]):
    scheme, usual_port = "ftp", 21

    def connect(self) -> None:
        self._client = client = _Client(context=ssl.create_default_context(), timeout=self.timeout)
        client.connect(self.host, self.port)
        is_secure = self.account.tls != "off" and self._start_tls()
        try:
            client.login(self.user, self.password, secure=False)
        except ftplib.error_perm as error:
            raise Refused(f"{self.describe('')} refused the login: {error}") from error
        if is_secure:
            client.prot_p()
        self.home = client.pwd() or "/"
        self.fs = _FileSystem(client)

    def _start_tls(self) -> bool:
        try:
            self._client.auth()
        except ftplib.error_perm as error:
            if self.account.tls == "offered":
                return False
            raise Refused(f"{self.describe('')} does not offer TLS: {error}") from error
        return True

    def close(self) -> None:
        self._client.close()

    def download(self, path: str, file: Path) -> None:
        path = self.full_path(path)
        with file.open("wb") as target:

            def write(chunk: bytes) -> None:
                self.progress()
                target.write(chunk)

            self._client.retrbinary(f"RETR {path}", write, CHUNK)
        check_size(file, self._size(path))

    def send(self, file: Path, path: str) -> None:
        with file.open("rb") as source:
            self._client.storbinary(f"STOR {path}", source, CHUNK, self.progress)
        check_size(file, self._size(path))

    def rename(self, old: str, new: str) -> None:
        try:
            self._client.rename(old, new)
        except ftplib.error_perm as error:
            raise PermissionError(str(error)) from error

    def remove(self, path: str) -> None:
        self._client.delete(path)

    def _size(self, path: str) -> int | None:
        with suppress(ftplib.error_perm):
            return self._client.size(path)
        return None
