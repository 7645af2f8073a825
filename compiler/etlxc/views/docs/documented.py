"""What the page is made from. It comes out of the sandbox as JSON."""

from collections.abc import Mapping

from msgspec import Struct

from etlx_plan.plan import Plan
from etlxc.views.docs.markdown import Tree


class Passage(Struct, omit_defaults=True):
    """A heading, its prose, and what the heading declares."""

    file: str = ""
    title: str = ""
    # 1 for a section and 2 for an item. 0 is for the text above a file's first heading.
    level: int = 0
    tree: list[Tree] = []
    # It is a section of prose alone, or an item of one.
    is_commentary: bool = False
    nodes: list[str] = []
    datasets: list[str] = []
    # A dataset's id and a column's name.
    columns: list[tuple[str, str]] = []


class Documented(Struct, frozen=True):
    """A plan and, if its project is at hand, what only the project can tell."""

    plan: Plan
    passages: list[Passage] = []
    # By dataset id and column name, as `etlxc check` finds them.
    types: Mapping[str, Mapping[str, str]] = {}
