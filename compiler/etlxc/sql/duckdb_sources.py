"""Ask DuckDB's parser what a query reads, when sqlglot cannot parse the query."""

import json
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from sqlglot import exp
from sqlglot.tokenizer_core import Token

from etlx_plan.outline import outer_words
from etlxc.sql.names import fold_case
from etlxc.sql.parsing import parse_tree, syntax_checker
from etlxc.sql.tokens import closing_bracket, name_end, tokens_of, word, words_of

_AFTER_PIVOT_COLUMNS = frozenset(
    {"USING", "GROUP BY", "ORDER BY", "LIMIT", "OFFSET", "UNION", "EXCEPT", "INTERSECT"}
)


def sources_of_query(sql: str, tokens: list[Token]) -> list[exp.Expr] | None:
    """A `FROM x` for each table, file and table function that the query reads; None if unknown.

    DuckDB says where each source starts, and sqlglot then parses that source alone.
    """
    pieces = _pieces(sql, tokens)
    query = _syntax_tree(pieces) or _syntax_tree(pieces := _with_pivot_values(pieces, tokens))
    if query is None:
        return None
    offsets = accumulate((len(piece.encode()) for piece in pieces), initial=0)
    index_at = {offset: index for index, offset in enumerate(offsets)}
    sources = []
    for node in _sources(query, frozenset()):
        if node["type"] == "SHOW_REF":
            source = tokens_of("duckdb_tables()")
        elif (start := index_at.get(node["query_location"])) is not None:
            source = _source_at(tokens, start, is_call=node["type"] == "TABLE_FUNCTION")
        else:
            return None
        if (tree := parse_tree(sql, [*tokens_of("FROM"), *source])) is None:
            return None
        sources.append(tree)
    return sources


def _pieces(sql: str, tokens: list[Token]) -> list[str]:
    """The text from each token to the next. A caller may have put a SELECT of its own in front."""
    ends = [token.start for token in tokens[1:]] + [token.end + 1 for token in tokens[-1:]]
    pieces = [sql[token.start : end] for token, end in zip(tokens, ends, strict=True)]
    return ["SELECT ", *pieces[1:]] if word(tokens, 0) == "SELECT" else pieces


def _syntax_tree(pieces: list[str]) -> Any:
    cursor = syntax_checker().cursor()
    [(text,)] = cursor.execute("SELECT json_serialize_sql(?)", ["".join(pieces)]).fetchall()
    try:
        return json.loads(text).get("statements")
    except RecursionError:
        return None


def _with_pivot_values(pieces: list[str], tokens: list[Token]) -> list[str]:
    """Make `ON a, b` read `ON row(a, b) IN (NULL)`: DuckDB gives no tree for a PIVOT without IN."""
    pieces, words = list(pieces), words_of(tokens)
    for start in (i for i, each in enumerate(words) if each in ("PIVOT", "PIVOT_WIDER")):
        end = closing_bracket(tokens, start)
        outer = [(start + index, each) for index, each in outer_words(words[start:end])]
        # An earlier ON belongs to a join in the PIVOT's source.
        if on := max((index for index, each in outer if each == "ON"), default=0):
            stop = next((i for i, each in outer if i > on and each in _AFTER_PIVOT_COLUMNS), end)
            pieces[on] += " row("
            pieces[stop - 1] += ") IN (NULL) "
    return pieces


def _source_at(tokens: list[Token], start: int, *, is_call: bool) -> list[Token]:
    end = name_end(tokens, start)
    if is_call:
        end = closing_bracket(tokens, end + 1) + 1
    return tokens[start:end]


def _sources(node: Any, ctes: frozenset[str]) -> Iterator[dict[str, Any]]:
    """The nodes of DuckDB's tree that read something. `ctes` are the names in scope."""
    if isinstance(node, list):
        for each in node:
            yield from _sources(each, ctes)
    if not isinstance(node, dict):
        return
    for entry in node.get("cte_map", {}).get("map", ()):
        yield from _sources(entry["value"], ctes)
        ctes |= {fold_case(entry["key"])}
    match node.get("type"):
        case "BASE_TABLE":
            may_be_cte = node["schema_name"].lower() in ("", "recurring")
            if not (may_be_cte and fold_case(node["table_name"]) in ctes):
                yield node
        case "SHOW_REF" if not node.get("query"):
            yield node
        case "TABLE_FUNCTION":
            yield node
            return  # sqlglot reads its arguments
    for key, child in node.items():
        recurs = key == "right" and node.get("type") == "RECURSIVE_CTE_NODE"
        if key != "cte_map":
            yield from _sources(child, ctes | {fold_case(node["cte_name"])} if recurs else ctes)
