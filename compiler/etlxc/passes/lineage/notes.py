"""What authors say about datasets and their columns."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from etlxc.ir import querydoc
from etlxc.ir.effects import Read
from etlxc.sql.names import fold_case
from etlxc.sql.relations import Relation


class ColumnNote(Struct, frozen=True, array_like=True):
    description: str = ""
    type: str = ""
    owner: str = ""
    formula: str = ""
    declared: tuple[str, ...] = ()
    # Where the names in `declared` are looked up first: relations, and how the SQL spells them.
    reads: tuple[tuple[Relation, str], ...] = ()


class DatasetNote(Struct, array_like=True):
    description: str = ""
    owner: str = ""
    columns: dict[str, ColumnNote] = {}

    def describe(self, description: str, owner: str) -> None:
        self.description = description or self.description
        self.owner = owner or self.owner

    def add_field(self, name: str, field: querydoc.Field, reads: Sequence[Read]) -> None:
        declared = tuple([mention.text for mention in field.derived_from])
        spelt = tuple([(read.relation, read.spelling) for read in reads]) if declared else ()
        self.columns[fold_case(name)] = ColumnNote(
            field.description, field.type, field.owner, field.formula, declared, spelt
        )


Notes = defaultdict[str, DatasetNote]
