"""Decide whether `--stale` may ever skip a node, and list what it must compare to do so."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from etlx_plan.changes import WHOLE, Change, in_a_row
from etlx_plan.datasets import FILE_STORE
from etlx_plan.delivery import Delivery
from etlx_plan.freshness import Address, Freshness
from etlx_plan.graph import reachable
from etlx_plan.operations import Assert, Guard, LoadExtension, Rule
from etlx_plan.operations import Write as WriteModel
from etlx_plan.plan import Node
from etlx_plan.urls import is_url
from etlxc.cache.records import recall
from etlxc.ir.effects import MAKES, AnalysedJob, Analysis, Effects, Read, Write
from etlxc.ir.links import Links
from etlxc.sql import holes
from etlxc.sql.stability import Stability, stability_of, uses_whole_rows

# The functions of any other extension may be anything.
_KNOWN_EXTENSIONS = frozenset(
    {"ducklake", "excel", "httpfs", "icu", "json", "parquet", "sqlite", "sqlite_scanner"}
)


class _Definition(NamedTuple):
    """A statement that creates a stored view, macro or type."""

    node: str
    effects: Effects


def with_freshness(nodes: Sequence[Node], analysis: Analysis, links: Links) -> tuple[Node, ...]:
    jobs = {job.job.id: job for job in analysis.jobs}
    facts = _Facts(analysis, links)
    found = {node.id: facts.of(node, jobs[node.id]) for node in nodes if node.id in jobs}
    # If the order of a table's rows matters, so does the order of the rows that it is made from.
    writers = defaultdict(list)
    for node in nodes:
        for dataset in node.writes:
            writers[dataset].append(node.id)
    sources = {node.id: node.reads for node in nodes} | writers
    for name in reachable(sources, (id for id, each in found.items() if each.ordered)):
        if name in found:
            found[name] = replace(found[name], ordered=True)
    return tuple(replace(node, freshness=_trimmed(found.get(node.id))) for node in nodes)


def _trimmed(facts: Freshness | None) -> Freshness | None:
    """Of a node that always runs, a run needs to know only what it changes."""
    if facts is None or not facts.always:
        return facts
    return Freshness(
        always=facts.always,
        outputs=facts.outputs,
        writes_more=facts.writes_more,
        defines=facts.defines,
    )


class _Facts:
    def __init__(self, analysis: Analysis, links: Links) -> None:
        self._aliases = links.aliases
        self._stability = cache(
            lambda sql: recall(Stability, lambda: stability_of(sql), "stability", sql)
        )
        # By a view's dataset id, or by the name of a macro or a type.
        self._definitions: dict[str, list[_Definition]] = defaultdict(list)
        for job in analysis.jobs:
            for effects in job.statements():
                views = (w for w in effects.writes if w.kind == "view" and w.change in MAKES)
                names = [write.relation.id for write in views if not write.relation.local]
                for name in filter(None, (*names, effects.defines)):
                    self._definitions[name].append(_Definition(job.job.id, effects))

    def of(self, node: Node, job: AnalysedJob) -> Freshness:
        own = list(job.statements())
        used = self._definitions_used(own)
        statements = own + [each.effects for each in used]
        changes = in_a_row(step.writes for step in node.steps)
        writes = [write for each in job.writes.values() for write in each]
        outputs = _addresses(writes)
        replaced = {each for each in outputs if changes.get(each.dataset) in WHOLE}
        # What it leaves in place, and whether there is anything to drop, count as input too.
        dropped = {dataset for dataset, each in job.writes.items() if each[-1].change == "drop"}
        reads = _addresses(read for effects in statements for read in effects.all_reads())
        inputs = (a for a in (*reads, *outputs) if a not in replaced or a.dataset in dropped)
        traits = [self._stability(effects.statement.sql.text) for effects in statements]
        unstable = (f"it uses {each.unstable}" for each in traits if each.unstable)
        defines = tuple(sorted({effects.defines for effects in own} - {""}))
        defining = ["it defines a macro, a sequence or a type"] if defines else []
        return Freshness(
            always=next(chain(unstable, defining, _obstacles(node, job, statements, changes)), ""),
            inputs=tuple(dict.fromkeys(inputs)),
            outputs=outputs,
            plain=len(writes) == len(job.writes) > 0
            and all((write.kind, write.change) == ("table", "replace") for write in writes)
            and not any(effects.declares_columns for effects in own)
            and not any(each.collates for each in traits),
            writes_more=any(map(_writes_more, own)),
            defines=defines,
            whole_rows=any(map(_uses_whole_rows, statements)),
            ordered=any(each.ordered for each in traits)
            or any(write.kind == "file" for write in writes),
            macros=tuple(sorted({each.effects.defines for each in used} - {""})),
            definers=tuple(sorted({each.node for each in used} - {node.id})),
        )

    def _definitions_used(self, statements: Sequence[Effects]) -> list[_Definition]:
        used: list[_Definition] = []
        pending, seen = list(statements) if self._definitions else [], set()
        for effects in pending:
            for name in (*effects.calls, *(read.relation.id for read in effects.all_reads())):
                for each in (name, *self._aliases.get(name, ())):
                    if each not in seen:
                        seen.add(each)
                        used += (found := self._definitions.get(each, []))
                        pending += (definition.effects for definition in found)
        return used


def _obstacles(
    node: Node, job: AnalysedJob, statements: list[Effects], changes: dict[str, Change]
) -> Iterator[str]:
    """The reasons, other than an unstable function, for which a node must always run."""
    operations = [operation for step in node.steps for operation in step.main.operations]
    if node.reports:
        yield "it reports on the run"
    has_files = any(step.file_reads or step.file_writes for step in job.steps)
    if has_files or any(isinstance(operation, Delivery) for operation in operations):
        yield "it does work outside the database"
    if any(isinstance(operation, WriteModel) and operation.history for operation in operations):
        yield "it is a snapshot, which finds its own changes faster than a digest would"
    for effects in statements:
        if effects.unanalysed:
            yield f"it has SQL that cannot be analysed ({effects.unanalysed})"
        if effects.scans:
            yield "it reads a database that it does not attach"
        if "LOAD" in effects.statement.words[:1]:
            loaded = effects.operation
            if not (isinstance(loaded, LoadExtension) and loaded.name in _KNOWN_EXTENSIONS):
                yield "it loads an extension whose functions are unknown"
        files = [each.relation for each in effects.all_reads() + effects.writes]
        if any(each.store == FILE_STORE and is_url(each.name) for each in files):
            yield "it uses a URL"
    if "appends" in changes.values():
        yield "it appends rows"
    if any(effects.barriers and not effects.defines for effects in statements):
        yield "it reads or changes a store's catalog"
    if "updates" in changes.values() or not all(step.repeatable for step in node.steps):
        yield "a second run may change its result"
    schemas = {write.relation.schema_id for effects in statements for write in effects.writes}
    checks = any(isinstance(each, Rule | Guard | Assert) for each in operations)
    if any(e.schema and e.schema not in schemas for e in statements) or not (changes or checks):
        yield "it leaves no table or file to compare"


def _writes_more(effects: Effects) -> bool:
    only_defines = effects.defines and effects.statement.words[0] == "CREATE"
    return any(effects.barriers.values()) and not only_defines


def _uses_whole_rows(effects: Effects) -> bool:
    syntax = effects.statement.syntax
    if not effects.all_reads():
        return False
    if syntax.outline is None or effects.indirect_reads:
        return True
    read = {each.relation.id for each in effects.reads}
    sources = [node for node, found in effects.relations.items() if read & {r.id for r in found}]

    def from_tree() -> bool:
        return syntax.tree is None or uses_whole_rows(syntax.tree, sources)

    if syntax.stored is None:
        return from_tree()
    is_source = [id(table) in sources for table in syntax.tables]
    return recall(bool, from_tree, "whole rows", effects.statement.sql.text, is_source)


def _addresses(accesses: Iterable[Read | Write]) -> tuple[Address, ...]:
    found: dict[Address, None] = {}
    for access in accesses:
        relation = access.relation
        if relation.store == FILE_STORE:
            # OVERWRITE empties a whole folder, and not only the files that it names.
            empties = isinstance(access, Write) and access.change == "replace"
            path = access.spelling.partition("/**/")[0] if empties else access.spelling
            found[Address(relation.id, holes.value_text(path))] = None
        elif not relation.local:
            _, schema, name = map(holes.value_text, relation.full_name)
            found[Address(relation.id, name, schema)] = None
    return tuple(sorted(found, key=lambda address: address.dataset))
