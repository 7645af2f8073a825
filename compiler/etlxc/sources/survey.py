"""List the outside tables and files of a project. This touches no data."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, count
from typing import NamedTuple

from msgspec.structs import replace
from sqlglot import exp

from etlx_plan.datasets import FILE_STORE
from etlx_plan.statement import Sql
from etlx_plan.text import CredentialHole, ScratchHole
from etlxc.compiler import Compilation
from etlxc.dataflow.table_functions import default_alias
from etlxc.ir.effects import MAKES, AnalysedJob, AnalysedStep, Effects, Read, Write
from etlxc.ir.mentions import Mention
from etlxc.ir.sources import OutsideSource, Warehouse
from etlxc.ir.targets import Connection
from etlxc.query.lowering import lower_alone, lower_query, sql_name
from etlxc.query.request import Query
from etlxc.query.stored import StoredTables
from etlxc.sources.outside import Outside, Survey
from etlxc.sql import holes
from etlxc.sql.attachments import read_attach
from etlxc.sql.names import fold
from etlxc.sql.references import NodePlace, arguments_of, function_name, literal_paths
from etlxc.sql.relations import Relation, file_relation
from etlxc.sql.tokens import closing_bracket, tokenize
from etlxc.sql.typed_files import TypedFile, form_of
from etlxc.sql.vocabulary import READERS

# Options of a reader that add a column of the same name.
_ADDING_OPTIONS = ("filename", "file_row_number")


class _Use(NamedTuple):
    """The first statement that names a dataset."""

    step: AnalysedStep
    effects: Effects
    access: Read | Write
    date: str


def survey(compilation: Compilation) -> Survey:
    is_for_bigquery = bool(compilation.analysis.pipeline.declared(Warehouse))
    return Survey(tuple(_Surveyor(compilation).sources()), compilation.plan, is_for_bigquery)


class _Surveyor:
    def __init__(self, compilation: Compilation) -> None:
        self._analysis = analysis = compilation.analysis
        self._tables = StoredTables(analysis)
        writes = (w for job in analysis.footprints for each in job.writes.values() for w in each)
        made = {w.relation.id for w in writes if w.change in MAKES} | compilation.log_files()
        # A glob over the project's own exports is no source.
        aliases = compilation.links.aliases
        self._made = made | {d for d in aliases if d.startswith("file:") and made & {*aliases[d]}}
        users = list(analysis.jobs_where(lambda job: {*job.reads, *job.writes} - made))
        self._uses = _first_uses(users)
        self._referred = {r.target.file for job in users for r in job.references}
        # The names that `ref()` knows, or may.
        declared = analysis.pipeline.declared(OutsideSource)
        self._taken = {fold(name) for each in declared for name in (each.title, each.table)}
        # The declarations' names, which their own items may take.
        self._declared = {fold(each.title) for each in declared if not each.item}
        self._taken |= {fold(job.job.item) for job in analysis.footprints}
        self._taken |= {fold(t.relation.name) for t in self._tables.tables if t.relation.id in made}

    def sources(self) -> Iterator[Outside]:
        described = {}
        for source in self._analysis.pipeline.declared(OutsideSource):
            if relation := self._relation(source):
                described[relation.id] = relation, source
        used = {dataset: (use.access.relation, None) for dataset, use in self._uses.items()}
        for dataset, (relation, item) in sorted((used | described).items()):
            if dataset not in self._made:
                yield self._outside(relation, item)

    def _relation(self, source: OutsideSource) -> Relation | None:
        if source.file:
            return file_relation(source.file)
        if source.connection:
            return self._analysis.source_tables.get(source)
        found = self._tables.find(".".join(filter(None, (source.schema, source.table))))
        return found[0].relation if found else None

    def _outside(self, relation: Relation, source: OutsideSource | None) -> Outside:
        use, is_file = self._uses.get(relation.id), relation.store == FILE_STORE
        outside = Outside(
            dataset=relation.id,
            name=relation.name,
            query=self._query(relation, source, use),
            added_columns=_added_columns(use),
            in_bigquery=self._in_bigquery(relation),
            fetched_by=self._tables.builders.get(relation.id, "") if is_file else "",
        )
        if outside.in_bigquery and not (source and source.item):
            return replace(outside, title=outside.in_bigquery, keys={"binds": outside.in_bigquery})
        if source is None or not source.item:
            return self._with_new_item(outside, relation, source)
        return replace(
            outside,
            typed_path=source.file if self._is_typed(source) else "",
            options=dict(source.options),
            file=source.place.locate().file.path,
            item=source.item,
            columns=tuple((column.name, column.type) for column in source.columns),
            is_open=source.open and bool(source.columns),
            title=source.title,
            keys=self._keys(relation, source),
        )

    def _in_bigquery(self, relation: Relation) -> str:
        for connection, project in self._analysis.pipeline.declared(Warehouse):
            attachment = read_attach(connection.attach)
            if attachment and attachment.store and attachment.store.id == relation.store:
                _, schema, name = relation.full_name
                return ".".join(filter(None, ("" if "." in schema else project, schema, name)))
        return ""

    def _is_typed(self, source: OutsideSource) -> bool:
        """Whether its declared types apply, as they do unless only its bare path is read."""
        use = self._uses.get(file_relation(source.file).id)
        is_plain = use is None or (source.file in self._referred and not _call(use))
        return bool(form_of(source.file)) and is_plain

    def _query(self, relation: Relation, source: OutsideSource | None, use: _Use | None) -> Query:
        attachment = None
        if source and self._is_typed(source):
            sql = _sniffing(source.typed_file())
        elif relation.store == FILE_STORE:
            path = use.access.spelling if use else source.file if source else ""
            sql = _call_text(use) or holes.string_literal(path)
        elif use and not use.effects.scans:
            sql = sql_name(use.access.relation)
        else:
            scans = use.effects.scans if use else ()
            scanned = (each for each in scans if each.store and each.store.id == relation.store)
            attachment = next(scanned, None) or self._tables.attachments[relation.store]
            name = relation.full_name._replace(database=attachment.alias)
            sql, use = sql_name(relation._replace(full_name=name)), None
        if use is None:
            return lower_alone(f"FROM {sql}", attachment, self._tables)
        query = lower_query(use.step, use.effects, self._tables)
        return replace(query, sql=Sql(holes.to_lines(f"\nFROM {sql}")), parents=(), date=use.date)

    def _with_new_item(
        self, outside: Outside, relation: Relation, declaration: OutsideSource | None
    ) -> Outside:
        keys = self._keys(relation, declaration)
        if relation.store == FILE_STORE:
            stem = default_alias(exp.table_(relation.name, quoted=True))
            name = re.sub(r"\{.*?\}|\W+", "_", stem).strip("_") or "file"
        else:
            name = relation.name
            if declaration is None and fold(name) in self._taken:
                keys["ref"] = False  # or `ref()` could no longer tell the two apart
        titles = chain((name, f"{name}_source"), (f"{name}_source_{n}" for n in count(2)))
        title = next(each for each in titles if fold(each) not in self._taken)
        if declaration and fold(name) in self._declared:
            self._declared.remove(fold(title := name))
        self._taken.add(fold(title))
        return replace(outside, title=title, keys=keys)

    def _keys(self, relation: Relation, source: OutsideSource | None) -> dict[str, str | bool]:
        if relation.store == FILE_STORE:
            path = source.file if source else self._uses[relation.id].access.spelling
            return {"file": holes.display(path)}
        parts = (f'"{p}"' if "." in p else p for p in (relation.schema, relation.name) if p)
        return {"connection": self._connection(relation, source), "table": ".".join(parts)}

    def _connection(self, relation: Relation, source: OutsideSource | None) -> str:
        """As the author wrote it, but never with a password."""
        use = self._uses.get(relation.id)
        connections = [source and source.connection, use and use.step.spec.connection]
        for connection in (each for each in connections if isinstance(each, Connection)):
            attachment = read_attach(connection.attach, self._analysis.sqlite_files)
            is_its_own = attachment and attachment.store and attachment.store.id == relation.store
            is_safe = not any(type(h) is CredentialHole for h in holes.holes_in(connection.attach))
            if is_its_own and is_safe and isinstance(connection.place, Mention):
                return connection.place.text
        attachments = [*(use.effects.scans if use else ()), *self._tables.attachments.values()]
        found = (each for each in attachments if each.store and each.store.id == relation.store)
        return holes.display(next(found).sql)


def _first_uses(jobs: Iterable[AnalysedJob]) -> dict[str, _Use]:
    """A table that is only appended to has columns that the project does not know, too."""
    uses: dict[str, _Use] = {}
    for job in jobs:
        for step in job.steps:
            for effects in step.statements():
                changed = (w for w in effects.writes if w.kind == "table" and w.change != "drop")
                accesses: list[Read | Write] = [*effects.all_reads(), *changed]
                for access in accesses:
                    use = _Use(step, effects, access, job.job.date)
                    if not access.relation.local and _has_columns(use):
                        uses.setdefault(access.relation.id, use)
    return uses


def _has_columns(use: _Use) -> bool:
    """`read_text` and `glob` give none of the file's own, and a scratch file is gone by now."""
    call = _call(use) if use.access.relation.store == FILE_STORE else None
    is_scratch = any(type(hole) is ScratchHole for hole in holes.holes_in(use.access.spelling))
    return not is_scratch and (call is None or function_name(call) in READERS)


