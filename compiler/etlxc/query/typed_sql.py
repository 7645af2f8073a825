"""Check SQL that was typed for `etlxc query`, and find the stores that it needs."""

from collections.abc import Container
from dataclasses import replace

from sqlglot import exp
from sqlglot.errors import TokenError

from etlx_stores import WRITING_FUNCTIONS
from etlxc.diagnostics import Problem, SourceFile, codes
from etlxc.ir.document import Block
from etlxc.ir.statements import Statement
from etlxc.ir.targets import Connection, Reference, Target
from etlxc.load.project import FORBIDDEN_CHARACTERS
from etlxc.query.lowering import sql_name
from etlxc.query.request import QueryError
from etlxc.query.stored import StoredTable, TableIndex
from etlxc.sql.attachments import Attachment
from etlxc.sql.names import fold
from etlxc.sql.parsing import parse_statement
from etlxc.sql.references import NodePlace, name_of, path_named_by, referenced_tables
from etlxc.sql.text import Edit, SqlText
from etlxc.sql.tokens import closing_bracket, span_of, starts_query, tokenize, tokens_of, word

TYPED = "<query>"
_DESCRIBING = ("DESCRIBE", "DESC", "SHOW", "SUMMARIZE")


def checked_text(text: str) -> str:
    if text != text.encode(errors="replace").decode() or set(text) & set(FORBIDDEN_CHARACTERS):
        raise QueryError("the query is not UTF-8 text")
    return text.strip()


def typed(sql: str) -> Block:
    return Block(SourceFile(TYPED, sql), 0, sql, "sql")


def with_refs_as_code(text: str) -> str:
    """In a shell, `FROM ref('orders')` is easier to quote than `FROM ${ref('orders')}`."""
    try:
        tokens = tokens_of(text)
    except TokenError:  # which is reported later
        return text
    for index in reversed(range(1, len(tokens))):
        is_call = (word(tokens, index), word(tokens, index + 1)) == ("REF", "(")
        if is_call and word(tokens, index - 1) in ("FROM", "JOIN", ",", *_DESCRIBING):
            closing = tokens[min(closing_bracket(tokens, index + 2), len(tokens) - 1)]
            start, end = tokens[index].start, closing.end + 1
            text = f"{text[:start]}${{ref{text[start + 3 : end]}}}{text[end:]}"
    return text


def check_only_reads(sql: SqlText, *, is_whole_query: bool = False) -> None:
    """This is for the message. It runs as a subquery, where DuckDB allows only a query."""
    tokens = tokenize(sql)
    advice = "`etlxc query` writes nothing; put this in an item, and use `etlxc run`"
    if is_whole_query and not (starts_query(tokens) or word(tokens, 0) in _DESCRIBING):
        raise Problem(codes.NOT_A_QUERY, sql, "this is not a query", advice)
    for index, token in enumerate(tokens):
        if word(tokens, index + 1) == "(" and WRITING_FUNCTIONS.fullmatch(token.text.lower()):
            raise Problem(codes.NOT_A_QUERY, span_of(sql, token), "this function writes", advice)


def reach_tables(statement: Statement, tables: TableIndex) -> tuple[Statement, list[Attachment]]:
    """Give each table of the project its full name, and refer to each store that the SQL names."""
    referred = (r.target.attachment for r in statement.references if r.is_foreign)
    spelt_by_ref = {r.spelling for r in statement.references if r.target.connection}
    sql, named = with_full_names(statement.sql, statement.tree, tables, spelt_by_ref)
    stores = [*filter(None, referred), *(table.attachment for table in named)]
    stores += named_by_alias(statement.sql, tables, stores)
    place = statement.sql
    references = [
        Reference(Target("", place, connection=Connection(each.sql, place)), True, True, place)
        for each in stores
        if each != tables.main
    ]
    references += (each for each in statement.references if each.target.file)
    tree = parse_statement(sql, tokenize(sql))
    return replace(statement, sql=sql, tree=tree, references=tuple(references)), stores


def with_full_names(
    sql: SqlText, tree: exp.Expr | None, tables: TableIndex, spelt_out: Container[str] = ()
) -> tuple[SqlText, list[StoredTable]]:
    """The new SQL, and the project's tables in it.

    With a `staging.orders` in the store `crm`, `FROM orders` becomes `FROM crm.staging.orders`.
    """
    edits, named = [], []
    for table in referenced_tables(tree) if tree else ():
        if not isinstance(table.this, exp.Identifier):
            continue
        name = ".".join(filter(None, name_of(table)))
        found = [] if fold(name) in spelt_out else tables.find(name)
        if len(found) > 1:
            label = f"this may mean {' or '.join(f'`{each.relation.id}`' for each in found)}"
            advice = "write its schema or its store's alias before it"
            raise Problem(codes.AMBIGUOUS, NodePlace(sql, table), label, advice)
        if found and (name == found[0].relation.id or path_named_by(table, sql) is None):
            relation, attachment = found[0]
            full = relation._replace(
                full_name=relation.full_name._replace(database=attachment.alias)
            )
            start, end = table.parts[0].meta["start"], table.parts[-1].meta["end"] + 1
            edits.append(Edit(start, end, sql_name(full)))
            named.append(found[0])
    return sql.edit(edits), named


def named_by_alias(sql: SqlText, tables: TableIndex, known: list[Attachment]) -> list[Attachment]:
    """As in `crm.other_table`, `SHOW TABLES FROM crm` or `postgres_query('crm', ...)`."""
    tokens = tokenize(sql)
    words = {
        fold(token.text)
        for index, token in enumerate(tokens)
        if word(tokens, index + 1) == "." or word(tokens, index - 1) in ("(", "FROM")
    }
    words -= {each.key for each in (*known, tables.main) if each}
    return [each for each in tables.attachments.values() if each.key in words]
