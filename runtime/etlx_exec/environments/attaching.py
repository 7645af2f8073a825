"""Open the real store that an ATTACH statement names, read-only and under an alias of ours."""

import os
from contextlib import suppress
from typing import NamedTuple

import duckdb

from etlx_exec.environments.files import Files, full_path
from etlx_exec.state.stamps import digest
from etlx_exec.statements.tokens import Tokens
from etlx_plan.datasets import Store
from etlx_plan.filling import quote_identifier, quote_string
from etlx_plan.urls import is_url
from etlx_stores import Adapter, Link, Refused, adapter_for
from etlx_stores.link import kind_of

# The start of the alias of every real store.
REAL = "etlx_real_"
_ACCESS_MODES = {"READ_ONLY", "READONLY", "READ_WRITE", "READWRITE"}


class AttachStatement(NamedTuple):
    # The text in its string, such as `sqlite:a.db`.
    target: str
    # Empty if it has no AS.
    alias: str
    # Each option's text by its name, without those that say whether it may be written.
    options: dict[str, str]
    read_only: bool
    if_absent: bool

    @property
    def is_in_memory(self) -> bool:
        return not self.options and (not self.target or self.target.startswith(":memory:"))


class RealStore(NamedTuple):
    # The same for every spelling of its location.
    key: str
    kind: str
    # Empty for a file that does not exist yet.
    alias: str = ""
    default_schema: str = "main"

    @property
    def adapter(self) -> Adapter:
        return adapter_for(self.kind)


def read_attach(link: Link, tokens: Tokens) -> AttachStatement:
    if not tokens.strings:
        raise Refused("in an environment, ATTACH needs its location as a plain string")
    at = tokens.strings[0]
    opening = tokens.find({"("}, at, len(tokens))
    alias_at = at + 1 + (tokens.word(at + 1) == "AS")
    [(target,)] = link.fetch(f"SELECT {tokens.text(at, at + 1)}")
    spans = tokens.items(opening) if opening < len(tokens) else []
    options = {tokens.name(start).upper(): tokens.text(start, end) for start, end in spans}
    return AttachStatement(
        target,
        tokens.name(alias_at),
        {name: text for name, text in options.items() if name not in _ACCESS_MODES},
        options.get("READ_ONLY", "").upper().split() in (["READ_ONLY"], ["READ_ONLY", "TRUE"]),
        tokens.word(at - 1) == "EXISTS",
    )


def key_of_file(path: str) -> str:
    return digest(full_path(path))[:16]


def open_real(
    link: Link, statement: AttachStatement, store: Store | None, path: str, files: Files
) -> RealStore:
    """`store` is the plan's, if it has this one. `path` is its file, in any spelling."""
    target, key = statement.target, digest((statement.target, statement.options))[:16]
    if path and not is_url(path):
        prefix, path = _split_prefix(target, path)
        # The file may be one that the environment has downloaded or unpacked.
        current = files.current(path)
        target = prefix + current
        key = key_of_file(path)
        if not os.access(current, os.F_OK):
            if not (store and store.written):
                raise Refused(f"the database {path} does not exist, and no node creates it")
            return RealStore(key, store.kind)
    alias = REAL + key
    options = ", ".join([*statement.options.values(), "READ_ONLY"])
    link.fetch(f"ATTACH IF NOT EXISTS {quote_string(target)} AS {alias} ({options})")
    kind = kind_of(link, alias)
    link.fetch(f"USE {quote_identifier(alias)}")
    [(schema,)] = link.fetch("SELECT current_schema()")
    link.fetch("USE memory")
    if identity := adapter_for(kind).imitation.identity:
        with suppress(duckdb.Error):  # the role may not be allowed to ask
            key = digest(adapter_for(kind).ask(link, alias, identity))[:16]
    return RealStore(key, kind, alias, schema)


def _split_prefix(target: str, path: str) -> tuple[str, str]:
    """`ducklake:sqlite:./a.db` is a prefix and this statement's own spelling of the path."""
    cuts = (at + 1 for at, character in enumerate(target) if character == ":")
    cut = next((at for at in cuts if full_path(target[at:]) == full_path(path)), 0)
    return target[:cut], target[cut:]
