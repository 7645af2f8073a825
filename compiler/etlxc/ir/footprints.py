"""What other jobs can see of a job. The passes over the whole pipeline read nothing else."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

from msgspec import Struct

from etlx_plan.datasets import Store
from etlx_plan.plan import When
from etlxc.diagnostics import Place
from etlxc.ir.deferred import DeferredList
from etlxc.ir.effects import AnalysedJob, Effects, Read, Write
from etlxc.ir.jobs import Pipeline
from etlxc.ir.mentions import Mention
from etlxc.ir.sources import OutsideSource
from etlxc.ir.targets import Need
from etlxc.sql.attachments import Attachment
from etlxc.sql.relations import Relation


class Traits(Struct, frozen=True, array_like=True):
    """The fields of a `Job` that bear on its place in a run, and the path of its file."""

    file: str
    id: str
    kind: str
    section: str
    item: str
    asserts: bool
    waits_for_assertions: bool
    states_its_order: bool
    waits: bool
    when: When | None
    checks_data: bool
    is_late_check: bool
    loads: bool
    managed: bool


class Footprint(Struct, eq=False, kw_only=True):
    job: Traits
    place: Place
    depends_on: Sequence[Mention]
    reads_previous: Sequence[Mention]
    needs: Sequence[Need]
    # What its QueryDocs name: tables as they are written, and files by dataset id.
    named_tables: Sequence[Mention]
    named_files: Mapping[str, Place]
    # These four are as in `AnalysedJob`.
    reads: dict[str, Read]
    writes: dict[str, list[Write]]
    barriers: dict[str, bool]
    ignored: set[str]
    # For each stored view that it defines, what that reads.
    views: Mapping[str, dict[str, Read]]
    # The stored schemas that it creates.
    schemas: Sequence[Relation]
    attachments: Sequence[Attachment]
    # The stores that a run of it may change, and those that only its maintenance SQL may.
    written_stores: Set[str]
    maintained_stores: Set[str]
    # The statements that do more than read and write the datasets that they name.
    unusual: Sequence[Effects] = ()
    has_relationships: bool = False
    # A digest of all this but the places, if a record can hold it.
    stamp: bytes = b""


@dataclass(frozen=True)
class Analysis:
    pipeline: Pipeline
    # After an edit, to take a job from here compiles it. Its footprint costs nothing.
    jobs: DeferredList[AnalysedJob]
    footprints: list[Footprint]
    stores: dict[str, Store]
    # For a store's id, the ids of the other stores that it may be.
    store_aliases: dict[str, set[str]]
    # The ids of the SQLite stores, for `read_attach`.
    sqlite_files: frozenset[str]
    # The table of each outside source that has a connection.
    source_tables: dict[OutsideSource, Relation]

    def jobs_where(self, is_wanted: Callable[[Footprint], object]) -> Iterator[AnalysedJob]:
        """This compiles no other job."""
        return (self.jobs[n] for n, footprint in enumerate(self.footprints) if is_wanted(footprint))
