"""A footprint as plain data, for a record.

Places are left out, since any edit above a job moves them. Each is stored as a number, and found
again by compiling the job, if a diagnostic comes to need it.
"""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from etlxc.diagnostics import Place, Span
from etlxc.ir.deferred import Deferred
from etlxc.ir.effects import AnalysedJob, Change, Read, Write
from etlxc.ir.footprints import Footprint, Traits
from etlxc.ir.mentions import Mention
from etlxc.ir.targets import Need
from etlxc.passes.analyse.footprints import footprint_of
from etlxc.sql.attachments import Attachment
from etlxc.sql.relations import Relation

_Text = tuple[str, int]
_Read = tuple[Relation, int, str]
_Write = tuple[Relation, int, str, Change, Literal["table", "view", "file"], bool, str]


class StoredFootprint(Struct, array_like=True):
    job: Traits
    depends_on: list[_Text]
    reads_previous: list[_Text]
    needs: list[Need]
    named_tables: list[_Text]
    named_files: list[_Text]
    reads: list[_Read]
    writes: dict[str, list[_Write]]
    ignored: set[str]
    views: dict[str, list[_Read]]
    schemas: list[Relation]
    attachments: list[Attachment]
    written_stores: set[str]
    maintained_stores: set[str]
    stamp: bytes = b""


class _Numbered(Struct, frozen=True):
    job: Deferred[AnalysedJob]
    number: int

    def locate(self) -> Span:
        places: list[Place] = []
        store(footprint_of(self.job.get()), places)
        return places[self.number].locate()


def store(footprint: Footprint, places: list[Place]) -> StoredFootprint:
    """`places` gains the footprint's places, each at its number."""

    def number(place: Place) -> int:
        places.append(place)
        return len(places) - 1

    def texts(mentions: Iterable[tuple[str, Place]]) -> list[_Text]:
        return [(text, number(place)) for text, place in mentions]

    def reads(found: dict[str, Read]) -> list[_Read]:
        return [(each.relation, number(each.place), each.spelling) for each in found.values()]

    number(footprint.place)
    return StoredFootprint(
        footprint.job,
        texts(footprint.depends_on),
        texts(footprint.reads_previous),
        list(footprint.needs),
        texts(footprint.named_tables),
        texts(footprint.named_files.items()),
        reads(footprint.reads),
        {
            dataset: [(each.relation, number(each.place), *each[2:]) for each in writes]
            for dataset, writes in footprint.writes.items()
        },
        footprint.ignored,
        {view: reads(found) for view, found in footprint.views.items()},
        list(footprint.schemas),
        list(footprint.attachments),
        set(footprint.written_stores),
        set(footprint.maintained_stores),
    )


def restore(stored: StoredFootprint, job: Deferred[AnalysedJob]) -> Footprint:
    def mentions(texts: list[_Text]) -> list[Mention]:
        return [Mention(text, _Numbered(job, at)) for text, at in texts] if texts else []

    def reads(found: list[_Read]) -> dict[str, Read]:
        return {
            table.id: Read(table, _Numbered(job, at), spelling) for table, at, spelling in found
        }

    return Footprint(
        job=stored.job,
        place=_Numbered(job, 0),
        depends_on=mentions(stored.depends_on),
        reads_previous=mentions(stored.reads_previous),
        needs=stored.needs,
        named_tables=mentions(stored.named_tables),
        named_files=dict(mentions(stored.named_files)),
        reads=reads(stored.reads),
        writes={
            dataset: [Write(each[0], _Numbered(job, each[1]), *each[2:]) for each in writes]
            for dataset, writes in stored.writes.items()
        },
        barriers={},
        ignored=stored.ignored,
        views={view: reads(found) for view, found in stored.views.items()},
        schemas=stored.schemas,
        attachments=stored.attachments,
        written_stores=stored.written_stores,
        maintained_stores=stored.maintained_stores,
        stamp=stored.stamp,
    )
