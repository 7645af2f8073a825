"""Cut a statement that writes a table into its parts. Every part is the author's own text."""

from typing import Literal, NamedTuple

from etlx_exec.statements.tokens import Tokens
from etlx_plan.filling import quote_identifier
from etlx_plan.outline import is_query

_CONSTRAINTS = {"PRIMARY", "UNIQUE", "CHECK", "FOREIGN", "CONSTRAINT"}
_AFTER_TYPE = _CONSTRAINTS | {"NOT", "NULL", "DEFAULT", "REFERENCES", "COLLATE", "GENERATED", "AS"}
_NO_ALIAS = {"SET", "USING", "WHERE", "RETURNING"}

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


class Assignments(NamedTuple):
    """With no `values`, they are the columns of a MERGE's source."""

    columns: list[str]
    values: list[str]
    by_name: bool = False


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


class Change(NamedTuple):
    """One thing that an UPDATE, DELETE or MERGE does, and the rows that it does it to."""

    verb: Literal["update", "delete", "insert", "error"]
    assignments: Assignments
    # What stands before and after the target in the FROM clause of a query for those rows.
    before: str
    after: str


class Modify(NamedTuple):
    table: tuple[str, ...]
    alias: str
    changes: list[Change]
    ctes: str = ""
    # A MERGE's source.
    source: str = ""
    # Other tables are joined to the target, so a row may be picked twice.
    joins: bool = False


Outline = Create | Define | Insert | Load | Modify
NOTHING = Assignments([], [])


def outline(tokens: Tokens) -> Outline | None:
    """`None` for a statement that writes no rows or types to a stored table."""
    end = tokens.find({";"}, 0, len(tokens))
    verb = _after_ctes(tokens, end)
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
            columns, index = _listed_columns(tokens, index)
            is_load = tokens.word(index) == "FROM"
            return Load(table, columns, tokens.text(index, end)) if is_load else None
        case "UPDATE" | "DELETE" | "TRUNCATE" | "MERGE":
            return _modify(tokens, verb, tokens.find({"RETURNING"}, verb, end))
    return None


def _after_ctes(tokens: Tokens, end: int) -> int:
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


def _listed_columns(tokens: Tokens, index: int) -> tuple[list[str], int]:
    """The names in a bracket here, if there is one, and the token after it."""
    if tokens.word(index) != "(":
        return [], index
    items = tokens.items(index)
    if is_query(tokens.words[index:]) and any(end - start > 1 for start, end in items):
        return [], index
    return [tokens.names[start] for start, _ in items], tokens.after(index)


def _insert(tokens: Tokens, verb: int, end: int) -> Insert | None:
    table, index = tokens.dotted(tokens.find({"INTO"}, verb, end) + 1)
    alias = tokens.name(index + 1) if tokens.word(index) == "AS" else table[-1]
    index += 2 * (tokens.word(index) == "AS")
    head, by_name = tokens.text(verb, index), tokens.follows(index, "BY", "NAME")
    columns, start = _listed_columns(tokens, index + 2 * (tokens.word(index) == "BY"))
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
    key, index = _listed_columns(tokens, start + 2)
    action = tokens.find({"DO"}, index, end) + 1
    if tokens.word(action) != "UPDATE":
        return Conflict(key, "ignore")
    where = tokens.find({"WHERE"}, action, end)
    return Conflict(key, "update", _sets(tokens, action + 2, where), tokens.text(where + 1, end))


def _sets(tokens: Tokens, start: int, end: int) -> Assignments:
    columns, values = [], []
    for first, last in tokens.split(start, end):
        listed, _ = _listed_columns(tokens, first)
        value = tokens.find({"="}, first, last) + 1
        columns += listed or [tokens.name(value - 2)]
        if not listed:
            values.append(tokens.text(value, last))
        elif len(row := tokens.items(value + (tokens.word(value) == "ROW"))) == len(listed):
            values += (tokens.text(*each) for each in row)
        else:  # one value for them all
            values += [tokens.text(value, last)] * len(listed)
    return Assignments(columns, values)


def _modify(tokens: Tokens, verb: int, end: int) -> Modify | None:
    kind, ctes = tokens.words[verb], tokens.text(0, verb)
    table, index = tokens.dotted(verb + 1 + (tokens.word(verb + 1) in ("FROM", "INTO", "TABLE")))
    index += tokens.word(index) == "AS"
    has_alias = index < end and tokens.words[index] not in _NO_ALIAS
    alias, index = tokens.names[index] if has_alias else table[-1], index + has_alias
    if kind == "MERGE":
        return _merge(tokens, index + 1, end)._replace(table=table, alias=alias, ctes=ctes)
    if kind == "UPDATE" and tokens.word(index) != "SET":  # UPDATE EXTENSIONS
        return None
    where = tokens.find({"WHERE"}, index, end)
    others = tokens.find({"FROM", "USING"}, index, where)
    after = f", {tokens.text(others + 1, where)} " * (others < where) + tokens.text(where, end)
    change = Change("delete", NOTHING, "", after)
    if kind == "UPDATE":
        change = Change("update", _sets(tokens, index + 1, others), "", after)
    return Modify(table, alias, [change], ctes, joins=others < where)


def _merge(tokens: Tokens, start: int, end: int) -> Modify:
    first = tokens.find({"WHEN"}, start, end)
    on = max(i for i in tokens.outer(start, first) if tokens.words[i] in ("ON", "USING"))
    source, condition = tokens.text(start, on), tokens.text(on, first)
    joins = {
        "matched": (f"{source} JOIN ", condition),
        "new": (f"{source} ANTI JOIN ", condition),
        "gone": ("", f"ANTI JOIN {source} {condition}"),
    }
    # A row goes to the first clause of its sort whose condition it meets.
    earlier: dict[str, list[str]] = {sort: [] for sort in joins}
    changes = []
    for clause, stop in tokens.split(first, end, "WHEN"):
        sort = "matched" if tokens.words[clause] == "MATCHED" else "new"
        sort = "gone" if tokens.follows(clause + 2, "BY", "SOURCE") else sort
        then = tokens.find({"THEN"}, clause, stop)
        own = tokens.text(tokens.find({"AND"}, clause, then) + 1, then) or "true"
        where = " AND ".join([f"({own})", *(f"({each}) IS NOT TRUE" for each in earlier[sort])])
        earlier[sort].append(own)
        before, after = joins[sort]
        if action := _action(tokens, then + 1, stop):
            changes.append(action._replace(before=before, after=f"{after} WHERE {where}"))
    return Modify((), "", changes, source=source, joins=True)


def _action(tokens: Tokens, start: int, end: int) -> Change | None:
    whole = Assignments([], [], by_name=tokens.follows(start + 1, "BY", "NAME"))
    match tokens.words[start]:
        case "DELETE":
            return Change("delete", NOTHING, "", "")
        case "ERROR":
            message = tokens.text(start + 1, end) or "'a row met a condition of the MERGE'"
            return Change("error", Assignments([], [f"error(({message})::VARCHAR)"]), "", "")
        case "UPDATE":
            is_listed = tokens.word(start + 1) == "SET" and tokens.word(start + 2) != "*"
            return Change("update", _sets(tokens, start + 2, end) if is_listed else whole, "", "")
        case "INSERT":
            columns, index = _listed_columns(tokens, start + 1)
            if tokens.word(index) == "VALUES":
                whole = Assignments(columns, [tokens.text(*v) for v in tokens.items(index + 1)])
            return Change("insert", whole, "", "")
    return None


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
