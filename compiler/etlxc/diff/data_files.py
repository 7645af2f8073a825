"""Match files that changed in git to the outside datasets that a plan reads."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from posixpath import normpath

from etlx_plan.plan import Plan
from etlx_plan.text import display

# A dataset's name shows its placeholders as the author wrote them.
_PLACEHOLDER = re.compile(r"\{[^}]*\}|<\w+>|@(ENV\.)?\w+|\*\*/")


def data_paths(plan: Plan) -> Iterator[tuple[str, str]]:
    """The id and the path of each dataset that no node writes. A table's is its database's."""
    written = {dataset for node in plan.nodes for dataset in node.writes}
    databases = {s.id: display(s.path) for s in plan.stores if s.path and not s.written}
    for dataset in plan.datasets:
        path = dataset.name if dataset.kind == "file" else databases.get(dataset.store)
        if path and dataset.id not in written:
            yield dataset.id, normpath(_PLACEHOLDER.sub("*", path))


def may_name(pattern: str, file: str) -> bool:
    """A path that is all placeholder says nothing about any file."""
    is_vague = not pattern.strip("*/")
    return not is_vague and (fnmatchcase(file, pattern) or fnmatchcase(file, f"{pattern}/*"))
