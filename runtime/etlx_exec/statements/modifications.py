"""Cut an UPDATE, DELETE or MERGE into the changes that it makes, and the rows that each picks."""

from typing import Literal, NamedTuple

from etlx_exec.statements.tokens import Tokens
from etlx_plan.outline import is_query

_NO_ALIAS = {"SET", "USING", "WHERE", "RETURNING"}


class Assignments(NamedTuple):
    """With no `values`, they are the columns of a MERGE's source."""

    columns: list[str]
    values: list[str]
    by_name: bool = False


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


NOTHING = Assignments([], [])


def listed_columns(tokens: Tokens, index: int) -> tuple[list[str], int]:
    """The names in a bracket here, if there is one, and the token after it."""
    if tokens.word(index) != "(":
        return [], index
    items = tokens.items(index)
    if is_query(tokens.words[index:]) and any(end - start > 1 for start, end in items):
        return [], index
    return [tokens.names[start] for start, _ in items], tokens.after(index)


def set_clause(tokens: Tokens, start: int, end: int) -> Assignments:
    columns, values = [], []
    for first, last in tokens.split(start, end):
        listed, _ = listed_columns(tokens, first)
        value = tokens.find({"="}, first, last) + 1
        columns += listed or [tokens.name(value - 2)]
        if not listed:
            values.append(tokens.text(value, last))
        elif len(row := tokens.items(value + (tokens.word(value) == "ROW"))) == len(listed):
            values += (tokens.text(*each) for each in row)
        else:  # one value for them all
            values += [tokens.text(value, last)] * len(listed)
    return Assignments(columns, values)


def modification(tokens: Tokens, verb: int, end: int) -> Modify | None:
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
        change = Change("update", set_clause(tokens, index + 1, others), "", after)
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
            return Change(
                "update", set_clause(tokens, start + 2, end) if is_listed else whole, "", ""
            )
        case "INSERT":
            columns, index = listed_columns(tokens, start + 1)
            if tokens.word(index) == "VALUES":
                whole = Assignments(columns, [tokens.text(*v) for v in tokens.items(index + 1)])
            return Change("insert", whole, "", "")
    return None
