"""Lower a query, with as much of its step as it needs and nothing that writes."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from etlx_plan.datasets import FILE_STORE
from etlx_plan.operations import Attach, LoadExtension, Operation
from etlx_plan.statement import Sql
from etlxc.ir.effects import AnalysedStep, Effects
from etlxc.query.request import Parent, Query
from etlxc.query.stored import StoredTables
from etlxc.sql import holes
from etlxc.sql.attachments import Attachment
from etlxc.sql.relations import Relation
from etlxc.sql.text import SqlText


def statements_before(step: AnalysedStep, query: Effects) -> list[Effects]:
    """Those that run ahead of a statement when no fallback is needed."""
    earlier: list[Effects] = []
    for script, statements in step.scripts.items():
        is_its_own = query in statements
        if is_its_own or not script.alternative:
            earlier += takewhile(lambda effects: effects is not query, statements)
        if is_its_own:
            break
    return earlier


def sets_up(effects: Effects) -> bool:
    """Whether a statement changes its own connection, and nothing else."""
    if effects.written_stores() or effects.statement.role != "plain":
        return False
    if effects.category == "work":
        return effects.statement.words[0] in ("CREATE", "DROP") or bool(effects.writes)
    return effects.category != "control" and "PERSISTENT" not in effects.statement.words


def lower_query(
    step: AnalysedStep,
    query: Effects,
    tables: StoredTables,
    sql: SqlText | None = None,
    secrets: Sequence[Effects] = (),
) -> Query:
    """`sql` stands in for the statement's own text. `secrets` are created before any ATTACH."""
    earlier = statements_before(step, query)
    kept = list(filter(sets_up, earlier))
    connected = [each for each in (*step.borrowed, step.connection) if each]
    named = [e.operation for e in kept if isinstance(e.operation, Attachment)]
    extensions = [name for each in connected for name in each.extensions]
    extensions += (name for effects in (*secrets, *kept, query) for name in effects.extensions)
    setup = (
        *map(LoadExtension, dict.fromkeys(extensions)),
        *map(_operation, secrets),
        *(attach_read_only(each, use=each is step.connection) for each in connected),
        *map(_operation, kept),
    )
    text = (sql or query.statement.sql.edit(query.edits)).wrap("\n", "")
    return Query(
        setup=setup,
        sql=Sql(holes.to_lines(text.text), query.statement.origin, text.fields_by_line()),
        stores=tuple(tables.store(each.store) for each in (*connected, *named) if each.store),
        parents=tuple(dict.fromkeys(_parents([*kept, query], tables))),
        left_out=sum(bool(effects.written_stores()) for effects in earlier),
    )


def lower_alone(sql: str, attachment: Attachment | None, tables: StoredTables) -> Query:
    """A query of our own, with holes marked, that needs at most one store."""
    secrets = tables.secrets_for(attachment) if attachment else []
    extensions = attachment.extensions if attachment else ("excel",) * ("read_xlsx" in sql)
    store = attachment and attachment.store
    return Query(
        setup=(
            *map(LoadExtension, extensions),
            *map(_operation, secrets),
            *([attach_read_only(attachment)] if attachment else []),
        ),
        sql=Sql(holes.to_lines(f"\n{sql}")),
        stores=(tables.store(store),) if store else (),
    )


def sql_name(relation: Relation) -> str:
    """A table's full name in the step that uses it, with holes marked."""
    return ".".join(holes.identifier(part) for part in relation.full_name if part)


def _operation(effects: Effects) -> Operation:
    if isinstance(effects.operation, Attachment):
        return attach_read_only(effects.operation)
    text = effects.statement.sql.edit(effects.edits).text
    return effects.operation or Sql(holes.to_lines(text), effects.statement.origin, transient=True)


def attach_read_only(attachment: Attachment, *, use: bool = False) -> Attach:
    assert attachment.store
    alias, sql = holes.value_text(attachment.alias), holes.to_lines(attachment.read_only_sql())
    return Attach(attachment.store.id, alias, sql, True, attachment.if_absent, use)


def _parents(statements: Sequence[Effects], tables: StoredTables) -> Iterator[Parent]:
    for read in (read for effects in statements for read in effects.all_reads()):
        relation = read.relation
        if node := tables.builders.get(relation.id):
            is_file = relation.store == FILE_STORE
            sql = holes.string_literal(read.spelling) if is_file else sql_name(relation)
            yield Parent(holes.to_text(sql), relation.name, node)
