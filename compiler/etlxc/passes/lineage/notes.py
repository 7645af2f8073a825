"""What authors say about datasets and their columns."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from etlxc.ir import querydoc
from etlxc.ir.effects import Read
from etlxc.sql.names import fold_case


class ColumnNote(Struct, frozen=True):
    description: str = ""
    type: str = ""
    owner: str = ""
    formula: str = ""
    declared: tuple[str, ...] = ()
    # Where the names in `declared` are looked up first.
    reads: Sequence[Read] = ()


class DatasetNote:
    def __init__(self) -> None:
        self.description = ""
        self.owner = ""
        self.columns: dict[str, ColumnNote] = {}

    def describe(self, description: str, owner: str) -> None:
        self.description = description or self.description
        self.owner = owner or self.owner

    def add_field(self, name: str, field: querydoc.Field, reads: Sequence[Read]) -> None:
        declared = tuple([mention.text for mention in field.derived_from])
        self.columns[fold_case(name)] = ColumnNote(
            field.description, field.type, field.owner, field.formula, declared, reads
        )


Notes = defaultdict[str, DatasetNote]
