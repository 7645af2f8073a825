"""Compare the `type` of a QueryDoc's fields with what its query gives."""

from collections.abc import Sequence

from sqlglot import exp

from etlxc.binding.scratch_database import Columns
from etlxc.binding.types import INTEGERS, family_of, first_word, store_of
from etlxc.diagnostics import Report, codes
from etlxc.ir.effects import Effects
from etlxc.ir.jobs import Job
from etlxc.ir.querydoc import Field
from etlxc.ir.statements import Statement


def typed_fields(effects: Effects, job: Job) -> list[Field]:
    """The fields with a `type`, from the statement's QueryDocs or else the job's `_query_doc`."""
    documents = [used.document for used in effects.statement.querydocs]
    if not documents and job.query_doc and isinstance(effects.statement.tree, exp.Create):
        table = next(iter(effects.writes), None)
        own_name = job.steps[-1].action.scripts()[0].scope.placeholders["table"]
        documents = [job.query_doc] if table and table.name.lower() == own_name.lower() else []
    return [field for document in documents for field in document.fields if field.type]


def check_types(
    fields: Sequence[Field], columns: Columns, effects: Effects, report: Report
) -> None:
    actual = {name.lower(): kind for name, kind in columns.items()}
    # SQLite hands dates back as text.
    may_be_text = any(store_of(read.relation).has_few_types for read in effects.reads)
    for field in fields:
        kind = actual.get(field.name.lower(), "")
        if not _contradicts(kind, field.type) or (may_be_text and kind == "VARCHAR"):
            continue
        if not _is_null_or_redefined(field, effects.statement):
            label = f"`{field.name}` has `type: {field.type}`, but the query gives {kind}"
            advice = "correct the `type`, or cast the expression"
            report.add(codes.WRONG_TYPE, field.blocks.get("select", field.place), label, advice)


def _contradicts(actual: str, written: str) -> bool:
    found, meant = family_of(actual), family_of(written)
    if found is None or meant is None or found == meant:
        return False
    is_flag = meant == "boolean" and first_word(actual) in INTEGERS
    return not is_flag and {found, meant} != {"datetime", "time"}


def _is_null_or_redefined(field: Field, statement: Statement) -> bool:
    """A bare NULL fits any type, and SQL around the QueryDoc may redefine the field."""
    for alias in statement.tree.find_all(exp.Alias) if statement.tree else ():
        if alias.alias.lower() == field.name.lower():
            start = alias.args["alias"].meta.get("start", 0)
            is_outside = statement.querydocs and not statement.sql.field_at(start)
            if is_outside or isinstance(alias.this, exp.Null):
                return True
    return False
