"""How a step changes a table or a file, which decides what it takes to do the step again."""

from collections.abc import Iterable, Mapping
from typing import Literal, get_args

# From the one that depends least on the old content to the one that depends most.
Change = Literal[
    "builds",  # the old content is gone: CREATE OR REPLACE, DROP, COPY TO
    "refills",  # the old rows are gone, and the columns stay: DELETE everything, then INSERT
    "merges",  # old content may stay, but a second time adds nothing: a keyed incremental model
    "updates",  # a second time may change it further: UPDATE, ALTER, a rebuild from itself
    "appends",  # a second time adds the rows again
]
WHOLE = ("builds", "refills")
# In place of a store's id: SQL that may attach whatever it likes.
ANY_STORE = "*"
# Before a sequence's name, in place of a dataset's id.
SEQUENCE = "sequence:"
# Likewise, before the name of a macro or a type.
DEFINITION = "definition:"


def least_certain(*changes: Change) -> Change:
    """What can be said when any one of these may happen."""
    return max(changes, key=get_args(Change).index)


def followed_by(first: Change | None, second: Change) -> Change:
    """Two changes in a row, as one.

    >>> followed_by("refills", "appends"), followed_by("merges", "appends")
    ('refills', 'appends')
    """
    if first is None or second == "builds":
        return second
    if first in WHOLE:
        return first
    return second if second in WHOLE else least_certain(first, second)


def in_a_row(changes: Iterable[Mapping[str, Change]]) -> dict[str, Change]:
    """What several steps do to each dataset, taken together."""
    writes: dict[str, Change] = {}
    for dataset, change in (pair for each in changes for pair in each.items()):
        writes[dataset] = followed_by(writes.get(dataset), change)
    return writes
