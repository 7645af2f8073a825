"""A worker's replies in the protocol's terms."""

from collections import defaultdict

from lsprotocol import types

from etlxc.lsp.messages import Candidates, Entry, HoverText, Kind, Range, Renaming
from etlxc.lsp.server.positions import Positions
from etlxc.lsp.server.session import Session
from etlxc.lsp.server.workspace import Workspace

_SYMBOLS: dict[Kind, types.SymbolKind] = {
    "section": types.SymbolKind.Module,
    "item": types.SymbolKind.Class,
    "querydoc": types.SymbolKind.Struct,
    "field": types.SymbolKind.Field,
    "block": types.SymbolKind.Function,
}
_COMPLETIONS: dict[Kind, types.CompletionItemKind] = {
    "item": types.CompletionItemKind.Module,
    "field": types.CompletionItemKind.Field,
    "block": types.CompletionItemKind.Function,
    "table": types.CompletionItemKind.Class,
    "column": types.CompletionItemKind.Field,
    "key": types.CompletionItemKind.Property,
    "value": types.CompletionItemKind.EnumMember,
}


class View:
    """A session's files as one request sees them. `name` is the file that it is about."""

    def __init__(self, workspace: Workspace, session: Session, name: str = "") -> None:
        self.workspace, self.session, self.name = workspace, session, name
        self._positions: dict[str, Positions] = {}

    def positions(self, name: str) -> Positions:
        if name not in self._positions:
            self._positions[name] = self.workspace.positions(self.session, name)
        return self._positions[name]

    @property
    def text(self) -> str:
        return self.positions(self.name).file.text

    def offset(self, position: types.Position) -> int:
        return self.positions(self.name).offset(position)

    def uri(self, name: str) -> str:
        return self.workspace.uri_of(self.session, name)

    def range(self, found: Range) -> types.Range:
        return self.positions(found.file).range(found.start, found.end)

    def location(self, found: Range) -> types.Location:
        return types.Location(self.uri(found.file), self.range(found))


def hover(found: HoverText, view: View) -> types.Hover:
    content = types.MarkupContent(types.MarkupKind.Markdown, found.markdown)
    return types.Hover(content, view.range(found.range))


def completions(candidates: Candidates, view: View) -> types.CompletionList:
    replaced = view.range(candidates.range)
    items = [
        types.CompletionItem(
            each.label,
            kind=_COMPLETIONS[each.kind],
            detail=each.detail or None,
            text_edit=types.TextEdit(replaced, each.text or each.label),
        )
        for each in candidates.found
    ]
    return types.CompletionList(not candidates.is_complete, items)


def document_symbol(entry: Entry, view: View) -> types.DocumentSymbol:
    return types.DocumentSymbol(
        entry.name,
        _SYMBOLS[entry.kind],
        view.range(entry.extent),
        view.range(entry.title),
        children=[document_symbol(child, view) for child in entry.children],
    )


def project_symbol(entry: Entry, view: View) -> types.SymbolInformation:
    return types.SymbolInformation(view.location(entry.title), entry.name, _SYMBOLS[entry.kind])


def workspace_edit(renaming: Renaming, view: View, *, with_versions: bool) -> types.WorkspaceEdit:
    edits: dict[str, list[types.TextEdit]] = defaultdict(list)
    for found, text in renaming.edits:
        edits[view.uri(found.file)].append(types.TextEdit(view.range(found), text))
    if not (with_versions or renaming.moves):
        return types.WorkspaceEdit(dict(edits))
    versions = {file.uri: file.version for file in view.workspace.files.values()}
    changes = (
        types.TextDocumentEdit(
            types.OptionalVersionedTextDocumentIdentifier(uri, versions.get(uri)), each
        )
        for uri, each in edits.items()
    )
    moves = (types.RenameFile(view.uri(old), view.uri(new)) for old, new in renaming.moves.items())
    return types.WorkspaceEdit(document_changes=[*changes, *moves])
