"""Tables, views and files, identified by where they are stored."""

import posixpath
from collections.abc import Callable
from typing import NamedTuple

from etlx_plan.datasets import FILE_STORE
from etlx_plan.urls import is_url
from etlxc.sql import holes
from etlxc.sql.names import Keys, Name, fold, keys_of


class Relation(NamedTuple):
    id: str
    # These two show holes as placeholders.
    name: str
    schema: str
    # A store's id or `FILE_STORE`; for a local relation, the database in memory.
    store: str
    # Its database is the store's alias in the step at hand.
    full_name: Name
    # A TEMP or in-memory table. It ends with its step, and is no dataset.
    local: bool = False

    @property
    def schema_id(self) -> str:
        return f"{self.store}#{fold(self.full_name.schema)}"

    def keys(self, *synonyms: str) -> Keys:
        return keys_of(self.full_name, self.id, *synonyms)


# Gives the relations that a typed name means.
Finder = Callable[[str], list[Relation]]


def table_relation(store: str, name: Name, *, local: bool = False) -> Relation:
    dataset = f"{store}#{fold(name.schema)}.{fold(name.name)}"
    shown = holes.display(name.name), holes.display(name.schema)
    return Relation(dataset, *shown, store, name, local)


def file_relation(marked: str) -> Relation:
    path = normal_path(marked)
    return Relation(f"{FILE_STORE}:{path}", path, "", FILE_STORE, Name("", "", path))


def normal_path(marked: str) -> str:
    path = holes.display(marked).removeprefix("file://")
    return path if is_url(path) else posixpath.normpath(path.replace("\\", "/"))
