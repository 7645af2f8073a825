"""Decide which steps may run at the same time."""

import zlib
from collections.abc import Iterator, Mapping, Set

from etlx_plan.changes import ANY_STORE
from etlx_plan.plan import Lock
from etlxc.ir.effects import AnalysedStep
from etlxc.passes.emit.lowering import Facts
from etlxc.sql import holes
from etlxc.sql.attachments import Attachment

_ALONE = ""


def locks_of(step: AnalysedStep, facts: Facts, date: str, *, private: bool) -> tuple[Lock, ...]:
    written = {store for effects in step.statements() for store in effects.written_stores()}
    wanted = [(f"alias:{each.key}", _statement_key(each, date)) for each in step.attachments()]
    files = []
    for attachment in (*step.attachments(), *step.scans()):
        if (store := attachment.store) and store.path is not None:
            has_one_writer = attachment.may_be_sqlite or attachment.adapter.has_one_writer
            alone = private or (has_one_writer and not written.isdisjoint((store.id, ANY_STORE)))
            files.append((store.id, _ALONE if alone else _statement_key(attachment, date)))
    wanted += [*files, *_for_aliases(_merged(files), facts.store_aliases)]
    for schema in filter(None, (effects.new_schema for effects in step.statements())):
        for other in (schema.store, *facts.store_aliases.get(schema.store, ())):
            wanted.append((f"schema:{schema._replace(store=other).schema_id}", _ALONE))
    return tuple(Lock(*each) for each in sorted(_merged(wanted).items()))


def _statement_key(attachment: Attachment, date: str) -> str:
    """Steps that overlap share one real attachment, so they must have the very same ATTACH."""
    dated = attachment.sql + date if holes.has_holes(attachment.sql) else attachment.sql
    return f"{zlib.crc32(dated.encode()):08x}"


def _for_aliases(
    files: Mapping[str, str], aliases: Mapping[str, Set[str]]
) -> Iterator[tuple[str, str]]:
    """Two spellings that may be one file have a lock, which the users of either spelling share."""
    for store, shared_as in files.items():
        for other in aliases.get(store, ()):
            name = " or ".join(sorted((store, other)))
            if other not in files:
                yield name, store
            elif shared_as == _ALONE:
                yield name, _ALONE


def _merged(wanted: list[tuple[str, str]]) -> dict[str, str]:
    """A step that wants one lock in two ways must have it alone."""
    sharing: dict[str, str] = {}
    for name, shared_as in wanted:
        sharing[name] = shared_as if sharing.get(name, shared_as) == shared_as else _ALONE
    return sharing
