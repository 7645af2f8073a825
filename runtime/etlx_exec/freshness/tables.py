"""What the stores hold: from memory while a store's token is the same, and else by looking."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Protocol

import duckdb
from msgspec.structs import replace

from etlx_exec.engine.custody import Custody
from etlx_exec.errors import StepError
from etlx_exec.executor import StepRequest
from etlx_exec.freshness.catalog import Catalog
from etlx_exec.freshness.digests import Projection, can_digest, digest_rows
from etlx_exec.freshness.memory import ABSENT, Content, KnownStore
from etlx_exec.freshness.recipes import Recipe
from etlx_exec.freshness.unprovable import NO_TOKEN, Unprovable
from etlx_exec.state.stamps import digest
from etlx_exec.stopping import Stop
from etlx_plan.filling import quote_identifier, quote_string
from etlx_plan.freshness import Address
from etlx_plan.operations import LoadExtension
from etlx_plan.plan import Step
from etlx_plan.urls import is_url
from etlx_plan.walk import find_all
from etlx_stores import Adapter, Link, Table, adapter_for

# Given a table's columns, the projections that readers will ask for.
Wanted = Callable[[Sequence[str]], Iterator[Projection]]


class Inspector(Protocol):
    """An executor that can look into the stores."""

    @property
    def custody(self) -> Custody: ...

    def inspect(self, request: StepRequest, stop: Stop) -> AbstractContextManager[Link]:
        """A connection on which the step's `connect` operations have run."""

    def detach_idle(self) -> None: ...


class Location(NamedTuple):
    """A store, as one node attaches it."""

    recipe: Recipe
    store: str
    adapter: Adapter
    # Its file in full; empty if it has none on this machine.
    path: str

    @property
    def key(self) -> str:
        return self.path or self.store

    @property
    def has_stamp(self) -> bool:
        return bool(self.path) and not self.adapter.has_versions


def locate(recipe: Recipe, store: str) -> Location:
    found = recipe.run.stores[store]
    path = recipe.values.fill(found.path or "")
    is_local = path and not is_url(path) and not path.startswith(":memory:")
    full = os.path.realpath(Path(path).expanduser()) if is_local else ""
    return Location(recipe, store, adapter_for(found.kind), full)


