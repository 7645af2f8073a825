"""Follow a statement into the macros, sequences and types that it uses."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from sqlglot.tokenizer_core import Token, TokenType

from etlxc.ir.statements import DEFINED, Statement
from etlxc.passes.analyse.accesses import Accesses
from etlxc.passes.analyse.sources import record_indirect_reads
from etlxc.sql import holes
from etlxc.sql.names import fold, key_of
from etlxc.sql.text import SqlText
from etlxc.sql.tokens import name_end, tokenize, tokens_of, top_level, word

_MODIFIERS = frozenset({"CREATE", "DROP", "OR", "REPLACE", "TEMP", "TEMPORARY"})
_READING_WORDS = frozenset({"FROM", "TABLE", "PIVOT", "UNPIVOT", "DESCRIBE", "SHOW", "SUMMARIZE"})


class Definition(NamedTuple):
    # Folded, without its schema.
    name: str
    sql: SqlText
    # A macro's body, as a query.
    body: list[Token]


# Every definition of each name in the pipeline.
Definitions = dict[str, list[Definition]]


def definition_in(statement: Statement) -> Definition | None:
    """The macro, sequence or type that a statement creates or drops."""
    words = statement.words
    at = next((index for index, each in enumerate(words) if each not in _MODIFIERS), 0)
    if not statement.may_define or words[at] not in DEFINED:
        return None
    tokens = tokenize(statement.sql)
    name = at + 1
    while word(tokens, name) in ("IF", "NOT", "EXISTS"):
        name += 1
    name = name_end(tokens, name) - 1
    start = next((index + 1 for index in top_level(tokens) if word(tokens, index) == "AS"), 0)
    if not start or words[at] not in ("MACRO", "FUNCTION"):
        body = []
    elif word(tokens, start) == "TABLE":
        body = tokens[start + 1 :]
    else:
        body = [*tokens_of("SELECT"), *tokens[start:]]
    return Definition(fold(tokens[min(name, len(tokens) - 1)].text), statement.sql, body)


def definitions_in(statements: Iterable[Statement]) -> Definitions:
    definitions = defaultdict(list)
    for statement in statements:
        if definition := definition_in(statement):
            definitions[definition.name].append(definition)
    return dict(definitions)


def record_calls(accesses: Accesses, definitions: Definitions) -> None:
    """Any word that a definition has for its name counts as a use of it."""
    effects, session = accesses.effects, accesses.session
    text = accesses.sql.text.lower()
    if not (definitions or "nextval" in text or "currval" in text):
        return
    if own := definition_in(effects.statement):
        if effects.written_stores():
            effects.defines = own.name
        else:
            session.local_definitions.add(own.name)
        if own.body:
            return  # a macro's body runs when the macro is called
    pending, entered = [tokenize(accesses.sql)], set()
    for tokens in pending:
        for index, token in enumerate(tokens):
            name = fold(token.text) if token.token_type != TokenType.STRING else ""
            is_call = word(tokens, index + 1) == "("
            if is_call and name in ("nextval", "currval"):
                _use_sequence(accesses, tokens[index + 2 : index + 4], advances=name == "nextval")
            elif name in definitions:
                _use(accesses, name, advances=False)
                if is_call and name not in entered:
                    entered.add(name)
                    pending += [_enter(macro, accesses) for macro in definitions[name]]


def _enter(macro: Definition, accesses: Accesses) -> list[Token]:
    if any(word(macro.body, index) in _READING_WORDS for index in range(len(macro.body))):
        # DuckDB looks a macro's tables up where the macro is called.
        accesses.give_up(f"the macro `{macro.name}`", [], writes=False)
        record_indirect_reads(macro.sql, macro.body, accesses)
    return macro.body


def _use_sequence(accesses: Accesses, argument: list[Token], *, advances: bool) -> None:
    is_literal = [token.token_type for token in argument] == [TokenType.STRING, TokenType.R_PAREN]
    if is_literal and not holes.has_holes(argument[0].text):
        _use(accesses, key_of(argument[0].text).rpartition(".")[2], advances=advances)
    else:
        accesses.add_barriers(accesses.session.stores(), writes=advances)


def _use(accesses: Accesses, name: str, *, advances: bool) -> None:
    if name not in accesses.session.local_definitions:
        calls = accesses.effects.calls
        calls[name] = calls.get(name, False) or advances
