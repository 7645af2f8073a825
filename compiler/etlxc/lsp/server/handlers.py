"""The protocol's notifications and requests."""

import logging
import os
from importlib.metadata import version

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from etlxc.load.disk import READABLE_SUFFIXES
from etlxc.lsp import messages
from etlxc.lsp.messages import Options, RefusalError, Reply, Request
from etlxc.lsp.server import replies
from etlxc.lsp.server.diagnostics import Publisher, quick_fixes
from etlxc.lsp.server.pipelines import Pipeline
from etlxc.lsp.server.replies import View
from etlxc.lsp.server.workspace import Workspace

_SOURCES = f"**/*.{{{','.join(suffix[1:] for suffix in READABLE_SUFFIXES)}}}"


class Server(LanguageServer):
    files: Workspace

    def __init__(self) -> None:
        super().__init__("etlxc", version("etlxc"), types.TextDocumentSyncKind.Full)

    def view(self, uri: str) -> View | None:
        owner = self.files.owner(uri)
        return owner and View(self.files, *owner)


server = Server()


def serve(named: Pipeline | None, options: Options) -> None:
    # pygls logs a traceback for each refusal.
    logging.getLogger("pygls.protocol.json_rpc").addFilter(_is_fault)
    publisher = Publisher(server.text_document_publish_diagnostics)
    server.files = Workspace(named, options, lambda: publisher.publish(server.files))
    server.start_io()


def _is_fault(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], JsonRpcException))


@server.feature(types.INITIALIZED)
def initialized(ls: Server, _: types.InitializedParams) -> None:
    ls.files.encoding = types.PositionEncodingKind(ls.workspace.position_encoding).value
    for uri in filter(None, ls.workspace.folders or [ls.workspace.root_uri]):
        ls.files.add_folder(uri)
    ls.files.refresh()
    abilities = ls.client_capabilities.workspace
    watching = abilities and abilities.did_change_watched_files
    if watching and watching.dynamic_registration:
        options = types.DidChangeWatchedFilesRegistrationOptions(
            [types.FileSystemWatcher(_SOURCES)]
        )
        watch = types.Registration("sources", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        ls.client_register_capability(types.RegistrationParams([watch]))


@server.feature(types.SHUTDOWN)
def shutdown(ls: Server, _: None) -> None:
    ls.files.close()


@server.feature(types.EXIT)
def leave(ls: Server, _: None) -> None:
    """pygls would wait for the editor to close standard input. Workers end when this does."""
    os._exit(0 if ls.protocol._shutdown else 1)


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def opened(ls: Server, params: types.DidOpenTextDocumentParams) -> None:
    document = params.text_document
    ls.files.put(document.uri, document.text, document.version)
    ls.files.refresh()


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def changed(ls: Server, params: types.DidChangeTextDocumentParams) -> None:
    uri = params.text_document.uri
    ls.files.put(uri, ls.workspace.get_text_document(uri).source, params.text_document.version)
    # pygls keeps a finished future for every notification.
    futures = ls.protocol._request_futures
    for key in [key for key, future in futures.items() if future.done()]:
        del futures[key]


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def saved(ls: Server, params: types.DidSaveTextDocumentParams) -> None:
    ls.files.refresh()
    if view := ls.view(params.text_document.uri):
        view.session.check()


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def closed(ls: Server, params: types.DidCloseTextDocumentParams) -> None:
    ls.files.remove(params.text_document.uri)
    ls.files.refresh()


@server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
def changed_on_disk(ls: Server, _: types.DidChangeWatchedFilesParams) -> None:
    ls.files.refresh()


async def _ask(view: View, request: Request[Reply]) -> Reply | None:
    """Positions in a reply are worthless once the text has changed."""
    session = view.session
    if not request.is_quick:
        session.refresh()
    version = session.version
    try:
        reply = await session.ask(request)
    except RefusalError as error:
        if session.version == version:
            raise JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed) from error
    else:
        if request.is_quick or session.version == version:
            return reply
    raise JsonRpcException("the text has changed", types.LSPErrorCodes.ContentModified)


