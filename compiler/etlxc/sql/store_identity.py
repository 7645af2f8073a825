"""Which stores may be one store, though they are spelt differently."""

import shlex
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import product
from urllib.parse import parse_qsl, unquote

from etlx_plan.datasets import Store
from etlxc.sql import holes
from etlxc.sql.attachments import Attachment
from etlxc.sql.file_patterns import PathIndex, parse_path
from etlxc.sql.patterns import ANY, Pattern, intersect, is_variable, pattern_of

_DATABASE_KEYWORDS = ("dbname", "database", "db")


def store_aliases(attachments: Iterable[Attachment]) -> dict[str, set[str]]:
    """For each store's id, the ids of the others that it may be. Stores with none are left out."""
    stores = {each.store.id: each.store for each in attachments if each.store}
    may_be_sqlite = {each.store.id for each in attachments if each.store and each.may_be_sqlite}
    aliases: dict[str, set[str]] = {}
    for one, other in _candidates(list(stores.values())):
        is_same_kind = one.kind == other.kind or {one.id, other.id} <= may_be_sqlite
        if one is not other and (is_same_kind or _is_any_store(one) or _is_any_store(other)):
            aliases.setdefault(one.id, set()).add(other.id)
            aliases.setdefault(other.id, set()).add(one.id)
    return aliases


def _candidates(stores: list[Store]) -> Iterator[tuple[Store, Store]]:
    """The pairs whose locations are not shown to differ."""
    if len(stores) < 2:
        return
    files = [store for store in stores if store.path is not None]
    paths = [parse_path(holes.from_text(store.path or ""), is_file=True) for store in files]
    index = PathIndex(paths)
    for store, path in zip(files, paths, strict=True):
        yield from ((store, files[position]) for position in index.overlapping(path))
    for server, other in product((store for store in stores if store.path is None), stores):
        if other.path is not None:
            # A DuckLake that a secret describes may have its catalog anywhere.
            is_possible = _is_any_store(other) or server.kind == other.kind == "ducklake"
        else:
            # Two hosts or ports can lead to one server, where MySQL's databases are schemas.
            is_possible = server.kind == "mysql" or intersect(
                database_of(server), database_of(other)
            )
        if is_possible:
            yield server, other


def _is_any_store(store: Store) -> bool:
    """`ATTACH '@ENV.X'` has no type, and the variable may hold `postgres:...`."""
    location = pattern_of(holes.from_text(store.location))
    return store.kind == "duckdb" and len(location) == 1 and is_variable(location[0])


@lru_cache(maxsize=4096)
def database_of(server: Store) -> Pattern:
    """The database that a DSN names, by keyword or in a URL. The last mention counts."""
    dsn = holes.from_text(server.location)
    if server.kind == "ducklake" and "://" not in dsn:
        dsn = dsn.partition(":")[2]
    if "://" in dsn:
        address, _, query = dsn.partition("://")[2].partition("?")
        settings = [("dbname", unquote(address.partition("/")[2]))]
        settings += parse_qsl(query, keep_blank_values=True)
    else:
        try:
            settings = [word.partition("=")[::2] for word in shlex.split(dsn)]
        except ValueError:
            settings = []
    name = ""
    for keyword, value in settings:
        if keyword.lower() in _DATABASE_KEYWORDS or holes.has_holes(keyword):
            # A variable that stands for a whole setting may name any database.
            name = "" if holes.has_holes(keyword) else value
    return pattern_of(name.lower()) if name and server.kind != "other" else (ANY,)
