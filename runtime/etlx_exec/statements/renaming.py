"""Point a statement at the copy in which a table is being built, in place of the table.

>>> renamed("DELETE FROM m WHERE m.m IN (FROM db.m AS x, other.m)", Table("db", "shop", "m"), "new")
'DELETE FROM new WHERE new.m IN (FROM db.new AS x, other.m)'
"""

from etlx_exec.statements.references import references
from etlx_exec.statements.tokens import Edit, Tokens, edited
from etlx_plan.filling import quote_string
from etlx_stores.link import Table

_VERBS = {"INSERT", "UPDATE", "DELETE", "TRUNCATE", "CREATE", "ALTER", "COPY"}
_VERBS |= {"SELECT", "FROM", "WITH", "SET", "("}
# After CREATE, these would keep the copy's name, which is about to go.
_KEEPS_NAMES = {"VIEW", "MACRO", "FUNCTION", "PROCEDURE", "TRIGGER", "EVENT"}
_BEFORE_TARGET = {"INTO", "UPDATE", "TABLE", "TRUNCATE"}
_TAKE_SQL = {"MYSQL_EXECUTE", "MYSQL_QUERY", "QUERY", "QUERY_TABLE"}


def renamed(sql: str, table: Table, copy: str) -> str | None:
    """`None` if the statement would not do the same to the copy. `copy` needs no quotes."""
    if table.name.lower() not in sql.lower():
        return sql
    tokens = Tokens(sql.replace("`", '"'))
    edits: list[Edit] = []
    for start, end in tokens.split(0, len(tokens), ";"):
        if (found := _edits(sql, tokens, range(start, end), table, copy)) is None:
            return None
        edits += found
    return edited(sql, edits)


def _edits(sql: str, tokens: Tokens, span: range, table: Table, copy: str) -> list[Edit] | None:
    edits: list[Edit] = []
    for call in (i for i in span if tokens.words[i] in _TAKE_SQL and tokens.word(i + 1) == "("):
        if not tokens.words[call].startswith("MYSQL"):
            return None
        text, after = tokens.items(call + 1)[:2][-1]
        start, end = tokens.starts[text], tokens.ends[text]
        if sql[start] != "'" or after != text + 1:  # it is no plain string
            return None
        if (inner := renamed(sql[start + 1 : end - 1].replace("''", "'"), table, copy)) is None:
            return None
        edits.append((start, end, quote_string(inner)))
    named = [index for index in span if tokens.names[index].lower() == table.name.lower()]
    if not named:
        return edits
    head = tokens.words[span.start : span.start + 6]
    is_definition = head[0] == "CREATE" and not _KEEPS_NAMES.isdisjoint(head)
    if head[0] not in _VERBS or is_definition or "RENAME" in head:
        return None
    tables = _table_names(tokens, span, table, is_index=head[0] == "CREATE" and "INDEX" in head)
    # A column is qualified by the table's name only where the table has no alias.
    is_bare = any(tokens.word(index + 1) != "AS" for index in tables)
    columns = [index for index in named if is_bare and tokens.word(index + 1) == "."]
    return [*edits, *((tokens.starts[i], tokens.ends[i], copy) for i in {*tables, *columns})]


def _table_names(tokens: Tokens, span: range, table: Table, *, is_index: bool) -> list[int]:
    """The last token of each name that means the table."""
    before = _BEFORE_TARGET | {"ON"} if is_index else _BEFORE_TARGET
    starts = {each.start for each in references(tokens) if not each.is_call}
    starts |= {i for i in span if tokens.word(i - 1) in before}
    starts |= {i + 2 for i in span if tokens.follows(i, "DELETE", "FROM")}
    here = {table.database.lower(), table.schema.lower()}
    return [
        end - 1
        for parts, end in (tokens.dotted(start) for start in starts if start in span)
        if parts[-1].lower() == table.name.lower() and here >= {*map(str.lower, parts[:-1])}
    ]
