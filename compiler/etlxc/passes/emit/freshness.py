"""Decide whether `--stale` may ever skip a node, and list what it must compare to do so."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from msgspec import Struct

from etlx_plan.changes import WHOLE, Change, in_a_row
from etlx_plan.datasets import FILE_STORE
from etlx_plan.delivery import Delivery
from etlx_plan.freshness import Address, Freshness
from etlx_plan.graph import reachable
from etlx_plan.operations import Assert, Guard, LoadExtension, Rule
from etlx_plan.operations import Write as WriteModel
from etlx_plan.plan import Node
from etlx_plan.urls import is_url
from etlxc.ir.effects import AnalysedJob, Effects, Read, Write
from etlxc.ir.footprints import Footprint
from etlxc.ir.links import Links
from etlxc.sql import holes
from etlxc.sql.stability import Stability, uses_whole_rows

# The functions of any other extension may be anything.
_KNOWN_EXTENSIONS = frozenset(
    {"ducklake", "excel", "httpfs", "icu", "json", "parquet", "sqlite", "sqlite_scanner"}
)


class StatementTraits(Struct, array_like=True):
    """What a statement means for the freshness of a node that runs it, or that uses its view."""

    stability: Stability
    reads: tuple[Address, ...]
    # The names of the macros, types and datasets that it uses.
    uses: list[str]
    # The names of the views that it creates, and of the macro or type.
    views: list[str]
    defines: str
    obstacle: str
    uses_catalog: bool
    whole_rows: bool
    # The schema that it creates, and those in which it writes.
    schema: str
    schemas: list[str]


class JobTraits(Struct, array_like=True):
    """What a job means for the freshness of other nodes."""

    ordered: bool
    definitions: list[StatementTraits]


class Definition(NamedTuple):
    """A statement that creates a stored view, macro or type."""

    node: str
    traits: StatementTraits


class Surroundings(NamedTuple):
    """What other jobs mean for a node's freshness."""

    used: list[Definition]
    ordered: bool


def traits_of(job: AnalysedJob) -> list[StatementTraits]:
    return [*map(_traits, job.statements())]


def summary_of(traits: list[StatementTraits]) -> JobTraits:
    ordered = any(each.stability.ordered for each in traits)
    return JobTraits(ordered, [each for each in traits if each.views or each.defines])


def surroundings_of(
    footprints: Sequence[Footprint], jobs: Sequence[JobTraits], links: Links
) -> list[Surroundings]:
    definitions: dict[str, list[Definition]] = defaultdict(list)
    for footprint, job in zip(footprints, jobs, strict=True):
        for each in job.definitions:
            for name in filter(None, (*each.views, each.defines)):
                definitions[name].append(Definition(footprint.job.id, each))
    used = [_used(job, definitions, links.aliases) if definitions else [] for job in footprints]
    # If the order of a table's rows matters, so does the order of the rows that it is made from.
    sources: dict[int | str, list[int | str]] = defaultdict(list)
    sensitive = []
    for position, footprint in enumerate(footprints):
        sources[position] += links.reads[position]
        for dataset in footprint.writes:
            sources[dataset].append(position)
        writes_file = any(writes[0].kind == "file" for writes in footprint.writes.values())
        through_view = any(each.traits.stability.ordered for each in used[position])
        if jobs[position].ordered or through_view or writes_file:
            sensitive.append(position)
    ordered = reachable(sources, sensitive)
    return [Surroundings(each, position in ordered) for position, each in enumerate(used)]


def _used(
    job: Footprint,
    definitions: Mapping[str, list[Definition]],
    aliases: Mapping[str, Sequence[str]],
) -> list[Definition]:
    used: list[Definition] = []
    pending, seen = [name for effects in job.unusual for name in effects.calls], set()
    pending += job.reads
    for name in pending:
        for each in (name, *aliases.get(name, ())):
            if each not in seen:
                seen.add(each)
                used += (found := definitions.get(each, []))
                pending += (inner for definition in found for inner in definition.traits.uses)
    return used


