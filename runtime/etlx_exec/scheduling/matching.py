"""Recognise the nodes of a new plan in a journal: by what their steps do, and then by their ids."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from etlx_exec.state.marks import Mark

# For each node, the marks of its steps in their order.
ByNode = Mapping[str, Sequence[Mark]]


def steps_in_common(recorded: Sequence[Mark], planned: Sequence[Mark]) -> int:
    """How many of a node's first steps have committed as they are now; 0 if any has changed."""
    committed = [mark for mark in recorded if mark.has_committed]
    is_prefix = len(committed) <= len(planned) and all(map(is_same_step, committed, planned))
    return len(committed) if is_prefix else 0


def is_same_step(recorded: Mark, planned: Mark) -> bool:
    same_context = recorded.writes is None or recorded.context == planned.context
    return same_context and _key(recorded) == _key(planned)


def new_ids(recorded: ByNode, planned: ByNode) -> dict[str, str]:
    """For each recorded node that the plan has under another id, that id."""

    def matches(old: str, new: str) -> bool:
        has_committed = any(mark.has_committed for mark in recorded[old])
        if has_committed:
            return steps_in_common(recorded[old], planned[new]) > 0
        return any(map(is_same_step, recorded[old], planned[new]))

    unchanged = {id for id in recorded if id in planned and matches(id, id)}
    candidates = defaultdict(list)
    for id, marks in planned.items():
        if marks and id not in unchanged:
            candidates[_key(marks[0])].append(id)
    ids = {}
    for old in (id for id in recorded if id not in unchanged):
        alike = candidates[_key(recorded[old][0])]
        if (new := next((id for id in alike if matches(old, id)), None)) is not None:
            alike.remove(new)
            ids[old] = new
    return ids


def _key(mark: Mark) -> tuple[str, str]:
    return mark.step, mark.fingerprint
