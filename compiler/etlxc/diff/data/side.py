"""One side of a change, built in a throwaway environment."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace as with_fields

from msgspec.structs import replace

from etlx_exec.environments.attaching import key_of_file
from etlx_exec.environments.folder import Environment, Item
from etlx_exec.environments.running import EnvironmentRun
from etlx_plan import operations as ops
from etlx_plan.datasets import Store
from etlx_plan.events import NodeEnded
from etlx_plan.filling import quote_identifier, quote_string
from etlx_plan.plan import Node, Step, Work
from etlx_plan.statement import Sql
from etlx_plan.text import Text
from etlx_stores import Link, Table
from etlx_stores.link import where_named

_COPIES = "etlx_copies"


class BuiltSide:
    def __init__(
        self, run: EnvironmentRun, environment: Environment, nodes: Collection[str]
    ) -> None:
        self.plan = run.plan
        self._run = run
        self._environment = environment
        self.ended: dict[str, NodeEnded] = dict(run.build(environment, nodes).nodes)
        # The tables and views that it has written or dropped, each with a node that did.
        self.written = {
            item: node
            for node in self.plan.nodes
            for item in sorted(environment.manifest.nodes.get(node.id, ()))
            if item.group == "relation"
        }
        self.unread: set[Item] = set()
        # By store key: its ids in the plan.
        self.stores: dict[str, list[str]] = {}
        for id, key in environment.manifest.stores.items():
            self.stores.setdefault(key, []).append(id)

    def unbuilt(self) -> set[str]:
        """The datasets that a node which failed or was blocked should have written."""
        stopped = {id for id, node in self.ended.items() if node.status in ("failed", "blocked")}
        return {each for node in self.plan.nodes if node.id in stopped for each in node.writes}

    def tables(
        self, link: Link, wanted: Mapping[Item, tuple[Node, list[Store]]]
    ) -> dict[Item, str]:
        """What to put after FROM for each that exists on this side, attached to the link.

        Each comes with a node that reaches it, and that node's stores. A view, or a real table
        that shows through, can be read only in the environment, so that one is copied first.
        """
        own = {i: Table(i.place, i.schema, i.name) for i in wanted if i in self.written}
        found = self._attached(link, own)
        self._detach(link, own)
        others = {item: f"t{at}" for at, item in enumerate(wanted) if item not in found}
        path = str(self._environment.path / _COPIES)
        if others:
            self._copy(others, wanted, Store(_COPIES, "duckdb", path, path, written=True))
        copies = {item: Table(key_of_file(path), "main", name) for item, name in others.items()}
        return self._attached(link, own | copies)

    def _attached(self, link: Link, tables: Mapping[Item, Table]) -> dict[Item, str]:
        found = {}
        for item, table in tables.items():
            file, named = self._environment.overlay_file(table.database), self._aliased(table)
            if file.exists():
                alias = quote_identifier(named.database)
                link.fetch(f"ATTACH IF NOT EXISTS {quote_string(str(file))} AS {alias} (READ_ONLY)")
                if link.fetch(f"FROM duckdb_tables() WHERE {where_named(named)}"):
                    found[item] = named.sql
        return found

    def _detach(self, link: Link, tables: Mapping[Item, Table]) -> None:
        for alias in {self._aliased(table).database for table in tables.values()}:
            link.fetch(f"DETACH DATABASE IF EXISTS {quote_identifier(alias)}")

    def _aliased(self, table: Table) -> Table:
        return table._replace(
            database=f"{self._environment.name}_{table.database}".replace(".", "")
        )

    def _copy(
        self,
        names: Mapping[Item, str],
        wanted: Mapping[Item, tuple[Node, list[Store]]],
        into: Store,
    ) -> None:
        stores = {store.id: store for _, each in wanted.values() for store in each}
        nodes = [_copying(item, name, *wanted[item], into) for item, name in names.items()]
        plan = replace(self.plan, nodes=tuple(nodes), stores=(*stores.values(), into))
        kept = {*self._environment.manifest.nodes, *(node.id for node in nodes)}
        ended = with_fields(self._run, plan=plan).build(self._environment, kept).nodes
        for item, node in zip(names, nodes, strict=True):
            if ended[node.id].status != "ok":
                self.ended[node.id] = ended[node.id]
                self.unread.add(item)


def _copying(item: Item, name: str, writer: Node, stores: list[Store], into: Store) -> Node:
    """The first of the stores is the item's."""
    setups = [list(_setup(step)) for step in writer.steps]
    setup, alias = next(
        (
            (setup, each.alias)
            for setup in reversed(setups)
            for each in setup
            if isinstance(each, ops.Attach) and each.store == stores[0].id
        ),
        ([ops.Attach(stores[0].id, "store", _attach_sql(stores[0].location, "store"))], "store"),
    )
    database = (quote_identifier(alias),) if isinstance(alias, str) else ('"', *alias, '"')
    table = Table("", item.schema, item.name).sql
    copy = (Sql(((f"CREATE TABLE {_COPIES}.{name} AS FROM ", *database, f".{table}"),)),)
    view = ops.IfExists("view", item.name, item.schema, alias, copy)
    main = Work(operations=(ops.IfExists("table", item.name, item.schema, alias, copy, (view,)),))
    attach = ops.Attach(into.id, _COPIES, _attach_sql(into.location, _COPIES))
    step = Step("read", (*setup, attach), main=main)
    id = f"reading {item.schema}.{item.name} ({name})"
    return Node(id=id, kind="read", file=writer.file, needs=(), reads=(), writes=(), steps=(step,))


def _attach_sql(location: Text, alias: str) -> tuple[Text, ...]:
    if isinstance(location, str):
        return (f"ATTACH {quote_string(location)} AS {alias}",)
    return (("ATTACH '", *location, f"' AS {alias}"),)


def _setup(step: Step) -> Iterator[ops.Operation]:
    """What attaches the step's stores, with the secrets and settings that those may need."""
    before = step.before or Work()
    for each in (*step.connect, *before.opening, *before.operations, *step.main.opening):
        if isinstance(each, ops.Attach | ops.LoadExtension) or (
            isinstance(each, Sql) and each.transient
        ):
            yield each
    yield from (
        each for each in step.main.operations if isinstance(each, ops.Attach | ops.LoadExtension)
    )
