"""Where each action's table goes, what its node is called, and which action a name means."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from etlxc.diagnostics import Problem, codes
from etlxc.ir.deferred import Deferred
from etlxc.ir.mentions import Mention
from etlxc.ir.questions import Questions, digest
from etlxc.ir.targets import ActionName, PlainTarget, Reference, Target
from etlxc.passes.declare.item import Item
from etlxc.passes.declare.keys import Entry, Keys
from etlxc.passes.declare.models.declare import manage
from etlxc.passes.declare.sqlx.definitions import Definition
from etlxc.sql.names import Name, local_schema, matcher
from etlxc.sql.placeholders import Style

MODELS = ("table", "view", "incremental", "snapshot")


class Named(Struct):
    """A definition whose type and names are known."""

    definition: Definition
    item: Item
    type: str
    is_disabled: bool
    # It is written for BigQuery, and Dataform's defaults hold.
    is_dataform: bool

    @property
    def runs(self) -> bool:
        return not self.is_disabled and self.type not in ("declaration", "test")

    @property
    def target(self) -> Target:
        assert self.item.target
        return self.item.target

    @property
    def name(self) -> ActionName:
        assert self.target.action
        return self.target.action


class Naming(Struct, array_like=True):
    """What other actions need to know of a `Named`, as a record holds it."""

    title: str
    type: str
    runs: bool
    is_dataform: bool
    target: PlainTarget
    # The names that Dataform gives the checks under its `assertions`.
    checks: list[str]

    @staticmethod
    def of(named: Named) -> "Naming":
        title, target = named.item.heading.title, named.target.without_places()
        checks = [*_names_of_checks(named)]
        return Naming(title, named.type, named.runs, named.is_dataform, target, checks)


class Action:
    """An action among the others."""

    __slots__ = ("file", "id", "named", "naming")

    def __init__(self, file: str, named: Deferred[Named], naming: Naming) -> None:
        self.file, self.named, self.naming = file, named, naming
        self.id = naming.title

    @property
    def target(self) -> Target:
        return self.naming.target.with_places(lambda: self.named.get().target)


def place(action: Named) -> None:
    """Give the item its target. A declaration gets no suffix, since it is someone else's table."""
    item, settings = action.item, action.item.workspace.settings
    target = manage(item, is_built=False)
    dataset = item.keys.mention("dataset") if action.type != "test" else None
    if dataset and item.keys.mention("schema"):
        raise Problem(codes.REPEATED, dataset, "`dataset` is another spelling of `schema`")
    if action.type == "assertion" and action.is_dataform and not item.keys.mention("schema"):
        dataset = dataset or settings.keys.mention("defaultAssertionDataset")
    target = target._replace(schema=item.resolve(dataset, Style.TEXT)) if dataset else target
    project = item.keys.mention("database")
    if project and project.text != settings.project and not action.is_dataform:
        label, advice = "this table is in no Google project", "name its store with `connection`"
        raise Problem(codes.UNSUPPORTED, project, label, advice)
    written = Name(project.text if project else settings.project, target.stored_schema, target.name)
    final = written if action.type == "declaration" else _with_affixes(written, settings.keys)
    if action.is_dataform:
        target = target._replace(schema=local_schema(*final[:2], settings.project))
    elif final.schema != written.schema:
        target = target._replace(schema=final.schema)
    if not action.is_dataform and target.attachment:
        written = written._replace(database=target.attachment.alias)
    name = ActionName(written, final, action.is_dataform, item.heading.title)
    item.table = final.name
    item.target = target._replace(name=final.name, action=name)


def _with_affixes(name: Name, settings: Keys) -> Name:
    parts = (
        (name.database, settings.text("projectSuffix")),
        (name.schema, settings.text("datasetSuffix")),
        (settings.text("namePrefix"), name.name),
    )
    return Name(*("_".join(filter(None, pair)) for pair in parts))


def give_ids(actions: Sequence[Action]) -> None:
    """A node's id is its name, with as many of its parts as tell it from the others."""
    running = [action for action in actions if action.naming.runs]
    for parts in (2, 3):
        counts = Counter(action.id for action in running)
        for action in running:
            if counts[action.id] > 1 and (name := action.naming.target.action):
                written = name.written._replace(name=action.naming.title)
                action.id = ".".join(filter(None, written[-parts:]))


def name_in(entry: Entry, keys: Keys) -> Mention:
    """From `"name"`, `"schema.name"` or `{database, schema, name}`."""
    if not isinstance(entry.value, dict):
        return entry.as_mention()
    parts = keys.nested(entry)
    name = parts.required("name")
    given = (parts.text("database"), parts.text("schema", "dataset"), name.text)
    return name._replace(text=".".join(filter(None, given)))


class Index:
    """Finds actions by the names that `dependencies` and tests give them."""

    def __init__(self, actions: Sequence[Action], questions: Questions) -> None:
        named = [action for action in actions if action.naming.type != "test"]
        self._matches = matcher(named, lambda action: action.target.keys())
        # Dataform makes an action of each check under `assertions`. Here they are in the model.
        self._by_check = {name: action for action in named for name in action.naming.checks}
        self._questions = questions
        questions.answerers["action"] = self._digest_of

    def find(self, name: Mention, asking: Named) -> Action | None:
        self._questions.note(("action", name.text))
        found, own = self._candidates(name.text), asking.runs and asking.item.heading.id
        found = [each for each in found if each.naming.runs and each.id != own] or found
        if len(found) > 1:
            host = asking.item.workspace.javascript
            raise host.unknown(name.text, [action.target for action in found], name)
        return found[0] if found else None

    def _candidates(self, name: str) -> list[Action]:
        owner = self._by_check.get(name.rpartition(".")[2])
        return self._matches(name) or ([owner] if owner else [])

    def _digest_of(self, name: str) -> bytes:
        return digest([(action.id, action.naming) for action in self._candidates(name)])

    def dependencies(self, action: Named) -> Iterator[Reference | Mention]:
        """A name that no running action has may be a Markdown item's: the link pass looks."""
        keys = action.item.keys
        for entry in (*keys.entries("dependencies"), *keys.entries("dependencyTargets")):
            name, waits = name_in(entry, keys), None
            parts = keys.nested(entry) if isinstance(entry.value, dict) else None
            if parts and parts.entry("includeDependentAssertions"):
                waits = parts.flag("includeDependentAssertions")
            if needed := self.find(name, action):
                target = needed.target._replace(node=needed.id * needed.naming.runs)
                yield Reference(target, True, False, name, waits)
            if not (needed and (needed.naming.runs or action.is_dataform)):
                yield parts.required("name") if parts and not action.is_dataform else name


def _names_of_checks(action: Named) -> Iterator[str]:
    checks = action.definition.config.get("assertions")
    if isinstance(checks, dict):
        prefix = action.item.workspace.settings.keys.text("builtinAssertionNamePrefix")
        stem = "_".join(filter(None, (prefix, *action.name.written[1:], "assertions")))
        several = checks.get("uniqueKeys")
        yield f"{stem}_rowConditions"
        for number in range(len(several) if isinstance(several, list) else 1):
            yield f"{stem}_uniqueKey_{number}"
