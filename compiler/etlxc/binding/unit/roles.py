"""Which of a model's tables and files a test's names mean."""

from collections import defaultdict
from collections.abc import Iterable

from sqlglot import exp

from etlxc.binding.unit.subjects import Subject
from etlxc.diagnostics import Code, Problem, Report, codes, did_you_mean
from etlxc.diagnostics.codes import AMBIGUOUS, REPEATED
from etlxc.ir.effects import MAKES, Read
from etlxc.ir.mentions import Mention
from etlxc.ir.unit_tests import Given, UnitTest
from etlxc.passes.declare.models.actions import BuildModel
from etlxc.sql.names import Keys, fold, matching
from etlxc.sql.relations import Relation


class Roles:
    def __init__(self, subject: Subject, through_macros: Iterable[Read] = ()) -> None:
        self._subject = subject
        statements = subject.statements()
        reads = [r for effects in statements for r in effects.reads if not r.relation.local]
        writes = [w for effects in statements for w in effects.writes if not w.relation.local]
        self.read = {read.relation.id: read.relation for read in reads}
        self.written = {w.relation.id: w.relation for w in writes if w.change != "drop"}
        self.made = {write.relation.id for write in writes if write.change in MAKES}
        # A word that only looks like a macro's name must not make its tables required.
        self.all = {read.relation.id: read.relation for read in through_macros} | self.read
        self.all |= {write.relation.id: write.relation for write in writes}
        # A test need not give the table of a relationship, which is then not checked.
        checks = {s for step in subject.steps for s in step.spec.action.relationships()}
        scripts = (pair for step in subject.steps for pair in step.scripts.items())
        others = (each for script, listed in scripts if script not in checks for each in listed)
        self._needed = {read.relation.id for effects in others for read in effects.reads}
        self._rebuilt = _read_and_then_replaced(subject)
        self._spellings: dict[str, set[str]] = defaultdict(set)
        targets = {fold(r.spelling): r.target for e in statements for r in e.statement.references}
        for read in reads:
            self._spellings[read.relation.id].add(fold(read.spelling))
            if target := targets.get(fold(read.spelling)):
                self._spellings[read.relation.id] |= {fold(target.name), fold(target.title)}

    def inputs(self, test: UnitTest, report: Report) -> dict[str, Given]:
        """By the id of the dataset that each stands for."""
        found: dict[str, Given] = {}
        for given in test.given:
            with report:
                relation = self._named(given.name, self.all.values(), codes.UNUSED_INPUT, "use")
                if found.setdefault(relation.id, given) is not given:
                    raise Problem(REPEATED, given.name, f"`{relation.name}` is given twice")
        for relation in () if report.broken else self.read.values():
            is_optional = relation.id in self.written and relation.id not in self._rebuilt
            if relation.id in self._needed and relation.id not in found and not is_optional:
                report.record(self.missing(test, relation, "reads"))
        return found

    def missing(self, test: UnitTest, relation: Relation, verb: str) -> Problem:
        label = f"`{self._subject.job.id}` {verb} `{relation.name}`, and the test does not give it"
        advice = "add its rows under `given`; `[]` is none"
        return Problem(codes.MISSING_INPUT, test.model, label, advice)

    def output(self, test: UnitTest) -> Relation:
        if test.output:
            return self._named(test.output, self.written.values(), codes.UNKNOWN_MODEL, "write")
        step = self._subject.steps[-1]
        if isinstance(model := step.spec.action, BuildModel):
            return step.scripts[model.full.build][-1].writes[0].relation
        final: dict[str, Relation] = {}
        for effects in self._subject.statements():
            stored = [write for write in effects.writes if not write.relation.local]
            for read in effects.reads if stored else ():
                final.pop(read.relation.id, None)
            for write in stored:
                final[write.relation.id] = write.relation
                if write.change == "drop":
                    del final[write.relation.id]
        candidates = list(final.values())
        named = matching(test.model.text, candidates, self._keys)
        match named or candidates:
            case [only]:
                return only
            case []:
                raise Problem(codes.UNKNOWN_MODEL, test.model, "this writes no table and no file")
        label = f"this writes {_listed(candidates)}"
        raise Problem(AMBIGUOUS, test.model, label, "name the one to compare in `output`")

    def sorts(self, output: Relation) -> bool:
        """Whether all its rows come from one query that ends in ORDER BY."""
        trees = [
            effects.statement.tree
            for step in self._subject.steps
            for script, statements in step.scripts.items()
            for effects in statements
            if not script.alternative and any(w.relation.id == output.id for w in effects.writes)
        ]
        match [tree for tree in trees if tree and not isinstance(tree, exp.Drop | exp.Comment)]:
            case [
                exp.Copy(this=query) | exp.Create(expression=query) | exp.Insert(expression=query)
            ]:
                while isinstance(query, exp.Subquery) and not query.args.get("order"):
                    query = query.this
                return bool(query and query.args.get("order"))
        return False

    def _named(self, name: Mention, among: Iterable[Relation], code: Code, verb: str) -> Relation:
        among = list(among)
        match matching(name.text, among, self._keys):
            case [only]:
                return only
            case []:
                otherwise = f"it {verb}s {_listed(among) or 'no table and no file'}"
                advice = did_you_mean(name.text, [relation.name for relation in among], otherwise)
                label = f"`{self._subject.job.id}` does not {verb} this"
                raise Problem(code, name, label, advice)
            case several:
                label = f"this may mean {' or '.join(f'`{each.id}`' for each in several)}"
                raise Problem(AMBIGUOUS, name, label, "write `schema.table`, or one of these")

    def _keys(self, relation: Relation) -> Keys:
        return relation.keys(*self._spellings[relation.id])


def _read_and_then_replaced(subject: Subject) -> set[str]:
    """The datasets that it makes, but only from what they held, with no fallback."""
    made: set[str] = set()
    read_first: set[str] = set()
    for step in subject.steps:
        if step.spec.recovery:
            return set()
        for script in (*step.spec.before_scripts(), *step.spec.action.scripts()):
            for effects in () if script.alternative else step.scripts[script]:
                read_first |= {read.relation.id for read in effects.reads} - made
                made |= {write.relation.id for write in effects.writes if write.change in MAKES}
    return made & read_first


def _listed(relations: list[Relation]) -> str:
    shown = ", ".join(f"`{relation.name}`" for relation in relations[:8])
    return shown + (" and others" if len(relations) > 8 else "")