def _call(use: _Use | None) -> exp.Func | None:
    place = use.access.place if use else None
    node = place.node.this if isinstance(place, NodePlace) else None
    return node if isinstance(node, exp.Func) else None


def _call_text(use: _Use | None) -> str:
    """The author's own call of a reader, whose options decide the columns."""
    call = _call(use)
    if not (use and call and isinstance(use.access.place, NodePlace) and "start" in call.meta):
        return ""
    sql, start = use.access.place.sql, call.meta["start"]
    if len(literal_paths(arguments_of(call)[0]) or ()) != 1:
        return ""
    tokens = [token for token in tokenize(sql) if token.start >= start]
    return sql.text[start : tokens[closing_bracket(tokens, 2)].end + 1]


def _added_columns(use: _Use | None) -> tuple[str, ...]:
    call = _call(use)
    options = call.find_all(exp.EQ, exp.PropertyEQ) if call else ()
    return tuple(
        option.expression.name if option.expression.is_string else option.this.name.lower()
        for option in options
        if option.this.name.lower() in _ADDING_OPTIONS
    )


def _sniffing(file: TypedFile) -> str:
    """A reader that looks at every row before it chooses the types."""
    form = form_of(file.path)
    return file.reader(sample_size="-1") if form in ("csv", "json") else file.reader()
