"""Statements that reach tables in a roundabout way, such as PREPARE and COPY FROM DATABASE."""

from collections.abc import Iterator

from etlx_exec.statements.catalog import Catalog, Connection
from etlx_exec.statements.outlines import outline
from etlx_exec.statements.references import references
from etlx_exec.statements.tokens import Tokens
from etlx_plan.filling import quote_name, quote_string
from etlx_stores import PASS_THROUGH, SCAN_FUNCTIONS
from etlx_stores.link import Refused, Table


def refuse_unchecked(link: Connection, tokens: Tokens) -> None:
    """Refuse a statement that would move another store's values where no check can see them."""
    catalog, end = Catalog(link), len(tokens)
    if tokens.word(0) == "PREPARE":
        inner = Tokens(tokens.text(tokens.find({"AS"}, 0, end) + 1, end))
        if _writes_other_store(catalog, inner) or _reads_other_store(catalog, inner):
            raise Refused(
                "a prepared statement could change the values of a store that is no DuckDB file:"
                " run the statement itself, with `getvariable` for its parameters"
            )
    elif tokens.word(0) == "EXPLAIN":
        start = tokens.after(1)
        is_run = not {"ANALYZE", "ANALYSE"}.isdisjoint(tokens.words[:start])
        if is_run and _writes_other_store(catalog, Tokens(tokens.text(start, end))):
            raise Refused("EXPLAIN ANALYZE would run this write unchecked: run the write itself")
    elif tokens.word(0) == "IMPORT" and not (store := catalog.home(("",)).store).values.is_duckdb:
        raise Refused(
            f"IMPORT DATABASE could change values on their way into {store.label}:"
            " import into a DuckDB file, and then run COPY FROM DATABASE"
        )
    elif tokens.follows(0, "DROP", "TABLE"):
        parts, _ = tokens.dotted(4 if tokens.follows(2, "IF", "EXISTS") else 2)
        catalog.refuse_twin(parts)


def database_copy(link: Connection, tokens: Tokens) -> Iterator[str]:
    """COPY FROM DATABASE as statements that can be checked. None if both are DuckDB files."""
    source, target, only = tokens.name(3), tokens.name(5), tokens.word(7)
    stores = (Catalog(link).home((name, "main", "")).store for name in (source, target))
    if only == "SCHEMA" or all(store.values.is_duckdb for store in stores):
        return
    tables = link.fetch(
        "SELECT schema_name, table_name FROM duckdb_tables() WHERE NOT internal"
        f" AND lower(database_name) = lower({quote_string(source)}) ORDER BY table_oid"
    )
    if only != "DATA":
        yield f"COPY FROM DATABASE {quote_name(source)} TO {quote_name(target)} (SCHEMA)"
    for name in tables:
        yield f"INSERT INTO {Table(target, *name).sql} BY NAME FROM {Table(source, *name).sql}"


def _writes_other_store(catalog: Catalog, tokens: Tokens) -> bool:
    write = outline(tokens)
    return write is not None and not catalog.home(write.table).store.values.is_duckdb


def _reads_other_store(catalog: Catalog, tokens: Tokens) -> bool:
    return any(
        each.parts[-1].lower() in SCAN_FUNCTIONS | PASS_THROUGH
        if each.is_call
        else catalog.uses_connector(each.parts)
        for each in references(tokens)
        if each.parts
    )
