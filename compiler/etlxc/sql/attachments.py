"""What an ATTACH statement attaches."""

from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from etlx_plan.datasets import Store, StoreKind
from etlx_plan.urls import is_url
from etlx_stores import Adapter, adapter_for
from etlxc.sql import holes
from etlxc.sql.names import fold
from etlxc.sql.options import truth_of
from etlxc.sql.relations import normal_path
from etlxc.sql.tokens import tokens_of, word

_KINDS: dict[str, StoreKind] = {
    "duckdb": "duckdb",
    "sqlite": "sqlite",
    "sqlite3": "sqlite",
    "sqlite_scanner": "sqlite",
    "postgres": "postgres",
    "postgresql": "postgres",
    "postgres_scanner": "postgres",
    "mysql": "mysql",
    "mysql_scanner": "mysql",
    "ducklake": "ducklake",
    "md": "other",
    "motherduck": "other",
}
_DUCKDB_SUFFIXES = (".duckdb", ".ddb")
# With these options, one location can mean several stores.
_IDENTIFYING_OPTIONS = ("SECRET", "METADATA_SCHEMA")
_READ_ONLY_WHEN = {"READ_ONLY": True, "READONLY": True, "READ_WRITE": False, "READWRITE": False}


class Attachment(NamedTuple):
    # The statement and its alias have holes marked.
    sql: str
    alias: str
    # `None` for a database in memory.
    store: Store | None
    extensions: tuple[str, ...] = ()
    if_absent: bool = False
    # What its READ_ONLY or READ_WRITE option says; `None` if it has neither.
    says_read_only: bool | None = None
    # DuckDB opens a SQLite file as one even when the statement gives no type.
    may_be_sqlite: bool = False
    # Its SCHEMA option, with holes marked.
    schema: str = ""

    @property
    def key(self) -> str:
        return fold(self.alias)

    @property
    def adapter(self) -> Adapter:
        return adapter_for(self.store.kind if self.store else "duckdb")

    @property
    def default_schema(self) -> str:
        return self.schema or self.adapter.default_schema or "main"

    def read_only_sql(self) -> str:
        """The statement with READ_ONLY in place of any option that allows writes."""
        tokens = tokens_of(self.sql)
        last = tokens[-1]
        if self.says_read_only:
            return self.sql
        if self.says_read_only is False:
            opening = next(i for i in range(len(tokens)) if word(tokens, i) == "(")
            kept = [
                self.sql[option[0].start : option[-1].end + 1]
                for option in _split_options(tokens[opening + 1 : -1])
                if option[0].text.upper() not in _READ_ONLY_WHEN
            ]
            return f"{self.sql[: tokens[opening].start]}({', '.join([*kept, 'READ_ONLY'])})"
        if last.token_type == TokenType.R_PAREN:
            return f"{self.sql[: last.start]}, READ_ONLY{self.sql[last.start :]}"
        return f"{self.sql[: last.end + 1]} (READ_ONLY){self.sql[last.end + 1 :]}"


@lru_cache(maxsize=1024)
def read_attach(sql: str, sqlite_files: frozenset[str] = frozenset()) -> Attachment | None:
    """`sqlite_files` are the ids of the SQLite stores that the pipeline names elsewhere."""
    try:
        tokens = tokens_of(sql)
    except TokenError:
        return None
    at = next((i for i, t in enumerate(tokens) if t.token_type == TokenType.STRING), None)
    if at is None or not {word(tokens, i) for i in range(1, at)} <= _MODIFIERS:
        return None
    rest = tokens[at + 1 + (word(tokens, at + 1) == "AS") :]
    target = tokens[at].text
    alias = rest.pop(0).text if rest and word(rest, 0) != "(" else _stem(target)
    if rest and (word(rest, 0), word(rest, len(rest) - 1)) != ("(", ")"):
        return None
    options = _options(rest[1:-1])
    kind, location = _kind_and_location(target, options.get("TYPE", ""))
    untyped = kind is None
    if kind is None:
        kind = "sqlite" if f"sqlite:{normal_path(location)}" in sqlite_files else "duckdb"
    in_memory = kind in ("duckdb", "sqlite") and (not location or location.startswith(":memory:"))
    return Attachment(
        sql,
        alias,
        None if in_memory else _store(kind, location, options),
        _extensions(kind, location, options),
        if_absent=word(tokens, at - 1) == "EXISTS",
        says_read_only=_says_read_only(options),
        may_be_sqlite=kind == "sqlite" or (untyped and not location.endswith(_DUCKDB_SUFFIXES)),
        schema=options.get("SCHEMA", ""),
    )


_MODIFIERS = {"OR", "REPLACE", "DATABASE", "IF", "NOT", "EXISTS"}


def _stem(target: str) -> str:
    return PurePosixPath(target.rpartition(":")[2]).name.lstrip(".").partition(".")[0] or "memory"


def _options(tokens: list[Token]) -> dict[str, str]:
    return {
        name.text.upper(): "".join(token.text for token in value)
        for name, *value in _split_options(tokens)
    }


def _split_options(tokens: list[Token]) -> list[list[Token]]:
    groups: list[list[Token]] = [[]]
    for index, token in enumerate(tokens):
        if word(tokens, index) == ",":
            groups.append([])
        else:
            groups[-1].append(token)
    return list(filter(None, groups))


def _says_read_only(options: dict[str, str]) -> bool | None:
    """The last option decides. A value that only the run can tell counts as allowing writes."""
    said = [
        truth_of(value or "true") is _READ_ONLY_WHEN[name]
        for name, value in options.items()
        if name in _READ_ONLY_WHEN
    ]
    return said[-1] if said else None


def _kind_and_location(target: str, type_option: str) -> tuple[StoreKind | None, str]:
    prefix, colon, rest = target.partition(":")
    prefixed = _KINDS.get(prefix.lower()) if colon else None
    location = rest if prefixed and prefixed != "other" and not rest.startswith("//") else target
    return _KINDS.get(type_option.lower(), "other") if type_option else prefixed, location


def _file_of(kind: StoreKind, location: str) -> str | None:
    """The local file that holds a store, or a DuckLake's catalog."""
    if kind == "ducklake":
        catalog, location = _kind_and_location(location, "")
        # A location with no dot names a secret, or is a variable: neither is known to be a file.
        if catalog is None and "." not in holes.substitute(location, lambda _: ""):
            return None
        kind = catalog or "duckdb"
    return location if kind in ("duckdb", "sqlite") and not is_url(location) else None


def _store(kind: StoreKind, location: str, options: dict[str, str]) -> Store:
    path = _file_of(kind, location)
    identity = " ".join(holes.display(location).split())
    if path is not None:
        identity = holes.display(location.removesuffix(path)) + normal_path(path)
    for name in _IDENTIFYING_OPTIONS:
        if name in options:
            identity += f" {name.lower()}={fold(options[name])}"
    file = None if path is None else holes.value_text(path)
    data = holes.value_text(options["DATA_PATH"]) if "DATA_PATH" in options else None
    return Store(f"{kind}:{identity.strip()}", kind, holes.value_text(location), file, data)


def _extensions(kind: StoreKind, location: str, options: dict[str, str]) -> tuple[str, ...]:
    catalog = _kind_and_location(location, "")[0] if kind == "ducklake" else None
    names: list[str] = [
        name for name in (kind, catalog) if name and name not in ("duckdb", "other")
    ]
    if is_url(options.get("DATA_PATH", "")) or (kind == "duckdb" and is_url(location)):
        names.append("httpfs")
    return tuple(names)
