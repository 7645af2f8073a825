"""What each kind of statement writes."""

from collections.abc import Callable
from typing import Any, Literal

from sqlglot import exp

from etlx_plan.datasets import FILE_STORE
from etlx_plan.text import OutputHole
from etlx_plan.urls import is_url
from etlxc.diagnostics import Problem, codes
from etlxc.ir.effects import Change, Write
from etlxc.passes.analyse.accesses import Accesses
from etlxc.passes.analyse.sources import record_reads
from etlxc.sql import holes
from etlxc.sql.names import Name
from etlxc.sql.options import flag
from etlxc.sql.references import NodePlace, literal_paths, name_of
from etlxc.sql.relations import Relation, file_relation, table_relation
from etlxc.sql.text import Edit

# Options under which a COPY fills a folder.
_FOLDER_OPTIONS = frozenset(
    {"PARTITION_BY", "PER_THREAD_OUTPUT", "FILE_SIZE_BYTES", "ROW_GROUPS_PER_FILE"}
)
_SWITCHES = frozenset({"APPEND", "OVERWRITE", "OVERWRITE_OR_IGNORE", "PER_THREAD_OUTPUT"})
_QUERIES = (exp.Query, exp.Values, exp.Pivot, exp.Describe, exp.Summarize, exp.Show, exp.Table)


def record_writes(tree: exp.Expr, accesses: Accesses) -> bool:
    """False for a statement whose writes are not understood."""
    if isinstance(tree, (*_QUERIES, exp.Set, exp.Analyze)):
        return True
    handler = _HANDLERS.get(type(tree))
    return handler is not None and handler(tree, accesses)


def _table_in(node: exp.Expr | None) -> exp.Table | None:
    table = node.this if isinstance(node, exp.Schema | exp.UserDefinedFunction) else node
    return table if isinstance(table, exp.Table) and table.parts else None


def _change(node: exp.Expr | None, accesses: Accesses, change: Change, *, reads: bool) -> bool:
    if (table := _table_in(node)) is None:
        return False
    found = accesses.find(table)
    if reads:
        accesses.read(table, found.relation)
    accesses.write(table, found, change)
    return True


def _create(tree: exp.Create, accesses: Accesses) -> bool:
    if tree.kind == "INDEX":
        return _change(tree.this.args.get("table"), accesses, "modify", reads=False)
    if (table := _table_in(tree.this)) is None:
        return False
    properties = tree.args.get("properties")
    temporary = bool(properties and properties.find(exp.TemporaryProperty))
    if tree.kind not in ("TABLE", "VIEW"):
        _define(table, accesses, temporary=temporary, creates_schema=tree.kind == "SCHEMA")
        return True
    found = accesses.session.place_of(name_of(table), temporary=temporary)
    change: Change = "ensure" if tree.args.get("exists") else "create"
    # The query cannot see the table that it makes.
    accesses.claimed.add(id(table))
    if tree.kind == "VIEW" and found.attachment and not found.attachment.adapter.view_dialect:
        accesses.view = found.relation
    record_reads(tree, accesses)
    accesses.effects.declares_columns = tree.expression is None
    if tree.kind == "VIEW" and not found.relation.local:
        # A stored view finds its own store's tables, and must not keep this step's alias.
        accesses.effects.edits.clear()
    accesses.write(
        table, found, "replace" if tree.args.get("replace") else change, view=tree.kind == "VIEW"
    )
    return True


def _define(
    table: exp.Table, accesses: Accesses, *, temporary: bool = False, creates_schema: bool = False
) -> Relation | None:
    """A schema is tracked by name. A macro, sequence or type keeps its place in its store.

    Returns the schema that is named, unless it is in memory.
    """
    name = name_of(table) if table.name else Name(table.catalog, "", "")
    if not table.name and not table.catalog:
        name = Name(accesses.session.using[0] if accesses.session.using else "memory", "", "")
    found = accesses.session.place_of(name, temporary=temporary)
    accesses.claimed.add(id(table))
    accesses.changes_database(found)
    if found.relation.local:
        return None
    schema = table_relation(found.relation.store, Name("", table.db, ""))
    if creates_schema:
        accesses.effects.new_schema = schema
    else:
        accesses.effects.barriers[found.relation.store] = True
    return schema


def _insert(tree: exp.Insert | exp.Merge, accesses: Accesses) -> bool:
    return _change(tree.this, accesses, "append", reads=isinstance(tree, exp.Merge))


def _update(tree: exp.Update | exp.Alter, accesses: Accesses) -> bool:
    is_table = isinstance(tree, exp.Alter) or bool(tree.expressions)  # not UPDATE EXTENSIONS
    return is_table and _change(tree.this, accesses, "modify", reads=True)


def _delete(tree: exp.Delete, accesses: Accesses) -> bool:
    is_partial = bool(tree.args.get("where") or tree.args.get("using"))
    return _change(tree.this, accesses, "modify" if is_partial else "clear", reads=is_partial)


def _truncate(tree: exp.TruncateTable, accesses: Accesses) -> bool:
    return all(_change(table, accesses, "clear", reads=False) for table in tree.expressions)


