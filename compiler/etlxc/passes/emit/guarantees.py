"""Decide whether a step is atomic, whether it can be repeated, and what it may overlap with."""

import zlib
from collections.abc import Iterable, Mapping

from etlx_plan.datasets import Store
from etlx_plan.plan import Lock
from etlxc.ir.effects import ANY_STORE, AnalysedStep, Effects
from etlxc.sql import holes


def is_atomic(statements: Iterable[Effects]) -> bool:
    """Whether one transaction can hold these statements."""
    databases: set[str] = set()
    for effects in statements:
        if effects.category in ("control", "detach"):
            return False
        databases.update(effects.databases)
    return len(databases) <= 1


def is_repeatable(step: AnalysedStep, *, trust_main: bool) -> bool:
    """A step is safe to repeat if it replaces each dataset that it writes before it reads it."""
    main = step.spec.main_scripts() if trust_main else []
    seen = {read.relation.id for read in step.file_reads}
    renewed: set[str] = set()
    renewing = ("replace", "clear", "drop", *(["append"] if step.spec.action.replaces_rows else []))
    for script, statements in step.scripts.items():
        # A fallback cannot count on what the statement that failed would have done.
        known = set() if script.alternative else renewed
        for effects in statements if script not in main else ():
            if any(effects.barriers.values()) or (effects.unanalysed and effects.writes):
                return False
            if effects.schema and "EXISTS" not in effects.statement.words:
                return False
            seen.update(read.relation.id for read in effects.reads)
            for write in effects.writes:
                dataset = write.relation.id
                if write.relation.local or dataset in known or write.change == "ensure":
                    continue
                if write.change not in renewing or dataset in seen:
                    return False
                known.add(dataset)
    return all(write.relation.id not in seen for write in step.file_writes)


def locks_of(
    step: AnalysedStep, stores: Mapping[str, Store], date: str, *, private: bool
) -> tuple[Lock, ...]:
    written = {store for effects in step.statements() for store in effects.written_stores()}
    wanted = [(f"schema:{e.schema}", "") for e in step.statements() if e.schema]
    for attachment in step.attachments():
        assert attachment.store
        store = stores[attachment.store.id]
        # Steps that overlap share one real attachment, so it must be the very same statement.
        dated = attachment.sql + date if holes.has_holes(attachment.sql) else attachment.sql
        same_statement = f"{zlib.crc32(dated.encode()):08x}"
        wanted.append((f"alias:{attachment.key}", same_statement))
        if store.path is not None:
            has_one_writer = attachment.may_be_sqlite or attachment.adapter.has_one_writer
            writes = not written.isdisjoint((store.id, ANY_STORE))
            alone = private or (has_one_writer and writes)
            wanted.append((store.id, "" if alone else same_statement))
    sharing: dict[str, str] = {}
    for name, shared_as in wanted:
        sharing[name] = shared_as if sharing.get(name, shared_as) == shared_as else ""
    return tuple(Lock(name, sharing[name]) for name in sorted(sharing))
