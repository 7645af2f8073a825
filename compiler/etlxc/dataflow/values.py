"""The lineage of one value: the stored columns that it is computed from, and how."""

from collections.abc import Iterable, Mapping
from typing import Final

from msgspec import Struct

from etlx_plan.datasets import InfluenceKind, InputKind
from etlxc.sql.names import fold_case

# A dataset's id and a column's key.
Source = tuple[str, str]
# What cannot be known is an input too, so that no step can lose it. Its dataset is UNKNOWN, and in
# place of a column it has the reason, or POSSIBLE and a source that the value may depend on.
UNKNOWN: Final = ""
POSSIBLE: Final = "\0"
# The value may depend on any column at all.
ANYTHING: Final = (UNKNOWN, POSSIBLE)
# Starts a stand-in for a name that only DuckDB can tell.
NAMELESS: Final = "\0"

Inputs = dict[Source, int]
Influences = set[tuple[Source, InfluenceKind]]

# In this order, a use inside another use has the greater of the two kinds.
IDENTITY, TRANSFORMATION, AGGREGATION, WINDOW, CONDITIONAL = range(5)
KINDS: Final[tuple[InputKind, ...]] = (
    "identity",
    "transformation",
    "aggregation",
    "window",
    "conditional",
)


class Value(Struct, frozen=True):
    inputs: Mapping[Source, int]
    # The members of a struct that the statement itself builds.
    members: "Mapping[str, Field] | None" = None
    # It is certain to be a list, so UNNEST makes one column of it.
    is_list: bool = False


class Field(Struct, frozen=True):
    """A column or a struct's member. The name is empty if only DuckDB can tell it."""

    name: str
    value: Value


CONSTANT: Final = Value({})
LIST: Final = Value({}, is_list=True)


def unknown(reason: str, candidates: Iterable[Value] | None = None) -> Value:
    """A value whose inputs are not known. It depends on no listed column but the candidates'."""
    sources = [ANYTHING] if candidates is None else [s for c in candidates for s in c.inputs]
    possible = (s if s[0] == UNKNOWN else (UNKNOWN, f"{POSSIBLE}{s}") for s in sources)
    return Value(dict.fromkeys([(UNKNOWN, reason), *possible], TRANSFORMATION))


def reasons(sources: Iterable[Source]) -> list[str]:
    """Why these inputs or influences are not complete."""
    return [text for dataset, text in sources if dataset == UNKNOWN and text[0] != POSSIBLE]


def is_unknown(value: Value) -> bool:
    return bool(value.inputs) and min(value.inputs)[0] == UNKNOWN


def absorb(inputs: Inputs, value: Value, use: int) -> None:
    """Add a value's inputs to `inputs`, as seen through a use of that kind."""
    for source, own in value.inputs.items():
        kind = own if own > use else use
        earlier = inputs.get(source, kind)
        inputs[source] = kind if earlier == kind else _both(earlier, kind)


def _both(one: int, other: int) -> int:
    """The one kind of a column that is used in two ways. A part in the value counts first."""
    low, high = sorted((one, other))
    if high >= WINDOW > low:
        return max(low, TRANSFORMATION)
    return high


def combine(values: Iterable[Value], use: int) -> Value:
    inputs: Inputs = {}
    for value in values:
        absorb(inputs, value, use)
    return Value(inputs)


def either(values: list[Value]) -> Value:
    """A value that is one of these, row by row."""
    first = values[0]
    if len(values) == 1 or all(value is first for value in values):
        return first
    inputs = combine(values, IDENTITY).inputs
    structs = [value.members for value in values if value.members]
    if len(structs) < len(values) or any(other.keys() != structs[0].keys() for other in structs):
        return Value(inputs, is_list=any(value.is_list for value in values))
    members = {
        key: Field(member.name, either([struct[key].value for struct in structs]))
        for key, member in structs[0].items()
    }
    return Value(inputs, members)


def member(struct: Value, name: str) -> Value:
    known = struct.members and struct.members.get(fold_case(name))
    return known.value if known else combine([struct], TRANSFORMATION)


def struct_of(members: Mapping[str, Field]) -> Value:
    inputs = combine((field.value for field in members.values()), TRANSFORMATION).inputs
    return Value(inputs, members)


def influence(influences: Influences, values: Iterable[Value], kind: InfluenceKind) -> None:
    influences.update((source, kind) for value in values for source in value.inputs)
