"""Hold what the documentation says against what the SQL does."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from sqlglot import exp

from etlx_plan.datasets import FILE_STORE
from etlxc.dataflow.catalog import Catalog
from etlxc.dataflow.context import Missing, TracedSelect
from etlxc.dataflow.values import UNKNOWN, Source
from etlxc.diagnostics import Report, codes, did_you_mean
from etlxc.diagnostics.fixes import NewList
from etlxc.ir.effects import Effects
from etlxc.ir.mentions import Mention
from etlxc.ir.querydoc import UsedQueryDoc
from etlxc.passes.lineage.querydocs import FieldColumn, is_named_after, name_node
from etlxc.sql import holes
from etlxc.sql.file_patterns import may_overlap, parse_path
from etlxc.sql.names import fold_case, key_of, matching
from etlxc.sql.references import NodePlace
from etlxc.sql.relations import Relation

_MOST_LISTED = 6


def reads_named(written: str, reads: Sequence[tuple[Relation, str]]) -> list[Relation]:
    """What an author's name for a table or a file may mean, among relations and their spellings."""
    found = (
        matching(written, reads, lambda read: read[0].keys(read[1]))
        or matching(written.rpartition(".")[2], reads, lambda read: read[0].keys(read[1]))
        or matching(written, reads, lambda read: read[0].keys(PurePosixPath(read[0].name).stem))
    )
    return [relation for relation, _ in found]


def report_missing(missing: Missing, effects: Effects, report: Report) -> None:
    names = [field.name for frame in missing.frames for field in frame.columns.values()]
    # With a name that only DuckDB or the run can tell, any name may be right.
    if not names or any(not name or holes.has_holes(name) for name in names):
        return
    wanted = holes.display(missing.identifier.name)
    labels = list(dict.fromkeys(frame.label for frame in missing.frames))
    where = " or ".join(labels[:_MOST_LISTED]) if all(labels) else "what this query reads"
    advice = did_you_mean(wanted, names, f"the columns are {_listing(names)}")
    place = NodePlace(effects.statement.sql, missing.identifier)
    report.add(codes.UNKNOWN_COLUMN, place, f"there is no column `{wanted}` in {where}", advice)


def _split(entry: str) -> tuple[str, str]:
    """The table and the column's key in an entry of `derived_from`."""
    table, _, column = entry.rpartition(".")
    return table, fold_case(column.strip().strip('"'))


def _listing(names: Sequence[str]) -> str:
    shown = ", ".join(f"`{name}`" for name in names[:_MOST_LISTED])
    return shown + (f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else "")


