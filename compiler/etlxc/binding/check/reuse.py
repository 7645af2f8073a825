"""Bind each job, unless a record says what that would find.

A job has a record if it is made of plain queries and all of them passed. The record stands while
the job and the shapes of its tables do, and then the job is neither compiled nor bound.
"""

from itertools import chain

import duckdb
from msgspec import Raw, Struct, msgpack

from etlxc.binding.check.checker import Checker, is_plain
from etlxc.binding.check.findings import Findings
from etlxc.binding.check.order import record_key
from etlxc.binding.check.shapes import Change
from etlxc.binding.scratch_database import ScratchDatabase
from etlxc.compiler import Compilation
from etlxc.ir.footprints import Footprint
from etlxc.ir.questions import digest
from etlxc.sql.relations import Relation


class _Bound(Struct, array_like=True):
    # A digest of what was known of its tables before it.
    inputs: bytes
    statements: int
    changes: list[Change]


_decode = msgpack.Decoder(_Bound).decode


class Jobs:
    def __init__(
        self, compilation: Compilation, scratch: ScratchDatabase, findings: Findings
    ) -> None:
        self.checker = Checker(compilation, scratch, findings)
        self._analysis, self._records = compilation.analysis, compilation.records
        self._scratch, self._findings = scratch, findings
        # The datasets whose stand-ins may have more than a shape shows, such as an index.
        self._altered: set[str] = set()
        # A digest of the definitions so far, since a source's column may have such a type.
        self._definitions = b""

    def bind(self, position: int, *, with_maintenance: bool = True) -> None:
        footprint, shapes = self._analysis.footprints[position], self.checker.shapes
        relations, key = _relations_of(footprint), record_key(self._analysis, position)
        records = self._records if key and self._altered.isdisjoint(footprint.writes) else None
        states = map(shapes.state_of, relations)
        inputs = digest(duckdb.__version__, self._definitions, [*states]) if records else b""
        if records and (raw := records.get(key)) and (bound := _decode(raw)).inputs == inputs:
            for schema in footprint.schemas:
                self._scratch.name(schema)
            shapes.repeat(bound.changes, relations)
            self._findings.statements += bound.statements
            return
        job = self._analysis.jobs[position]
        statements = chain(job.statements(), *job.maintenance.values())
        is_simple = not footprint.unusual and all(map(is_plain, statements))
        if not is_simple:
            shapes.make_stand_ins()
            self._altered |= relations.keys()
            for name in filter(None, (each.defines for each in footprint.unusual)):
                self._definitions = digest(self._definitions, name)
        problems, counted = self._findings.problems, self._findings.statements
        shapes.changes = []
        self.checker.bind(job.job, job.steps, job.maintenance.values() if with_maintenance else ())
        has_passed = self._findings.problems == problems
        if records and inputs and is_simple and has_passed and not job.maintenance:
            bound = _Bound(inputs, self._findings.statements - counted, shapes.changes)
            records.put(key, Raw(msgpack.encode(bound)))


def _relations_of(footprint: Footprint) -> dict[str, Relation]:
    read = {id: read.relation for id, read in footprint.reads.items()}
    return read | {id: writes[0].relation for id, writes in footprint.writes.items()}
