"""The sentences that the text and the Markdown forms share."""

from collections import Counter

from etlx_plan.wording import counted
from etlxc.diff.result import DATA_OR_WORSE, Class, Diff, Impact, Output
from etlxc.diff.words import code, joined, listed

MEANINGS: dict[Class, str] = {
    "cosmetic": "the results stay the same",
    "docs": "only descriptions and other metadata change",
    "additive": "existing columns and rows stay as they are",
    "data": "values or rows may differ",
    "unknown": "not everything could be analysed",
    "breaking": "a table or column is gone, renamed or retyped, or a node would break",
}


def bystanders(diff: Diff) -> list[Impact]:
    """The impacts that a node's own change does not already warn of."""
    warned = {c.node for c in diff.changes if c.class_ in DATA_OR_WORSE}
    return [impact for impact in diff.impacts if impact.node not in warned]


def tally(diff: Diff) -> str:
    statuses = Counter(change.status for change in diff.changes)
    parts = [
        f"{counted(count, 'node') if index == 0 else f'{count:,}'} {status}"
        for index, (status, count) in enumerate(sorted(statuses.items()))
    ]
    count = len(bystanders(diff))
    affected = f"{count:,} affected" if count else "nothing downstream is affected"
    return f"{joined(parts)}; {affected}." if parts else f"No node changed; {affected}."


def remarks(diff: Diff) -> list[str]:
    """About the plan as a whole."""
    lines = []
    if diff.variables.added:
        lines.append(f"A run now needs {listed(diff.variables.added)} in its environment.")
    if diff.variables.removed:
        lines.append(f"A run no longer needs {listed(diff.variables.removed)}.")
    if owners := dict.fromkeys(owner for impact in bystanders(diff) for owner in impact.owners):
        lines.append(f"Owners of what is affected: {listed(owners, most=12)}.")
    return lines + [f"{note.text[0].upper()}{note.text[1:]}." for note in diff.notes]


def effect(impact: Impact) -> str:
    parts = ["would break"] if impact.breaks else []
    parts += [_output(output) for output in impact.outputs[:3] if not impact.breaks]
    if len(impact.outputs) > 3 and not impact.breaks:
        parts.append(f"{len(impact.outputs) - 3:,} more of its outputs")
    via = f"through {listed(impact.via, most=2)}" if impact.via else "it prints the documents"
    owners = f"; owner {listed(impact.owners, most=3)}" if impact.owners else ""
    return f"{'; '.join(parts) or 'what it checks or sends may differ'} ({via}{owners})"


def _output(output: Output) -> str:
    parts = ["anything may differ"] if output.rows else []
    parts += [f"{listed(output.columns)} may differ"] if output.columns else []
    parts += [f"gains {listed(output.added)}"] if output.added else []
    parts += [f"loses {listed(output.removed)}"] if output.removed else []
    return f"in {code(output.name)}, {', '.join(parts) or 'the columns move'}"