def _drop(tree: exp.Drop, accesses: Accesses) -> bool:
    tables = [_table_in(table) for table in tree.args.get("tables") or [tree.this]]
    for table in filter(None, tables):
        if tree.kind in ("TABLE", "VIEW"):
            found = accesses.find(table, may_be_absent=True)
            accesses.write(table, found, "drop", view=tree.kind == "VIEW")
        else:
            schema = _define(table, accesses)
            if schema and tree.kind == "SCHEMA" and tree.args.get("cascade"):
                accesses.effects.dropped_schema = schema.schema_id
    return all(tables)


def _alter(tree: exp.Alter, accesses: Accesses) -> bool:
    rename = tree.find(exp.AlterRename)
    old, new = _table_in(tree.this), _table_in(rename and rename.this)
    if old is None or new is None:
        accesses.effects.declares_columns = True
        return _update(tree, accesses)
    found = accesses.find(old)
    is_view = tree.kind == "VIEW"
    accesses.read(old, found.relation)
    accesses.write(old, found, "drop", view=is_view)
    target = accesses.session.place_of(Name(found.database, found.relation.schema, new.name))
    accesses.write(new, target, "create", view=is_view)
    return True


def _comment(tree: exp.Comment, accesses: Accesses) -> bool:
    node = tree.this
    if isinstance(node, exp.Column) and node.table:
        owners = (node.args.get(part) for part in ("table", "db", "catalog"))
        this, db, catalog = (owner and owner.copy() for owner in owners)
        node = exp.Table(this=this, db=db, catalog=catalog)
    elif str(tree.args.get("kind")).upper() not in ("TABLE", "VIEW"):
        return False
    understood = _change(node, accesses, "modify", reads=False)
    if node is not tree.this:
        # Python may reuse this temporary node's `id()`, so drop its entry.
        accesses.effects.relations.pop(id(node), None)
    return understood


def _copy(tree: exp.Copy, accesses: Accesses) -> bool:
    is_whole_database = accesses.effects.statement.words[1:3] == ("FROM", "DATABASE")
    if is_whole_database or len(files := tree.args.get("files") or []) != 1:
        return False
    [file] = files
    options = {option.name.upper(): option.expression for option in tree.args.get("params") or []}
    if (format := options.get("FORMAT")) and format.unnest().name.lower() == "xlsx":
        accesses.effects.extensions += ("excel",)
    paths = literal_paths(file)
    if tree.args.get("kind"):
        accesses.read_files(file, paths)
        return _change(tree.this, accesses, "append", reads=False)
    if not paths:
        accesses.give_up("a path that is known only at run time", [FILE_STORE], writes=True)
    else:
        _copy_to(file, paths[0], _switched_on(options, NodePlace(accesses.sql, file)), accesses)
    return True


def _switched_on(options: dict[str, exp.Expr | None], place: NodePlace) -> set[str]:
    """The names of a COPY's options, less the switches that are off."""
    switches = {name: flag(value) for name, value in options.items() if name in _SWITCHES}
    for name, is_on in switches.items():
        if is_on is None:
            label = f"cannot tell whether {name} is on, and so what becomes of the files there"
            raise Problem(codes.BAD_SQL, place, label, f"write `{name} true` or `{name} false`")
    return {name for name in options if switches.get(name, True)}


def _copy_to(file: exp.Expr, path: str, options: set[str], accesses: Accesses) -> None:
    is_folder = bool(options & _FOLDER_OPTIONS)
    adds = "APPEND" in options or (is_folder and "OVERWRITE_OR_IGNORE" in options)
    publish: Literal["replace", "create", "in_place"]
    publish = (
        "in_place" if adds else "create" if is_folder and "OVERWRITE" not in options else "replace"
    )
    change: Change = "append" if publish == "in_place" else publish
    relation = file_relation(path)
    place = NodePlace(accesses.sql, file)
    accesses.effects.relations[id(file)] = (relation,)
    files = "/**/*" if "FILENAME_PATTERN" in options else "/**/data_*"
    accesses.effects.writes.append(Write(relation, place, path + files * is_folder, change, "file"))
    accesses.needs_extensions_for(path)
    if file.is_string and not is_url(relation.name) and not relation.name.startswith("/dev/"):
        accesses.effects.edits.append(output_edit(file, publish))


def output_edit(file: exp.Expr, publish: Literal["replace", "create", "in_place"]) -> Edit:
    output = holes.mark(OutputHole(holes.value_text(file.name), publish))
    return Edit(file.meta["start"], file.meta["end"] + 1, holes.string_literal(output))


_HANDLERS: dict[type[exp.Expr], Callable[[Any, Accesses], bool]] = {
    exp.Create: _create,
    exp.Insert: _insert,
    exp.Merge: _insert,
    exp.Update: _update,
    exp.Delete: _delete,
    exp.TruncateTable: _truncate,
    exp.Drop: _drop,
    exp.Alter: _alter,
    exp.Comment: _comment,
    exp.Copy: _copy,
}
