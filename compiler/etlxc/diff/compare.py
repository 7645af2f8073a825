"""The comparison, from two plans to a `Diff`."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence

from etlx_plan.delivery import Template
from etlx_plan.plan import Node, Plan
from etlx_plan.text import display_lines
from etlx_plan.walk import find_all
from etlxc.dataflow.values import NAMELESS
from etlxc.diff import attributes
from etlxc.diff.columns import Spelling
from etlxc.diff.data_files import data_paths, may_name
from etlxc.diff.delta import NOTHING, Delta
from etlxc.diff.finding import Finding
from etlxc.diff.impact import Reach, Spread
from etlxc.diff.matching import listing, match_nodes
from etlxc.diff.nodes import NodeComparison
from etlxc.diff.result import (
    CLASSES,
    Cause,
    Change,
    ColumnChange,
    Diff,
    Impact,
    Output,
    Status,
    Variables,
    worst,
)
from etlxc.diff.side import Side
from etlxc.diff.tables import StoredColumns
from etlxc.diff.words import code, listed
from etlxc.sql.names import fold_case


def diff_plans(old_plan: Plan, new_plan: Plan, changed_files: Sequence[str] = ()) -> Diff:
    """`changed_files` are data files that differ too, by their paths from the folder of a run."""
    old, new = Side(old_plan), Side(new_plan)
    columns = StoredColumns(old, new)
    findings = NodeComparison(columns, match_nodes(old, new)).findings()
    spread = Spread(columns, findings)
    for name in findings:
        spread.start_at(name)
    if old_plan.conf != new_plan.conf:
        _spoil_templates(new, findings, spread)
    data_notes = _start_at_data(new_plan, changed_files, spread)
    spread.run()
    notes = (
        *data_notes,
        *attributes.of_plan(old_plan, new_plan),
        *_document(old, new, findings, spread.deltas),
    )

    changes = [_change(name, finding) for name, finding in findings.items() if finding.causes]
    changes.sort(key=lambda change: -CLASSES.index(change.class_))
    reached = [name for name in new.order if name in spread.reached]
    impacts = [_impact(new.nodes[name], spread.reached[name], old, new) for name in reached]
    return Diff(
        class_=worst([*(change.class_ for change in changes), *(note.class_ for note in notes)]),
        changes=tuple(changes),
        affected=tuple(name for name in reached if not findings[name].causes),
        impacts=tuple(each for each in impacts if each.via or not findings[each.node].edits),
        abandoned=tuple(d for d in old.datasets if old.writers[d] and not new.writers[d]),
        variables=Variables(
            tuple(name for name in new_plan.variables if name not in old_plan.variables),
            tuple(name for name in old_plan.variables if name not in new_plan.variables),
        ),
        notes=notes,
    )


def _start_at_data(plan: Plan, changed_files: Sequence[str], spread: Spread) -> list[Cause]:
    read: dict[str, None] = {}
    for dataset, pattern in data_paths(plan) if changed_files else ():
        for file in (file for file in changed_files if may_name(pattern, file)):
            spread.start_at_data(dataset, file)
            read[file] = None
    return [Cause("data", f"the pipeline reads changed data: {listed(read)}")] if read else []


def _spoil_templates(new: Side, findings: Mapping[str, Finding], spread: Spread) -> None:
    """A template may print any part of the documents."""
    for node in new.plan.nodes:
        templates = find_all(Template, node.steps)
        if any(re.search(r"\bconf\b", display_lines(each.lines)) for each in templates):
            spread.spoil(node.id, ())
            readers = (new.nodes[name] for file in node.writes for name in new.readers[file])
            if any(new.datasets[each].kind != "file" for r in readers for each in r.writes):
                findings[node.id].say("data", "it prints the documents into a file that is loaded")


def _document(
    old: Side, new: Side, findings: Mapping[str, Finding], deltas: Mapping[str, Delta]
) -> Iterator[Cause]:
    """Report a dataset's changed documentation under its first writer, or else as a note."""
    for name, after in new.datasets.items():
        before = old.datasets.get(name)
        if before is None or before == after:
            continue
        if not new.writers[name]:
            causes = [] if old.writers[name] else attributes.of_source(before, after)
            yield from (Cause("docs", f"source {code(after.name)}: {c.text}") for c in causes)
            continue
        finding, delta = findings[new.writers[name][0]], deltas.get(name, NOTHING)
        causes = list(attributes.of_dataset(before, after, finding.new))
        for was, now in attributes.same_columns(before, after):
            is_recomputed = delta.rows or delta.alters(fold_case(now.name))
            if (
                is_recomputed
                and was.type
                and now.type
                and fold_case(was.type) != fold_case(now.type)
            ):
                text = f"the declared type of {code(now.name)} is now"
                causes = [
                    Cause("breaking", c.text) if c.text.startswith(text) else c for c in causes
                ]
                finding.columns.append(ColumnChange(name, now.name, "retyped"))
        finding.causes += causes if finding.old else []


def _change(name: str, finding: Finding) -> Change:
    old, new = finding.old, finding.new
    node, class_ = new or old, worst(cause.class_ for cause in finding.causes)
    assert node and class_
    status: Status = "added" if not old else "removed" if not new else "changed"
    is_renamed = old is not None and old.id != name
    causes = [
        c for c in dict.fromkeys(finding.causes) if c.class_ != "cosmetic" or not finding.edits
    ]
    columns = {(each.dataset, each.column): each for each in finding.columns}
    return Change(
        node=name,
        class_=class_,
        status="renamed" if is_renamed else status,
        was=old.id if old and is_renamed else None,
        file=node.file,
        owner=node.owner,
        causes=tuple(sorted(causes, key=lambda cause: -CLASSES.index(cause.class_))),
        columns=tuple(columns.values()),
        sql=tuple(_sql_lines(old, new)),
    )


def _sql_lines(old: Node | None, new: Node | None) -> list[str]:
    if old and new and old.steps == new.steps:
        return []
    before, after = (listing(node) if node else [] for node in (old, new))
    lines = difflib.unified_diff(before, after, n=2, lineterm="")
    return ["@@" if line.startswith("@@") else line for line in list(lines)[3:]]


def _impact(node: Node, reach: Reach, old: Side, new: Side) -> Impact:
    outputs, owners = [], [node.owner]
    for name, delta in reach.writes.items():
        dataset = new.datasets[name]
        names = Spelling(old.datasets.get(name), dataset)
        everything = delta.rows or NAMELESS in delta.values
        changed = frozenset() if everything else delta.values - delta.added
        columns = (
            tuple(names[key] for key in sorted(keys))
            for keys in (changed, delta.added, delta.removed)
        )
        outputs.append(Output(name, dataset.name, everything, *columns))
        owners.append(dataset.owner)
        owners += (c.owner for c in dataset.columns if fold_case(c.name) in changed | delta.removed)
    via = tuple(name for name in reach.via if name != node.id)
    return Impact(node.id, (*filter(None, dict.fromkeys(owners)),), via, reach.breaks, (*outputs,))
