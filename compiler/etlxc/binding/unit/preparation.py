"""What a test takes from the rest of the pipeline: its inputs' types, and macros."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from etlx_plan.graph import needs_of, reachable
from etlxc.binding.check.findings import Findings
from etlxc.binding.check.reuse import Jobs
from etlxc.binding.check.shapes import Shape
from etlxc.binding.scratch_database import ScratchDatabase
from etlxc.binding.splicing import defined_name
from etlxc.binding.unit.roles import Roles
from etlxc.binding.unit.subjects import Subject
from etlxc.compiler import Compilation
from etlxc.ir.effects import AnalysedJob, AnalysedStep, Effects
from etlxc.sql.relations import Relation
from etlxc.sql.tokens import tokens_of


class Definition(NamedTuple):
    """A stored macro, type or sequence."""

    name: str
    step: AnalysedStep
    # The USE statements before it, and then the one that creates it.
    statements: tuple[Effects, ...]


class Prerequisites(NamedTuple):
    """What exists when a run reaches the tested item."""

    roles: Roles
    shapes: Mapping[str, Shape]
    definitions: list[Definition]


class Upstream:
    """Binds, once for all tests, the nodes that the tested ones come after."""

    def __init__(
        self, compilation: Compilation, scratch: ScratchDatabase, subjects: Iterable[Subject]
    ) -> None:
        self.datasets = {dataset.id: dataset for dataset in compilation.plan.datasets}
        self.prerequisites: dict[Subject, Prerequisites] = {}
        self._scratch = scratch
        jobs = Jobs(compilation, scratch, Findings())
        self._checker = jobs.checker
        self._definitions: list[Definition] = []
        at: dict[int | None, list[Subject]] = defaultdict(list)
        for subject in subjects:
            at[subject.position].append(subject)
        nodes = compilation.plan.nodes
        needed = (need for position in at if position is not None for need in nodes[position].needs)
        wanted = reachable(needs_of(nodes), needed)
        for position in compilation.links.order:
            footprint = compilation.analysis.footprints[position]
            self.prerequisites |= {
                subject: self._prerequisites(subject) for subject in at.get(position, ())
            }
            if footprint.job.id in wanted or None in at:
                jobs.bind(position, with_maintenance=False)
                if footprint.unusual:
                    self._definitions += _definitions_in(compilation.analysis.jobs[position])
        self.prerequisites |= {
            subject: self._prerequisites(subject) for subject in at.get(None, ())
        }

    def shapes_after(
        self, subject: Subject, inputs: Mapping[Relation, Shape], wanted: Iterable[Relation]
    ) -> dict[str, Shape]:
        """Bind the tested item against these inputs, to learn the `wanted` tables' shapes."""
        shapes = self._checker.shapes
        shapes.forget()
        for relation, shape in inputs.items():
            shapes.note(relation, shape)
        self._checker.bind(subject.job, subject.steps)
        return self._shapes(wanted)

    def _prerequisites(self, subject: Subject) -> Prerequisites:
        roles = Roles(subject)
        shapes = self._shapes(roles.all.values())
        texts = [effects.statement.sql.text for effects in subject.statements()]
        definitions = self._named_in([*texts, *(shape.definition for shape in shapes.values())])
        if reads := [read for each in definitions for read in each.statements[-1].reads]:
            roles = Roles(subject, through_macros=reads)
            shapes = self._shapes(roles.all.values())
        return Prerequisites(roles, shapes, definitions)

    def _named_in(self, texts: list[str]) -> list[Definition]:
        """The definitions whose names occur in these texts, or in one another's."""
        words, named = {word for text in texts if self._definitions for word in _words(text)}, []
        for definition in reversed(self._definitions):
            if definition.name in words:
                named.append(definition)
                words |= _words(definition.statements[-1].statement.sql.text)
        return named[::-1]

    def _shapes(self, relations: Iterable[Relation]) -> dict[str, Shape]:
        with self._scratch.cursor() as cursor:
            return {each.id: self._checker.shapes.get(cursor, each) for each in relations}


def _words(sql: str) -> set[str]:
    """The words of some SQL. Strings are included, because `nextval` names a sequence in one."""
    return {token.text.lower().rpartition(".")[2] for token in tokens_of(sql)}


def _definitions_in(job: AnalysedJob) -> Iterator[Definition]:
    for step in job.steps:
        uses = []
        for effects in step.statements():
            if effects.category == "use":
                uses.append(effects)
            elif (effects.databases or effects.unanalysed) and (name := defined_name(effects)):
                yield Definition(name, step, (*uses, effects))
