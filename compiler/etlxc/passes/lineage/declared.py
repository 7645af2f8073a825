"""Where the SQL leaves a column's inputs unknown, its `derived_from` stands in."""

from collections.abc import Iterable, Mapping

from etlxc.dataflow.catalog import Catalog
from etlxc.dataflow.values import Source, is_unknown
from etlxc.passes.lineage.checks import reads_named
from etlxc.passes.lineage.notes import ColumnNote, Notes
from etlxc.passes.lineage.summary import Summary
from etlxc.sql.names import fold_case, matcher
from etlxc.sql.relations import Finder, Relation


def declared_inputs(
    summaries: Mapping[str, Summary], notes: Notes, catalog: Catalog, relations: Iterable[Relation]
) -> dict[Source, list[Source]]:
    """For each unknown column whose `derived_from` names columns that can be found."""
    find = matcher(relations, Relation.keys)
    return {
        (dataset, key): sources
        for dataset, summary in summaries.items()
        for key, field in summary.columns.items()
        if is_unknown(field.value)
        and (note := notes[dataset].columns.get(key))
        and (sources := _sources(note, catalog, find))
    }


def _sources(note: ColumnNote, catalog: Catalog, find: Finder) -> list[Source]:
    """Nothing, unless every entry names one dataset and columns that it has or may have."""
    sources: list[Source] = []
    for entry in note.declared:
        table, _, column = entry.replace('"', "").rpartition(".")
        read = {relation.id: relation for relation in reads_named(table, note.reads)}
        found = list(read.values()) or find(table) or find(table.rpartition(".")[2])
        if len(found) != 1 or found[0].local:
            return []
        frame = catalog.table(found[0]).frame
        if column == "*" and frame.rest is None:
            sources += [(found[0].id, key) for key in frame.columns]
        elif column != "*" and (frame.get(fold_case(column)) or frame.may_have(fold_case(column))):
            frame.assume(column)
            sources.append((found[0].id, fold_case(column)))
        else:
            return []
    return sources
