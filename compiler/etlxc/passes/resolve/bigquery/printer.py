"""Walk a tree by a table of rules. A node or a clause that has no rule is untranslated."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar, cast

from sqlglot import exp

from etlx_plan.filling import quote_identifier
from etlxc.passes.resolve.bigquery.parsing import name_of
from etlxc.passes.resolve.bigquery.values import UntranslatedError, Value
from etlxc.sql.names import Name
from etlxc.sql.translation import Declared, position_mark

# Stands for what is untranslated. DuckDB has no such function.
PLACEHOLDER = "not_translated"

_Function = TypeVar("_Function", bound=Callable[["Printer", Any], Value | str])


# For each kind of node, its translation and the arguments that it may have.
_RULES: dict[type[exp.Expr], tuple[Callable[["Printer", Any], Value | str], frozenset[str]]] = {}


def rule(arguments: str, *kinds: type[exp.Expr]) -> Callable[[_Function], _Function]:
    """Register the translation of nodes that have no other `arguments` than these."""

    def register(function: _Function) -> _Function:
        _RULES.update(dict.fromkeys(kinds, (function, frozenset(arguments.split()))))
        return function

    return register


class Gap(NamedTuple):
    construct: str
    node: exp.Expr | None


class Printer:
    """The state of one statement's translation."""

    def __init__(
        self,
        text: str,
        declared: Mapping[str, Declared],
        locate: Callable[[Sequence[str]], Name],
        find_action: Callable[[Sequence[str]], Name | None],
    ) -> None:
        """Both functions give the local name for a BigQuery one; the second only of a `ref()`."""
        self.text = text
        self.declared = declared
        self.locate = locate
        self.find_action = find_action
        self.declares: dict[str, Declared] = {}
        self.gaps: list[Gap] = []
        # Statements to run first, which fail where BigQuery would refuse this one.
        self.checks: list[str] = []
        # The script's variables that the current query uses.
        self.variables: dict[str, None] = {}
        # The names without a table that the current query uses.
        self.bare_names: set[str] = set()
        # The SELECT aliases that hide columns in the current clause.
        self.aliases: Mapping[str, Value] = {}
        # The elements of UNNEST that hide their own arrays in the current query.
        self.elements: set[str] = set()

    def sql(self, node: exp.Expr) -> str:
        result = self._apply(node)
        return result if isinstance(result, str) else result.sql

    def each(self, nodes: Iterable[exp.Expr]) -> str:
        return ", ".join([self.sql(node) for node in nodes])

    def clause(self, before: str, node: exp.Expr | None) -> str:
        return before + self.sql(node) if node else ""

    def value(self, node: exp.Expr) -> Value:
        """An untranslated expression keeps its columns, for lineage."""
        try:
            result = self._apply(node)
        except UntranslatedError as error:
            self.gaps.append(Gap(str(error), node))
            inputs = [self.value(each).sql for each in _inputs(node)]
            return Value(f"{PLACEHOLDER}({', '.join(inputs)})")
        return result if isinstance(result, Value) else Value(result)

    def values(self, nodes: Iterable[exp.Expr]) -> list[Value]:
        return [self.value(node) for node in nodes]

    def _apply(self, node: exp.Expr) -> Value | str:
        try:
            translate, arguments = _RULES[type(node)]
        except KeyError:
            raise UntranslatedError(self.describe(node)) from None
        if not arguments.issuperset(node.args):
            require_only(node, arguments)
        return translate(self, node)

    def describe(self, node: exp.Expr) -> str:
        if isinstance(node, exp.NetFunc):
            return f"NET.{self.describe(node.this)}"
        if isinstance(node, exp.StrToTime):
            return "CAST with FORMAT"
        name = self.written(node) if isinstance(node, exp.Func) else ""
        return name.upper() or _words(type(node).__name__)

    def written(self, node: exp.Expr) -> str:
        """A name as the author spelt it; empty where sqlglot kept no position."""
        return self.text[slice(*found)] if (found := position(node)) else ""

    @contextmanager
    def seeing(self, aliases: Mapping[str, Value]) -> Iterator[None]:
        outer, self.aliases = self.aliases, aliases
        try:
            yield
        finally:
            self.aliases = outer


def items_of(query: exp.Expr) -> list[Value]:
    """The items of a SELECT, or the cells of a VALUES, once translated. Other nodes have none."""
    return cast(list[Value], query.meta.get("items", []))


def require_only(node: exp.Expr, arguments: frozenset[str] | set[str]) -> None:
    for key, argument in node.args.items():
        if argument and key not in arguments:
            raise UntranslatedError(f"{_words(type(node).__name__)} with {_words(key)}")


def _words(name: str) -> str:
    """`TableSample` is `TABLE SAMPLE`."""
    spaced = "".join(f" {letter}" if letter.isupper() else letter for letter in name)
    return spaced.replace("_", " ").strip().upper()


def _inputs(node: exp.Expr) -> Iterator[exp.Expr]:
    for child in () if isinstance(node, exp.Query) else node.iter_expressions():
        if isinstance(child, exp.Subquery):
            yield child
        elif isinstance(child, exp.Query):
            yield exp.Subquery(this=child.copy())
        elif isinstance(child, exp.Column):
            yield from [] if child.is_star or child.name.upper() in DATE_PARTS else [child]
        else:
            yield from _inputs(child)


DATE_PARTS = (
    *("MICROSECOND", "MILLISECOND", "SECOND", "MINUTE", "HOUR", "DAY"),
    *("WEEK", "ISOWEEK", "MONTH", "QUARTER", "YEAR", "ISOYEAR"),
)


def position(node: exp.Expr) -> tuple[int, int] | None:
    start, end = node.meta.get("start"), node.meta.get("end")
    return None if start is None or end is None else (start, end + 1)


def mark(first: exp.Expr, last: exp.Expr) -> str:
    try:
        return position_mark(first.meta["start"], last.meta["end"] + 1)
    except KeyError:
        return ""


@lru_cache(maxsize=4096)
def quoted(name: str) -> str:
    return quote_identifier(name)


@rule("this quoted", exp.Identifier)
def identifier(_: Printer, node: exp.Identifier) -> str:
    return mark(node, node) + quoted(name_of(node))
