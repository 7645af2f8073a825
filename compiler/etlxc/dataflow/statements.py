"""What one statement does to the columns of its target."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Final

from sqlglot import exp

from etlxc.dataflow import changes
from etlxc.dataflow.bindings import Binding, column_of
from etlxc.dataflow.builder import frame_of
from etlxc.dataflow.catalog import Catalog
from etlxc.dataflow.context import Context, Macro, Marker, Observer
from etlxc.dataflow.expressions import QUERIES, evaluate
from etlxc.dataflow.frames import Frame, Rest, StarColumns, unknown_frame, unknown_rest
from etlxc.dataflow.queries import bind_ctes, trace_query
from etlxc.dataflow.references import is_list_type
from etlxc.dataflow.scope import QueryScope
from etlxc.dataflow.tables import Table
from etlxc.dataflow.values import (
    CONDITIONAL,
    CONSTANT,
    LIST,
    TRANSFORMATION,
    Field,
    Value,
    combine,
    unknown,
)
from etlxc.sql.names import fold_case
from etlxc.sql.options import is_off
from etlxc.sql.relations import Relation
from etlxc.sql.tokens import tokens_of

_CHANGES: Final[dict[type, Callable[[exp.Expr, Table, QueryScope], None]]] = {
    exp.Insert: changes.insert,
    exp.Update: changes.update,
    exp.Delete: changes.delete,
    exp.Merge: changes.merge,
}
_COMPUTED = (exp.ComputedColumnConstraint, exp.GeneratedAsIdentityColumnConstraint)
_JSON_FILES = (".json", ".jsonl", ".ndjson")


class UntraceableError(Exception):
    """Its message says what kind of SQL the statement is."""


def _read(
    catalog: Catalog,
    relations: Mapping[int, Sequence[Relation]],
    reads: list[exp.Expr],
    node: exp.Expr,
) -> list[Frame]:
    reads.append(node)
    return [catalog.table(relation).frame for relation in relations.get(id(node), ())]


class StatementTracer:
    def __init__(
        self,
        catalog: Catalog,
        relations: Mapping[int, Sequence[Relation]],
        *,
        certain: bool = True,
        marker: Marker | None = None,
        observer: Observer | None = None,
    ) -> None:
        """A statement is not `certain` if a successful run may leave it out."""
        self.catalog = catalog
        self.relations = relations
        self.certain = certain
        # Not a method, since that would be a cycle, and a compile collects no garbage.
        reads: list[exp.Expr] = []
        read = partial(_read, catalog, relations, reads)
        self.context = Context(
            read, trace_query, catalog.macros, catalog.variables, marker, observer, reads=reads
        )
        self.scope = QueryScope(self.context)
        # The result of the query of a CREATE ... AS.
        self.created: Frame | None = None

    def trace(self, tree: exp.Expr) -> Frame | None:
        """Apply the statement to the catalog. For a bare query, return its result."""
        try:
            return self._trace(tree)
        except RecursionError as error:
            raise UntraceableError("SQL that is nested too deeply") from error
        except (AttributeError, LookupError, TypeError) as error:
            # sqlglot takes much that DuckDB does not, and gives trees with parts missing.
            raise UntraceableError("SQL that is not understood") from error

    def _trace(self, tree: exp.Expr) -> Frame | None:
        if change := _CHANGES.get(type(tree)):
            if target := self._relation(tree.this):
                bind_ctes(tree, self.scope, QueryScope(self.context))
                change(tree, self.catalog.table(target), self.scope)
        elif type(tree) is exp.Create:
            self._create(tree)
        elif type(tree) is exp.Copy:
            self._copy(tree)
        elif type(tree) is exp.Alter:
            self._alter(tree)
        elif type(tree) is exp.Drop:
            for table in tree.args.get("tables") or ():
                if dropped := self._relation(table):
                    self.catalog.drop(dropped)
        elif type(tree) is exp.Set:
            self._set_variables(tree)
        elif isinstance(tree, (*QUERIES, exp.Values)):
            return trace_query(tree, self.scope)
        return None

    def _relation(self, node: exp.Expr) -> Relation | None:
        named = self.relations.get(id(node.this if type(node) is exp.Schema else node))
        return named[0] if named else None

    def _create(self, tree: exp.Expr) -> None:
        if tree.args["kind"] in ("MACRO", "FUNCTION"):
            self._define_macro(tree)
        target = self._relation(tree.this)
        if target is None or (tree.args.get("exists") and self.catalog.exists(target)):
            return
        entries = tree.this.expressions if type(tree.this) is exp.Schema else []
        if tree.expression is not None:
            names = [entry.name for entry in entries]

            def rows() -> Frame:
                return self.context.renamed(trace_query(tree.expression, self.scope), names)

            is_only_version = self.certain or not self.catalog.exists(target)
            self.created = rows()
            self.catalog.create(target, self.created, certain=self.certain)
            if target.local and tree.args["kind"] == "VIEW" and is_only_version:
                self.catalog.local_views[target.id] = rows
            return
        definitions = [e for e in entries if isinstance(e, exp.ColumnDef | exp.Identifier)]
        empty = frame_of([StarColumns([*map(_defined, definitions)])])
        self._generate(definitions, self.catalog.create(target, empty, certain=self.certain))

    def _generate(self, definitions: Sequence[exp.Expr], table: Table) -> None:
        """A generated column is computed from the table's other columns."""
        self.scope.bind(Binding("", table.frame))
        for column in definitions:
            for constraint in column.find_all(*_COMPUTED):
                formula = constraint.expression or constraint.this
                if isinstance(formula, exp.Expr):
                    value = combine([evaluate(formula, self.scope)], TRANSFORMATION)
                    value = (
                        value if table.dataset else unknown("a generated column is not followed")
                    )
                    table.generated.add(fold_case(column.name))
                    table.write(frame_of([StarColumns([Field(column.name, value)])]))

    def _define_macro(self, tree: exp.Expr) -> None:
        signature, body = tree.this, tree.expression
        name = (signature.this if type(signature) is exp.UserDefinedFunction else signature).name
        # A macro that calls no macro and reads no table depends on its arguments alone.
        if body is not None and (
            body.find(exp.Table, exp.Select)
            or any(fold_case(f.name) in self.catalog.macros for f in body.find_all(exp.Anonymous))
        ):
            body = None
        parameters = tuple(fold_case(parameter.name) for parameter in signature.expressions)
        self.catalog.macros[fold_case(name)] = Macro(parameters, body)

    def _set_variables(self, tree: exp.Expr) -> None:
        for setting in tree.expressions:
            if setting.text("kind").upper() == "VARIABLE":
                inputs = dict(evaluate(setting.this.expression, self.scope).inputs)
                for source, _ in self.scope.influences:
                    inputs.setdefault(source, CONDITIONAL)
                self.catalog.variables[fold_case(setting.this.this.name)] = Value(inputs)

    def _copy(self, tree: exp.Expr) -> None:
        files = tree.args.get("files") or []
        file = self._relation(files[0]) if files else None
        names = tree.this.expressions if type(tree.this) is exp.Schema else []
        options = {
            fold_case(option.name): option.expression for option in tree.args.get("params") or ()
        }
        if not tree.args.get("kind"):
            if file is not None:
                self._export(tree.this, names, file, options)
        elif target := self._relation(tree.this):
            read = self.context.read
            rows = read(files[0])[0] if file else unknown_frame("the file is not known")
            format_ = options.get("format")
            is_json = fold_case(format_.name) == "json" if format_ else _is_json(files[0].name)
            table = self.catalog.table(target)
            if is_json and table.frame.rest is None:
                # Keys that the table has no column for are passed over.
                wanted = {k: f for k, f in rows.columns.items() if k in table.frame.columns}
                rows = Frame(wanted, rows.influences, rows.rest)
            changes.load(rows, table, names, self.scope, by_name=is_json)

    def _export(
        self,
        source: exp.Expr,
        names: Sequence[exp.Expr],
        file: Relation,
        options: Mapping[str, exp.Expr | None],
    ) -> None:
        rows = trace_query(source.this if names else source, self.scope)
        if names:
            self.scope.bind(Binding("", rows))
            picked = [self.scope.resolve([name]) for name in names]
            rows = frame_of([StarColumns(picked)], rows.influences)
        table = self.catalog.create(file, rows, certain=self.certain)
        if is_off(options.get("header")):
            fields = [Field("", field.value) for field in table.frame.in_place()]
            table.show_as(
                frame_of(
                    [StarColumns(fields, rows.rest and Rest(value=rows.unlisted()), len(fields))]
                )
            )
        elif "partition_by" in options or "=" in file.name:
            rest = unknown_rest("a reader takes columns from the names of partitions")
            table.show_as(Frame(dict(table.frame.columns), set(), rest))

    def _alter(self, tree: exp.Expr) -> None:
        target = self._relation(tree.this)
        if target is None:
            return
        for action in tree.args.get("actions") or ():
            table = self.catalog.table(target)
            if type(action) is exp.ColumnDef:
                field = _defined(action)
                if action.args.get("exists"):
                    table.write(frame_of([StarColumns([field])]))
                else:
                    table.add_column(field)
            elif type(action) is exp.Drop and action.args.get("kind") == "COLUMN":
                self._rename_column(action.args["tables"][0].name, "", target)
            elif type(action) is exp.RenameColumn:
                self._rename_column(action.this.name, action.args["to"].name, target)
            elif type(action) is exp.Command and action.name.upper() == "DROP":
                self._rename_column(_dropped_name(action.text("expression")), "", target)
            elif type(action) is exp.AlterRename and (to := tree.find(exp.ToTableProperty)):
                # sqlglot reads `RENAME a TO b` as a new name for the table.
                self._rename_column(action.this.name, to.this.name, target)
            elif type(action) is exp.AlterRename and (new := self._relation(action.this)):
                self.catalog.create(new, frame_of([table.frame.run()], table.frame.influences))
                self.catalog.drop(target)
            elif type(action) is exp.AlterColumn and action.args.get("using"):
                self.scope.bind(Binding("", table.frame))
                value = evaluate(action.args["using"], self.scope)
                table.write(frame_of([StarColumns([Field(action.name, value)])]))

    def _rename_column(self, old: str, new: str, target: Relation) -> None:
        """With no new name, drop it."""
        table = self.catalog.table(target)
        column_of([Binding("", table.frame)], old)
        rows, key = table.contents(), fold_case(old)
        fields = [
            Field(new, field.value) if own == key else field
            for own, field in rows.columns.items()
            if new or own != key
        ]
        placed = rows.placed - (not new and key in list(rows.columns)[: rows.placed])
        run = StarColumns(fields, rows.rest and rows.rest.without([key]), placed)
        self.catalog.create(target, frame_of([run], rows.influences), certain=self.certain)


def plain_items(select: exp.Select) -> list[exp.Expr]:
    """The items that have no aggregate outside a window, whatever the tables' columns are."""
    tracer = StatementTracer(Catalog(), {})
    try:
        tracer.trace(select)
    except UntraceableError:
        return select.expressions
    return tracer.context.selects[-1].plain_items


def _defined(column: exp.Expr) -> Field:
    return Field(column.name, LIST if is_list_type(column.args.get("kind")) else CONSTANT)


def _dropped_name(text: str) -> str:
    """sqlglot leaves what follows DROP unparsed, unless it is COLUMN."""
    words = [token.text for token in tokens_of(text)]
    return words[2] if [word.upper() for word in words[:2]] == ["IF", "EXISTS"] else words[0]


def _is_json(path: str) -> bool:
    return fold_case(path).removesuffix(".gz").endswith(_JSON_FILES)
