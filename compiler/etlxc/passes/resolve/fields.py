"""What `@field` refers to in a QueryDoc."""

from sqlglot import exp

from etlxc.diagnostics import Place, Problem, codes
from etlxc.diagnostics.suggestions import near_miss
from etlxc.ir.querydoc import Field, QueryDoc
from etlxc.sql.parsing import parse_tree
from etlxc.sql.text import SqlText
from etlxc.sql.tokens import tokens_of


def field_named(document: QueryDoc, name: str, place: Place) -> Field | None:
    wanted = name.lower()
    for field in document.fields:
        if wanted in (field.title.lower(), field.name.lower()) and "select" in field.blocks:
            return field
    if any(field.title.lower() == wanted for field in document.inactive_fields):
        label = f"the field `{name}` is inactive"
        raise Problem(codes.BAD_QUERYDOC, place, label, "switch it on, or write its expression")
    if meant := near_miss(name, [field.title for field in document.fields]):
        advice = f"did you mean `@{meant}`? For an absolute value, write `abs({name})`"
        raise Problem(codes.BAD_QUERYDOC, place, f"there is no field `{name}`", advice)
    return None


def without_alias(sql: SqlText, name: str, place: Place) -> SqlText:
    query = f"SELECT {sql.text}"
    tokens = tokens_of(query)
    tree = parse_tree(query, tokens)
    if not isinstance(tree, exp.Select) or len(tree.expressions) != 1 or tree.is_star:
        label = f"the `select` block of `{name}` is not one expression"
        raise Problem(codes.BAD_QUERYDOC, place, label, "write the expression that you mean")
    body = tokens[1:]
    if isinstance(tree.expressions[0], exp.Alias):
        has_as = body[-2].text.upper() == "AS"
        body = body[2:] if body[1].text == ":" else body[: -2 if has_as else -1]
    shift = len("SELECT ")
    return sql.slice(body[0].start - shift, body[-1].end + 1 - shift)
