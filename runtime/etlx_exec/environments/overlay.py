"""One store's overlay: a DuckDB file with what the environment owns, and mirrors of the rest.

A mirror stands in for something real during one step. That of a table is a view of it. That of a
view or a macro is its definition, so that it reads the environment's tables.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import duckdb

from etlx_exec.environments import copying
from etlx_exec.environments.attaching import RealStore
from etlx_exec.environments.definitions import (
    KINDS,
    Definition,
    Key,
    definitions_in,
    exported,
    relation_key,
    renamed,
    words_of,
)
from etlx_exec.statements.catalog import Connection
from etlx_plan.filling import quote_identifier, quote_string
from etlx_stores import Link, Refused, Table
from etlx_stores.link import where_named


class Needs(NamedTuple):
    """What a step needs mirrored."""

    # The words in its SQL, and in the views and macros that it may use.
    words: set[str]
    # Its SQL may reach what it does not name.
    everything: bool
    # Adapts a definition's SQL to the environment.
    rewrite: Callable[[str], str]
    # Whether a query, if a real store ran it, might read a table that the environment changes.
    misses_a_change: Callable[[str], bool]

    def includes(self, each: Definition) -> bool:
        return self.everything or each.is_named_in(self.words)


def real_definitions(link: Link, real: RealStore) -> dict[Key, Definition]:
    if not real.alias:
        return {}
    imitation = real.adapter.imitation
    found = definitions_in(link, real.alias, imitation.kinds or KINDS)
    for schema, name, query in imitation.views(link, real.alias):
        if (key := relation_key(schema, name)) in found:
            found[key] = found[key]._replace(kind="view", server_query=query or "?")
    return {key: each for key, each in found.items() if key.schema not in imitation.own_schemas}


class Overlay:
    """`link` is a connection beside the step's, so that mirrors are outside its transactions."""

    def __init__(
        self,
        link: Link,
        alias: str,
        real: RealStore,
        definitions: dict[Key, Definition],
        owned: set[Key],
        *,
        has_macros: bool,
        read_only: bool,
        reverses_rows: bool,
        scratch: Path,
    ) -> None:
        self.alias = alias
        self.real = real
        self.read_only = read_only
        self.owned = owned
        # The real things that the environment has neither replaced nor dropped.
        self.showing = {key: each for key, each in definitions.items() if key not in owned}
        # What the step has changed in place.
        self.touched: set[Key] = set()
        self._link = link
        self._scratch = scratch
        self._exports: dict[str, dict[Key, str]] = {}
        self._order = " ORDER BY row_number() OVER () DESC" * reverses_rows
        self._kinds = tuple(kind for kind in KINDS if has_macros or kind != "macro")
        # Everything in the file, as it was before the step's own statements.
        self._before = self._swept()
        # The views and macros that could not be created yet, as they may need another store.
        self._unbound: set[Key] = set()
        link.fetch(f"CREATE SCHEMA IF NOT EXISTS {Table(alias, real.default_schema, '').sql}")

    def words_behind(self, words: set[str]) -> set[str]:
        """The words in the definitions of the things that these words may name."""
        named = (
            e for e in (*self.showing.values(), *self._before.values()) if e.is_named_in(words)
        )
        texts = (each.server_query or each.sql for each in named if not _is_plain_table(each))
        return words_of(" ".join(texts))

    def mirror(self, needs: Needs) -> None:
        pending = [
            each
            for key, each in self.showing.items()
            if key not in self._before or key in self._unbound
            if needs.includes(each)
        ]
        for own in [each for key, each in self._before.items() if key in self.owned]:
            may_read = own.kind in ("view", "macro") and needs.includes(own)
            if may_read and needs.rewrite(own.sql) != own.sql:
                pending.append(own)
        try:
            self._create_all(pending, needs)
        finally:
            self._link.fetch("USE memory")
            made, now = {each.key for each in pending}, self._listing()
            self._before |= {k: now[k] for k in now if k in made or k.group == "schema"}

    def passes_through(self, link: Link, key: Key) -> bool:
        """Whether a view stands in for this real table, as the step's own connection sees it."""
        table = self.showing.get(key)
        if not (table and table.kind == "table" and key in self._before):
            return False
        view = f"{where_named(table.within(self.alias), 'view_name')} AND view_oid"
        return bool(link.fetch(f"FROM duckdb_views() WHERE {view} = {self._before[key].oid}"))

    def copy(self, link: Connection, key: Key, *, with_rows: bool) -> None:
        """Put the table in the place of its mirror. Call it in a transaction."""
        table = self.showing[key]
        link.fetch(f"DROP VIEW {table.within(self.alias).sql}")
        copying.copy_table(link, self.real, table, self.alias, with_rows=with_rows)

    def count_as_mirror(self, key: Key) -> None:
        """For a copy that no statement has changed yet."""
        self._before[key] = self._listing()[key]

    def written(self) -> set[Key]:
        """What the step has created, replaced, dropped or changed in place."""
        now, before = self._listing(), self._before
        return self.touched | {key for key in {*now, *before} if now.get(key) != before.get(key)}

    def _listing(self) -> dict[Key, Definition]:
        return definitions_in(self._link, self.alias, self._kinds)

    def _swept(self) -> dict[Key, Definition]:
        """Drop an earlier step's mirrors, and what has been evicted."""
        found = self._listing()
        pending = [each for key, each in reversed(found.items()) if key not in self.owned]
        while pending:
            for each in pending:
                with suppress(duckdb.DependencyException, duckdb.CatalogException):
                    self._link.fetch(f"DROP {each.kind} {each.within(self.alias).sql}")
                    del found[each.key]
            left = [each for each in pending if each.key in found]
            pending = left if len(left) < len(pending) else []
        return found

    def _create_all(self, pending: list[Definition], needs: Needs) -> None:
        """A view may need another, so those that fail are tried again while any succeeds."""
        errors: dict[Definition, str] = {}
        while pending:
            errors = dict(self._attempts(pending, needs))
            pending = list(errors) if len(errors) < len(pending) else []
        self._unbound = {each.key for each in errors}
        for each, error in errors.items():
            if each.kind == "view" and each.key in self.showing:
                self._create_failing_view(each, error)

    def _attempts(
        self, pending: list[Definition], needs: Needs
    ) -> Iterator[tuple[Definition, str]]:
        """Yields those that cannot be created, with the reason."""
        for each in pending:
            try:
                self._link.fetch(f"USE {Table(self.alias, self.real.default_schema, '').sql}")
                self._link.fetch(self._create(each, needs))
            except (duckdb.Error, Refused) as error:
                if each.kind not in ("view", "macro"):
                    raise
                yield each, str(error).partition("\n")[0]

    def _create(self, each: Definition, needs: Needs) -> str:
        name, real = each.within(self.alias), each.within(self.real.alias)
        if each.kind == "schema":
            return f"CREATE SCHEMA IF NOT EXISTS {name.sql}"
        if each.server_query and needs.misses_a_change(each.server_query):
            if not each.is_named_in(needs.words):  # testing every view would take too long
                raise Refused("it reads a changed table, so the step's own SQL must name it")
            return f"CREATE OR REPLACE VIEW {name.sql} AS {self._translated(each)}"
        if each.kind == "table" or each.server_query:
            return f"CREATE OR REPLACE VIEW {name.sql} AS FROM {real.sql}{self._order}"
        create = self._exported(each) if each.kind in ("macro", "type") else each.sql
        if each.key in self.showing:  # DuckLake spells out the alias that it is attached under
            create = create.replace(self.real.alias, quote_identifier(self.alias))
        return needs.rewrite(renamed(create, name)).replace("CREATE ", "CREATE OR REPLACE ", 1)

    def _translated(self, view: Definition) -> str:
        """A server's view, for DuckDB to run. On the real tables, both must give the same rows."""
        query, rows = f"FROM ({view.server_query})", f"FROM {view.within(self.real.alias).sql}"
        self._link.fetch(f"USE {self.real.alias}")
        differs = f"({query} EXCEPT ALL {rows}) UNION ALL ({rows} EXCEPT ALL {query})"
        if self._link.fetch(f"FROM ({differs}) LIMIT 1"):
            raise Refused(f"DuckDB gives other rows for it than {self.real.adapter.label}")
        self._link.fetch(f"USE {Table(self.alias, self.real.default_schema, '').sql}")
        return query

    def _create_failing_view(self, view: Definition, reason: str) -> None:
        message = quote_string(f"the view {view.name} cannot be read in an environment: {reason}")
        columns = f"FROM {view.within(self.real.alias).sql} LIMIT 0"
        head = f"CREATE OR REPLACE VIEW {view.within(self.alias).sql} AS"
        failure = f"(SELECT 1 WHERE error({message}))"
        try:
            self._link.fetch(f"{head} SELECT v.* FROM {failure} LEFT JOIN ({columns}) v ON true")
        except duckdb.Error:
            self._link.fetch(f"{head} FROM {failure}")

    def _exported(self, each: Definition) -> str:
        database = self.real.alias if each.key in self.showing else self.alias
        if database not in self._exports:
            self._exports[database] = dict(exported(self._link, database, self._scratch / "export"))
        return self._exports[database][each.key]


def _is_plain_table(each: Definition) -> bool:
    """Only a default or a check can use anything else."""
    return each.kind == "table" and "DEFAULT" not in each.sql and "CHECK" not in each.sql
