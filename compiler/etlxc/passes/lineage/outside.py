"""Tell the catalog what SOURCES sections say."""

from collections.abc import Mapping

from etlx_plan.datasets import FILE_STORE
from etlxc.dataflow.catalog import Catalog
from etlxc.dataflow.values import CONSTANT, LIST, Field
from etlxc.diagnostics import Problem, Report, codes
from etlxc.ir.footprints import Analysis
from etlxc.ir.sources import OutsideSource
from etlxc.passes.lineage.notes import ColumnNote, Notes
from etlxc.sql.names import fold_case, matcher
from etlxc.sql.relations import Finder, Relation, file_relation


def declare_sources(
    analysis: Analysis, used: Mapping[str, Relation], catalog: Catalog, notes: Notes, report: Report
) -> dict[str, Relation]:
    """Return the datasets that are described. `used` are those that the pipeline touches."""
    sources = analysis.pipeline.declared(OutsideSource)
    find = matcher(used.values(), Relation.keys)
    described: dict[str, tuple[OutsideSource, Relation]] = {}
    for source in sources:
        with report:
            if (found := _relation(source, analysis, find)) is None:
                continue
            if (first := described.setdefault(found.id, (source, found))[0]) is not source:
                label = f"`{found.name}` is already described at {first.place.locate().describe()}"
                raise Problem(codes.REPEATED, source.place, label, "keep one of them")
    for source, relation in described.values():
        fields = [Field(c.name, LIST if c.type.endswith("]") else CONSTANT) for c in source.columns]
        catalog.declare(relation, fields, is_open=source.open)
        notes[relation.id].describe(source.description, source.owner)
        for name, type_, description, owner in source.columns:
            notes[relation.id].columns[fold_case(name)] = ColumnNote(description, type_, owner)
        namesakes = [r for r in find(relation.name) if r.id not in described]
        if relation.id not in used and namesakes:
            label = f"this describes `{relation.id}`, but the pipeline uses `{namesakes[0].id}`"
            report.add(
                codes.SOURCE_ELSEWHERE, source.place, label, "check `connection` and `schema`"
            )
    stores = {FILE_STORE, *analysis.stores}
    return {name: found for name, (_, found) in described.items() if found.store in stores}


def _relation(source: OutsideSource, analysis: Analysis, find: Finder) -> Relation | None:
    if source.file:
        return file_relation(source.file)
    if source.connection:
        return analysis.source_tables.get(source)
    found = find(f"{source.schema}.{source.table}" if source.schema else source.table)
    if len(found) > 1:
        label = f"this may mean {' or '.join(f'`{relation.id}`' for relation in found)}"
        raise Problem(
            codes.AMBIGUOUS, source.place, label, "give the source a `connection` or a `schema`"
        )
    return found[0] if found else None
