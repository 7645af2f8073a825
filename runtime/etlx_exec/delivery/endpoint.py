"""A place that files come from or go to."""

import stat
from pathlib import Path

from etlx_exec.delivery.files import copy_stream, matching
from etlx_exec.engine.context import DeliveryContext


class Endpoint:
    def __init__(self, timeout: float, context: DeliveryContext) -> None:
        self.timeout = timeout
        self.context = context
        # True from the moment when the server could have accepted an upload.
        self.may_have_accepted = False

    def describe(self, path: str) -> str:
        return path

    def connect(self) -> None:
        pass

    def close(self) -> None:
        pass

    def find(self, pattern: str) -> list[str]:
        """The files that a glob matches."""
        return [pattern]

    def download(self, path: str, file: Path) -> None:
        """Download a whole file, or raise."""
        raise NotImplementedError

    def upload(self, file: Path, path: str) -> None:
        raise NotImplementedError


class ThisMachine(Endpoint):
    def find(self, pattern: str) -> list[str]:
        return [path.as_posix() for path in matching(pattern)]

    def download(self, path: str, file: Path) -> None:
        original = Path(path).expanduser()
        with original.open("rb") as source, file.open("wb") as target:
            copy_stream(source, target, self.context)
        # Give the copy the original's permissions, so that it is not more widely readable.
        file.chmod(original.stat().st_mode & 0o777 | stat.S_IWUSR)