@server.feature(
    types.TEXT_DOCUMENT_CODE_ACTION,
    types.CodeActionOptions(code_action_kinds=[types.CodeActionKind.QuickFix]),
)
async def code_actions(ls: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    if not (view := ls.view(uri := params.text_document.uri)):
        return []
    await view.session.is_current.wait()
    found = [each for each in view.session.diagnostics if each.file == view.name]
    return list(quick_fixes(found, uri, view.positions(view.name), params.range))


@server.feature(types.TEXT_DOCUMENT_HOVER)
async def hover(ls: Server, params: types.HoverParams) -> types.Hover | None:
    if not (view := ls.view(params.text_document.uri)):
        return None
    request = messages.Hover(view.name, view.text, view.offset(params.position))
    was_current = view.session.is_current.is_set()
    found = await _ask(view, request)
    if not (found or was_current):
        # The line may be newer than the last compile.
        await view.session.is_current.wait()
        found = await _ask(view, request)
    return replies.hover(found, view) if found else None


@server.feature(
    types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[*".[@\"'"])
)
async def complete(ls: Server, params: types.CompletionParams) -> types.CompletionList | None:
    if not (view := ls.view(params.text_document.uri)):
        return None
    found = await _ask(view, messages.Complete(view.name, view.text, view.offset(params.position)))
    return replies.completions(found, view) if found else None


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
async def definition(ls: Server, params: types.DefinitionParams) -> list[types.Location] | None:
    if not (view := ls.view(params.text_document.uri)):
        return None
    found = await _ask(view, messages.Definition(view.name, view.offset(params.position)))
    return [*map(view.location, found or ())] or None


@server.feature(types.TEXT_DOCUMENT_REFERENCES)
async def references(ls: Server, params: types.ReferenceParams) -> list[types.Location] | None:
    if not (view := ls.view(params.text_document.uri)):
        return None
    offset, with_definition = view.offset(params.position), params.context.include_declaration
    found = await _ask(view, messages.References(view.name, offset, with_definition))
    return [*map(view.location, found or ())] or None


@server.feature(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
async def outline(
    ls: Server, params: types.DocumentSymbolParams
) -> list[types.DocumentSymbol] | None:
    if not (view := ls.view(params.text_document.uri)):
        return None
    found = await _ask(view, messages.Outline(view.name, view.text))
    return [replies.document_symbol(entry, view) for entry in found or ()] or None


@server.feature(types.WORKSPACE_SYMBOL)
async def search(ls: Server, params: types.WorkspaceSymbolParams) -> list[types.SymbolInformation]:
    symbols: list[types.SymbolInformation] = []
    for session in list(ls.files.sessions.values()):
        view = View(ls.files, session)
        for entry in await _ask(view, messages.Search(params.query)) or ():
            symbols.append(replies.project_symbol(entry, view))
    return symbols


@server.feature(types.TEXT_DOCUMENT_PREPARE_RENAME)
async def prepare_rename(ls: Server, params: types.PrepareRenameParams) -> types.Range | None:
    if not (view := ls.view(params.text_document.uri)):
        return None
    request = messages.PrepareRename(view.name, view.offset(params.position))
    found = await _ask(view, request)
    return view.range(found) if found else None


@server.feature(types.TEXT_DOCUMENT_RENAME)
async def rename(ls: Server, params: types.RenameParams) -> types.WorkspaceEdit | None:
    if not (view := ls.view(params.text_document.uri)):
        return None
    abilities = ls.client_capabilities.workspace
    editing = (abilities and abilities.workspace_edit) or types.WorkspaceEditClientCapabilities()
    can_move = types.ResourceOperationKind.Rename in (editing.resource_operations or ())
    request = messages.Rename(view.name, view.offset(params.position), params.new_name, can_move)
    if not (renaming := await _ask(view, request)):
        return None
    for note in renaming.notes:
        ls.window_show_message(types.ShowMessageParams(types.MessageType.Warning, note))
    return replies.workspace_edit(renaming, view, with_versions=bool(editing.document_changes))
