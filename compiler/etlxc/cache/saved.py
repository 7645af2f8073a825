"""The files that hold the records of a pipeline's last compile.

One has all records, and is seldom written. The other has those that are new since. Any record is
right wherever it is found, so the two need not come from the same compile.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from etlxc.cache.folder import Folder
from etlxc.cache.results import digest_of

if TYPE_CHECKING:
    from etlxc.cache.records import Records

_CHANGES = "-changes"


class SavedRecords:
    def __init__(self, folder: Folder, root: Path, target: str) -> None:
        self._folder = folder
        self._name = digest_of([folder.installation, str(root), target])

    def read(self) -> list[bytes | None]:
        """The arguments of `Records`."""
        return [self._folder.read(self._name), self._folder.read(self._name + _CHANGES)]

    def write(self, everything: bytes, changes: bytes) -> None:
        if everything:
            self._folder.write(self._name, everything)
        self._folder.write(self._name + _CHANGES, changes)
        self._folder.trim()


def to_save(records: "Records") -> tuple[bytes, bytes]:
    """The arguments of `write`."""
    changes = records.changes()
    return (b"", changes) if changes else (records.to_bytes(), b"")
