"""Find the names that a translation from BigQuery has left out."""

from collections.abc import Iterator

from sqlglot import exp

from etlxc.diagnostics import Span
from etlxc.ir.statements import Statement
from etlxc.lsp.messages import Range
from etlxc.lsp.worker.words import words_in, written_at
from etlxc.passes.resolve.bigquery.parsing import split
from etlxc.sql.names import fold_case


def uses_of_alias(statement: Statement, alias: str) -> Iterator[Span]:
    """In GROUP BY, HAVING and ORDER BY, an alias is translated as the expression that it names."""
    names = statement.tree.find_all(exp.Identifier) if statement.tree else ()
    same = (name for name in names if fold_case(name.name) == fold_case(alias))
    kept = {Range.of(span) for name in same for span in written_at(statement.sql, name)}
    for translation in statement.translations:
        for sql, tokens in split(translation.written):
            for token in tokens:
                if fold_case(token.text) == fold_case(alias) and sql.text[token.end] not in "'\"":
                    spans = words_in(sql.span(token.start, token.end + 1), alias)
                    yield from (span for span in spans if Range.of(span) not in kept)
