"""Tables, views and files, known by where they are stored."""

import posixpath
from typing import NamedTuple

from etlx_plan.datasets import FILE_STORE
from etlx_plan.urls import is_url
from etlxc.sql import holes


class Relation(NamedTuple):
    id: str
    name: str
    schema: str
    # A store's id or `FILE_STORE`; for a local relation, the database in memory.
    store: str
    # A TEMP or in-memory table. It ends with its step, and is no dataset.
    local: bool = False


def fold(marked: str) -> str:
    """A name as it is compared."""
    return holes.display(marked.lower())


def table_relation(store: str, schema: str, name: str, *, local: bool = False) -> Relation:
    dataset = f"{store}#{fold(schema)}.{fold(name)}"
    return Relation(dataset, holes.display(name), holes.display(schema), store, local)


def file_relation(marked: str) -> Relation:
    path = normal_path(marked)
    return Relation(f"{FILE_STORE}:{path}", path, "", FILE_STORE)


def normal_path(marked: str) -> str:
    path = holes.display(marked).removeprefix("file://")
    return path if is_url(path) else posixpath.normpath(path.replace("\\", "/"))


class Name(NamedTuple):
    """As written, with holes marked. The parts that were left out are empty."""

    catalog: str
    schema: str
    name: str


def answers_to(name: str, relation: Relation, spelling: str = "") -> bool:
    """Whether a declared name, in lower case, can mean a relation that the SQL spells so."""
    own = relation.name.lower()
    return name in (own, spelling, f"{relation.schema.lower()}.{own}")
