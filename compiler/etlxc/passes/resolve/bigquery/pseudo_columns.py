"""`_TABLE_SUFFIX` and its like. Local data has them as columns, but no `*` may give them.

A `*` leaves out those that its query reads. The data may lack the others, so a pattern hides them.
"""

from sqlglot import exp

from etlxc.passes.resolve.bigquery.parsing import name_of
from etlxc.passes.resolve.bigquery.printer import Printer, quoted
from etlxc.passes.resolve.bigquery.scopes import name_in_query, sources_of, table_names
from etlxc.passes.resolve.bigquery.values import UntranslatedError, wrapper

_NAMES = ("_TABLE_SUFFIX", "_PARTITIONTIME", "_PARTITIONDATE")


def left_out_of(printer: Printer, star: exp.Star) -> list[str]:
    item = star.parent if isinstance(star.parent, exp.Column) else star
    if not isinstance(select := item.parent, exp.Select):
        return []
    tables = table_names(select) if item is star else {item.text("table").lower()}
    read = [(name, owners) for name, owners in _read(printer, select) if owners & tables]
    for name, owners in read:
        if not owners <= tables:
            raise UntranslatedError(f"{name} without its table's name, beside a table's *")
    return sorted({name for name, _ in read})


def without_unread(printer: Printer, table: exp.Table, source: str) -> str:
    """`source` is the table's name and its alias."""
    select = table.parent_select if table.db else None
    if not (select and (select.is_star or table.args.get("pivots"))):
        return source
    if printer.find_action([*map(name_of, table.parts)]):
        return source
    alias = table.alias_or_name
    read = {name for name, owners in _read(printer, select) if alias.lower() in owners}
    hidden = "|".join([name for name in _NAMES if name not in read])
    opening = wrapper(f"(SELECT * NOT SIMILAR TO '(?i){hidden}' FROM ")
    return opening + source + wrapper(f") AS {quoted(alias)}")


def _read(printer: Printer, select: exp.Select) -> list[tuple[str, set[str]]]:
    """Each that the query reads, and the tables that it may belong to."""
    text = printer.text.upper()
    if not any(name in text for name in _NAMES):
        return []
    # A subquery or a CTE has one only as a column that it has named so.
    stored = {name_in_query(e).lower(): e.name for e in sources_of(select) if e.args.get("db")}
    wildcards = {alias for alias, name in stored.items() if name.endswith("*")}
    read = []
    for each in select.walk(prune=lambda node: node is not select and isinstance(node, exp.Query)):
        if isinstance(each, exp.Column) and (name := each.name.upper()) in _NAMES:
            owners = wildcards if name == "_TABLE_SUFFIX" and wildcards else {*stored}
            read.append((name, {each.table.lower()} & {*stored} if each.table else owners))
    return read
