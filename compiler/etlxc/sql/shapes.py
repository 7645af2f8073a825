"""The outline of a statement that writes a query's rows, from its tokens."""

from sqlglot.tokenizer_core import Token, TokenType

from etlxc.sql.tokens import starts_query, top_level, word


def query_start(tokens: list[Token]) -> int | None:
    """The index at which the query of a `CREATE ... AS` or an INSERT starts."""
    is_create = word(tokens, 0) == "CREATE"
    has_target = False
    for index in top_level(tokens):
        if is_create:
            if word(tokens, index) == "AS":
                return index + 1 if starts_query(tokens, index + 1) else None
        elif has_target and starts_query(tokens, index):
            if word(tokens, index - 1) not in ("INTO", ".", "DEFAULT"):
                return index
        elif word(tokens, index) == "INTO":
            has_target = True
    return None


def with_empty_query(tokens: list[Token]) -> list[Token] | None:
    """The statement with `SELECT NULL` for its query, which still tells what it writes."""
    start = query_start(tokens) if word(tokens, 0) in ("CREATE", "INSERT") else None
    if start is None:
        return None
    return [*tokens[:start], Token(TokenType.SELECT, "SELECT"), Token(TokenType.NULL, "NULL")]


def as_sqlglot_reads(tokens: list[Token]) -> list[Token]:
    """Respell the forms that sqlglot refuses or misreads. Tokens keep their offsets."""
    if word(tokens, 0) not in ("CREATE", "INSERT") or not (start := query_start(tokens)):
        return tokens
    head, query = tokens[:start], tokens[start:]
    if word(head, start - 2) + word(head, start - 1) == "BYPOSITION":
        head = head[:-2]
    if word(query, 0) in ("PIVOT", "UNPIVOT"):
        select = [Token(TokenType.SELECT, "SELECT"), Token(TokenType.STAR, "*")]
        opening = [*select, Token(TokenType.FROM, "FROM"), Token(TokenType.L_PAREN, "(")]
        return [*head, *opening, *query, Token(TokenType.R_PAREN, ")")]
    if word(tokens, 0) == "INSERT" and word(query, 0) + word(query, 1) == "(FROM":
        select = [Token(TokenType.SELECT, "SELECT"), Token(TokenType.STAR, "*")]
        return [*head, *select, Token(TokenType.FROM, "FROM"), *query]
    return head + query
