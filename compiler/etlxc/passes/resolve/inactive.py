"""Report a clause that the active fields of a QueryDoc need, and only an inactive one has."""

from collections.abc import Iterable

from sqlglot import exp
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token

from etlxc.dataflow.statements import plain_items
from etlxc.diagnostics import Problem, codes
from etlxc.ir.querydoc import Field, QueryDoc
from etlxc.sql.parsing import parse_tree
from etlxc.sql.text import SqlText
from etlxc.sql.tokens import tokenize, tokens_of, word


def check_inactive_fields(document: QueryDoc, query: SqlText) -> None:
    tokens = tokenize(query)
    tree = parse_tree(query.text, tokens)
    supplied = {clause for field in document.fields for clause in field.blocks}
    for field in document.inactive_fields:
        for clause, block in field.blocks.items():
            if _is_needed(clause, field, tokens, tree, clause in supplied):
                label = f"the other fields need this `{clause}`, but `{field.title}` is inactive"
                raise Problem(codes.BAD_QUERYDOC, block, label, "move it to an active field")


def _is_needed(
    clause: str, field: Field, tokens: list[Token], tree: exp.Expr | None, is_supplied: bool
) -> bool:
    try:
        own = tokens_of(field.blocks[clause].text)
    except TokenError:
        return False
    if clause in ("cte", "window"):
        return bool((_defined(own) - _defined(tokens)) & _names(tokens, range(len(tokens))))
    if clause == "from" and not is_supplied:
        return tree is None or (not tree.args.get("from_") and _uses_columns(tree))
    if clause in ("from", "join"):
        return bool(_qualifiers(tokens) & (_unqualified(own) - _unqualified(tokens)))
    if clause == "group_by" and not is_supplied and isinstance(tree, exp.Select):
        plain = plain_items(tree)
        return len(plain) < len(tree.expressions) and any(map(_uses_columns, plain))
    return False


def _names(tokens: list[Token], indexes: Iterable[int]) -> set[str]:
    return {tokens[index].text.lower() for index in indexes}


def _defined(tokens: list[Token]) -> set[str]:
    """Names followed by `AS (`."""
    indexes = range(len(tokens))
    return _names(
        tokens, (i for i in indexes if word(tokens, i + 1) + word(tokens, i + 2) == "AS(")
    )


def _qualifiers(tokens: list[Token]) -> set[str]:
    return _names(tokens, (i for i in range(len(tokens)) if word(tokens, i + 1) == "."))


def _unqualified(tokens: list[Token]) -> set[str]:
    return _names(tokens, (i for i in range(len(tokens)) if word(tokens, i + 1) != "."))


def _uses_columns(tree: exp.Expr) -> bool:
    return any(not node.find_ancestor(exp.Subquery) for node in tree.find_all(exp.Column, exp.Star))