class DocumentationCheck:
    """The checks of the QueryDocs in one statement. When in doubt, they say nothing."""

    def __init__(self, effects: Effects, catalog: Catalog, report: Report) -> None:
        self._effects = effects
        self._catalog = catalog
        self._report = report
        self._named: dict[str, list[str]] = {}

    def check_source(self, used: UsedQueryDoc, own_reads: Iterable[exp.Expr]) -> None:
        document, effects = used.document, self._effects
        listed = {write.relation.id for write in effects.writes}
        for table in document.tables:
            if not self._datasets(table.text) and self._is_inner_name(table.text):
                return
            listed.update(self._note_source(table, self._datasets(table.text)))
        for uri in used.uris:
            files = [read for read in effects.reads if read.relation.store == FILE_STORE]
            path = parse_path(uri.text)
            alike = [r.relation.id for r in files if may_overlap(path, parse_path(r.spelling))]
            listed.update(self._note_source(uri, alike))
        for node in own_reads if document.tables or used.uris else ():
            for relation in effects.relations.get(id(node), ()):
                place = NodePlace(effects.statement.sql, node)
                if relation.id in listed or relation.local or self._in_other(node, used):
                    continue
                label = f"the `source` of {document.name} does not list `{relation.name}`"
                self._report.add(codes.SOURCE_OMITTED, place, label, "add it to `source`")

    def _note_source(self, mention: Mention, datasets: list[str]) -> list[str]:
        # What a temporary table was made from is out of sight here.
        reads = self._effects.reads
        if not (datasets or self._effects.unanalysed or any(r.relation.local for r in reads)):
            name = holes.display(mention.text)
            advice = did_you_mean(name, [r.relation.name for r in reads], "remove it from `source`")
            label = f"the query does not read `{name}`"
            self._report.add(codes.SOURCE_NOT_READ, mention, label, advice)
        return datasets

    def _in_other(self, node: exp.Expr, used: UsedQueryDoc) -> bool:
        """Whether the read is in a QueryDoc that this one inserts, which answers for it."""
        statement = self._effects.statement
        field = statement.sql.field_at(name_node(node).meta.get("start", 0))
        return bool(field) and all(field != own.id for own in used.document.fields)

    def check_fields(self, select: TracedSelect, columns: Sequence[FieldColumn]) -> None:
        influences = {source for source, _ in select.frame.influences}
        for found in columns:
            if not is_named_after(found.column, found.field):
                self._report_misnamed(found)
            # The other branch of a union may be what the author has in mind.
            if found.field.derived_from and not isinstance(select.node.parent, exp.SetOperation):
                self._check_derivation(found, influences, select)

    def _report_misnamed(self, found: FieldColumn) -> None:
        name, wanted = holes.display(found.column.name), found.field.name
        if holes.has_holes(found.column.name) or "<" in wanted:
            return
        place = NodePlace(self._effects.statement.sql, name_node(found.item))
        called = f"is called `{name}`" if name else "has no alias"
        label = f"the column of the field `{wanted}` {called}"
        advice = f"write `AS {holes.identifier(wanted)}`, or change the field's `name`"
        self._report.add(codes.FIELD_MISNAMED, place, label, advice)

    def _check_derivation(
        self, found: FieldColumn, influences: set[Source], select: TracedSelect
    ) -> None:
        inputs = found.column.value.inputs
        omitted, unused = set(inputs), []
        entries = found.field.derived_from
        for mention in entries:
            meant = self._sources_meant(mention.text, inputs, influences, select)
            if meant is None:
                omitted.clear()
            elif meant:
                omitted.difference_update(meant)
            elif not self._may_hide(mention.text, [*inputs, *influences]):
                unused.append(mention)
        if not (omitted or unused):
            return
        names = self._spelt(omitted)
        wanted = [*(mention.text for mention in entries if mention not in unused), *names]
        for mention in unused:
            self._report_unused(mention, found, names, wanted)
        if names:
            label = f"`{found.field.name}` is also computed from {_listing(names)}"
            advice = NewList("add that to `derived_from`", entries, wanted)
            self._report.add(codes.DERIVATION_OMITTED, entries[0], label, advice)

    def _sources_meant(
        self, text: str, inputs: Mapping[Source, int], influences: set[Source], select: TracedSelect
    ) -> list[Source] | None:
        """What an entry names of all that the column uses; None if that cannot be told."""
        table, key = _split(text)
        datasets = self._datasets(table)
        if key == "*" and datasets:
            return [*(source for source in inputs if source[0] in datasets), (UNKNOWN, "")]
        if datasets:
            named = [(dataset, key) for dataset in datasets]
            return [source for source in named if source in inputs or source in influences]
        # A bare name, or any name for a file, goes by the column alone.
        same = [source for source in [*inputs, *influences] if source[1] == key]
        if loose := [s for s in same if not table or s[0].startswith(f"{FILE_STORE}:")]:
            return loose
        if not table:
            return None if key in select.frame.columns else []
        is_member = bool(self._datasets(table.rpartition(".")[0]))
        reads_file = key == "*" and any(r.relation.store == FILE_STORE for r in self._effects.reads)
        through_local = any(read.relation.local for read in self._effects.reads)
        return (
            None if is_member or reads_file or through_local or self._is_inner_name(table) else []
        )

    def _may_hide(self, text: str, used: Iterable[Source]) -> bool:
        """Whether the entry may name a column among those that are unknown."""
        if all(dataset != UNKNOWN for dataset, _ in used):
            return False
        table, key = _split(text)
        frames = [self._catalog.current(dataset) for dataset in self._datasets(table)]
        return not frames or any(key in frame.columns or frame.rest for frame in frames)

    def _report_unused(
        self, mention: Mention, found: FieldColumn, omitted: list[str], wanted: list[str]
    ) -> None:
        names = self._spelt(found.column.value.inputs)
        inputs = f"it is computed from {_listing(names) or 'no column'}"
        otherwise = NewList(inputs, found.field.derived_from, wanted)
        label = f"`{found.field.name}` does not use `{mention.text}`"
        advice = did_you_mean(mention.text, omitted, otherwise)
        self._report.add(codes.DERIVATION_NOT_USED, mention, label, advice)

    def _spelt(self, sources: Iterable[Source]) -> list[str]:
        return sorted(self._catalog.spelling(source) for source in sources if source[0] != UNKNOWN)

    def _datasets(self, name: str) -> list[str]:
        if name not in self._named:
            reads = [(read.relation, read.spelling) for read in self._effects.reads if name]
            self._named[name] = [each.id for each in reads_named(name, reads) if not each.local]
        return self._named[name]

    def _is_inner_name(self, name: str) -> bool:
        return key_of(name) in self._inner_names

    @cached_property
    def _inner_names(self) -> set[str]:
        """CTEs, aliases, QueryDocs and DuckDB's own tables: names that are no dataset."""
        statement = self._effects.statement
        names = {used.document.name for used in statement.querydocs}
        for node in statement.tree.find_all(exp.TableAlias, exp.Table) if statement.tree else ():
            names |= {node.name, f"{node.text('db')}.{node.name}"}
        return {key_of(name) for name in names if name}
