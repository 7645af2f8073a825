"""Prepare a query from a plan alone, for someone who may see that plan's data and nothing else.

The text is a dataset's id, or plain SQL. It has no placeholders, so it cannot print a variable.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from sqlglot.tokenizer_core import TokenType

from etlx_plan.datasets import Dataset
from etlx_plan.files import with_holes
from etlx_plan.operations import Attach, LoadExtension, Operations
from etlx_plan.plan import Node, Plan
from etlx_plan.statement import Sql
from etlx_plan.walk import find_all
from etlxc.diagnostics import Problem
from etlxc.query.lowering import attach_read_only, sql_name
from etlxc.query.request import Parent, Query, QueryError, Reach
from etlxc.query.stored import StoredTable, TableIndex
from etlxc.query.typed_sql import checked_text, named_by_alias, typed, with_full_names
from etlxc.sql import holes
from etlxc.sql.attachments import Attachment, read_attach
from etlxc.sql.names import Name
from etlxc.sql.parsing import parse_statement
from etlxc.sql.relations import Relation
from etlxc.sql.text import SqlText
from etlxc.sql.tokens import tokenize, tokens_of, word


def query_from_plan(plan: Plan, text: str, hidden: Sequence[str] = ()) -> Query:
    """`hidden` are folders that it may not read, even if the plan names something in them."""
    try:
        return _PlanTables(plan).query(checked_text(text), hidden)
    except Problem as problem:
        raise QueryError("; ".join(filter(None, (problem.label, problem.help)))) from problem


class _PlanTables(TableIndex):
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._datasets = {dataset.id: dataset for dataset in plan.datasets}
        self._sqlite_files = frozenset(s.id for s in plan.stores if s.kind == "sqlite")
        self._builders = {id: node for node in reversed(plan.nodes) for id in node.writes}
        # By store id: the node that first attaches it.
        self._users: dict[str, Node] = {}
        attachments: dict[str, Attachment] = {}
        for node in plan.nodes:
            for store, attachment in self._attached_by(node) if self._lacks(attachments) else ():
                attachments.setdefault(store, attachment)
                self._users.setdefault(store, node)
        tables = [d for d in plan.datasets if d.store in attachments]
        relations = (_relation(table, attachments[table.store]) for table in tables)
        built = Counter(table.store for table in tables if table.id in self._builders)
        super().__init__(relations, attachments, built)

    def query(self, text: str, hidden: Sequence[str]) -> Query:
        named = [table for table in self.tables if table.relation.id == text]
        is_table = bool(named) and self._datasets[text].kind == "table"
        if named:
            sql, stores = f"FROM {sql_name(named[0].relation)}", [named[0].attachment]
        else:
            sql, named, stores = self._read(text)
        nodes = [self._users[store.store.id] for store in stores if store.store]
        viewed: list[str] = []
        for node in self._behind_views([table.relation.id for table in named]):
            nodes.append(node)
            viewed += node.reads
            taken = {store.key for store in stores}
            stores += (store for _, store in self._attached_by(node) if store.key not in taken)
        stores = list({store.key: store for store in stores}.values())
        extensions = [name for store in stores for name in store.extensions]
        # None can be loaded once the query is confined.
        if not is_table and "xlsx" in " ".join([sql, *viewed]).lower():
            extensions.append("excel")
        folders = tuple(str(Path(each).resolve()) for each in hidden)
        setup: Operations = (
            *map(LoadExtension, dict.fromkeys(extensions)),
            *{each.sql: each for node in nodes for each in _secrets(node)}.values(),
            *(attach_read_only(store, use=store is stores[0]) for store in stores),
        )
        return Query(
            setup=setup,
            sql=Sql(holes.to_lines(f"\n{sql}")),
            stores=self._plan.stores,
            parents=tuple(dict.fromkeys(self._parents(named))),
            reach=Reach(self._plan, is_table, tuple(viewed), folders),
        )

    def _read(self, text: str) -> tuple[str, list[StoredTable], list[Attachment]]:
        """Typed SQL with full names, its tables, and the stores to attach, the default first."""
        sql = SqlText.of(typed(text))
        tokens = tokenize(sql)
        while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
            sql = sql.slice(0, tokens.pop().start)
        if not tokens or any(token.token_type == TokenType.SEMICOLON for token in tokens):
            raise QueryError("give exactly one query")
        full, named = with_full_names(sql, parse_statement(sql, tokens), self)
        stores = list(dict.fromkeys(table.attachment for table in named))
        stores += named_by_alias(sql, self, stores)
        aliases = Counter(store.key for store in stores)
        if shared := [alias for alias, count in aliases.items() if count > 1]:
            raise QueryError(f"its tables are in two stores that are both called `{shared[0]}`")
        if self.main and (self.main in stores or self.main.key not in aliases):
            stores.insert(0, self.main)
        return full.text, named, stores

    def _lacks(self, attachments: dict[str, Attachment]) -> bool:
        return len(attachments) < len(self._plan.stores)

    def _attached_by(self, node: Node) -> Iterator[tuple[str, Attachment]]:
        for attach in find_all(Attach, node.steps):
            attachment = read_attach(holes.from_lines(attach.sql), self._sqlite_files)
            if attachment and attachment.store:
                yield attach.store, attachment

    def _behind_views(self, datasets: list[str]) -> Iterator[Node]:
        """The nodes that create the views among these datasets, and the views that those read."""
        for id in datasets:  # the list grows
            if self._datasets[id].kind == "view" and (node := self._builders.get(id)):
                datasets += (read for read in node.reads if read not in datasets)
                yield node

    def _parents(self, named: list[StoredTable]) -> Iterator[Parent]:
        for relation, _ in named:
            if node := self._builders.get(relation.id):
                yield Parent(holes.to_text(sql_name(relation)), relation.name, node.id)


def _relation(table: Dataset, attachment: Attachment) -> Relation:
    schema, name = (holes.from_text(with_holes(each)) for each in (table.schema, table.name))
    full_name = Name(attachment.alias, schema, name)
    return Relation(table.id, table.name, table.schema, table.store, full_name)


def _secrets(node: Node) -> Iterator[Sql]:
    for statement in find_all(Sql, node.steps):
        if statement.transient:
            tokens = tokens_of(holes.from_lines(statement.sql))
            words = [word(tokens, index) for index in range(5)]
            if words[0] == "CREATE" and "SECRET" in words and "PERSISTENT" not in words:
                yield statement
