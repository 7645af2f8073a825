"""One test: load its inputs, run its model, and compare the result."""

from datetime import datetime

import duckdb
from sqlglot import exp

from etlxc.analyse.relations import Relation
from etlxc.binding.check.shapes import Shape
from etlxc.binding.messages import IN_DETAIL, Refusal
from etlxc.binding.samples import DEFAULT_DATE, Samples
from etlxc.binding.splicing import Spliced
from etlxc.binding.stage import Cursor, Stage, describe
from etlxc.binding.types import is_sqlite
from etlxc.binding.unit.comparison import compare
from etlxc.binding.unit.differences import as_table
from etlxc.binding.unit.preparation import Definition, Upstream
from etlxc.binding.unit.running import run_on_stage
from etlxc.binding.unit.subjects import Subject
from etlxc.binding.unit.tables import Query, bind_query, check_columns, load
from etlxc.declare.jobs import Script
from etlxc.diagnostics import Report
from etlxc.diagnostics.suggestions import near_miss
from etlxc.kinds.tests import Rows, UnitTest
from etlxc.secrets import redact


class Trial:
    def __init__(
        self,
        test: UnitTest,
        subject: Subject,
        upstream: Upstream,
        stage: Stage,
        report: Report,
        seconds: float,
    ) -> None:
        self._test, self._subject, self._upstream = test, subject, upstream
        self._stage, self._report, self._seconds = stage, report, seconds
        own_date = datetime.fromisoformat(subject.job.date) if subject.job.date else None
        self._samples = Samples(test.date or own_date or DEFAULT_DATE, test.environment)
        self._roles, shapes, self._definitions = upstream.settings[subject]
        self._shapes = dict(shapes)
        self._given = self._roles.inputs(test, report)

    def run(self) -> str:
        """Returns why it failed, if it did. A fault of the test itself goes to the report."""
        try:
            return self._run()
        except duckdb.Error as error:
            return Refusal.of(error).label

    def _run(self) -> str:
        output = self._roles.output(self._test)
        own = [self._roles.all[d] for d in self._given if d in self._roles.made]
        own = [relation for relation in own if self._shapes[relation.id].doubt]
        if own and not self._report.broken:
            # Earlier rows take the types that the model gives its table.
            inputs = self._load(leave_out={relation.id for relation in own})
            made = self._upstream.shapes_after(self._subject, inputs, own)
            self._shapes |= {dataset: shape for dataset, shape in made.items() if shape.columns}
        if not self._report.broken:
            self._load(leave_out=set())
        if self._report.broken:
            return ""
        failure, remark = self._run_steps()
        return failure or self._compare(output, remark)

    def _load(self, leave_out: set[str]) -> dict[Relation, Shape]:
        """Clear the stage, and put on it what the model needs to find there."""
        self._stage.clear()
        # A table may need a type, and a macro a table.
        postponed = self._define(self._definitions)
        loaded = {}
        with self._stage.step(self._subject.steps[-1], self._seconds) as cursor:
            cursor.execute(IN_DETAIL)
            for dataset, relation in self._roles.all.items():
                is_changed = dataset in self._roles.written and dataset not in self._roles.made
                if dataset not in leave_out and (dataset in self._given or is_changed):
                    with self._report:
                        self._load_one(cursor, relation)
                        if leave_out:
                            loaded[relation] = Shape(describe(cursor, self._stage.name(relation)))
        self._define(postponed)
        return loaded

    def _load_one(self, cursor: Cursor, relation: Relation) -> None:
        shape, given = self._shapes[relation.id], self._given.get(relation.id)
        if given is None and shape.columns is None:
            raise self._roles.missing(self._test, relation, "changes")
        rows = (
            self._bound(given.rows, cursor)
            if given
            else Query("SELECT 1 LIMIT 0", (), self._test.place)
        )
        others = self._other_columns(relation, shape, rows)
        is_written = relation.id in self._roles.written or relation.id not in self._roles.read
        kind = "VIEW" if shape.doubt and not is_written else "TABLE"
        shape = shape if is_written else shape._replace(definition="")
        load(cursor, self._stage.name(relation), rows, shape, others, kind)

    def _other_columns(self, relation: Relation, shape: Shape, rows: Rows | Query) -> list[str]:
        """Check the rows' columns, and give those that only lineage knows of."""
        owner, dataset = f"`{relation.name}`", self._upstream.datasets.get(relation.id)
        if shape.columns and not shape.doubt:
            check_columns(rows.columns, shape.columns, owner)
            return []
        listed = [column.name for column in dataset.columns] if dataset else []
        if dataset and not dataset.open:
            check_columns(rows.columns, listed, owner)
            return listed
        trees = (effects.statement.tree for effects in self._subject.statements())
        used = {n.name.lower() for tree in trees if tree for n in tree.find_all(exp.Identifier)}
        given = {column.text.lower() for column in rows.columns}
        absent = [name for name in listed if name.lower() in used - given]
        known = {name.lower() for name in listed} | used
        slips = [
            c for c in rows.columns if c.text.lower() not in known and near_miss(c.text, absent)
        ]
        check_columns(slips, absent, owner)
        return [*(column.text for column in rows.columns), *absent]

    def _bound(self, rows: Rows | Script, cursor: Cursor) -> Rows | Query:
        if isinstance(rows, Rows):
            return rows
        return bind_query(rows, cursor, self._stage, self._samples, self._report)

    def _define(self, definitions: list[Definition]) -> list[Definition]:
        """Returns those that DuckDB refused."""
        refused = []
        for definition in definitions:
            with self._stage.step(definition.step, self._seconds) as cursor:
                try:
                    for effects in definition.statements:
                        spliced = Spliced(effects, self._stage, self._samples)
                        cursor.execute(spliced.statement().text)
                except duckdb.Error:
                    refused.append(definition)
        return refused

    def _run_steps(self) -> tuple[str, str]:
        """Returns the error of the step that failed, or else why any were skipped."""
        skipped: dict[str, str] = {}
        for step in self._subject.steps:
            if step.spec.skipped_with in skipped:
                continue
            result = run_on_stage(
                step,
                self._subject.job,
                stage=self._stage,
                samples=self._samples,
                seconds=self._seconds,
            )
            if result.status == "failed":
                return self._explained(result.message, result.where), ""
            if result.status == "skipped":
                skipped[step.spec.name] = f"step {step.spec.name} was skipped: {result.message}"
        return "", "\n".join(skipped.values())

    def _explained(self, message: str, where: str) -> str:
        lines = [message.partition("\n\tCandidate functions")[0], where]
        guessed = [self._roles.all[d].name for d in self._given if self._shapes[d].doubt]
        if guessed and message.startswith(("Binder Error", "Conversion Error")):
            lines.append(
                f"The types of `{guessed[0]}` were taken from its rows. "
                "To set them, describe it in SOURCES, or give it as SQL."
            )
        return redact("\n".join(filter(None, lines)))

    def _compare(self, output: Relation, remark: str) -> str:
        test = self._test
        sorts = output.id not in self._given and self._roles.sorts(output)
        ordered = sorts if test.ordered is None else test.ordered
        with self._stage.step(self._subject.steps[-1], self._seconds) as cursor:
            cursor.execute(IN_DETAIL)
            expect, table = self._bound(test.expect, cursor), self._stage.name(output)
            try:
                found = compare(cursor, table, expect, ordered=ordered, in_sqlite=is_sqlite(output))
            except duckdb.Error as error:
                return f"{remark}\ncannot read `{output.name}`: {Refusal.of(error).label}".strip()
        return f"{remark}\n{as_table(found)}".strip("\n") if found else ""
