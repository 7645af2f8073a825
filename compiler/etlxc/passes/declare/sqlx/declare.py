"""Declare Dataform's actions as the same kinds of job as Markdown gives."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from etlxc.cache.records import recall
from etlxc.cache.workers import turns
from etlxc.diagnostics import Problem, codes
from etlxc.ir.deferred import Deferred
from etlxc.ir.document import ActionsFile, Block, DeferredSqlx, Heading
from etlxc.ir.mentions import Mention
from etlxc.ir.questions import UNRECORDABLE
from etlxc.ir.sources import OutsideSource, SourceColumn, Warehouse
from etlxc.ir.targets import Reference
from etlxc.ir.unit_tests import Given, UnitTest
from etlxc.passes.declare.accounting import Accounting
from etlxc.passes.declare.item import Item, Section, Workspace
from etlxc.passes.declare.key_table import STORAGE_KEYS
from etlxc.passes.declare.keys import Keys
from etlxc.passes.declare.local_data import default_store
from etlxc.passes.declare.models.declare import column_descriptions
from etlxc.passes.declare.reuse import Declared, declare_once
from etlxc.passes.declare.sites import Site
from etlxc.passes.declare.source_checks import source_checks
from etlxc.passes.declare.sqlx.definitions import Definition, read_definitions, read_sqlx
from etlxc.passes.declare.sqlx.jobs import body_of, job_of, script_of
from etlxc.passes.declare.sqlx.naming import (
    MODELS,
    Action,
    Index,
    Named,
    Naming,
    give_ids,
    name_in,
    place,
)
from etlxc.passes.declare.sqlx.spellings import respell
from etlxc.sql.text import SqlText
from etlxc.sql.tokens import tokenize

_TYPES = ("operations", *MODELS, "assertion", "declaration", "test")
# Google runs these as services, and not as SQL.
_SERVICES = ("notebook", "dataPreparation")
_SERVICE_KEYS = ("location", "errorTable", "loadMode")
# Outside a project that is written for BigQuery, these get a warning.
_BIGQUERY_KEYS = ("bigquery", "partitionBy", "clusterBy", "labels")
_IGNORED_KEYS = (*STORAGE_KEYS, *_BIGQUERY_KEYS, "filename", "fileName", "materialized")


class SqlxFrontEnd:
    """It reads all definitions first, because an action's id depends on the others' names."""

    def __init__(self, workspace: Workspace, files: Sequence[DeferredSqlx | ActionsFile]) -> None:
        self._workspace = workspace
        self._has_warned = False
        read = {position: self._read(files[position]) for position in turns(len(files))}
        actions = [action for position in sorted(read) for action in read[position]]
        give_ids(actions)
        self._index = Index(actions, workspace.project.questions)
        in_bigquery = (each.named.get().item for each in actions if each.naming.is_dataform)
        store = next(map(default_store, in_bigquery), None)
        self.warehouse = store and Warehouse(store, workspace.settings.project)
        # The names of the actions that run nothing.
        self.dormant = {each.naming.title.lower() for each in actions if not each.naming.runs}
        # The jobs, sources and tests of each file.
        self.declared: dict[str, list[object]] = defaultdict(list)
        for action in map(actions.__getitem__, turns(len(actions))):
            work = partial(self._declared, action)
            found, targets, _ = declare_once(work, action.named.stamp, action.id)
            self.declared[action.file] += found
            workspace.javascript.targets += targets

    def _read(self, file: DeferredSqlx | ActionsFile) -> list[Action]:
        workspace, path = self._workspace, file.file.path
        actions = []
        if isinstance(file, ActionsFile):
            for definition in read_definitions(file, workspace):
                with workspace.report:
                    own = self._named(definition)
                    actions.append(Action(path, Deferred.of(own), Naming.of(own)))
            return actions
        with workspace.report:
            named, naming = recall(
                Naming,
                lambda: self._named(read_sqlx(file.parsed.get(), workspace)),
                Naming.of,
                workspace.stamp and file.parsed.stamp,
                "name",
                workspace.stamp,
            )
            actions.append(Action(path, named, naming or Naming.of(named.get())))
        return actions

    def _declared(self, action: Action) -> Declared:
        named, found = action.named.get(), list[object]()
        named.item.heading.id = action.id
        with Accounting(named.item.keys, self._workspace.report):
            found += self._declare(named)
        return Declared(found, named.item.offers)

    def _named(self, definition: Definition) -> Named:
        settings, span = self._workspace.settings, definition.span
        item = self._item(definition)
        is_dataform = settings.is_dataform and item.dialect == "bigquery"
        if is_dataform and definition.config.get("type") in _SERVICES:
            definition = _as_untranslated(definition)
        item.keys.values = config = respell(definition.config, is_dataform=is_dataform)
        is_disabled = item.keys.flag("disabled")
        if (kind := definition.config.get("type")) not in _SERVICES:
            kind = item.keys.choice("type", _TYPES)
        elif not is_disabled:
            label = f"a {kind} runs only at Google"
            raise Problem(codes.UNSUPPORTED, span, label, "set `disabled: true` on it")
        if settings.keys.flag("disableAssertions"):
            config.pop("assertions", None)
            is_disabled = is_disabled or kind == "assertion"
        action = Named(definition, item, kind or "operations", is_disabled, is_dataform)
        place(action)
        return action

    def _item(self, definition: Definition) -> Item:
        name, span, workspace = definition.name, definition.span, self._workspace
        block = definition.config_place.block
        heading = Heading(name, name, span, definition.config, block, code=definition.code)
        title = posixpath.basename(posixpath.dirname(span.file.path))
        folder_heading = Heading(title, title, span)
        no_keys = Keys.of(folder_heading, Site.ETL_SECTION)
        item = Item(Section(folder_heading, no_keys, [heading], workspace, Site.SQLX), heading)
        item.keys.place = definition.config_place
        return item

    def _declare(self, action: Named) -> Iterator[object]:
        item, keys = action.item, action.item.keys
        self._ignore_storage_keys(action)
        has_view = action.type == "assertion" and action.is_dataform
        has_output = action.type in MODELS or has_view or keys.flag("hasOutput")
        # Dataform creates the dataset of every action.
        if action.runs and (has_output or action.is_dataform):
            item.target = action.target._replace(node=item.heading.id)
        if has_output:
            item.offers.append(action.target)
        if action.is_disabled:
            keys.allow(*keys.values)
            return
        _check_blocks(action)
        if action.type == "declaration":
            yield _declaration(action)
            yield from source_checks(item, action.target)
        elif action.type == "test":
            yield _test(action, self._index)
        else:
            needed = list(self._index.dependencies(action))
            waits = keys.flag("dependOnDependencyAssertions")
            job = job_of(action)
            yield replace(
                job,
                depends_on=(*(n for n in needed if isinstance(n, Mention)), *job.depends_on),
                dependencies=tuple(n for n in needed if isinstance(n, Reference)),
                waits_for_assertions=waits,
                states_its_order=action.is_dataform,
            )

    def _ignore_storage_keys(self, action: Named) -> None:
        keys = action.item.keys
        keys.allow(*_IGNORED_KEYS)
        keys.flag("materialized")
        if not action.is_dataform and "incrementalStrategy" not in keys.values:
            self._warn_of_bigquery_keys(keys)
        if (entry := keys.entry("bigquery")) and isinstance(entry.value, dict):
            # The last two bear on rows only in Dataform's own merge.
            keys.nested(entry).allow(
                *_IGNORED_KEYS, "updatePartitionFilter", "incrementalPredicates"
            )

    def _warn_of_bigquery_keys(self, keys: Keys) -> None:
        found = [key for key in _BIGQUERY_KEYS if key in keys.values]
        if found:
            self._workspace.project.questions.note(UNRECORDABLE)
        if found and not self._has_warned:
            self._has_warned = True
            label = "this means something only to BigQuery; it is ignored, here and in other files"
            where = keys.place.child(found[0])
            self._workspace.report.add(codes.BIGQUERY_ONLY, where, label)


def _as_untranslated(definition: Definition) -> Definition:
    """A service keeps its place in the DAG, as one statement that has no translation."""
    kind = definition.config["type"]
    config = {key: value for key, value in definition.config.items() if key not in _SERVICE_KEYS}
    config |= {"type": "operations", "hasOutput": kind == "dataPreparation"}
    return replace(
        definition, config=config, body=[[Mention(f"{kind} AT GOOGLE", definition.span)]]
    )


def _check_blocks(action: Named) -> None:
    definition, kind = action.definition, action.type
    misplaced = {
        "pre_operations": () if kind in MODELS else definition.pre,
        "post_operations": () if kind in MODELS else definition.post,
        "incremental_where": () if kind == "incremental" else definition.where,
        "input": () if kind == "test" else definition.inputs.values(),
    }
    for name, blocks in misplaced.items():
        for block in blocks:
            raise Problem(codes.BAD_SQLX, block, f"the type `{kind}` takes no `{name}` block")


def _test(action: Named, index: Index) -> UnitTest:
    item = action.item
    if (dataset := item.keys.entry("dataset")) is None:
        raise item.keys.missing("dataset")
    item.keys.allow("tags")
    model = name_in(dataset, item.keys)
    if tested := index.find(model, action):
        model = model._replace(text=tested.id)
    given = []
    for text, sql in action.definition.inputs.items():
        name = Mention(text, sql)
        # A bare name is matched among the model's own reads, where it may be the only one.
        if "." in text and (read := index.find(name, action)):
            name = Mention(f"{read.target.stored_schema}.{read.target.name}", sql)
        given.append(Given(name, script_of(item, [sql])))
    return UnitTest(
        id=item.heading.id,
        place=item.heading.span,
        model=model,
        given=tuple(given),
        expect=body_of(action),
    )


def _declaration(action: Named) -> OutsideSource:
    item, target = action.item, action.target
    # Dataform ignores such SQL, and its users keep a query there for reference.
    for sql in () if action.is_dataform else (s for each in action.definition.body for s in each):
        if isinstance(sql, Block) and tokenize(SqlText.of(sql)):
            label = "a declaration only names a table, so this SQL does not run"
            raise Problem(codes.BAD_SQLX, sql, label, "remove it, or change the `type`")
    item.keys.allow("tags")
    described = column_descriptions(item.keys)
    return OutsideSource(
        item.heading.span,
        target.name,
        target.schema,
        connection=target.connection,
        columns=tuple(SourceColumn(name, description=text) for name, text in described.items()),
        description=item.keys.prose("description"),
        action=target.action,
    )
