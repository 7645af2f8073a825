"""What an assertion is about. The plan and a run's events both say it, for catalogs."""

from typing import Literal

from etlx_plan.record import Record

AssertionKind = Literal[
    "unique", "not_null", "accepted_values", "relationships", "row_condition", "freshness", "query"
]
FAILED = "assertion failed: "


class Subject(Record, frozen=True):
    kind: AssertionKind
    # The id of the dataset that is checked, if it is one.
    dataset: str = ""
    column: str = ""