def freshness_of(
    node: Node, job: AnalysedJob, own: list[StatementTraits], surroundings: Surroundings
) -> Freshness:
    used = surroundings.used
    traits = own + [each.traits for each in used]
    changes = in_a_row(step.writes for step in node.steps)
    writes = [write for each in job.writes.values() for write in each]
    outputs = _addresses(writes)
    replaced = {each for each in outputs if changes.get(each.dataset) in WHOLE}
    # What it leaves in place, and whether there is anything to drop, count as input too.
    dropped = {dataset for dataset, each in job.writes.items() if each[-1].change == "drop"}
    reads = sorted((a for each in traits for a in each.reads), key=lambda a: a.dataset)
    inputs = (a for a in (*reads, *outputs) if a not in replaced or a.dataset in dropped)
    unstable = (f"it uses {each.stability.unstable}" for each in traits if each.stability.unstable)
    defines = tuple(sorted({each.defines for each in own} - {""}))
    defining = ["it defines a macro, a sequence or a type"] if defines else []
    writes_more = any(map(_writes_more, job.statements()))
    if always := next(chain(unstable, defining, _obstacles(node, job, traits, changes)), ""):
        # Of a node that always runs, a run needs to know only what it changes.
        return Freshness(always=always, outputs=outputs, writes_more=writes_more, defines=defines)
    return Freshness(
        inputs=tuple(dict.fromkeys(inputs)),
        outputs=outputs,
        plain=len(writes) == len(job.writes) > 0
        and all((write.kind, write.change) == ("table", "replace") for write in writes)
        and not any(effects.declares_columns for effects in job.statements())
        and not any(each.stability.collates for each in traits),
        writes_more=writes_more,
        whole_rows=any(each.whole_rows for each in traits),
        ordered=surroundings.ordered,
        macros=tuple(sorted({each.traits.defines for each in used} - {""})),
        definers=tuple(sorted({each.node for each in used} - {node.id})),
    )


def _traits(effects: Effects) -> StatementTraits:
    reads = effects.all_reads()
    return StatementTraits(
        effects.statement.stability,
        _addresses(reads),
        [*effects.calls, *(read.relation.id for read in reads)],
        effects.new_views(),
        effects.defines,
        next(_obstacles_in(effects), ""),
        bool(effects.barriers and not effects.defines),
        _uses_whole_rows(effects),
        effects.schema,
        [write.relation.schema_id for write in effects.writes],
    )


def _obstacles(
    node: Node, job: AnalysedJob, statements: list[StatementTraits], changes: dict[str, Change]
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
    yield from (each.obstacle for each in statements if each.obstacle)
    if "appends" in changes.values():
        yield "it appends rows"
    if any(each.uses_catalog for each in statements):
        yield "it reads or changes a store's catalog"
    if "updates" in changes.values() or not all(step.repeatable for step in node.steps):
        yield "a second run may change its result"
    schemas = {schema for each in statements for schema in each.schemas}
    checks = any(isinstance(each, Rule | Guard | Assert) for each in operations)
    if any(e.schema and e.schema not in schemas for e in statements) or not (changes or checks):
        yield "it leaves no table or file to compare"


def _obstacles_in(effects: Effects) -> Iterator[str]:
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


def _writes_more(effects: Effects) -> bool:
    only_defines = effects.defines and effects.statement.words[0] == "CREATE"
    return any(effects.barriers.values()) and not only_defines


def _uses_whole_rows(effects: Effects) -> bool:
    if not effects.all_reads():
        return False
    if effects.statement.tree is None or effects.indirect_reads:
        return True
    read = {each.relation.id for each in effects.reads}
    sources = [node for node, found in effects.relations.items() if read & {r.id for r in found}]
    return uses_whole_rows(effects.statement.branches, sources)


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
