"""The data folder: the paths in it, its lock and its token."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from etlx_console.errors import Refused
from etlx_console.locks import try_lock
from etlx_console.registry.pipelines import Pipeline

_SHORTEST_TOKEN = 32


class DataFolder:
    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()
        self.registry = self.root / "registry.db"
        self.runs = self.root / "runs"
        self._token = self.root / "token"

    @contextmanager
    def exclusive_use(self) -> Iterator[None]:
        """Lock the folder, because two consoles would each start every scheduled run."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.root / "console.lock").open("a+") as lock:
            if not try_lock(lock):
                lock.seek(0)
                raise Refused(f"another console (process {lock.read()}) is using {self.root}")
            lock.truncate(0)
            lock.write(str(os.getpid()))
            lock.flush()
            self.runs.mkdir(mode=0o700, exist_ok=True)
            self.registry.touch(mode=0o600)
            yield

    def token(self, *, renew: bool = False) -> str:
        if renew or not self._token.exists():
            draft = self._token.with_suffix(".new")
            draft.touch(mode=0o600)
            draft.write_text(secrets.token_urlsafe(32) + "\n")
            draft.replace(self._token)
        token = self._token.read_text(errors="replace").strip()
        if len(token) < _SHORTEST_TOKEN or not token.isascii():
            raise Refused(f"{self._token} holds no usable token; make one with --new-token")
        return token

    def working_folder(self, pipeline: Pipeline) -> Path:
        """The folder that a pipeline's relative paths start from."""
        return Path(pipeline.folder or self.root / "pipelines" / str(pipeline.id))
