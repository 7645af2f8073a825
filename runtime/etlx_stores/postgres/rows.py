"""Address PostgreSQL's rows by table and `ctid`.

DuckDB uses `ctid` alone, which repeats in every partition and child table.
"""

from etlx_plan.filling import quote_string
from etlx_stores.link import Column, Link, Refused, Table
from etlx_stores.postgres.values import PostgresValues, Staged
from etlx_stores.rows import Rows
from etlx_stores.sources import ADDRESS

_ADDRESS = Column(ADDRESS, "VARCHAR", "text")
_IS_PICKED = (
    f"etlx_target.tableoid = split_part({ADDRESS}, ' ', 1)::oid"
    f" AND etlx_target.ctid = split_part({ADDRESS}, ' ', 2)::tid"
)


class PostgresRows(Rows):
    merges = True

    def address(self, link: Link, table: Table) -> str:
        others = f"""
            WITH RECURSIVE family(member) AS (
              SELECT {quote_string(self.store.name(table))}::regclass::oid
              UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member
            )
            SELECT relname::text FROM pg_class JOIN family ON oid = member
            WHERE relkind NOT IN ('r', 'p')"""
        for (name,) in self.store.ask(link, table.database, others):
            call = f"CALL postgres_execute({quote_string(table.database)}, '...')"
            raise Refused(
                f"the rows of {name} have no address, since it is a view or a foreign table:"
                f" have the server run the statement, with {call}"
            )
        return "tableoid::text || ' ' || ctid::text"

    def update(
        self, link: Link, picked: str, given: list[Column], table: Table, targets: list[Column]
    ) -> None:
        staged = PostgresValues(self.store).staged
        with staged(link, picked, [*given, _ADDRESS], table, [*targets, _ADDRESS]) as stage:
            pairs = zip(targets, stage.values, strict=False)
            changes = ", ".join(f"{target.quoted} = {value}" for target, value in pairs)
            update = f"UPDATE {self.store.name(table)} AS etlx_target SET {changes} FROM"
            self._on_picked(link, table, update, stage)

    def delete(self, link: Link, picked: str, table: Table) -> None:
        staged = PostgresValues(self.store).staged
        with staged(link, picked, [_ADDRESS], table, [_ADDRESS]) as stage:
            delete = f"DELETE FROM {self.store.name(table)} AS etlx_target USING"
            self._on_picked(link, table, delete, stage)

    def _on_picked(self, link: Link, table: Table, head: str, stage: Staged) -> None:
        # Without statistics, the server would not look up a few rows by their addresses.
        analyse = f"ANALYZE {stage.name} ({ADDRESS})"
        self.store.execute(
            link, table.database, f"{analyse}; {head} {stage.name} WHERE {_IS_PICKED}"
        )

    def unique_keys(self, link: Link, table: Table) -> list[list[str]]:
        listing = f"""
            SELECT array_agg(attname::text) FROM pg_constraint
            JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
            WHERE conrelid = {quote_string(self.store.name(table))}::regclass
              AND contype IN ('p', 'u')
            GROUP BY pg_constraint.oid"""
        return [list(key) for (key,) in self.store.ask(link, table.database, listing)]
