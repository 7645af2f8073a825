"""What FTP, SFTP and S3 share, on top of fsspec's file systems."""

import os
import posixpath
from contextlib import suppress
from fnmatch import fnmatchcase
from glob import has_magic
from pathlib import Path
from typing import Any, Generic, TypeVar
from urllib.parse import urlsplit

from etlx_exec.delivery.endpoint import Endpoint
from etlx_exec.delivery.failures import Refused
from etlx_exec.engine.context import DeliveryContext
from etlx_plan.delivery import Login

Account = TypeVar("Account", bound=Login)


class FileServer(Endpoint):
    # An fsspec file system, once connected.
    fs: Any = None

    def full_path(self, path: str) -> str:
        """The path as the file system wants it."""
        raise NotImplementedError

    def find(self, pattern: str) -> list[str]:
        return self._find(self.full_path(pattern), folders=False)

    def _find(self, pattern: str, *, folders: bool) -> list[str]:
        """Expand a glob. fsspec's own `glob` would treat a failed listing as an empty one."""
        if not has_magic(pattern):
            return [pattern]
        parent, wanted = posixpath.split(pattern)
        if wanted == "**":
            raise Refused("on a server a glob cannot hold `**`; write `*/` for each level")
        return sorted(
            entry["name"]
            for folder in self._find(parent, folders=True)
            for entry in self.fs.ls(folder, detail=True)
            if (entry["type"] == "directory") == folders
            and _matches(posixpath.basename(entry["name"]), wanted)
        )

    def progress(self, *_: object) -> None:
        self.context.stop.check()


def _matches(name: str, wanted: str) -> bool:
    """As in a shell, `*` leaves out hidden files: an upload in progress is one."""
    is_hidden = name.startswith(".") and not wanted.startswith(".")
    return name == wanted or (bool(name) and not is_hidden and fnmatchcase(name, wanted))


class LoginServer(FileServer, Generic[Account]):
    """FTP or SFTP. An upload goes to a hidden name, and is renamed once it is complete."""

    scheme: str
    usual_port: int
    home = "/"

    def __init__(self, account: Account, timeout: float, context: DeliveryContext) -> None:
        super().__init__(timeout, context)
        self.account = account
        self.user, self.password = context.fill(account.user), context.fill(account.password)
        address = urlsplit(f"//{context.fill(account.host)}")
        try:
            self.port = int(context.fill(account.port) or address.port or self.usual_port)
        except ValueError:
            raise Refused("the server's port is not a number") from None
        if not address.hostname:
            raise Refused("the server's name is empty")
        self.host = address.hostname

    def describe(self, path: str) -> str:
        return f"{self.scheme}://{self.host}:{self.port}/{path.lstrip('/')}"

    def full_path(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.home, path))

    def upload(self, file: Path, path: str) -> None:
        target = self.full_path(path)
        folder, name = posixpath.split(target)
        # The server may forbid listing this folder. If it is really missing, the upload will fail.
        with suppress(Exception):
            self.fs.makedirs(folder, exist_ok=True)
        if self.account.in_place:
            self.may_have_accepted = True
            self.send(file, target)
            return
        partial = posixpath.join(folder, f".{name}.{os.urandom(4).hex()}.part")
        try:
            self.send(file, partial)
            self._rename(partial, target)
        except BaseException:
            with suppress(Exception):
                self.remove(partial)
            raise

    def _rename(self, partial: str, target: str) -> None:
        earlier, self.may_have_accepted = self.may_have_accepted, True
        try:
            self.rename(partial, target)
        except PermissionError as error:
            self.may_have_accepted = earlier
            advice = "If the server forbids renaming, add `in_place: true`."
            raise Refused(f"cannot name the upload {target}: {error}\n{advice}") from error

    def send(self, file: Path, path: str) -> None:
        raise NotImplementedError

    def rename(self, old: str, new: str) -> None:
        """Raises PermissionError if the server declines."""
        raise NotImplementedError

    def remove(self, path: str) -> None:
        raise NotImplementedError


def check_size(file: Path, expected: int | None) -> None:
    """Some servers report success after a transfer that was cut short."""
    if expected is not None and file.stat().st_size != expected:
        raise OSError(f"the file has {expected:,} bytes there and {file.stat().st_size:,} here")
