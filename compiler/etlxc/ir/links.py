"""What the link pass gives: the DAG."""

from dataclasses import dataclass

from etlx_plan.plan import Edge
from etlxc.ir.effects import Read


@dataclass(frozen=True)
class Links:
    """Each list has an entry for each of the analysis's jobs."""

    edges: list[tuple[Edge, ...]]
    # With what they read through views and globs.
    reads: list[dict[str, Read]]
    # What they read through views and globs, whether or not they also name it.
    indirect: list[dict[str, Read]]
    # The jobs' positions, in the order of a serial run.
    order: list[int]
