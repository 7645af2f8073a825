"""Find how a query uses the column `filename`, which a file reader has and `*` leaves out."""

from collections.abc import Iterator

from etlx_exec.statements.references import Reference
from etlx_exec.statements.tokens import Edit, Tokens
from etlx_plan.filling import quote_identifier
from etlx_stores import Refused

_SET_OPERATIONS = ("UNION", "EXCEPT", "INTERSECT")


def names_hidden_column(tokens: Tokens, reader: Reference) -> bool:
    return any(
        tokens.name(index).lower() == "filename" and tokens.word(index - 1) != "AS"
        for index in range(*_query_around(tokens, reader))
        if not reader.start <= index < reader.end
    )


def kept_out_of_stars(tokens: Tokens, reader: Reference, alias: str) -> Iterator[Edit]:
    """The edits that hide the column again, once a subquery has made it an ordinary one."""
    start, end = _query_around(tokens, reader)
    select, column = tokens.find({"SELECT"}, start, end), f"{quote_identifier(alias)}.filename"
    if tokens.find({"UPDATE", "DELETE", "MERGE"}, start, reader.start) < reader.start:
        return
    if select == end and (clause := tokens.find({"FROM"}, start, reader.start)) < reader.start:
        yield tokens.starts[clause], tokens.starts[clause], f"SELECT * EXCLUDE ({column}) "
    elif select == end or "COLUMNS" in tokens.words[select:end]:
        raise Refused("in an environment, this query needs the reader's option `filename = true`")
    for star in (index for index in tokens.outer(select, end) if tokens.word(index) == "*"):
        before = tokens.word(star - 1)
        is_own = before == "." and tokens.name(star - 2).lower() == alias.lower()
        is_first = tokens.follows(select + 1, "DISTINCT", "ON") and star == tokens.after(select + 3)
        if not (is_own or is_first or before in ("SELECT", "DISTINCT", "ALL", ",")):
            continue
        if tokens.word(star + 1) != "EXCLUDE":
            yield tokens.ends[star], tokens.ends[star], f" EXCLUDE ({column}) "
        else:
            first, last = star + 2, tokens.after(star + 2)
            others = tokens.text(*((first + 1, last - 1) if last > first + 1 else (first, last)))
            yield tokens.starts[first], tokens.ends[last - 1], f"({others}, {column})"


def _query_around(tokens: Tokens, reader: Reference) -> tuple[int, int]:
    """The first token of the query whose FROM has the reader, and the one after its last."""
    start, end = 0, len(tokens)
    for index in range(reader.start):
        if tokens.word(index) == "(" and (after := tokens.after(index)) > reader.start:
            start, end = index + 1, after - 1
    for index in list(tokens.outer(start, end)):
        if tokens.word(index) in _SET_OPERATIONS:
            if index > reader.start:
                return start, index
            start = index + 1
    return start, end
