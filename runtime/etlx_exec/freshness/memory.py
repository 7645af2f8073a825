"""What `--stale` keeps between runs, in `.etlx/fresh`. It holds digests, and no value or row."""

import os
import zlib
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from etlx_exec.state.folder import STATE

_FILE = STATE / "fresh"
# A file of another format is ignored. Raise it when a digest or a recipe changes its meaning.
_FORMAT = b"etlx-fresh-1"


class Content(Struct, array_like=True):
    """What a table, a view or some files hold."""

    kind: Literal["table", "view", "file", "absent"]
    # The digest of all of it.
    whole: str
    columns: tuple[str, ...] = ()
    # The digest of each projection that a reader has asked for.
    parts: dict[str, str] = {}
    # The store computes values as the table is read, or as it is written.
    computes_reads: bool = False
    computes_writes: bool = False


ABSENT = Content("absent", "")


class KnownStore(Struct):
    """It holds for as long as the store has this token."""

    token: str
    # By schema and name.
    tables: dict[str, Content] = {}
    # The digest of each macro and type, by name. None until they have been listed.
    macros: dict[str, str] | None = None
    types: dict[str, str] = {}


class Seen(Struct, array_like=True):
    """The digests of an input: of all of it, and of the part that the node uses."""

    whole: str
    part: str


class Record(Struct, array_like=True):
    """A run of a node that succeeded. Inputs and outputs are in the order of the plan's."""

    logic: str
    values: str
    inputs: tuple[Seen, ...]
    definitions: str
    outputs: tuple[str, ...]

    def with_digests(self, real: dict[str, str]) -> "Record":
        """With the real digest in place of each provisional one."""
        inputs = (Seen(real.get(s.whole, s.whole), real.get(s.part, s.part)) for s in self.inputs)
        outputs = (real.get(each, each) for each in self.outputs)
        return replace(self, inputs=tuple(inputs), outputs=tuple(outputs))


class Memory(Struct):
    salt: str = field(default_factory=lambda: os.urandom(16).hex())
    # By node.
    records: dict[str, Record] = {}
    # By node: the logic with which an incremental model last ran.
    incremental: dict[str, str] = {}
    # By store.
    stores: dict[str, KnownStore] = {}
    # By dataset: the digest of each of its files, by the file's stamp.
    files: dict[str, dict[str, str]] = {}


def load() -> Memory:
    """A missing or damaged file is an empty memory."""
    with suppress(OSError, zlib.error, msgspec.DecodeError):
        head, _, body = _FILE.read_bytes().partition(b"\n")
        if head == _FORMAT:
            return msgspec.json.decode(zlib.decompress(body), type=Memory)
    return Memory()


def save(memory: Memory) -> None:
    """If this fails, the old file stays, and all that it says is still true."""
    unnamed = _FILE.with_suffix(".tmp")
    with suppress(OSError):
        # zlib is here for its checksum.
        unnamed.write_bytes(_FORMAT + b"\n" + zlib.compress(msgspec.json.encode(memory), 1))
        unnamed.replace(_FILE)
