"""The scope at the cursor, in a statement that may not parse yet."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from etlxc.dataflow.bindings import Binding
from etlxc.dataflow.catalog import Catalog
from etlxc.dataflow.scope import QueryScope
from etlxc.dataflow.statements import StatementTracer, UntraceableError
from etlxc.dataflow.values import CONSTANT, Field, Value
from etlxc.lsp.worker.snapshot import Snapshot
from etlxc.sql import holes
from etlxc.sql.names import Name, fold_case
from etlxc.sql.parsing import parse_tree, too_deep_at
from etlxc.sql.references import name_of, referenced_tables
from etlxc.sql.relations import Relation, table_relation
from etlxc.sql.tokens import QUOTED, closing_bracket, tokens_of, top_level, words_of

# It stands for the name that is being typed.
CURSOR = "etlxc_cursor"
_AFTER_FROM = frozenset(
    {"WHERE", "GROUP BY", "HAVING", "QUALIFY", "WINDOW", "ORDER BY", "LIMIT", "SELECT"}
)
_SET_OPERATORS = frozenset({"UNION", "EXCEPT", "INTERSECT"})
_BEFORE_TABLE = frozenset({"FROM", "JOIN", "INTO", "UPDATE", "TABLE"})
# How many tokens are taken off the end of a FROM clause to make it parse.
_MOST_DROPPED = 12


class Visible(NamedTuple):
    # Nearest first.
    tables: list[Binding]
    aliases: list[str]


class Unfinished:
    """SQL that holds `CURSOR`."""

    def __init__(self, sql: str, snapshot: Snapshot) -> None:
        self._sql, self._snapshot = sql, snapshot
        self._earlier: list[list[Token]] = []
        self._tokens: list[Token] = []
        with suppress(TokenError):
            for token in tokens_of(sql):
                if sql[token.start] != ";":
                    self._tokens.append(token)
                elif self._cursor_in(self._tokens) is not None:
                    break
                else:
                    self._earlier.append(self._tokens)
                    self._tokens = []
        self._words = words_of(self._tokens)
        self._at = self._cursor_in(self._tokens)

    def _cursor_in(self, tokens: list[Token]) -> int | None:
        found = (i for i, t in enumerate(tokens) if t.text == CURSOR and self._sql[t.start] != "'")
        return next(found, None)

    @property
    def is_name(self) -> bool:
        """In a string or a comment it is not."""
        return self._at is not None and self._words[self._at - 1 : self._at] != ["AS"]

    @property
    def qualifier(self) -> str:
        at = self._at or 0
        return fold_case(self._tokens[at - 2].text) if at > 1 and self._words[at - 1] == "." else ""

    @property
    def wants_table(self) -> bool:
        at = self._at or 0
        while at > 1 and self._words[at - 1] == ".":
            at -= 2
        if at > 0 and self._words[at - 1] == ",":
            return self._clause_at(at) == "FROM"
        return at > 0 and self._words[at - 1] in _BEFORE_TABLE

    def _clause_at(self, at: int) -> str:
        """Its keyword; or a bracket, if one opens after that."""
        depth = 0
        for index in reversed(range(at)):
            word = self._words[index]
            depth += (word in (")", "]", "}")) - (word in ("(", "[", "{"))
            is_from = word == "FROM" and self._words[index - 1] != "DISTINCT"
            if depth < 0 or (depth == 0 and (is_from or word in _AFTER_FROM)):
                return word
        return ""

    def ctes(self) -> Iterator[tuple[str, str]]:
        """The name and the text of each one that ends before the cursor."""
        words, at = self._words, self._at or 0
        for index in range(1, at):
            if (
                words[index - 1] in ("WITH", "RECURSIVE", ",")
                and "AS" in words[index + 1 : index + 2]
            ):
                opening = words.index("(", index) if "(" in words[index:at] else at
                if (
                    opening - index <= 4
                    and (end := closing_bracket(self._tokens, opening + 1)) < at
                ):
                    yield self._tokens[index].text, self._text(self._tokens[index : end + 1])

    def visible(self) -> Visible:
        whole = self._text(self._tokens) + ")" * (self._words.count("(") - self._words.count(")"))
        return self._traced(whole) or self._traced(self._skeleton()) or Visible([], [])

    def _text(self, tokens: Sequence[Token]) -> str:
        return self._sql[tokens[0].start : tokens[-1].end + 1] if tokens else ""

    def _skeleton(self) -> str:
        """Only the CTEs, and the FROM clause of each query around the cursor."""
        query = CURSOR
        for source in self._sources(0, len(self._tokens)):
            query = f"(SELECT {query} FROM {source})"
        ctes = ", ".join(text for _, text in self.ctes() if _parsed(f"WITH {text} SELECT 1"))
        return f"{'WITH ' * bool(ctes)}{ctes} SELECT {query}"

    def _sources(self, start: int, end: int) -> Iterator[str]:
        """Innermost first, among these tokens."""
        words, at = self._words, self._at or 0
        level = [start + index for index in top_level(self._tokens[start:end])]
        last = max((index for index in level if index <= at), default=at)
        if last < at and words[last] == "(":
            yield from self._sources(last + 1, min(closing_bracket(self._tokens, last + 1), end))
        operators = [index for index in level if words[index] in _SET_OPERATORS]
        start = max((index for index in operators if index < at), default=start)
        end = min((index for index in operators if index > at), default=end)
        level = [index for index in level if start <= index < end]
        opening = (
            i for i in level if words[i] in ("FROM", "UPDATE") and words[i - 1] != "DISTINCT"
        )
        if (first := next(opening, None)) is not None:
            end = next(
                (index for index in level if index > first and words[index] in _AFTER_FROM), end
            )
            for stop in range(end, max(end - _MOST_DROPPED, first + 1), -1):
                if _parsed(
                    f"SELECT 1 FROM {(source := self._text(self._tokens[first + 1 : stop]))}"
                ):
                    yield source
                    break

    def _traced(self, sql: str) -> Visible | None:
        found: list[Visible] = []

        def observe(path: Sequence[exp.Expr], _: Value, scope: QueryScope) -> None:
            if path[-1].name == CURSOR:
                found.append(Visible([*_tables_in(scope)], [*scope.aliases]))

        catalog = Catalog()
        # An earlier statement may make a temporary table.
        for tree in filter(None, map(_parsed, [*map(self._text, self._earlier), sql])):
            relations = {id(t): [self._relation(t, catalog)] for t in referenced_tables(tree)}
            with suppress(UntraceableError):
                StatementTracer(catalog, relations, observer=observe).trace(tree)
        return next((each for each in found if each.tables), None)

    def _relation(self, table: exp.Table, catalog: Catalog) -> Relation:
        name = ".".join(filter(None, name_of(table)))
        local = table_relation("", Name("", "", table.name), local=True)
        if catalog.exists(local) or (
            isinstance(table.parent, exp.Create | exp.Schema)
            and isinstance(table.root(), exp.Create)
        ):
            return local
        dataset, columns = self._snapshot.columns_of(name)
        relation = local._replace(id=dataset or local.id, local=False)
        catalog.declare(relation, [Field(column, CONSTANT) for column in columns], is_open=False)
        return relation


def from_bigquery(sql: str) -> str:
    """The same words and names in DuckDB's quotes. Strings are emptied, and comments left out."""
    from etlxc.passes.resolve.bigquery import parsing

    words = []
    with suppress(TokenError):
        for token in parsing.tokens_of(sql):
            if token.token_type is TokenType.IDENTIFIER:
                words.append(".".join(map(holes.identifier, token.text.split("."))))
            else:
                is_string = token.token_type in QUOTED or token.token_type is TokenType.RAW_STRING
                words.append("''" if is_string else token.text)
    return " ".join(words)


def _tables_in(scope: QueryScope | None) -> Iterator[Binding]:
    while scope:
        yield from scope.bindings
        scope = scope.outer


def _parsed(sql: str) -> exp.Expr | None:
    with suppress(TokenError):
        tokens = tokens_of(sql)
        return parse_tree(sql, tokens) if tokens and not too_deep_at(tokens) else None
    return None
