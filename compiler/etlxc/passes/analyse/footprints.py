"""Take a job's footprint."""

from collections.abc import Iterable

from etlxc.diagnostics import Place
from etlxc.ir.effects import AnalysedJob, Effects, Read
from etlxc.ir.footprints import Footprint, Traits
from etlxc.ir.mentions import Mention
from etlxc.ir.querydoc import UsedQueryDoc
from etlxc.sql.attachments import Attachment
from etlxc.sql.relations import file_relation


def footprint_of(analysed: AnalysedJob) -> Footprint:
    job, statements = analysed.job, list(analysed.statements())
    chores = [effects for script in analysed.maintenance.values() for effects in script]
    attachments = [attachment for step in analysed.steps for attachment in step.attachments()]
    attachments += (e.operation for e in chores if isinstance(e.operation, Attachment))
    documents = [used for effects in statements for used in effects.statement.querydocs]
    traits = (getattr(job, name) for name in Traits.__struct_fields__[1:])
    return Footprint(
        job=Traits(job.place.file.path, *traits),
        place=job.place,
        depends_on=job.depends_on,
        reads_previous=job.reads_previous,
        needs=[
            each.as_need() for each in (*analysed.references, *job.dependencies) if each.depends
        ],
        named_tables=_named_tables(documents),
        named_files=_named_files(documents),
        reads=analysed.reads,
        writes=analysed.writes,
        barriers=analysed.barriers,
        ignored=analysed.ignored,
        views=_views(statements),
        schemas=[effects.new_schema for effects in statements if effects.new_schema],
        attachments=list({each.sql: each for each in attachments}.values()),
        written_stores={store for effects in statements for store in effects.written_stores()},
        maintained_stores={store for effects in chores for store in effects.written_stores()},
        unusual=[effects for effects in statements if _is_unusual(effects)],
        has_relationships=bool(job.steps and job.steps[-1].action.relationships()),
    )


def _named_tables(documents: Iterable[UsedQueryDoc]) -> list[Mention]:
    names: dict[str, Place] = {}
    for document, _ in documents:
        for table in document.tables:
            names.setdefault(table.text, table)
        for field in document.fields:
            for column in field.derived_from:
                names.setdefault(column.text.rpartition(".")[0], column)
    return [Mention(name, place) for name, place in names.items()]


def _named_files(documents: Iterable[UsedQueryDoc]) -> dict[str, Place]:
    return {file_relation(uri.text).id: uri for _, uris in documents for uri in uris}


def _views(statements: Iterable[Effects]) -> dict[str, dict[str, Read]]:
    views: dict[str, dict[str, Read]] = {}
    for effects in statements:
        for view in effects.new_views():
            reads = {r.relation.id: r for r in effects.all_reads() if not r.relation.local}
            views.setdefault(view, {}).update(reads)
    return views


def _is_unusual(effects: Effects) -> bool:
    return bool(
        effects.calls
        or effects.defines
        or effects.barriers
        or effects.unanalysed
        or effects.indirect_reads
        or effects.namesakes
        or effects.scans
        or effects.dropped_schema
        # Its foreign keys read other tables.
        or (effects.declares_columns and effects.reads)
    )
