"""A step as readable SQL: its statements, with comments for what is not SQL."""

from collections.abc import Callable, Iterator

from etlx_plan import delivery
from etlx_plan import operations as ops
from etlx_plan.delivery_summary import summarise
from etlx_plan.filling import quote_identifier
from etlx_plan.plan import Step, Work
from etlx_plan.row_copies import InsertExactly, ReadExactly
from etlx_plan.statement import Sql
from etlx_plan.text import Lines, Text, display
from etlx_plan.walk import find_all
from etlx_plan.wording import counted

Show = Callable[[Text], str]
_EXPECTED = {"true": "is true", "rows": "gives rows", "no_rows": "gives no rows"}


def list_step(step: Step, show: Show = display, *, translated: bool = True) -> list[str]:
    """Each entry is a whole statement or a one-line comment.

    SQL in another dialect is given as written and, with `translated`, as it runs too.
    """
    lister = _Lister(show, translated)
    listing = [_comment(f"step {step.name}"), *lister.operations(step.connect)]
    if step.before:
        listing += ["-- before", *lister.work(step.before)]
    listing += lister.operations(step.guards)
    listing += ["-- main, all or nothing" if step.atomic else "-- main", *lister.work(step.main)]
    if step.after:
        listing += ["-- after, come what may", *lister.work(step.after)]
    return listing


def _comment(text: str) -> str:
    return f"-- {' '.join(text.split())}"


class _Lister:
    def __init__(self, show: Show, translated: bool) -> None:
        self._translated = translated
        self._show = show

    def work(self, work: Work) -> Iterator[str]:
        yield from self.operations(work.opening + work.operations + work.closing)
        if fallback := work.on_error:
            then = "run this and try again" if fallback.retry else "run this instead"
            yield _comment(f"on an error that matches /{fallback.pattern}/, {then}:")
            yield from self.work(fallback.work)
            yield "-- end"

    def operations(self, operations: ops.Operations) -> Iterator[str]:
        for operation in operations:
            yield from self._operation(operation)

    def _operation(self, operation: ops.Operation) -> Iterator[str]:
        show = self._show
        match operation:
            case Sql():
                yield from self._sql(operation)
            case ReadExactly() | InsertExactly():
                yield from self._sql(operation.statement)
            case ops.LoadExtension():
                yield f"LOAD {operation.name};"
            case ops.Attach():
                yield self._statement(operation.sql)
                if operation.use:
                    yield f"USE {quote_identifier(show(operation.alias))};"
            case ops.Detach():
                lenient = "DATABASE IF EXISTS " if operation.if_present else ""
                yield f"DETACH {lenient}{quote_identifier(show(operation.alias))};"
            case ops.Generate():
                yield _comment(f"generate the statements `{operation.name}` with:")
                yield from self._sql(operation.query)
            case ops.RunGenerated():
                yield _comment(f"run the statements `{operation.name}`")
            case ops.Guard():
                expected = _EXPECTED[operation.expect]
                if operation.threshold:
                    expected = f"gives at most {counted(operation.threshold, 'row')}"
                yield _comment(f"{operation.otherwise} unless this {expected}:")
                yield from self._sql(operation.query)
            case ops.Assert():
                yield from self.operations(operation.assertions)
            case ops.Rule():
                verb = "fail" if operation.severity == "error" else "warn"
                gives = "has more rows" if operation.answer == "rows" else "counts more"
                yield f"-- {verb} if this {gives} than {operation.threshold:g}:"
                yield from self._sql(operation.query)
                yield from self._branches({"if it counts any, fix and count again": operation.fix})
            case ops.IfExists():
                parts = (operation.database, operation.schema, operation.name)
                name = ".".join(show(part) for part in parts if part)
                test = f"if the {operation.relation} {name} exists"
                test += ", and this is no full refresh" if operation.refreshable else ""
                other = "otherwise" if operation.then else f"unless{test.removeprefix('if')}"
                yield from self._branches({test: operation.then, other: operation.otherwise})
            case ops.ByExtension():
                file = show(operation.file)
                cases = {f"if {file} ends in .{end}": case for end, case in operation.cases.items()}
                yield from self._branches(cases | {"otherwise": operation.otherwise})
            case ops.Write():
                yield from self._write(operation)
            case ops.WriteLog():
                yield _comment(f"write the run's records to {show(operation.path)}")
            case _:
                yield from self._delivery(operation)

    def _write(self, write: ops.Write) -> Iterator[str]:
        def run(form: ops.Form) -> ops.Operations:
            return (*form.before, form.query, *form.after)

        if write.incremental:
            keys = {"key": write.unique_key, "partition": write.partition_by}
            same = [
                f"{name} ({', '.join(k.sql for k in key)})" for name, key in keys.items() if key
            ]
            if write.window:
                same.append(f"window ({' '.join(map(self._show, write.window.condition))})")
            test = "if the table has rows" + (
                "" if write.protected else ", and this is no full refresh"
            )
            action = f"replace those of the same {' or '.join(same)} with" if same else "add"
            if write.history:
                action = f"keep the history of each {same[0]}, by comparing it with"
            title = f"{test}, {action} the rows of etlx_new"
            yield from self._branches({title: run(write.incremental), "otherwise": run(write.full)})
        else:
            yield from self.operations(run(write.full))
        if write.replacing:
            yield "-- the rows that etlx_new replaces are deleted by:"
            yield from self.operations(write.replacing)
        if write.view:
            yield "-- the store is given the view's query as:"
            yield self._statement(write.view.sql)
        of_new_rows = filter(None, (write.window.check if write.window else None, write.key_check))
        yield from self.operations((*of_new_rows, *write.checks))

    def _delivery(self, operation: delivery.Delivery) -> Iterator[str]:
        yield _comment(summarise(operation, self._show))
        for query in find_all(Sql, operation):
            yield from self._sql(query)

    def _branches(self, branches: dict[str, ops.Operations]) -> Iterator[str]:
        for title, operations in branches.items():
            if operations:
                yield _comment(f"{title}:")
                yield from self.operations(operations)
        if any(branches.values()):
            yield "-- end"

    def _sql(self, statement: Sql) -> Iterator[str]:
        if statement.is_guard and not self._translated:
            return
        if statement.written and not self._translated:
            yield "\n".join(statement.written) + ";"
            return
        if statement.written:
            yield "-- as written:"
            yield from (f"--   {line}".rstrip() for line in statement.written)
        if statement.untranslated:
            yield _comment(f"cannot run; not translated: {', '.join(statement.untranslated)}")
        else:
            yield from ["-- translated:"] if statement.written else []
            yield self._statement(statement.sql)

    def _statement(self, lines: Lines) -> str:
        shown = [self._show(line) for line in lines] or [""]
        # The last line may end in a comment.
        return "\n".join(shown) + ("\n;" if "--" in shown[-1] else ";")
