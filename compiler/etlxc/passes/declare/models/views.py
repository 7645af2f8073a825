"""Translate a view's query for a store that runs it itself.

The runtime then compares the store's rows with DuckDB's, unless the query is so plain that they
cannot differ.
"""

from typing import Literal

from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from etlx_plan.operations import StoredView
from etlx_plan.text import DateHole
from etlx_stores import Adapter
from etlxc.diagnostics import Place, Problem, codes
from etlxc.ir.jobs import Wrapped
from etlxc.sql import holes
from etlxc.sql.attachments import Attachment
from etlxc.sql.names import fold
from etlxc.sql.parsing import parse_tree
from etlxc.sql.tokens import tokens_of

_MAKE_A_TABLE = "use `materialize: table`, or keep the view in a DuckDB file"
# These only choose columns and test for NULL.
_PLAIN = (
    *(exp.Select, exp.From, exp.Table, exp.TableAlias, exp.Identifier, exp.Column, exp.Alias),
    *(exp.Star, exp.Where, exp.Is, exp.Null, exp.Not, exp.And, exp.Or, exp.Paren),
)
# These give other values each time.
_VOLATILE = (exp.CurrentTimestamp, exp.CurrentTime, exp.Localtimestamp, exp.Rand, exp.Uuid)


def translate(view: Wrapped, attachment: Attachment, place: Place) -> StoredView | None:
    """`None` where DuckDB runs the view."""
    store = attachment.adapter
    if not store.view_dialect:
        return None
    assert attachment.store
    runs = f"{store.label} runs a view's query itself"
    if view.stores_read - {attachment.store.id}:
        label = f"{runs}, so it cannot read a file or another store"
        raise Problem(codes.BAD_MODEL, place, label, _MAKE_A_TABLE)
    try:
        if (tree := _whole_tree(view)) is None:
            raise SqlglotError("the compiler does not understand it")
        query = tree.expression.copy()
        compare = _comparison(query)
        sql = _in_dialect(query, attachment.key, store)
    except SqlglotError as error:
        label = f"{runs}, and this one cannot be translated: {error}"
        raise Problem(codes.BAD_MODEL, place, label, _MAKE_A_TABLE) from None
    return StoredView(holes.to_lines(sql), compare)


def _whole_tree(view: Wrapped) -> exp.Expr | None:
    """The compiler's tree of translated BigQuery SQL lacks its guards."""
    if not view.query.written:
        return view.tree
    sql = holes.from_lines(view.query.sql)
    if "typeof(" in sql:
        raise SqlglotError("only DuckDB can give its SQL BigQuery's meaning")
    return parse_tree(sql, tokens_of(sql))


def _comparison(query: exp.Expr) -> Literal["rows", "count", "nothing"]:
    if all(isinstance(node, _PLAIN) for node in query.walk()):
        return "nothing"
    calls = {call.name.lower() for call in query.find_all(exp.Anonymous)}
    return "count" if query.find(*_VOLATILE) or "now" in calls else "rows"


def _in_dialect(query: exp.Expr, alias: str, store: Adapter) -> str:
    for table in query.find_all(exp.Table):
        # The store does not know the name under which DuckDB has it attached.
        if fold(table.catalog) == alias:
            table.set("catalog", None)
        elif not table.catalog and fold(table.db) == alias:
            table.set("db", None)
    # DuckDB's mean of integers is a DOUBLE, and MySQL's has four decimals.
    for mean in list(query.find_all(exp.Avg)):
        if not isinstance(mean.this, exp.Distinct) and store.view_dialect == "mysql":
            mean.set("this", exp.cast(mean.this, "DOUBLE"))
    if store.reprints_views:
        return _fit_for_reprint(query).sql("duckdb", comments=False)
    sql = query.sql(store.view_dialect, comments=False, unsupported_level=ErrorLevel.RAISE)
    # A placeholder's value is quoted by the standard's rules, which MySQL does not follow.
    if store.quote("a") != '"a"' and any(not isinstance(h, DateHole) for h in holes.holes_in(sql)):
        raise SqlglotError("it holds a placeholder that is no date")
    return sql


def _fit_for_reprint(query: exp.Expr) -> exp.Expr:
    """DuckDB prints `count(*)` as `count_star()`, and `true` as a cast of 't'.

    SQLite knows neither, and its `/` rounds.
    """
    for node in reversed(list(query.walk())):
        if isinstance(node, exp.Count) and (node.this is None or isinstance(node.this, exp.Star)):
            node.set("this", exp.Literal.number(1))
        elif isinstance(node, exp.Boolean) and not isinstance(node.parent, exp.Is):
            node.replace(exp.Literal.number(int(node.this)))
        elif isinstance(node, exp.Div):
            node.set("this", exp.cast(node.this, "DOUBLE"))
    return query
