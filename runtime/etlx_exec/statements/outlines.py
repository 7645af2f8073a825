"""Cut a statement that writes a table into its parts. Every part is the author's own text."""

from typing import Literal, NamedTuple

from etlx_exec.statements.modifications import (
    Assignments,
    Change,
    Modify,
    listed_columns,
    modification,
    set_clause,
)
from etlx_exec.statements.tokens import Tokens
from etlx_plan.filling import quote_identifier

_CONSTRAINTS = {"PRIMARY", "UNIQUE", "CHECK", "FOREIGN", "CONSTRAINT"}
_AFTER_TYPE = _CONSTRAINTS | {"NOT", "NULL", "DEFAULT", "REFERENCES", "COLLATE", "GENERATED", "AS"}

Span = tuple[int, int]


class Create(NamedTuple):
    """CREATE TABLE ... AS."""

    table: tuple[str, ...]
    head: str
    query: str
    replace: bool
    if_absent: bool


class Define(NamedTuple):
    """A CREATE TABLE or an ADD COLUMN that spells out its types."""

    table: tuple[str, ...]
    types: list[Span]


class Conflict(NamedTuple):
    key: list[str]
    action: Literal["ignore", "replace", "update"]
    sets: Assignments | None = None
    condition: str = ""


class Insert(NamedTuple):
    table: tuple[str, ...]
    alias: str
    # Up to the table's name and alias, after any WITH.
    head: str
    columns: list[str]
    by_name: bool
    query: str
    # The cells of a plain VALUES list.
    cells: list[list[str]]
    # ON CONFLICT and RETURNING.
    tail: str
    conflict: Conflict | None


class Load(NamedTuple):
    """COPY ... FROM."""

    table: tuple[str, ...]
    columns: list[str]
    # The file and the options.
    source: str


Outline = Create | Define | Insert | Load | Modify


def outline(tokens: Tokens) -> Outline | None:
    """`None` for a statement that writes no rows or types to a stored table."""
    end = tokens.find({";"}, 0, len(tokens))
    verb = after_ctes(tokens, end)
    match tokens.word(verb):
        case "CREATE":
            return _create(tokens, end)
        case "ALTER" if tokens.word(1) == "TABLE":
            table, index = tokens.dotted(4 if tokens.follows(2, "IF", "EXISTS") else 2)
            start = index + 1 + (tokens.word(index + 1) == "COLUMN")
            start += 3 * tokens.follows(start, "IF", "NOT", "EXISTS")
            return Define(table, _types(tokens, [(start, end)] * (tokens.word(index) == "ADD")))
        case "INSERT":
            return _insert(tokens, verb, end)
        case "COPY" if tokens.name(1) and tokens.words[1] != "FROM":
            table, index = tokens.dotted(1)
            columns, index = listed_columns(tokens, index)
            is_load = tokens.word(index) == "FROM"
            return Load(table, columns, tokens.text(index, end)) if is_load else None
        case "UPDATE" | "DELETE" | "TRUNCATE" | "MERGE":
            return modification(tokens, verb, tokens.find({"RETURNING"}, verb, end))
    return None


def after_ctes(tokens: Tokens, end: int) -> int:
    if tokens.word(0) != "WITH":
        return 0
    ends = (i for i in tokens.outer(1, end) if tokens.word(i - 1) == ")")
    return next((i for i in ends if tokens.words[i] not in (",", "AS", "USING")), end)


def _create(tokens: Tokens, end: int) -> Create | Define | None:
    replace = tokens.follows(1, "OR", "REPLACE")
    index = 3 if replace else 1
    if tokens.word(index) != "TABLE":
        return None
    if_absent = tokens.follows(index + 1, "IF", "NOT", "EXISTS")
    table, index = tokens.dotted(index + 1 + 3 * if_absent)
    start = tokens.find({"AS"}, index, end) + 1
    if start > end:
        return Define(table, _types(tokens, tokens.items(index)))
    is_empty = tokens.follows(end - 3, "WITH", "NO", "DATA")
    end -= 3 if is_empty else 2 * tokens.follows(end - 2, "WITH", "DATA")
    query = tokens.text(start, end)
    if tokens.word(index) == "(":
        query = f"FROM ({query}) AS etlx_named{tokens.text(index, tokens.after(index))}"
    query = f"FROM ({query}) LIMIT 0" if is_empty else query
    return Create(table, tokens.text(0, start), query, replace, if_absent)


