"""What a query reads: tables, files, the catalog, and what table functions reach."""

from dataclasses import replace

from sqlglot import exp
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token

from etlx_plan.changes import ANY_STORE
from etlx_plan.datasets import FILE_STORE
from etlx_stores import SCAN_FUNCTIONS
from etlxc.diagnostics import Report
from etlxc.ir.effects import Effects, Read
from etlxc.ir.mentions import Mention
from etlxc.passes.analyse.accesses import Accesses
from etlxc.sql import holes, references
from etlxc.sql.attachments import read_attach
from etlxc.sql.duckdb_sources import sources_of_query
from etlxc.sql.names import Name, fold
from etlxc.sql.parsing import parse_tree, too_deep_at
from etlxc.sql.references import NodePlace, name_of
from etlxc.sql.relations import table_relation
from etlxc.sql.text import SqlText
from etlxc.sql.tokens import tokens_of

# These send SQL to an attached store, which may write.
_PASS_THROUGH = ("postgres_", "mysql_", "sqlite_query")
# Their first argument names a table.
_DESCRIBING = frozenset({"pragma_table_info", "pragma_show", "pragma_storage_info"})
_READING = frozenset({"query_table", "duckdb_table_sample", "histogram", "histogram_values"})
_LISTING = frozenset(
    [f"duckdb_{name}" for name in ("columns", "constraints", "databases", "dependencies")]
    + [f"duckdb_{name}" for name in ("functions", "indexes", "schemas", "sequences", "tables")]
    + ["duckdb_types", "duckdb_views", "pragma_database_size", "pragma_metadata_info"]
)


def record_reads(tree: exp.Expr, accesses: Accesses) -> None:
    if isinstance(tree, exp.Show):
        _read_catalog(accesses)
        return
    statement = accesses.effects.statement
    branches = statement.branches if tree is statement.tree else references.branches_of(tree)
    for node in references.sources_among(branches):
        inner = node.this
        if id(node) in accesses.claimed or inner is None:
            continue
        if isinstance(inner, exp.Func):
            _read_function(node, inner, accesses)
        elif isinstance(node, exp.Summarize) and inner.is_string:
            accesses.read_files(inner, [inner.name])
        elif isinstance(node, exp.Table) and isinstance(inner, exp.Identifier):
            _read_table(node, accesses)


def record_indirect_reads(sql: SqlText, tokens: list[Token], accesses: Accesses) -> None:
    """Add what a query reads that is not in the statement's own tree, such as a macro's body."""
    statement = replace(accesses.effects.statement, sql=sql)
    inner = Accesses(Effects(statement), accesses.session, accesses.definitions, Report())
    trees = None
    if tokens and not too_deep_at(tokens):
        tree = parse_tree(sql.text, tokens)
        trees = [tree] if tree else sources_of_query(sql.text, tokens)
    if trees is None:
        _read_anything(inner)
    for tree in trees or ():
        record_reads(tree, inner)
    effects = accesses.effects
    effects.indirect_reads += inner.effects.all_reads()
    effects.namesakes += inner.effects.namesakes
    effects.scans += inner.effects.scans
    effects.private |= inner.effects.private
    for store, may_write in inner.effects.barriers.items():
        accesses.add_barriers([store], writes=may_write)


def _read_table(table: exp.Table, accesses: Accesses) -> None:
    # sqlglot takes `FROM (SHOW TABLES)` for a table named SHOW.
    is_show = table.name.lower() == "show" and not (table.db or table.this.quoted)
    if (path := references.path_named_by(table, accesses.sql)) is not None:
        accesses.read_files(table, [path])
    elif is_show or accesses.session.is_catalog_view(name_of(table)):
        _read_catalog(accesses)
    else:
        accesses.read(table, accesses.find(table).relation)


def _read_catalog(accesses: Accesses) -> None:
    accesses.add_barriers(accesses.session.stores(), writes=False)
    # On a shared instance it would also list the databases that other steps have attached.
    accesses.effects.private = True


def _read_anything(accesses: Accesses) -> None:
    accesses.add_barriers([*accesses.session.stores(), FILE_STORE], writes=False)


def _read_function(table: exp.Expr, call: exp.Func, accesses: Accesses) -> None:
    function, arguments = references.function_name(call), references.arguments_of(call)
    texts = [references.literal_text(argument) or "" for argument in arguments[:3]]
    first = texts[0] if texts else ""
    reason = f"the table function `{function}`"
    if fold(function) in accesses.definitions:
        accesses.give_up(reason, [], writes=False)  # `record_calls` reads the macro's body
    elif function in _LISTING or (function in _DESCRIBING and not first):
        _read_catalog(accesses)
    elif function in _DESCRIBING:
        _read_string(f"FROM {_as_sql(first)}", table, accesses)
    elif function == "query" and first:
        accesses.give_up(reason, [], writes=False)
        _read_string(first, table, accesses)
    elif function in _READING and arguments and (names := references.literal_paths(arguments[0])):
        accesses.give_up(reason, [], writes=False)
        _read_string(f"FROM {', '.join(map(_as_sql, names))}", table, accesses)
    elif references.is_harmless(function) and function not in _READING:
        pass
    elif references.reads_files(function) and arguments:
        accesses.read_files(table, references.literal_paths(arguments[0]))
        accesses.effects.extensions += ("excel",) if function == "read_xlsx" else ()
    elif function in SCAN_FUNCTIONS:
        _read_scan(table, SCAN_FUNCTIONS[function], texts, reason, accesses)
    elif (named := accesses.session.attached.get(fold(first))) and named.store:
        accesses.give_up(reason, [named.store.id], writes=function.startswith(_PASS_THROUGH))
    else:
        accesses.give_up(
            reason, accesses.session.stores(), writes=function.startswith(_PASS_THROUGH)
        )
        _read_anything(accesses)


def _as_sql(name: str) -> str:
    """A table's name or a file's path that was given in a string."""
    if references.has_file_suffix(name) or "/" in name:
        return holes.string_literal(name)
    return name if '"' in name else ".".join(map(holes.identifier, name.split(".")))


def _read_string(query: str, table: exp.Expr, accesses: Accesses) -> None:
    try:
        tokens = tokens_of(query)
    except TokenError:
        tokens = []
    sql = SqlText.of(Mention(query, NodePlace(accesses.sql, table)))
    record_indirect_reads(sql, tokens, accesses)


def _read_scan(
    table: exp.Expr, kind: str, texts: list[str], reason: str, accesses: Accesses
) -> None:
    """`sqlite_scan(path, table)` and `postgres_scan(dsn, schema, table)` need no ATTACH."""
    location, second, third = [*texts, "", "", ""][:3]
    attachment = read_attach(f"ATTACH {holes.string_literal(location)} AS scanned (TYPE {kind})")
    if not (location and attachment and attachment.store):
        accesses.give_up(reason, [ANY_STORE], writes=False)
        return
    accesses.effects.scans += (attachment,)
    accesses.effects.extensions += (kind,)
    schema, name = (second, third) if attachment.adapter.has_schemas else ("main", second)
    if not (schema and name):
        accesses.give_up(reason, [attachment.store.id], writes=False)
        return
    relation = table_relation(attachment.store.id, Name("", schema, name))
    accesses.effects.relations[id(table)] = (relation,)
    accesses.effects.reads.append(Read(relation, NodePlace(accesses.sql, table), fold(name)))
