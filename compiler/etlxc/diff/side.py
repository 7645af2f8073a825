"""One of the two plans, indexed."""

import re
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec
from sqlglot import exp

from etlx_plan.datasets import FILE_STORE
from etlx_plan.graph import Gates, nodes_in_order, reachable
from etlx_plan.plan import Node, Plan
from etlx_plan.record import Record
from etlx_plan.text import BaseHole
from etlx_plan.walk import find_all
from etlxc.dataflow.catalog import Catalog
from etlxc.dataflow.context import Macro
from etlxc.dataflow.statements import StatementTracer, UntraceableError
from etlxc.diff.format_1 import restated
from etlxc.diff.program import Program
from etlxc.diff.targets import find, table_of

# Searched for in each node's JSON, so that most nodes need no closer look.
_MAY_BE_UNANALYSED = '"unanalysed"|"generate"|"placements_from"'
_CATALOG = "information_schema|pg_catalog|pg_attribute|sqlite_master|duckdb_(?:col|tab)|pragma_"


def _without_escapes(node: Node) -> Node:
    """How a hole is escaped follows from the text around it, and releases differ in that."""
    if not any(find_all(BaseHole, node.steps)):
        return node
    return msgspec.structs.replace(node, steps=_unescaped(node.steps))


def _unescaped(value: Any) -> Any:
    if isinstance(value, Record):
        fields = {name: _unescaped(getattr(value, name)) for name in value.__struct_fields__}
        fields |= {"context": "text"} if isinstance(value, BaseHole) else {}
        return msgspec.structs.replace(value, **fields)
    if isinstance(value, dict):
        return {key: _unescaped(each) for key, each in value.items()}
    return tuple(map(_unescaped, value)) if isinstance(value, tuple) else value


class Side:
    def __init__(self, plan: Plan) -> None:
        # Gates are kept apart, since they are nobody's work. Edges may still name them.
        self.gates = Gates(plan)
        self.order = [node.id for node in nodes_in_order(plan) if not node.is_gate]
        items = tuple(restated(node) for node in plan.nodes if not node.is_gate)
        self.plan = plan = msgspec.structs.replace(plan, nodes=items)
        self.nodes = {node.id: node for node in plan.nodes}
        self.datasets = {dataset.id: dataset for dataset in plan.datasets}
        self.files = {node.file for node in plan.nodes}
        self.rank = {name: rank for rank, name in enumerate(self.order)}
        # Both in the order of a run.
        self.readers: dict[str, list[str]] = defaultdict(list)
        self.writers: dict[str, list[str]] = defaultdict(list)
        for name in self.order:
            for dataset in self.nodes[name].reads:
                self.readers[dataset].append(name)
            for dataset in self.nodes[name].writes:
                self.writers[dataset].append(name)
        self._programs: dict[str, Program] = {}

    def program(self, name: str) -> Program:
        if name not in self._programs:
            self._programs[name] = Program(_without_escapes(self.nodes[name]))
        return self._programs[name]

    def drops(self, name: str) -> set[str]:
        """The datasets that a node drops or renames, and that nothing makes again."""
        last = [self.datasets[d] for d in self.nodes[name].writes if self.writers[d][-1] == name]
        gone: set[str] = set()
        for tree in (entry.tree for entry in self.program(name).statements):
            if isinstance(tree, exp.Drop) and tree.kind in ("TABLE", "VIEW"):
                gone |= {
                    each.id for table in tree.find_all(exp.Table) for each in find(table, last)
                }
            elif isinstance(tree, exp.Alter) and tree.find(exp.AlterRename):
                gone |= {each.id for each in find(table_of(tree), last)}
            elif isinstance(tree, exp.Create):
                gone -= {each.id for each in find(table_of(tree), last)}
        return gone

    def stores_of(self, name: str) -> set[str]:
        """The stores that a node's unanalysed SQL could reach."""
        program = self.program(name)
        return {FILE_STORE, *(program.stores or (store.id for store in self.plan.stores))}

    @cached_property
    def unanalysed_readers(self) -> dict[str, list[str]]:
        """By store, the nodes that may read any of its datasets."""
        suspects = self.mentioning(_MAY_BE_UNANALYSED)
        return self._by_store([name for name in suspects if self.program(name).unanalysed])

    @cached_property
    def catalog_readers(self) -> dict[str, list[str]]:
        """By store, the nodes that may list its tables and columns."""
        return self._by_store(self.mentioning(_CATALOG))

    def stopped_by(self, check: str) -> list[str]:
        """The nodes that wait for a check, and do not run when it fails."""
        through_gates = {gate: self._checked[gate] for gate in self.gates.nodes}
        found = reachable(through_gates, self._checked[check])
        return sorted(found & self.nodes.keys(), key=self.rank.__getitem__)

    @cached_property
    def _checked(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = defaultdict(list)
        for node in (*self.plan.nodes, *self.gates.nodes.values()):
            for edge in (edge for edge in node.edges if edge.reason == "checked"):
                found[edge.node].append(node.id)
        return found

    @cached_property
    def macros(self) -> dict[str, Macro]:
        """The macros that the pipeline defines. A call may hide an aggregate or an UNNEST."""
        catalog = Catalog()
        for name in self.mentioning(r"(macro|function)\b"):
            for tree in (entry.tree for entry in self.program(name).statements):
                if isinstance(tree, exp.Create) and tree.kind in ("MACRO", "FUNCTION"):
                    with suppress(UntraceableError):
                        StatementTracer(catalog, {}).trace(tree)
        return catalog.macros

    def mentioning(self, pattern: str) -> list[str]:
        """The nodes in whose steps, as JSON, the pattern is found. Logs do not count."""
        search = re.compile(pattern.lower()).search
        return [name for name, text in self._texts.items() if search(text)]

    @cached_property
    def _texts(self) -> dict[str, str]:
        nodes = (node for node in self.plan.nodes if node.kind != "logs")
        return {node.id: msgspec.json.encode(node.steps).decode().lower() for node in nodes}

    def _by_store(self, names: list[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = defaultdict(list)
        for name in names:
            for store in self.stores_of(name):
                found[store].append(name)
        return found
