"""Refuse an ALTER TABLE that would change a stored value, or that would be done only in part."""

from etlx_exec.statements.catalog import Catalog, Connection
from etlx_exec.statements.tokens import Tokens
from etlx_plan.filling import quote_name
from etlx_stores.link import Refused, describe


def check_alter(link: Connection, catalog: Catalog, tokens: Tokens) -> None:
    parts, verb = tokens.dotted(4 if tokens.follows(2, "IF", "EXISTS") else 2)
    store, end = catalog.home(parts).store, tokens.find({";"}, verb, len(tokens))
    values = store.values
    if values.is_duckdb or not link.can_bind(f"FROM {quote_name(*parts)}"):
        return
    catalog.refuse_twin(parts)
    default = tokens.find({"DEFAULT"}, verb, end) + 1
    has_default = default < end and tokens.word(default) != "NULL"
    if tokens.word(verb) == "ADD" and has_default and not values.adds_defaults:
        raise Refused(
            f"DuckDB would add the column to {store.label} without its DEFAULT:"
            " add it with none and UPDATE it, or use the store's own client"
        )
    column = verb + 1 + (tokens.word(verb + 1) == "COLUMN")
    type = tokens.find({"TYPE"}, column + 1, end) + 1
    if tokens.word(verb) == "ALTER" and type < end == tokens.find({"USING"}, type, end):
        name = quote_name(tokens.name(column))
        rows = f"(SELECT {name} FROM {quote_name(*parts)})"
        wanted = describe(link, f"SELECT NULL::{tokens.text(type, end)} AS {name}")
        values.check(link, rows, describe(link, rows), wanted)
