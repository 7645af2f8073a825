"""What a test takes from the rest of the pipeline: its inputs' types, and macros."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from etlx_plan.graph import reachable
from etlxc.analyse.effects import AnalysedStep, Effects
from etlxc.analyse.relations import Relation
from etlxc.binding.check.checker import Checker
from etlxc.binding.check.findings import Findings
from etlxc.binding.check.shapes import Shape
from etlxc.binding.splicing import defined_name
from etlxc.binding.stage import Stage
from etlxc.binding.unit.roles import Roles
from etlxc.binding.unit.subjects import Subject
from etlxc.compiler import Compilation


class Definition(NamedTuple):
    """A statement that creates a macro, a type or a sequence."""

    name: str
    step: AnalysedStep
    effects: Effects


class Upstream:
    """Binds, once for all tests, the nodes that the tested ones come after."""

    def __init__(self, compilation: Compilation, stage: Stage, subjects: Iterable[Subject]) -> None:
        self.datasets = {dataset.id: dataset for dataset in compilation.plan.datasets}
        self._stage = stage
        self._checker = Checker(compilation, stage, Findings())
        self._shapes: dict[Subject, dict[str, Shape]] = {}
        self._definitions: list[Definition] = []
        # How many definitions come before each.
        self._defined: dict[Subject, int] = {}
        at: dict[int | None, list[Subject]] = defaultdict(list)
        for subject in subjects:
            at[subject.position].append(subject)
        jobs, nodes = compilation.analysis.jobs, compilation.plan.nodes
        needs = {node.id: node.needs for node in nodes}
        wanted = reachable(needs, (need for i in at if i is not None for need in nodes[i].needs))
        for position in compilation.links.order:
            job = jobs[position]
            self._take_note(at.get(position, ()))
            if job.job.id in wanted or None in at:
                self._checker.bind(job.job, job.steps)
                self._definitions += [
                    Definition(name, step, effects)
                    for step in job.steps
                    for effects in step.statements()
                    if effects.databases and (name := defined_name(effects))
                ]
        self._take_note(at.get(None, ()))

    def shapes(self, subject: Subject) -> dict[str, Shape]:
        """Of the datasets that it uses, as they are just before it runs."""
        return dict(self._shapes[subject])

    def shapes_after(
        self, subject: Subject, inputs: Mapping[Relation, Shape], wanted: Iterable[Relation]
    ) -> dict[str, Shape]:
        """Bind it on a stage that holds its inputs, to learn what it makes of them."""
        shapes = self._checker.shapes
        shapes.forget()
        for relation, shape in inputs.items():
            shapes.note(relation, shape)
        self._checker.bind(subject.job, subject.steps)
        return self._look_up(wanted)

    def definitions(self, subject: Subject, more_text: str) -> list[Definition]:
        """Those whose names occur in its SQL, or in one another's."""
        if not (earlier := self._definitions[: self._defined[subject]]):
            return []
        text = " ".join([more_text, *(e.statement.sql.text for e in subject.statements())]).lower()
        needed = []
        for definition in reversed(earlier):
            if definition.name in text:
                needed.append(definition)
                text += definition.effects.statement.sql.text.lower()
        return needed[::-1]

    def _take_note(self, subjects: Iterable[Subject]) -> None:
        for subject in subjects:
            self._shapes[subject] = self._look_up(Roles(subject).all.values())
            self._defined[subject] = len(self._definitions)

    def _look_up(self, relations: Iterable[Relation]) -> dict[str, Shape]:
        with self._stage.cursor() as cursor:
            return {each.id: self._checker.shapes.get(cursor, each) for each in relations}
