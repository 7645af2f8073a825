"""Build a managed model. Each store has a subclass, which overrides only what differs there."""

from typing import TYPE_CHECKING, Literal, NamedTuple

from etlx_plan.operations import NEW_ROWS, Assert, Form, Operations, Write
from etlx_stores.link import Column, Refused, Table
from etlx_stores.writing import columns, history, views
from etlx_stores.writing.build import Build
from etlx_stores.writing.merge import Merge
from etlx_stores.writing.rows import NewRows

if TYPE_CHECKING:
    from etlx_stores.adapter import Adapter


class Attachments(NamedTuple):
    """What others have attached to a stored table or view."""

    # The statements that attach things again, after it was dropped and created.
    restore: tuple[str, ...] = ()
    # Names something that no such statement brings back, as in "an index".
    fixed: str = ""


class Writer:
    merge: type[Merge] = Merge
    # Whether the new rows wait in a file, and not in memory.
    spools = True

    def __init__(self, store: "Adapter", build: Build, write: Write) -> None:
        self.store = store
        self.build = build
        self.write = write
        self.table = Table(*map(build.fill, (write.database, write.schema, write.name)))
        # What the store holds under the model's name.
        self.stored: Literal["table", "view"] | None = None
        # For a snapshot: the time of this run, as a SQL literal.
        self.now = ""

    def perform(self) -> None:
        self.find()
        with self.build.transaction():
            self.lock()
            form = self.begin()
            if self.write.relation == "view":
                self.replace_view(form)
            elif form is self.write.full:
                self.replace_table(form)
            else:
                self.add_rows(form)
            self.finish(form)

    def find(self) -> None:
        name = self.table.name
        self.table, self.stored = self.store.find(self.build, self.table)
        if self.stored and (values := self.store.values).keeps_case:
            alike = values.tables_named(self.build, self.table.database, self.table.name)
            values.refuse_twins(self.table, alike)
            if name != self.table.name and not self.folds_to_stored(name):
                raise Refused(
                    f"the model {name} would replace the {self.stored} {self.table.name}, since "
                    f"DuckDB ignores case: rename one, or write `table: {self.table.name}`"
                )

    def folds_to_stored(self, name: str) -> bool:
        """Whether the server itself takes this name, without quotes, for the stored table's."""
        return name.lower() == self.table.name

    def lock(self) -> None:
        """Make another run that writes this table wait, or conflict."""

    def begin(self) -> Form:
        """Choose the form, and run what comes before its query."""
        write, form = self.write, self.write.full
        is_kept = self.stored == "table" and (write.protected or not self.build.full_refresh)
        if write.incremental and is_kept and self.store.has_rows(self.build, self.table):
            form = write.incremental
        if form.before:
            self.build.run(form.before)
            self.find()
        if write.protected and (write.relation, self.stored) == ("view", "table"):
            raise Refused(f"the table {self.table.name} is protected, so no view may replace it")
        return form

    def finish(self, form: Form) -> None:
        self.build.run((*form.after, *self.checks))

    @property
    def checks(self) -> Operations:
        return (Assert(self.write.checks),) if self.write.checks else ()

    def compute(self, form: Form) -> list[Column]:
        """Put the query's rows in `NEW_ROWS`. Each column is `declared` as this store would."""
        adds, window = form is self.write.incremental, self.write.window
        is_upsert = adds and bool(self.write.unique_key)
        self.rows = NewRows(self.build, form.query, spool=self.spools, in_order=not is_upsert)
        if self.write.empty_arrays:
            self.rows.empty_null_arrays()
        if window and (adds or window.bounds_full):
            self.build.run([window.check])
        if self.write.history:
            self.now = history.date_new_rows(self, has_history=adds)
        types = self.store.values.types(self.build, NEW_ROWS)
        new = [each._replace(declared=types[each.name]) for each in self.rows.columns]
        self.check_names(new)
        return new

    def check_names(self, new: list[Column]) -> None:
        for name in (self.table.schema, self.table.name, *(column.name for column in new)):
            if fault := self.store.name_fault(name):
                raise Refused(f"{fault.problem}: {fault.advice}")

    def replace_table(self, form: Form) -> None:
        new = self.compute(form)
        attached = self.attachments()
        if self.stored == "table" and attached.fixed:
            self.refill(new, attached)
            return
        self.drop(attached)
        self.create(self.table, new)
        self.merge(self, self.table).fill()
        self.restore(attached)

    def refill(self, new: list[Column], attached: Attachments) -> None:
        """Replace the rows of a table that cannot be dropped."""
        change = columns.compare(self.store.columns(self.build, self.table), new)
        for stored, wanted in change.kept:
            if not self.keeps_type(stored, wanted):
                raise columns.retyped(stored, wanted, attached.fixed)
        self.add_columns(self.table, change.added)
        filled = self.filled_columns()
        for column in change.lost:
            if column.name not in filled or self.is_remade(f"COLUMN {column.name}"):
                self.alter(self.table, f"DROP COLUMN {self.store.quote(column.name)}")
        self.merge(self, self.table).replace_all()

    def keeps_type(self, stored: Column, wanted: Column) -> bool:
        return columns.is_same_kind(stored, wanted)

    def add_rows(self, form: Form) -> None:
        change = self.schema_change(self.compute(form))
        self.add_columns(self.table, change.added)
        for column in change.lost if self.write.on_schema_change == "synchronize" else ():
            self.alter(self.table, f"DROP COLUMN {self.store.quote(column.name)}")
        self.merge(self, self.table).add()

    def schema_change(self, new: list[Column]) -> columns.Change:
        """Apply `on_schema_change`. The columns that are still `added` must be created."""
        change = columns.compare(self.store.columns(self.build, self.table), new)
        change.enforce(self.write.on_schema_change, protected=self.write.protected)
        if self.write.same_fields:
            change.require_same_fields(self.build, protected=self.write.protected)
        if self.write.on_schema_change not in ("ignore", "ignore_new"):
            return change
        self.rows.leave_out(change.added)
        return change._replace(added=[])

    def replace_view(self, form: Form) -> None:
        """For a store that runs a view's query itself."""
        query, names = self.describe_view(form)
        self.define_view(f"({names}) AS {query}")
        self.store.refresh(self.build)
        views.verify(self.store, self.build, self.write, self.table)

    def describe_view(self, form: Form) -> tuple[str, str]:
        """The query in the store's SQL, and the names that DuckDB gives its columns."""
        if self.write.view is None:
            raise Refused(f"this file is a {self.store.label} database: say so in its connection")
        is_read = self.write.view.compare != "nothing"
        new = NewRows(self.build, form.query, spool=self.spools, with_rows=is_read).columns
        self.check_names(new)
        query = "\n".join(map(self.build.fill, self.write.view.sql))
        return query, ", ".join(self.store.quote(column.name) for column in new)

    def define_view(self, definition: str) -> None:
        self.drop(attached := self.attachments())
        self.execute(f"CREATE VIEW {self.store.name(self.table)} {definition}")
        self.restore(attached)

    def attachments(self) -> Attachments:
        """It first drops those that `write.remade` names: the model's own SQL adds them again."""
        raise NotImplementedError

    def is_remade(self, entry: str) -> bool:
        return entry.lower() in map(str.lower, self.write.remade)

    def filled_columns(self) -> set[str]:
        """The columns to which the store gives a value of its own: a default, or a formula."""
        raise NotImplementedError

    def drop(self, attached: Attachments) -> None:
        if attached.fixed:
            raise Refused(
                f"the {self.stored} {self.table.name} has {attached.fixed}, which the new "
                f"{self.write.relation} would lose: remove that, or drop the {self.stored} by hand"
            )
        if self.stored:
            self.execute(f"DROP {self.stored.upper()} {self.store.name(self.table)}")

    def restore(self, attached: Attachments) -> None:
        for statement in attached.restore:
            self.execute(statement)

    def create(self, table: Table, new: list[Column]) -> None:
        self.execute(f"CREATE TABLE {self.store.name(table)} ({self.definitions(new)})")
        self.store.refresh(self.build)

    def definitions(self, new: list[Column]) -> str:
        return ", ".join(f"{self.store.quote(column.name)} {column.declared}" for column in new)

    def add_columns(self, table: Table, added: list[Column]) -> None:
        for column in added:
            self.alter(table, f"ADD COLUMN {self.definitions([column])}")

    def alter(self, table: Table, change: str) -> None:
        self.execute(f"ALTER TABLE {self.store.name(table)} {change}")
        self.store.refresh(self.build)

    def execute(self, sql: str) -> None:
        self.store.execute(self.build, self.table.database, sql)
