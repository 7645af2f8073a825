"""Look at what a node reads and writes, as it is now."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial

import duckdb
from msgspec.structs import replace

from etlx_exec.call import parse_date
from etlx_exec.errors import StepError
from etlx_exec.executor import RunFacts
from etlx_exec.freshness.digests import Projection
from etlx_exec.freshness.files import file_content
from etlx_exec.freshness.memory import Content, Memory, Seen
from etlx_exec.freshness.recipes import Recipe
from etlx_exec.freshness.tables import Tables, locate
from etlx_exec.freshness.unprovable import Unprovable
from etlx_exec.state.stamps import digest, files_of_database
from etlx_exec.stopping import Stop
from etlx_plan.datasets import FILE_STORE
from etlx_plan.freshness import Address
from etlx_plan.plan import Plan
from etlx_stores import Refused


class Observer:
    """For one run date. Its methods raise Unprovable, with a whole sentence."""

    def __init__(
        self, plan: Plan, run: RunFacts, memory: Memory, tables: Tables, stop: Stop
    ) -> None:
        self._memory = memory
        self._tables = tables
        self._stop = stop
        self._datasets = {dataset.id: dataset for dataset in plan.datasets}
        self.recipes = {
            node.id: Recipe(
                node, replace(run, date=parse_date(node.date)) if node.date else run, memory.salt
            )
            for node in plan.nodes
        }
        self._own_macros = {name for each in self.recipes.values() for name in each.facts.defines}
        self._readers: dict[str, list[Recipe]] = defaultdict(list)
        for recipe in self.recipes.values():
            for address in recipe.facts.inputs:
                self._readers[address.dataset].append(recipe)
        writers = Counter(dataset for node in plan.nodes for dataset in node.writes)
        # Such nodes void what is known of a store, and provisional digests with it.
        voids = any(step.private for node in plan.nodes for step in node.steps) or any(
            recipe.facts.writes_more for recipe in self.recipes.values() if recipe.node.steps
        )
        views = () if voids else (each.id for each in plan.datasets if each.kind == "view")
        self._assumable_views = {id for id in views if writers[id] == 1}
        # By dataset, the digests of the files that this run has seen, by their stamps.
        self.files: dict[str, dict[str, str]] = defaultdict(dict)

    def label(self, recipe: Recipe, address: Address) -> str:
        """Its name, in quotes, with no secret."""
        schema, name = map(recipe.values.show, (address.schema, address.name))
        return f"`{name}`" if schema in ("", "main", "public") else f"`{schema}.{name}`"

    def aliases(self, dataset: str) -> tuple[str, ...]:
        return self._datasets[dataset].may_be

    def input(self, recipe: Recipe, address: Address, earlier: Seen | None = None) -> Seen:
        """If all of it is as it was `earlier`, there is no need to find the node's part of it."""
        with self._naming(self.label(recipe, address)):
            content = self._content(recipe, address)
            is_own = address in recipe.facts.outputs
            if content.kind == "absent" and not is_own:
                raise Unprovable("does not exist")
            if content.kind == "view" and not (is_own or self._is_defined(recipe, address)):
                raise Unprovable("is a view that the pipeline does not define")
            if content.computes_reads:
                raise Unprovable("has a generated column")
            if earlier and earlier.whole == content.whole:
                return earlier
            if content.kind != "table" or is_own:
                return Seen(content.whole, content.whole)
            content = self._content(recipe, address, reader=recipe)
            key = self._projection(recipe, content.columns).key
            return Seen(content.whole, content.parts.get(key, content.whole))

    def output(self, recipe: Recipe, address: Address) -> Content:
        with self._naming(self.label(recipe, address)):
            content = self._content(recipe, address)
            if content.computes_writes:
                raise Unprovable("has a default or a trigger that computes values")
            return content

    def definitions(self, recipe: Recipe) -> str:
        """A digest of the stored macros and types that the node's SQL may use."""
        used = []
        for store in sorted(recipe.attachments):
            with self._naming(f"`{store}`"):
                macros, types = self._tables.definitions(locate(recipe, store))
                for name in macros.keys() - self._own_macros:
                    if self._may_name(recipe, name):
                        raise Unprovable(f"has a macro `{name}` that the pipeline does not define")
                # A type's name may stand anywhere, so each type counts for each node.
                used.append(([macros.get(name) for name in recipe.facts.macros], types))
        return digest(used)

    def forget_outputs(self, recipe: Recipe, *, as_planned: bool) -> None:
        """`as_planned` means that its inputs were examined, and that it then ran whole."""
        facts = recipe.facts
        plain = as_planned and facts.plain and len(recipe.attachments) == 1
        # A value that cannot be filled in fails the node before it writes anything.
        with suppress(StepError, Unprovable):
            if facts.writes_more or facts.defines:
                self._tables.forget_all(recipe, only_definitions=not facts.writes_more)
        for address in facts.outputs:
            with suppress(StepError, Unprovable):
                if (store := self._store(address)) != FILE_STORE:
                    at = locate(recipe, store)
                    self._tables.forget(at, address, plain=plain)
                    # After `USE db.schema`, DuckDB looks for a table in `main` too.
                    if address.schema != "main" and not plain:
                        self._tables.forget(at, replace(address, schema="main"), plain=False)

    def assume_views(self, recipe: Recipe) -> None:
        """Call when the node has run as planned. See `Tables.assume_view`."""
        for address in recipe.facts.outputs:
            if address.dataset in self._assumable_views and address not in recipe.facts.inputs:
                self._tables.assume_view(locate(recipe, self._store(address)), address)

    def _content(self, recipe: Recipe, address: Address, reader: Recipe | None = None) -> Content:
        if (store := self._store(address)) != FILE_STORE:
            wanted = partial(self._wanted, address.dataset, reader)
            return self._tables.content(locate(recipe, store), address, wanted, reader is not None)
        path, seen = recipe.values.fill(address.name), self.files[address.dataset]
        known = self._memory.files.get(address.dataset, {}) | seen
        content = file_content(path, known, self._database_files, self._stop.check)
        seen |= content.parts
        return content

    def _wanted(
        self, dataset: str, first: Recipe | None, columns: Sequence[str]
    ) -> Iterator[Projection]:
        """One scan serves all readers of the table."""
        for reader in filter(None, (first, *self._readers[dataset])):
            with suppress(StepError):  # a node that is not selected may lack a variable
                yield self._projection(reader, columns)

    def _projection(self, reader: Recipe, columns: Sequence[str]) -> Projection:
        facts = reader.facts
        used = (name for name in columns if facts.whole_rows or self._may_name(reader, name))
        return Projection(tuple(used), facts.ordered)

    def _may_name(self, recipe: Recipe, name: str) -> bool:
        if not (name.isascii() and name.isidentifier()):
            return True
        ids = (recipe.node.id, *recipe.facts.definers)
        return any(name.lower() in self.recipes[id].words for id in ids)

    def _is_defined(self, recipe: Recipe, address: Address) -> bool:
        definers = (self.recipes[id].node for id in recipe.facts.definers)
        return any(address.dataset in node.writes for node in definers)

    def _store(self, address: Address) -> str:
        return self._datasets[address.dataset].store

    @cached_property
    def _database_files(self) -> set[str]:
        found: set[str] = set()
        for recipe in self.recipes.values():
            for store in recipe.attachments:
                with suppress(StepError):
                    found.update(files_of_database(locate(recipe, store).path))
        return found

    @contextmanager
    def _naming(self, label: str) -> Iterator[None]:
        try:
            yield
        except Unprovable as doubt:
            raise Unprovable(f"{label} {doubt}") from doubt
        except (StepError, Refused, OSError, duckdb.Error) as error:
            # The node will meet the same error, and report it properly.
            raise Unprovable(f"{label} cannot be examined") from error