def _types(tokens: Tokens, definitions: list[Span]) -> list[Span]:
    columns = [span for span in definitions if tokens.word(span[0]) not in _CONSTRAINTS]
    spans = [(start + 1, tokens.find(_AFTER_TYPE, start + 1, end)) for start, end in columns]
    return [(start, end) for start, end in spans if start < end]


def _insert(tokens: Tokens, verb: int, end: int) -> Insert | None:
    table, index = tokens.dotted(tokens.find({"INTO"}, verb, end) + 1)
    alias = tokens.name(index + 1) if tokens.word(index) == "AS" else table[-1]
    index += 2 * (tokens.word(index) == "AS")
    head, by_name = tokens.text(verb, index), tokens.follows(index, "BY", "NAME")
    columns, start = listed_columns(tokens, index + 2 * (tokens.word(index) == "BY"))
    if tokens.word(start) == "DEFAULT":
        return None
    endings = (i for i in tokens.outer(start, end) if tokens.follows(i, "ON", "CONFLICT"))
    stop = next(endings, tokens.find({"RETURNING"}, start, end))
    query = tokens.text(start, stop)
    rows = tokens.split(start + 1, stop) if tokens.word(start) == "VALUES" and not verb else []
    is_plain = all(tokens.after(first) == last for first, last in rows) and not by_name
    return Insert(
        table,
        alias,
        head,
        columns,
        by_name,
        f"{tokens.text(0, verb)} FROM ({query})" if verb else query,
        [[tokens.text(*cell) for cell in tokens.items(first)] for first, _ in rows if is_plain],
        tokens.text(stop, end),
        _conflict(tokens, verb, stop, tokens.find({"RETURNING"}, stop, end)),
    )


def _conflict(tokens: Tokens, verb: int, start: int, end: int) -> Conflict | None:
    if tokens.word(verb + 1) == "OR":
        return Conflict([], "replace" if tokens.word(verb + 2) == "REPLACE" else "ignore")
    if start == end:
        return None
    key, index = listed_columns(tokens, start + 2)
    action = tokens.find({"DO"}, index, end) + 1
    if tokens.word(action) != "UPDATE":
        return Conflict(key, "ignore")
    where = tokens.find({"WHERE"}, action, end)
    return Conflict(
        key, "update", set_clause(tokens, action + 2, where), tokens.text(where + 1, end)
    )


def upsert_as_merge(
    insert: Insert, conflict: Conflict, rows: str, columns: list[str], keys: list[list[str]]
) -> Modify:
    """ON CONFLICT as the changes of a MERGE. `rows` has the named columns, and no key twice."""
    target = quote_identifier(insert.alias)
    new = {name: f"excluded.{quote_identifier(name)}" for name in columns}
    # As one struct, the new row leaves bare names to mean the target's columns.
    source = f"(SELECT excluded FROM {rows} AS excluded) AS etlx_new"
    same = (" AND ".join(f"{target}.{quote_identifier(k)} = {new[k]}" for k in key) for key in keys)
    on = f"ON {' OR '.join(same) or 'false'}"
    every = Assignments(columns, list(new.values()))
    changes = [Change("insert", every, f"{source} ANTI JOIN ", on)]
    others = [name for name in columns if not any(name in key for key in keys)]
    sets = conflict.sets or Assignments(others, [new[name] for name in others])
    if conflict.action != "ignore" and sets.columns:
        where = f"{on} WHERE {conflict.condition or 'true'}"
        changes.append(Change("update", sets, f"{source} JOIN ", where))
    return Modify(insert.table, insert.alias, changes, joins=True)
