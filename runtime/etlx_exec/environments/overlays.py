"""The overlays that one step has attached."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from etlx_exec.engine.attempt import Attempt
from etlx_exec.engine.instance import CursorLink, Instance
from etlx_exec.environments.attaching import AttachStatement, key_of_file, open_real
from etlx_exec.environments.definitions import Definition, Key, words_of
from etlx_exec.environments.files import Files
from etlx_exec.environments.folder import Environment, Item
from etlx_exec.environments.overlay import Needs, Overlay, real_definitions
from etlx_exec.errors import StepError
from etlx_plan import operations as ops
from etlx_plan.datasets import Store
from etlx_plan.delivery import FillWorkbook
from etlx_plan.filling import quote_identifier, quote_string
from etlx_plan.statement import BaseOperation, Sql
from etlx_plan.walk import find_all
from etlx_stores import Refused

# SQL with one of these words may reach a table that it does not name.
_REACHES_ANY = {
    "query_table", "show", "cascade", "information_schema", "duckdb_tables", "duckdb_views",
    "duckdb_columns", "duckdb_constraints", "duckdb_indexes", "duckdb_functions", "duckdb_types",
    "duckdb_sequences", "query",
}  # fmt: skip
_MANY_TABLES = 200
# What each real store holds, by its alias. It is read once in a run.
RealCatalogs = dict[str, dict[Key, Definition]]


class Overlays:
    def __init__(
        self,
        environment: Environment,
        attempt: Attempt,
        instance: Instance,
        files: Files,
        catalogs: RealCatalogs,
    ) -> None:
        self.link = CursorLink(instance.cursor())
        self._environment = environment
        self._attempt = attempt
        self._instance = instance
        self._files = files
        self._catalogs = catalogs
        self._attached: dict[str, Overlay] = {}
        self._written: set[Item] = set()
        step = attempt.request.step
        self._words = words_of(" ".join(self._texts()))
        self._generates_sql = any(
            isinstance(each, ops.RunGenerated)
            or (isinstance(each, FillWorkbook) and each.placements_from)
            for each in find_all(BaseOperation, step)
        )
        # The names of the tables that the plan says the step writes.
        self._will_write = {each.rpartition(".")[2] for each in step.writes if "#" in each}

    def __iter__(self) -> Iterator[Overlay]:
        return iter(dict.fromkeys(self._attached.values()))

    def get(self, alias: str) -> Overlay | None:
        return self._attached.get(alias.lower())

    def attach(
        self, statement: AttachStatement, planned: ops.Attach | None, rewrite: Callable[[str], str]
    ) -> None:
        if planned:
            store: Store | None = self._attempt.request.run.stores[planned.store]
            statement = statement._replace(alias=self._attempt.values.fill(planned.alias))
        elif statement.alias:
            store = self._store_at(statement.target)
        else:
            raise Refused("in an environment, this ATTACH needs an alias: add `AS name`")
        path = self._attempt.values.fill(store.path or "") if store else ""
        real = open_real(self.link, statement, store, path, self._files)
        self._environment.manifest.stores |= {store.id: real.key} if store else {}
        held = self.get(statement.alias)
        # A hook that is tried again finds its own attachment.
        if held and (statement.if_absent or held.real == real):
            return
        if twin := next((each for each in self if each.real.key == real.key and not held), None):
            # A file can be attached only once, so statements get the first alias for this one.
            self._attached[statement.alias.lower()] = twin
            twin.read_only &= statement.read_only
            if real.alias != twin.real.alias:
                self.link.fetch(f"DETACH {real.alias}")
            return
        self._instance.other_stores(self.link.cursor)  # this also makes the store's settings
        if real.alias not in self._catalogs:
            self._catalogs[real.alias] = real_definitions(self.link, real)
        definitions, manifest = self._catalogs[real.alias], self._environment.manifest
        manifest.has_macros = self.may_have_macros() or any(k.group == "macro" for k in definitions)
        file = quote_string(str(self._environment.overlay_file(real.key)))
        self.link.fetch(f"ATTACH {file} AS {quote_identifier(statement.alias)}")
        items = self._environment.items(real.key) | self._written
        self._attached[statement.alias.lower()] = Overlay(
            self.link,
            statement.alias,
            real,
            definitions,
            {Key(*item[1:]) for item in items if item.place == real.key},
            has_macros=manifest.has_macros,
            read_only=statement.read_only,
            reverses_rows=self._environment.reverses_rows,
            scratch=self._instance.folder,
        )
        words = self.reached_by(self._words)
        reaches_any = self._generates_sql or not words.isdisjoint(_REACHES_ANY)
        reaches_any |= words >= {"drop", "index"}
        for overlay in reversed(list(self)):
            overlay.mirror(Needs(words, reaches_any, rewrite, self.misses_a_change))

    def detach(self, alias: str) -> None:
        overlay = self._attached.pop(alias.lower())
        if overlay in self:
            return
        self._note_written(overlay)
        self.link.fetch(f"DETACH {quote_identifier(overlay.alias)}")
        if overlay.real.alias:
            self.link.fetch(f"DETACH {overlay.real.alias}")

    def are_slow_to_open(self) -> bool:
        return sum(len(self._catalogs[each.real.alias]) for each in self) > _MANY_TABLES

    def close(self) -> None:
        """Detach the overlays. The real stores stay attached."""
        for overlay in self:
            self.link.fetch(f"DETACH {quote_identifier(overlay.alias)}")
        self.link.cursor.close()

    def may_have_macros(self) -> bool:
        may_define = self._generates_sql or not self._words.isdisjoint({"macro", "function"})
        return may_define or self._environment.manifest.has_macros

    def reached_by(self, words: set[str]) -> set[str]:
        """The words, with those of the views and macros that they may name, and so on."""
        while more := {word for each in self for word in each.words_behind(words)} - words:
            words = words | more
        return words

    def may_read(self, sql: str, name: str) -> bool:
        words = self.reached_by(words_of(sql))
        return words >= words_of(name) or not words.isdisjoint({"query", "query_table"})

    def misses_a_change(self, sql: str) -> bool:
        """Whether this SQL, if a real store ran it, might read a table that is changed here."""
        words = self.reached_by(words_of(sql))
        items = (*self._environment.items(), *self._written)
        changed = {item.name for item in items if item.group == "relation"} | self._will_write
        changed |= {key.name for overlay in self for key in overlay.touched}
        return any(words >= words_of(name) for name in changed)

    def reading(self, path: str) -> str:
        """As `Files.reading`. A store's file lacks what its overlay holds, so that is refused."""
        if self._environment.items(key_of_file(path)):
            raise Refused(f"the file {path} lacks what the environment has changed in that store")
        return self._files.reading(path)

    def written(self) -> set[Item]:
        """Call it once the step's own connection is closed."""
        for overlay in self:
            self._note_written(overlay)
        return self._written

    def _note_written(self, overlay: Overlay) -> None:
        self._written |= {Item(overlay.real.key, *key) for key in overlay.written()}

    def _store_at(self, target: str) -> Store | None:
        """The plan's store that an ATTACH in generated SQL names."""
        for store in self._attempt.request.run.stores.values():
            with suppress(StepError):  # it has a variable that this run does not need
                location = self._attempt.values.fill(store.location)
                if target in (location, f"{store.kind}:{location}"):
                    return store
        path = target.rpartition(":")[2]
        is_file = Path(self._files.current(path)).is_file()
        return Store(path, "other", target, path) if is_file else None

    def _texts(self) -> Iterator[str]:
        step, values = self._attempt.request.step, self._attempt.values
        yield from (values.fill_lines(statement.sql) for statement in find_all(Sql, step))
        yield from (values.fill(choice.name) for choice in find_all(ops.IfExists, step))
        yield from (key.sql for key in find_all(ops.Key, step))
