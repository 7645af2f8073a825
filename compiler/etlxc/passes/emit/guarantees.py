"""Decide whether a step is atomic, and whether it can be repeated."""

from collections.abc import Iterable

from etlxc.ir.effects import AnalysedStep, Effects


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
