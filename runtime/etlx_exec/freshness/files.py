"""Digest the files that a path, a folder or a glob stands for."""

import hashlib
import os
from collections.abc import Callable, Container, Iterator
from pathlib import Path

import duckdb

from etlx_exec.freshness.memory import ABSENT, Content
from etlx_exec.freshness.unprovable import Unprovable
from etlx_exec.state.stamps import digest, stamp_of
from etlx_plan.filling import quote_string
from etlx_plan.urls import is_url


def file_content(
    path: str, known: dict[str, str], databases: Container[str], check_stop: Callable[[], None]
) -> Content:
    """`known` has the digests of files by their stamps, and gains those that were missing."""
    if is_url(path):
        raise Unprovable("is a URL")
    digests = []
    for file in sorted(set(_files(os.path.expanduser(path)))):  # noqa: PTH111
        check_stop()
        # Reading a pipe would empty it, and closing a database's file would drop our lock on it.
        if not Path(file).is_file() or os.path.realpath(file) in databases:
            raise Unprovable("is not a plain file")
        stamp = stamp_of(file)
        # On Windows no time says when a file last changed, if its modification time is set back.
        if stamp.text not in known or os.name == "nt":
            stamp.wait_until_settled()
            with Path(file).open("rb") as stream:
                known[stamp.text] = hashlib.file_digest(stream, "sha256").hexdigest()[:32]
        digests.append((file, stamp.text))
    content = Content("file", digest([(file, known[stamp]) for file, stamp in digests]))
    content.parts = {stamp: known[stamp] for _, stamp in digests}
    return content if digests else ABSENT


def _files(path: str) -> Iterator[str]:
    if Path(path).is_dir():
        for folder, _, names in os.walk(path, followlinks=True):
            yield from (f"{folder}/{name}" for name in names)
    elif Path(path).exists():
        yield path
    if any(sign in path for sign in "*?["):
        # Python's globs differ from DuckDB's in details.
        with duckdb.connect(config={"threads": 1}) as connection:
            found = connection.execute(f"FROM glob({quote_string(path)})").fetchall()
        yield from (file for (file,) in found)
