"""Checks and corrections that need to see the later statements of a step."""

from etlx_plan.datasets import FILE_STORE
from etlxc.diagnostics import Report, codes
from etlxc.ir.effects import MAKES, Effects, Write
from etlxc.passes.analyse.session import MEMORY
from etlxc.passes.analyse.targets import output_edit
from etlxc.sql.file_patterns import Path, may_overlap, parse_path
from etlxc.sql.names import fold_case
from etlxc.sql.references import NodePlace


def check_nothing_vanishes(statements: list[Effects], report: Report) -> None:
    unread: dict[str, Write] = {}
    for effects in statements:
        for read in effects.all_reads():
            unread.pop(read.relation.id, None)
        if effects.unanalysed and effects.statement.tree is None:
            unread.clear()
        for write in effects.writes:
            if write.change == "drop":
                unread.pop(write.relation.id, None)
            elif write.change in MAKES and _is_in_memory_unasked(write, effects):
                unread[write.relation.id] = write
    for write in unread.values():
        label = "this is created in memory, and nothing later in the step reads it"
        advice = (
            f"write the store's alias, as in `DB.{write.relation.name}`, "
            "or give the item a `connection` such as `duckdb:warehouse.duckdb`"
        )
        report.add(codes.VANISHING_TABLE, write.place, label, advice)


def _is_in_memory_unasked(write: Write, effects: Effects) -> bool:
    return write.relation.store == MEMORY and MEMORY.upper() not in effects.statement.words


def keep_scratch_drops_in_memory(statements: list[Effects]) -> None:
    """In `DROP TABLE IF EXISTS t; CREATE TABLE t ...`, both mean the scratch table in memory."""
    made_later: set[str] = set()
    for effects in reversed(statements):
        match effects.writes:
            case [write] if write.relation.local and write.change in MAKES:
                made_later.add(fold_case(write.relation.name))
            case [write] if write.change == "drop" and "EXISTS" in effects.statement.words:
                if effects.edits and fold_case(write.relation.name) in made_later:
                    effects.edits, effects.writes, effects.databases = [], [], (MEMORY,)
                    effects.relations.clear()


def write_in_place_what_is_read_back(statements: list[Effects]) -> None:
    """A file is normally published after the commit, too late for a reader in the same step."""
    read_later: list[Path] = []
    may_read_any = False
    for effects in reversed(statements):
        for write in effects.writes if effects.edits and (read_later or may_read_any) else ():
            if write.kind != "file" or not isinstance(write.place, NodePlace):
                continue
            written = parse_path(write.spelling, written=True)
            if may_read_any or any(may_overlap(path, written) for path in read_later):
                in_place = output_edit(write.place.node, "in_place")
                effects.edits = [in_place if e[:2] == in_place[:2] else e for e in effects.edits]
        files = (read for read in effects.all_reads() if read.relation.store == FILE_STORE)
        read_later += [parse_path(read.spelling) for read in files]
        may_read_any |= FILE_STORE in effects.barriers
