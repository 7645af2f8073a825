"""Make sure that a statement's tree keeps every name that its expressions mention.

sqlglot reshapes the calls that it knows, and may drop an argument or take it for a keyword, as it
does with `grain` in `date_trunc(grain, day)`. So the tree is checked against the tokens. A call
that lost a name is parsed again as an unknown function, which keeps its arguments as written.
"""

from collections.abc import Callable, Iterator
from typing import Any

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from etlxc.sql.tokens import CLOSERS, DIALECT, OPENERS, tokens_of

_PARSER = DIALECT.parser_class
# sqlglot has code of its own for these common calls, which is tested to keep every argument.
_TRUSTED = {"COALESCE", "COUNT", "GREATEST", "LEAST", "LENGTH", "LOWER", "MAX", "MIN", "UPPER"}
# These have words among their arguments, so they do not parse as unknown functions.
_OWN_SYNTAX = {"CAST", "EXTRACT", "SUBSTRING", "TRY_CAST"}


def _only_fills_a_node(builder: Any) -> bool:
    """`from_arg_list` keeps its arguments as they are, but for a `unit`."""
    is_plain = getattr(builder, "__name__", "") == "from_arg_list"
    return is_plain and "unit" not in builder.__self__.arg_types


_RESHAPED_CALLS = (
    {name for name, builder in _PARSER.FUNCTIONS.items() if not _only_fills_a_node(builder)}
    | {*_PARSER.FUNCTION_PARSERS, "APPLY", "REDUCE"}
) - (_TRUSTED | _OWN_SYNTAX)
_NAMES = frozenset(_PARSER.ID_VAR_TOKENS | {TokenType.VAR, TokenType.IDENTIFIER}).difference(
    _PARSER.NO_PAREN_FUNCTIONS,
    _PARSER.PRIMARY_PARSERS,
    (TokenType[name] for name in ("ALL", "ARRAY", "CASE", "END", "INTERVAL", "LIST", "MAP")),
)
_INFIX = frozenset({TokenType.COMMA, TokenType.DPIPE, TokenType.THEN, TokenType.ELSE}).union(
    _PARSER.CONJUNCTION, _PARSER.DISJUNCTION, _PARSER.EQUALITY, _PARSER.COMPARISON
) | {TokenType[name] for name in ("PLUS", "DASH", "STAR", "SLASH", "MOD", "COLON", "WHEN")}
# A name that stands between two of these is an operand, and never a keyword.
_BEFORE = _INFIX | {TokenType.L_PAREN, TokenType.L_BRACKET}
_AFTER = _INFIX | CLOSERS | {TokenType[n] for n in ("DCOLON", "DOT", "END", "IS", "L_BRACKET")}
_BEFORE_SIGN = _BEFORE | {TokenType.SELECT, TokenType.DISTINCT}
# The words in their brackets are types.
_NESTED_TYPES = _PARSER.NESTED_TYPE_TOKENS | {TokenType.UNION}
_MARKS = frozenset({TokenType.L_PAREN, TokenType.COLON, TokenType.PLUS})
# No function's name ends in it.
_DISGUISE = " "


def parse_whole(
    tokens: list[Token], parse: Callable[[list[Token]], exp.Expr | None]
) -> exp.Expr | None:
    """The tree that `parse` gives, or None if no way is found to keep every name in it."""
    marks = _marks(tokens)
    if respelt := _with_explicit_operands(tokens, marks):
        tokens, marks = respelt, _marks(respelt)
    tree = parse(tokens)
    heads = (index - 1 for index in marks if tokens[index].token_type == TokenType.L_PAREN)
    calls = {index for index in heads if tokens[index].text.upper() in _RESHAPED_CALLS}
    if tree is None:
        suspects = {i for i in calls if tokens[i].token_type in (TokenType.VAR, TokenType.APPLY)}
    else:
        suspects = _calls_that_lost_names(tokens, calls, tree)
    if not suspects:
        return tree
    tree = parse([_disguised(token) if i in suspects else token for i, token in enumerate(tokens)])
    if tree is None or _calls_that_lost_names(tokens, calls, tree):
        return None
    for call in tree.find_all(exp.Anonymous):
        if isinstance(call.this, str):
            call.set("this", call.this.removesuffix(_DISGUISE))
    return tree


def _marks(tokens: list[Token]) -> list[int]:
    """Where `(`, `:` and `+` stand, the first and the last token aside."""
    return [index for index, token in enumerate(tokens[1:-1], 1) if token.token_type in _MARKS]


def _with_explicit_operands(tokens: list[Token], marks: list[int]) -> list[Token] | None:
    """sqlglot takes `[:n]` for a parameter, and `+x` for `x`, which DuckDB names otherwise."""
    respelt = {}
    for index in marks:
        before, kind = tokens[index - 1].token_type, tokens[index].token_type
        if kind == TokenType.COLON and before == TokenType.L_BRACKET:
            respelt[index] = "1:"
        is_sign = kind == TokenType.PLUS and before in _BEFORE_SIGN
        if is_sign and tokens[index + 1].token_type != TokenType.NUMBER:
            respelt[index] = "- -"
    if not respelt:
        return None
    parts = (tokens_of(respelt[i]) if i in respelt else [token] for i, token in enumerate(tokens))
    return [token for part in parts for token in part]


def _calls_that_lost_names(tokens: list[Token], calls: set[int], tree: exp.Expr) -> set[int]:
    """A call goes by the index of its name."""
    operands = [(call, start) for call in calls for start in _operands_of(tokens, call)]
    kept = {name.meta.get("start") for name in tree.find_all(exp.Identifier)} if operands else ()
    return {call for call, start in operands if start not in kept}


def _operands_of(tokens: list[Token], call: int) -> Iterator[int]:
    """The offsets of the names in a call's brackets that can only be operands."""
    # What stands before each bracket that is open.
    heads: list[TokenType] = []
    for index in range(call + 1, len(tokens) - 1):
        before, kind, after = (token.token_type for token in tokens[index - 1 : index + 2])
        if kind in OPENERS:
            heads.append(before)
        elif kind in CLOSERS:
            heads.pop()
            if not heads:
                return
        elif kind in _NAMES and before in _BEFORE and after in _AFTER:
            yield from [tokens[index].start] * (heads[-1] not in _NESTED_TYPES)


def _disguised(token: Token) -> Token:
    text = token.text + _DISGUISE
    return Token(TokenType.VAR, text, token.line, token.col, token.start, token.end)
