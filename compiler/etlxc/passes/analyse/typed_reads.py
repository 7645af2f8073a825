"""Read a described file with its declared types, where `ref()` names it as a table.

`FROM 'seed.csv'` is analysed as it stands. The plan gets the typed query in its place.
"""

from collections.abc import Iterator

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from etlxc.dataflow.table_functions import default_alias
from etlxc.ir.effects import AnalysedStep
from etlxc.ir.statements import Statement
from etlxc.sql import holes
from etlxc.sql.references import sources_in
from etlxc.sql.text import Edit
from etlxc.sql.tokens import tokenize, top_level, word


def add_typed_reads(step: AnalysedStep) -> None:
    for effects in step.statements():
        if effects.statement.references:
            effects.edits += _edits(effects.statement)


def _edits(statement: Statement) -> Iterator[Edit]:
    queries = {r.target.sql(): r.target.typed for r in statement.references if r.target.typed}
    sql = statement.sql
    for start, end, alias in _tables(statement) if queries else ():
        is_inserted = sql.pieces[sql.piece_at(start)[0]].stands_for is not None
        if is_inserted and (query := queries.get(sql.text[start:end])):
            yield Edit(start, end, f"{query} AS {holes.identifier(alias)}" if alias else query)


def _tables(statement: Statement) -> Iterator[tuple[int, int, str]]:
    """Where each table's name stands, and the alias that DuckDB gives it if it has none."""
    if statement.tree:
        for node in sources_in(statement.tree):
            name = node.this
            if isinstance(name, exp.Identifier | exp.Literal) and "start" in name.meta:
                is_described = isinstance(node.parent, exp.Describe | exp.Summarize)
                takes_alias = isinstance(node, exp.Table) and not is_described
                alias = default_alias(node) if takes_alias and not node.args.get("alias") else ""
                yield name.meta["start"], name.meta["end"] + 1, alias
        return
    tokens = tokenize(statement.sql)
    # `COPY t FROM 'file'` takes only a path.
    paths = set(top_level(tokens)) if word(tokens, 0) == "COPY" else set()
    for index, token in enumerate(tokens):
        follows = word(tokens, index - 1) in ("FROM", "JOIN", "PIVOT", "UNPIVOT")
        if follows and token.token_type == TokenType.STRING and index not in paths:
            yield token.start, token.end + 1, ""
