"""Keep the rows that failed a node's checks until it next runs, for `etlxc query --failures`."""

import os
import time
from pathlib import Path

import msgspec

from etlx_exec.executor import FailingRows
from etlx_exec.state.folder import STATE
from etlx_exec.state.stamps import digest

FAILURES = STATE / "failures"
FAILURE_DAYS = 30


class Failures(msgspec.Struct, frozen=True, kw_only=True):
    """The content of one node's file."""

    format: int = 1
    node: str
    run_id: str
    checks: list[FailingRows]


def save(folder: Path, failures: Failures) -> None:
    """They are the user's data, so only the owner may read them."""
    folder.mkdir(mode=0o700, exist_ok=True)
    file = _file(folder, failures.node)
    draft = file.with_suffix(".draft")
    with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
        stream.write(msgspec.json.encode(failures))
    draft.replace(file)


def forget(folder: Path, node: str) -> None:
    _file(folder, node).unlink(missing_ok=True)


def load_all(folder: Path) -> list[Failures]:
    files = sorted(folder.glob("*.json"))
    return [msgspec.json.decode(file.read_bytes(), type=Failures) for file in files]


def prune(folder: Path) -> None:
    for file in folder.glob("*"):
        if time.time() - file.stat().st_mtime > FAILURE_DAYS * 86400:
            file.unlink()


def _file(folder: Path, node: str) -> Path:
    return folder / f"{digest(node)}.json"
