"""Group types into families, so that `int` in a document can match DuckDB's BIGINT."""

import re
from functools import lru_cache
from typing import Literal

from etlx_stores import Adapter, adapter_for
from etlxc.sql.relations import Relation

Family = Literal["number", "text", "datetime", "time", "interval", "boolean", "bytes", "nested"]

INTEGERS = frozenset(
    f"{sign}{size}"
    for sign in ("", "u")
    for size in ("tinyint", "smallint", "integer", "bigint", "hugeint")
)
_WORDS: dict[Family, str] = {
    "number": f"int long short number numeric decimal float double real {' '.join(INTEGERS)}",
    "text": "string str text char character varchar nvarchar enum",
    "datetime": "date datetime timestamp timestamptz",
    "time": "time timetz",
    "interval": "interval",
    "boolean": "bool boolean",
    "bytes": "blob bytes bytea binary",
    "nested": "list array struct record map",
}
_FAMILIES: dict[str, Family] = {
    word: family for family, words in _WORDS.items() for word in words.split()
}


def first_word(kind: str) -> str:
    """`timestamp` for `TIMESTAMP_NS`, `int` for `int64`, and `list` for `INTEGER[]`."""
    found = re.match(r"[a-z]*", kind.strip().lower())
    return "list" if kind.endswith("]") else found[0] if found else ""


@lru_cache(maxsize=1024)
def family_of(kind: str) -> Family | None:
    """`None` for a word that is no type, and for JSON and the like, which can hold anything."""
    return _FAMILIES.get(first_word(kind))


def store_of(relation: Relation) -> Adapter:
    return adapter_for(relation.store.partition(":")[0])
