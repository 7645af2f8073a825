"""SFTP, to a server whose key is known."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import paramiko
from fsspec.implementations.sftp import SFTPFileSystem

from etlx_exec.delivery.failures import Refused
from etlx_exec.delivery.file_servers import LoginServer, check_size
from etlx_exec.delivery.files import copy_stream
from etlx_exec.delivery.host_keys import known_keys
from etlx_plan.delivery import Sftp

# paramiko logs each failure with a traceback, and then raises it.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class _FileSystem(SFTPFileSystem):  # type: ignore[misc]
    """Uses our own client, because fsspec's ignores known hosts and can wait forever."""

    cachable = False

    def __init__(self, client: paramiko.SFTPClient) -> None:
        self.ftp = client
        super().__init__("")

    def _connect(self) -> None:
        pass

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        """A `?` or a `#` is part of the name."""
        return path


class _OnlyFingerprint(paramiko.MissingHostKeyPolicy):
    """For a server that has no key on record."""

    def __init__(self, fingerprint: str) -> None:
        self._fingerprint = fingerprint

    def missing_host_key(self, client: object, hostname: str, key: paramiko.PKey) -> None:
        if key.fingerprint != self._fingerprint:
            raise Refused(
                f"{hostname} shows the key {key.fingerprint}, which is not known\n"
                "Ask the server's owner whether it is right; then give it as `host_key`."
            )


class SftpServer(LoginServer[Sftp]):
    scheme, usual_port = "sftp", 22

    def connect(self) -> None:
        self._ssh = paramiko.SSHClient()
        self._trust(self.context.fill(self.account.host_key).strip())
        with self._time_limit():
            self._log_in(self.context.fill(self.account.private_key))
            self._client = self._ssh.open_sftp()
        self._client.sock.settimeout(self.timeout)
        self.home = self._client.normalize(".")
        self.fs = _FileSystem(self._client)

    @contextmanager
    def _time_limit(self) -> Iterator[None]:
        """Time out the whole login: paramiko's timeouts do not cover opening SFTP."""
        deadline = time.monotonic() + self.timeout
        watchdog = threading.Timer(self.timeout, self._ssh.close)
        watchdog.start()
        try:
            yield
        except Exception as error:
            if time.monotonic() >= deadline:
                raise TimeoutError from error
            raise
        finally:
            watchdog.cancel()

    def _trust(self, given: str) -> None:
        self._ssh.set_missing_host_key_policy(_OnlyFingerprint(given))
        name = self.host if self.port == self.usual_port else f"[{self.host}]:{self.port}"
        for key in known_keys(name, given):
            self._ssh.get_host_keys().add(name, key.get_name(), key)

    def _log_in(self, private_key: str) -> None:
        uses_own_keys = not (self.password or private_key)
        try:
            self._ssh.connect(
                self.host,
                self.port,
                self.user or None,
                self.password or None,
                key_filename=str(Path(private_key).expanduser()) if private_key else None,
                passphrase=self.context.fill(self.account.passphrase) or None,
                allow_agent=uses_own_keys,
                look_for_keys=uses_own_keys,
                timeout=self.timeout,
                banner_timeout=self.timeout,
                auth_timeout=self.timeout,
            )
        except paramiko.BadHostKeyException as error:
            message = f"{self.describe('')} shows the key {error.key.fingerprint}"
            raise Refused(f"{message}, and {error.expected_key.fingerprint} is expected") from error
        except paramiko.AuthenticationException as error:
            if "transport shut down" in str(error):
                raise EOFError from error
            raise Refused(f"{self.describe('')} refused the login: {error}") from error

    def close(self) -> None:
        self._ssh.close()

    def download(self, path: str, file: Path) -> None:
        path = self.full_path(path)
        size = self._client.stat(path).st_size
        with self._client.open(path) as source, file.open("wb") as target:
            _read_ahead(source, size)
            copy_stream(source, target, self.context)
        check_size(file, size)

    def send(self, file: Path, path: str) -> None:
        # An upload in place may be collected at once, before its size can be confirmed.
        self._client.put(str(file), path, self.progress, confirm=not self.account.in_place)

    def rename(self, old: str, new: str) -> None:
        try:
            self._client.posix_rename(old, new)
        except OSError:
            self._rename_plainly(old, new)

    def _rename_plainly(self, old: str, new: str) -> None:
        """Without OpenSSH's extension a rename cannot overwrite, so move the old file first."""
        aside = f"{old}.old" if self.fs.isfile(new) else None
        if aside:
            self._client.rename(new, aside)
        try:
            self._client.rename(old, new)
        except OSError:
            if aside:
                self._client.rename(aside, new)
            raise
        if aside:
            self._client.remove(aside)

    def remove(self, path: str) -> None:
        self._client.remove(path)


def _read_ahead(source: Any, size: int | None) -> None:
    """Prefetch a file. If the connection drops, the read fails, so silence paramiko's thread."""
    ask = source._prefetch_thread

    def ask_quietly(*arguments: object) -> None:
        with suppress(OSError, EOFError, paramiko.SSHException):
            ask(*arguments)

    source._prefetch_thread = ask_quietly
    source.prefetch(size)