class Tables:
    def __init__(
        self, remembered: dict[str, KnownStore], inspector: Inspector, stop: Stop, *, dry: bool
    ) -> None:
        self._remembered = remembered
        self._inspector = inspector
        self._stop = stop
        self._dry = dry
        self._lock = threading.Lock()
        # By `Location.key`, so that two spellings of one file share what is known.
        self._known: dict[str, KnownStore] = {}
        self._locations: dict[str, Location] = {}
        # By key and token.
        self._catalogs: dict[tuple[str, str], Catalog] = {}
        self._listing = threading.Lock()
        self._assumed: list[tuple[Location, Address, Content]] = []
        # The lakes' tables whose files this run has found: by key, token and name.
        self._intact: set[tuple[str, str, str]] = set()

    def content(self, at: Location, address: Address, wanted: Wanted, needs_first: bool) -> Content:
        """With `needs_first`, the answer has the first projection that is wanted."""
        known, name = self._current(at), _table(at, address).sql.lower()
        if known is None:
            return ABSENT
        found = known.tables.get(name)
        if found and not (needs_first and _lacks(found, wanted)):
            if found.kind == "table" and at.adapter.has_versions:
                self._check_files(at, address, (at.key, known.token, name))
            return found
        with self._linked(at) as (link, database):
            catalog = self._catalog(at, known, link, database)
            found = _read(link, catalog, _table(at, address, database), wanted)
        if self._current(at) is known:
            known.tables[name] = found
        return found

    def definitions(self, at: Location) -> tuple[dict[str, str], dict[str, str]]:
        """The digests of the store's macros and of its types, by name."""
        known = self._current(at)
        if known is None:
            return {}, {}
        if (macros := known.macros) is not None:
            return macros, known.types
        with self._linked(at) as (link, database):
            store = self._catalog(at, known, link, database).adapter
            listed = store.macros_and_types(link, database)
        macros, types = ({name: digest(text) for name, text in each.items()} for each in listed)
        if self._current(at) is known:
            known.types, known.macros = types, macros
        return macros, types

    def forget(self, at: Location, address: Address, *, plain: bool) -> None:
        """Call when a node has written the table. Its store's token does not show that."""
        if known := self._current(at) if at.has_stamp else None:
            known.tables.pop(_table(at, address).sql.lower(), None)
            # A listing that is under way may have begun before the write.
            with self._listing:
                catalog = self._catalogs.get((at.key, known.token))
            if catalog:
                plain = plain and known.macros == {} and not known.types
                catalog.note_write(_table(at, address), plain=plain)

    def assume_view(self, at: Location, address: Address) -> None:
        """Give a view that was just created a provisional digest, to save listing the catalog."""
        is_duckdb_file = at.recipe.run.stores[at.store].kind == "duckdb" and at.has_stamp
        if is_duckdb_file and (known := self._current(at)):
            provisional = Content("view", os.urandom(16).hex())
            known.tables[_table(at, address).sql.lower()] = provisional
            self._assumed.append((at, address, provisional))

    def settle_views(self) -> dict[str, str]:
        """The real digest of each view that still has its provisional one, by that one."""
        assumed, self._assumed = self._assumed, []
        self._catalogs.clear()
        real = {}
        for at, address, provisional in assumed:
            known, name = self._current(at), _table(at, address).sql.lower()
            if known and known.tables.get(name) is provisional:
                del known.tables[name]
                with suppress(Unprovable, StepError, OSError, duckdb.Error):
                    found = self.content(at, address, lambda _: iter(()), needs_first=False)
                    if self._current(at) is known:
                        real[provisional.whole] = found.whole
        return real

    def forget_all(self, recipe: Recipe, *, only_definitions: bool) -> None:
        for at in (locate(recipe, store) for store in recipe.attachments):
            if known := self._current(at) if at.has_stamp else None:
                known.macros = None
                if not only_definitions:
                    known.tables = {}
                    self._catalogs.pop((at.key, known.token), None)

    def remember(self) -> None:
        """Let go of the stores, and keep what is known of each under the token that it has then."""
        self._inspector.detach_idle()
        for store, at in self._locations.items():
            known = self._known[at.key]
            if not at.has_stamp:
                self._remembered[store] = known
            elif stamp := self._inspector.custody.stamp_now(at.path, known.token):
                stamp.wait_until_settled()
                self._remembered[store] = replace(known, token=stamp.text)
            else:
                self._remembered.pop(store, None)

    def _check_files(self, at: Location, address: Address, key: tuple[str, str, str]) -> None:
        if key not in self._intact:
            with self._linked(at) as (link, database):
                if at.adapter.has_lost_files(link, _table(at, address, database)):
                    raise Unprovable("has lost some of its data files")
            self._intact.add(key)

    def _current(self, at: Location) -> KnownStore | None:
        """None if the store's file does not exist."""
        if at.path and not os.access(at.path, os.F_OK):
            return None
        token = self._token(at)
        with self._lock:
            self._locations[at.store] = at
            kept = (self._known.get(at.key), self._remembered.get(at.store))
            same = (known for known in kept if known and known.token == token)
            self._known[at.key] = next(same, None) or KnownStore(token)
            return self._known[at.key]

    def _catalog(self, at: Location, known: KnownStore, link: Link, database: str) -> Catalog:
        with self._listing:
            key = at.key, known.token
            if key not in self._catalogs:
                others = {each: kept for each, kept in self._catalogs.items() if each[0] != at.key}
                self._catalogs = others | {key: Catalog(link, database)}
            return self._catalogs[key]

    def _token(self, at: Location) -> str:
        if at.has_stamp:
            stamp = self._inspector.custody.origin(at.path)
            stamp.wait_until_settled()
            return stamp.text
        if not at.adapter.has_versions:
            raise Unprovable(NO_TOKEN)
        with self._linked(at) as (link, database):
            return digest(at.adapter.version(link, database))

    @contextmanager
    def _linked(self, at: Location) -> Iterator[tuple[Link, str]]:
        recipe = at.recipe
        attach = recipe.attachments.get(at.store)
        if attach is None:
            raise Unprovable("is in a store that the node does not attach")
        alias = recipe.values.fill(attach.alias)
        if self._dry and at.has_stamp and not attach.read_only:
            # Opened for writing, a file would take in its write-ahead log.
            read_only = f"ATTACH {quote_string(at.path)} AS {quote_identifier(alias)} (READ_ONLY)"
            attach = replace(attach, sql=(read_only,), read_only=True)
        loads = find_all(LoadExtension, [step.connect for step in recipe.node.steps])
        step = Step("inspect", connect=(*loads, replace(attach, use=False)), repeatable=True)
        request = StepRequest(run=recipe.run, node=recipe.node.id, step=step)
        with self._inspector.inspect(request, self._stop) as link:
            yield link, alias


def _table(at: Location, address: Address, database: str = "") -> Table:
    return Table(database, *map(at.recipe.values.fill, (address.schema, address.name)))


def _lacks(content: Content, wanted: Wanted) -> bool:
    return any(each.key not in content.parts for each in islice(wanted(content.columns), 1))


def _read(link: Link, catalog: Catalog, table: Table, wanted: Wanted) -> Content:
    definition = catalog.definition(link, table)
    if definition is None:
        return ABSENT
    if definition.kind == "view":
        return Content("view", digest(definition))
    columns = catalog.adapter.columns(link, table)
    if odd := next((each for each in columns if not can_digest(each)), None):
        raise Unprovable(f"has a column of the type {odd.type}, which cannot be compared")
    names = tuple(column.name for column in columns)
    projections = list(dict.fromkeys([Projection(names, ordered=True), *wanted(names)]))
    digests = digest_rows(link, *catalog.adapter.stored_rows(table, columns), projections)
    whole = digest((definition, digests[0]))
    # A collation is no part of a column's type, and it makes the order of equal values matter.
    digests = [whole] * len(digests) if definition.collates else digests
    parts = {each.key: found for each, found in zip(projections, digests, strict=True)}
    return Content(
        "table", whole, names, parts, definition.computes_reads, definition.computes_writes
    )
