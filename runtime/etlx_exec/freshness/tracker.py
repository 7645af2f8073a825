"""Decide whether each node is fresh when its turn comes, and record what it gave if it ran."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from etlx_exec.errors import StepError
from etlx_exec.executor import RunFacts
from etlx_exec.freshness import memory
from etlx_exec.freshness.memory import Record, Seen
from etlx_exec.freshness.observer import Observer
from etlx_exec.freshness.recipes import Recipe
from etlx_exec.freshness.tables import Inspector, Tables
from etlx_exec.freshness.unprovable import Unprovable
from etlx_exec.stopping import Stop
from etlx_plan.events import Reason
from etlx_plan.plan import Node, Plan

_OLD_LOGIC = "its SQL has changed, and older rows keep the old logic; --full-refresh rebuilds them"


class Tracker:
    """For each node: `why_run`; then, if it runs, `before_run` and `after_run`.

    A dry run records nothing, and remembers which datasets it would have written.
    """

    def __init__(
        self, plan: Plan, inspector: Inspector, stop: Stop, *, force: bool, dry: bool
    ) -> None:
        self._plan = plan
        self._stop = stop
        self._force = force
        self._dry = dry
        self._memory = memory.load()
        self._tables = Tables(self._memory.stores, inspector, stop, dry=dry)
        self._observer: Observer
        # By node: its inputs and stored definitions, as they were when its turn came.
        self._inputs: dict[str, tuple[tuple[Seen, ...], str]] = {}
        self._up_to_date: set[str] = set()
        self._has_run = False
        # For a dry run: by dataset, the node that would write it.
        self._pending: dict[str, str] = {}

    @contextmanager
    def tracking(self, run: RunFacts) -> Iterator[None]:
        """For one run date. After an exception nothing is saved: a write may have gone unnoted."""
        self._observer = Observer(self._plan, run, self._memory, self._tables, self._stop)
        self._up_to_date.clear()
        yield
        if not self._dry:
            self._save()

    def _save(self) -> None:
        if real := self._tables.settle_views():
            records = self._memory.records
            records |= {id: record.with_digests(real) for id, record in records.items()}
        # A write to a SQLite file or a lake voids all that was known of it. Look again now, so
        # that a run with nothing to do need not.
        for recipe in map(self._observer.recipes.__getitem__, self._inputs):
            if self._has_run and not self._stop.reason:
                list(self._differences(recipe))
        self._inputs.clear()
        self._has_run = False
        self._tables.remember()
        self._memory.files |= self._observer.files
        memory.save(self._memory)

    def why_run(self, node: Node) -> tuple[Reason, ...]:
        """Empty if the node is fresh. It may have only some of the steps that the plan gives it."""
        recipe = self._observer.recipes[node.id]
        if reason := self._why_always(recipe, node):
            return (reason,)
        reasons = [Reason("forced", "--force is given")] if self._force else []
        if not (reasons := [*reasons, *self._differences(recipe)]):
            self._up_to_date.add(node.id)
        return tuple(dict.fromkeys(reasons))

    def before_run(self, node: Node) -> str:
        """Returns what the user should know about this run of the node, if anything."""
        recipe = self._observer.recipes[node.id]
        self._has_run = True
        if self._dry:
            self._pending |= dict.fromkeys(node.writes, node.id)
        logic = recipe.incremental_logic
        has_changed = self._memory.incremental.get(node.id, logic) != logic
        return _OLD_LOGIC if has_changed and not self._refreshes(recipe) else ""

    def after_run(self, node: Node, *, succeeded: bool) -> None:
        """`succeeded` means that every step ran, and none warned."""
        recipe = self._observer.recipes[node.id]
        if succeeded and node.steps == recipe.node.steps:
            self._up_to_date.add(node.id)
        if self._dry:
            return
        as_planned = succeeded and node.id in self._inputs
        self._observer.forget_outputs(recipe, as_planned=as_planned)
        earlier = self._memory.records.pop(node.id, None)
        # A view that may have come out the same needs its real digest now, to spare its readers.
        if as_planned and not (earlier and earlier.logic == recipe.logic):
            self._observer.assume_views(recipe)
        if succeeded and recipe.incremental_logic:
            self._memory.incremental[node.id] = recipe.incremental_logic
        if as_planned:
            with suppress(Unprovable):
                self._record(recipe, *self._inputs[node.id])

    def _record(self, recipe: Recipe, inputs: tuple[Seen, ...], definitions: str) -> None:
        """If an input has changed during the run, there is no telling which content was read."""
        observer, facts = self._observer, recipe.facts
        outputs = tuple(observer.output(recipe, address).whole for address in facts.outputs)
        pairs = zip(facts.inputs, inputs, strict=True)
        if all(observer.input(recipe, address, seen) == seen for address, seen in pairs):
            record = Record(recipe.logic, recipe.hole_values, inputs, definitions, outputs)
            self._memory.records[recipe.node.id] = record

    def _why_always(self, recipe: Recipe, node: Node) -> Reason | None:
        if recipe.facts.always:
            return Reason("always", recipe.facts.always)
        if node.steps != recipe.node.steps:
            return Reason("forced", "only some of its steps are to run")
        if recipe.incremental_logic and self._refreshes(recipe):
            return Reason("forced", "--full-refresh is given")
        # What the compiler says of a view or a macro holds only if the store has that definition.
        if late := next((id for id in recipe.facts.definers if id not in self._up_to_date), ""):
            return Reason("unproved", f"it uses a view or a macro of {late}, which has not run")
        return None

    def _refreshes(self, recipe: Recipe) -> bool:
        return recipe.run.full_refresh and not recipe.node.protected

    def _differences(self, recipe: Recipe) -> Iterator[Reason]:
        """Also notes the node's inputs, for its next record."""
        record = self._memory.records.get(recipe.node.id)
        try:
            if record is None:
                yield Reason("new", "there is no record of a run that could be repeated")
            elif record.logic != recipe.logic:
                yield Reason("logic", "its SQL or settings changed")
            elif record.values != recipe.hole_values:
                yield Reason("values", "the date or another value that it uses changed")
            is_same = record and (record.logic, record.values) == (recipe.logic, recipe.hole_values)
            found = list(self._changed_inputs(recipe, record if is_same else None))
            yield from found
            if record and is_same and (self._dry or not found):
                yield from self._changed_outputs(recipe, record)
        except Unprovable as doubt:
            yield Reason("unproved", str(doubt))
        except StepError:
            yield Reason("unproved", "one of its values cannot be filled in")

    def _changed_inputs(self, recipe: Recipe, record: Record | None) -> Iterator[Reason]:
        observer, inputs = self._observer, []
        for at, address in enumerate(recipe.facts.inputs):
            label, earlier = observer.label(recipe, address), record.inputs[at] if record else None
            if writer := self._would_write(address.dataset):
                yield Reason("upstream", f"{label} may change, as {writer} runs", address.dataset)
                continue
            inputs.append(observer.input(recipe, address, earlier))
            if earlier and earlier.part != inputs[-1].part:
                yield Reason("input", f"{label} changed", address.dataset)
        definitions = observer.definitions(recipe)
        if record and record.definitions != definitions:
            yield Reason("input", "a macro or a type that it may use changed")
        self._inputs[recipe.node.id] = tuple(inputs), definitions

    def _changed_outputs(self, recipe: Recipe, record: Record) -> Iterator[Reason]:
        for address, written in zip(recipe.facts.outputs, record.outputs, strict=True):
            label = self._observer.label(recipe, address)
            if writer := self._would_write(address.dataset):
                yield Reason("upstream", f"{label} may change, as {writer} runs", address.dataset)
            elif (content := self._observer.output(recipe, address)).whole != written:
                what = "is missing" if content.kind == "absent" else "is not as this node left it"
                yield Reason("output", f"{label} {what}", address.dataset)

    def _would_write(self, dataset: str) -> str:
        """In a dry run, an earlier node that would have written the dataset by now."""
        if not self._pending:
            return ""
        names = (dataset, *self._observer.aliases(dataset))
        return next(filter(None, map(self._pending.get, names)), "")
