"""The cache's folder: private to its owner, bounded in size, and safe to share and to damage."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from etlxc.cache.versions import installation

MOST_BYTES = 512 * 2**20
# A small file counts as this much, which bounds the number of files too.
_LEAST_FILE_BYTES = 128 * 2**10
_CHECKSUM_BYTES = sha256().digest_size


class Folder:
    """Each file is a checksum of its name and content, and then the content."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # Part of every name, since another compiler may give another result.
        self.installation = installation()

    def read(self, name: str) -> bytes | None:
        path = self._path / name
        try:
            with path.open("rb", buffering=0) as file:
                checksum, content = file.read(_CHECKSUM_BYTES), file.readall()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)  # the least recently used files go first
        return content if checksum == _checksum(name, content) else None

    def write(self, name: str, content: bytes) -> None:
        """Readers see the old file or the new one. A killed writer's draft ages out."""
        if len(content) > MOST_BYTES // 2:
            return
        draft = self._path / f"{name}.{os.urandom(8).hex()}"
        with suppress(OSError):
            try:
                with open(draft, "xb", opener=_for_owner) as file:
                    file.writelines([_checksum(name, content), content])
                draft.replace(self._path / name)
            finally:
                draft.unlink(missing_ok=True)

    def trim(self) -> None:
        files = []
        with suppress(OSError), os.scandir(self._path) as entries:
            for entry in entries:
                with suppress(OSError):  # another compile has removed it
                    status = entry.stat(follow_symlinks=False)
                    files.append((status.st_mtime_ns, status.st_size, entry.name))
        total = 0
        for _, size, name in sorted(files, reverse=True):
            total += max(size, _LEAST_FILE_BYTES)
            if total > MOST_BYTES:
                with suppress(OSError):
                    (self._path / name).unlink()


def open_folder(project: Path) -> Folder | None:
    """The user's cache, unless somebody else could have put a plan in it."""
    home = Path(os.environ.get("XDG_CACHE_HOME", ""))
    try:
        path = (home if home.is_absolute() else Path.home() / ".cache").resolve() / "etlxc"
        # `trim` would delete the files of whatever folder a link leads to.
        if path.is_relative_to(project) or path.is_symlink():
            return None
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = path.stat()
    except (OSError, RuntimeError):  # the latter: there is no home folder
        return None
    # Windows has no such modes, and keeps other users out of a home folder.
    is_private = os.name != "posix" or (status.st_uid, status.st_mode & 0o077) == (os.geteuid(), 0)
    return Folder(path) if is_private else None


def _checksum(name: str, content: bytes) -> bytes:
    checksum = sha256(name.encode())
    checksum.update(content)
    return checksum.digest()


def _for_owner(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
