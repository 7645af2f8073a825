"""A rename, as it is worked out."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from sqlglot import exp

from etlxc.diagnostics import Span
from etlxc.ir.effects import AnalysedJob
from etlxc.lsp.messages import Range, RefusalError
from etlxc.lsp.worker.tracing import Sql, steps_of
from etlxc.passes.declare.models.actions import BuildModel
from etlxc.sql.references import NodePlace


@dataclass
class Change:
    old: str
    new: str
    edits: dict[Range, str] = field(default_factory=dict)
    moves: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # By node id: its statements as they should become.
    expected: dict[str, list[list[Sql]]] = field(default_factory=dict)
    # The datasets whose column is renamed.
    tables: set[str] = field(default_factory=set)

    def replace(self, spans: Iterable[Span]) -> None:
        self.edits |= {Range.of(span): self.new for span in spans}


def copied_steps(job: AnalysedJob) -> list[list[Sql]]:
    return [[*map(_copied, step)] for step in steps_of(job)]


def _copied(sql: Sql) -> Sql:
    if sql.tree is None:
        return sql
    tree = sql.tree.copy()
    pairs = zip(sql.tree.walk(), tree.walk(), strict=True)
    relations = {id(new): sql.relations[id(old)] for old, new in pairs if id(old) in sql.relations}
    return Sql(sql.effects, tree, relations)


def refusal(reason: str, sql: Sql, node: exp.Expr | None = None) -> RefusalError:
    text = sql.effects.statement.sql
    place = NodePlace(text, node) if node else text
    return RefusalError(f"{place.locate().describe()}: {reason}")


def models_of(job: AnalysedJob) -> list[BuildModel]:
    return [step.action for step in job.job.steps if isinstance(step.action, BuildModel)]


def keeps_rows(dataset: str, writers: list[AnalysedJob]) -> bool:
    """Whether a run adds to the table, and does not make it afresh."""
    # A fallback's CREATE comes after the INSERT that it stands in for.
    is_made = writers[0].writes[dataset][0].change in ("create", "replace", "drop")
    return not is_made or any(model.incremental for job in writers for model in models_of(job))
