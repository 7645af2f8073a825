"""REQUIRES: documents and `.sql` files that others refer to."""

from collections.abc import Sequence

from etlxc.ir.deferred import Deferred
from etlxc.ir.document import Block, Document, Heading
from etlxc.ir.questions import digest
from etlxc.passes.declare.accounting import Accounting
from etlxc.passes.declare.headings import active_headings
from etlxc.passes.declare.item import Workspace
from etlxc.passes.declare.keys import Keys, is_active
from etlxc.passes.declare.kinds import IMPORTS, kind_of
from etlxc.passes.declare.sites import Site


def follow_imports(
    documents: Sequence[Document], workspace: Workspace
) -> tuple[list[Document], list[Document]]:
    """The documents that run, and those that are only imported."""
    known = {document.file.path: document for document in documents}
    imported: dict[str, Document] = {}
    pending = list(documents)
    for document in pending:
        for item in _import_items(document, workspace):
            keys = Keys.of(item, Site.IMPORT)
            with Accounting(keys, workspace.report):
                if found := _import(item, keys, known, workspace):
                    imported[found.file.path] = found
                    if known.setdefault(found.file.path, found) is found and found not in pending:
                        pending.append(found)
    if len(documents) == 1:
        imported.pop(documents[0].file.path, None)
    running = [document for document in documents if document.file.path not in imported]
    return running, list(imported.values())


def _import_items(document: Document, workspace: Workspace) -> list[Heading]:
    items = []
    for section in document.sections:
        with workspace.report:
            if kind_of(section) == IMPORTS and is_active(section):
                items += active_headings(section.items, workspace.report)
    return items


def _import(
    item: Heading, keys: Keys, known: dict[str, Document], workspace: Workspace
) -> Document | None:
    if item.metadata_block is None or item.metadata.get("query"):
        return None
    path = keys.required("path")
    file = workspace.project.find(path.text, item.span.file, path)
    if file.path.lower().endswith(".sql"):
        block = Deferred.of(Block(file, 0, file.text, "sql"), digest(file.path, file.text))
        workspace.library.add(item.title, item.span.file.path, block)
        return None
    return known.get(file.path) or workspace.passes.parse(file)
