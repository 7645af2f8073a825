"""Made-up values for holes. None comes from the real environment or the clock."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlglot.tokenizer_core import Token, TokenType

from etlx_plan.filling import RunValues, UnfitValueError, quote_identifier
from etlx_plan.text import MASK, CredentialHole, EnvHole, Hole, display_hole
from etlx_plan.walk import variables_of
from etlxc.diagnostics import Place, Problem, codes
from etlxc.sql import holes
from etlxc.sql.text import Edit, SqlText
from etlxc.sql.tokens import QUOTED, span_of, word

DEFAULT_DATE = datetime(2000, 1, 1)
_BEFORE_NAMES = frozenset({".", "AS", "FROM", "INTO", "JOIN", "TABLE", "UPDATE", "USE", "VIEW"})


@dataclass(frozen=True)
class Samples:
    date: datetime = DEFAULT_DATE
    # If `None`, a variable stands for its own name inside quotes, and for 1 outside them.
    environment: Mapping[str, str] | None = None

    def edits(self, sql: SqlText, tokens: list[Token], taken: list[Edit]) -> Iterator[Edit]:
        """Fill the holes that no other edit covers. In a name, a hole stays as its placeholder."""
        for index, token in enumerate(tokens):
            written = sql.text[token.start : token.end + 1]
            if not holes.has_holes(written) or any(e.start <= token.start < e.end for e in taken):
                continue
            if _is_name(tokens, index):
                new = quote_identifier(holes.display(token.text))
            else:
                place = span_of(sql, token)
                new = holes.substitute(written, lambda hole: self._value(hole, place))  # noqa: B023
            yield Edit(token.start, token.end + 1, new)

    def _value(self, hole: Hole, place: Place) -> str:
        if isinstance(hole, CredentialHole):
            return MASK
        environment = self.environment
        if environment is None:
            is_bare = hole.context == "bare"
            names = variables_of(hole)
            environment = {name: "1" if is_bare else display_hole(EnvHole(name)) for name in names}
        try:
            return RunValues(self.date, self.date, environment, "tmp", "scratch").fill((hole,))
        except KeyError as error:
            label = f"a test does not read the environment, and gives no `{error.args[0]}`"
            advice = f"add `env: {{{error.args[0]}: ...}}` to the test"
            raise Problem(codes.MISSING_INPUT, place, label, advice) from error
        except UnfitValueError as error:
            raise Problem(codes.BAD_ROWS, place, str(error)) from error


def _is_name(tokens: list[Token], index: int) -> bool:
    token = tokens[index]
    if token.token_type in QUOTED:
        return token.token_type == TokenType.IDENTIFIER
    is_placed = word(tokens, index - 1) in _BEFORE_NAMES or word(tokens, index + 1) == "."
    return is_placed or not holes.substitute(token.text, lambda _: "0").isdecimal()
