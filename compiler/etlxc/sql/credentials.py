"""Turn credentials that the author typed into holes, so that nothing prints them."""

from collections.abc import Iterator, Sequence

from sqlglot.tokenizer_core import Token, TokenType

from etlx_plan.secrets import is_secret_name, secrets_in_address
from etlx_plan.text import CredentialHole
from etlxc.diagnostics import Place, Report, codes
from etlxc.sql import holes
from etlxc.sql.text import Edit, SqlText
from etlxc.sql.tokens import span_of, word

# A statement that makes no connection and has none of these is not searched.
_HINTS = ("://", "passw", "pwd", "parquet_key", "footer_key")


def protect(marked: str, place: Place, report: Report) -> str:
    """A whole value that is a credential. One that comes from the environment stays as it is."""
    if not marked or holes.has_holes(marked):
        return marked
    label = "this credential will be in the plan"
    report.add(codes.TYPED_CREDENTIAL, place, label, "write `@ENV.NAME`, and set NAME at run time")
    return holes.mark(CredentialHole(marked))


def protect_address(marked: str, place: Place, report: Report) -> str:
    for start, end in reversed(list(secrets_in_address(marked))):
        marked = marked[:start] + protect(marked[start:end], place, report) + marked[end:]
    return marked


def is_connecting(tokens: Sequence[Token], start: int = 0) -> bool:
    """Whether the statement that starts here is an ATTACH, a SET or a CREATE SECRET."""
    opening = [word(tokens, start + i) for i in range(5)]
    if opening[0] != "CREATE":
        return opening[0] in ("ATTACH", "SET")
    modifiers = ("CREATE", "OR", "REPLACE", "PERSISTENT", "TEMPORARY", "TEMP")
    return next((w for w in opening if w not in modifiers), "") == "SECRET"


def credential_edits(sql: SqlText, tokens: Sequence[Token], report: Report) -> Iterator[Edit]:
    """Edits that turn a statement's typed credentials into holes."""
    connecting = is_connecting(tokens)
    lower = sql.text.lower()
    if not (connecting or any(hint in lower for hint in _HINTS)):
        return
    for index, token in enumerate(tokens):
        if token.token_type not in (TokenType.STRING, TokenType.HEREDOC_STRING):
            continue
        value = token.text
        is_named = connecting and is_secret_name(_name_before(tokens, index))
        if is_named or _is_parquet_key(tokens, index):
            protected = protect(value, span_of(sql, token), report)
        elif connecting or "://" in value or "dbname=" in value or "host=" in value:
            protected = protect_address(value, span_of(sql, token), report)
        else:
            continue
        if protected != value:
            yield Edit(token.start, token.end + 1, holes.string_literal(protected))


def _is_parquet_key(tokens: Sequence[Token], index: int) -> bool:
    """As in `add_parquet_key('name', 'KEY')` and `{footer_key_value: 'KEY'}`."""
    is_second_argument = word(tokens, index - 4) + word(tokens, index - 1) == "ADD_PARQUET_KEY,"
    return is_second_argument or _name_before(tokens, index).lower() == "footer_key_value"


def _name_before(tokens: Sequence[Token], index: int) -> str:
    """The option or setting that a string is the value of."""
    before = index - (2 if word(tokens, index - 1) in ("=", "TO", ":") else 1)
    name = tokens[before].text if before >= 0 else ""
    # In ATTACH, SECRET only names a secret.
    return "" if word(tokens, 0) == "ATTACH" and name.upper().endswith("SECRET") else name
