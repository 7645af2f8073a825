"""An editor for the tests: pytest-lsp's client, behind calls that wait for their results."""

import asyncio
import re
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path
from pytest_lsp import ClientServerConfig

from support import BIN

CURSOR = "‸"
# Seconds.
WAIT = 60
_LINE_END = re.compile(r"(?<=\n)|(?<=\r)(?!\n)")
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def abilities(encoding="utf-16", moves=True):
    operations = [types.ResourceOperationKind.Rename] if moves else None
    editing = types.WorkspaceEditClientCapabilities(moves, operations)
    return types.ClientCapabilities(
        workspace=types.WorkspaceClientCapabilities(workspace_edit=editing),
        general=types.GeneralClientCapabilities(position_encodings=[encoding]),
    )


class Editor:
    """Files are named from `root`. A place is a file and a piece of its text that holds `‸`."""

    def __init__(self, root, *arguments, capabilities=None, program=BIN / "etlxc"):
        self.root = root
        self.texts = {}
        self._versions = {}
        self._runner = asyncio.Runner()
        self._published = {}
        self._run(self._start([str(program), "lsp", *arguments], capabilities or abilities()))

    def _run(self, work):
        return self._runner.run(asyncio.wait_for(work, WAIT))

    async def _start(self, command, capabilities):
        config = ClientServerConfig(command)
        self.client = await config.start()
        self._news = asyncio.Event()

        def published(params):
            self._published[self.name(params.uri)] = params
            self._news.set()

        self.client.protocol.fm.features[types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS] = published
        parameters = types.InitializeParams(capabilities, root_uri=self.root.as_uri())
        result = await self.client.initialize_session(parameters)
        self._codec, self._width = _CODECS[result.capabilities.position_encoding]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._runner:
            self._run(self.client.shutdown_session())
            self._run(self.client.stop())

    @property
    def pid(self):
        return self.client._server.pid

    def uri(self, name):
        return (self.root / name).as_uri()

    def name(self, uri):
        return Path(to_fs_path(uri)).relative_to(self.root).as_posix()

    def text(self, name):
        return self.texts[name] if name in self.texts else (self.root / name).read_bytes().decode()

    def type(self, name, text=None):
        """Open a file or change it, and do not wait."""
        text = self.text(name) if text is None else text
        version = self._versions[name] = self._versions.get(name, 0) + 1
        if name in self.texts:
            document = types.VersionedTextDocumentIdentifier(version, self.uri(name))
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(
                types.DidChangeTextDocumentParams(document, [change])
            )
        else:
            item = types.TextDocumentItem(self.uri(name), "markdown", version, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        self.texts[name] = text

    def edit(self, name, text=None):
        """As `type`, and wait for the diagnostics."""
        self.type(name, text)
        self.wait(
            lambda: (
                name in self._published and self._published[name].version == self._versions[name]
            )
        )

    def replace(self, name, old, new):
        assert old in self.text(name)
        self.edit(name, self.text(name).replace(old, new, 1))

    def save(self, name):
        (self.root / name).write_bytes(self.texts[name].encode())
        self.client.text_document_did_save(types.DidSaveTextDocumentParams(self.document(name)))

    def close(self, name):
        del self.texts[name]
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(self.document(name)))

    def wait(self, is_done):
        async def until_done():
            while not is_done():
                self._news.clear()
                await self._news.wait()

        self._run(until_done())

    @property
    def diagnostics(self):
        return {
            name: each.diagnostics for name, each in self._published.items() if each.diagnostics
        }

    def codes(self):
        return {name: [each.code for each in found] for name, found in self.diagnostics.items()}

    def ask(self, method, params):
        async def request():
            return await self.client.protocol.send_request_async(method, params)

        return self._run(request())

    def document(self, name):
        return types.TextDocumentIdentifier(self.uri(name))

    def position(self, name, offset):
        lines = _LINE_END.split(self.text(name)[:offset])
        return types.Position(len(lines) - 1, len(lines[-1].encode(self._codec)) // self._width)

    def offset(self, name, position):
        lines = _LINE_END.split(self.text(name))
        before = lines[position.line].encode(self._codec)[: position.character * self._width]
        return sum(map(len, lines[: position.line])) + len(before.decode(self._codec))

    def at(self, name, marked):
        """The parameters for a place, which may also be an offset."""
        if name not in self.texts:
            self.edit(name)
        if isinstance(marked, str):
            marked = self.text(name).index(marked.replace(CURSOR, "")) + marked.index(CURSOR)
        return {"text_document": self.document(name), "position": self.position(name, marked)}

    def marked(self, name, span):
        """The line of a range, with the range in «»."""
        text, start, end = self.text(name), *(self.offset(name, p) for p in (span.start, span.end))
        before, after = _LINE_END.split(text[:start])[-1], _LINE_END.split(text[end:])[0]
        return f"{before}«{text[start:end]}»{after}".strip()

    def _shown(self, locations):
        names = [self.name(each.uri) for each in locations or ()]
        return [
            (name, self.marked(name, e.range))
            for name, e in zip(names, locations or (), strict=True)
        ]

    def definition(self, *place):
        return self._shown(
            self.ask(types.TEXT_DOCUMENT_DEFINITION, types.DefinitionParams(**self.at(*place)))
        )

    def references(self, *place, with_definition=True):
        params = types.ReferenceParams(types.ReferenceContext(with_definition), **self.at(*place))
        return self._shown(self.ask(types.TEXT_DOCUMENT_REFERENCES, params))

    def hover(self, *place):
        found = self.ask(types.TEXT_DOCUMENT_HOVER, types.HoverParams(**self.at(*place)))
        return found and found.contents.value

    def complete(self, *place):
        found = self.ask(types.TEXT_DOCUMENT_COMPLETION, types.CompletionParams(**self.at(*place)))
        return {item.label: item for item in found.items} if found else {}

    def fixes(self, name, span):
        params = types.CodeActionParams(self.document(name), span, types.CodeActionContext([]))
        return self.ask(types.TEXT_DOCUMENT_CODE_ACTION, params)

    def rename(self, name, marked, new):
        params = types.RenameParams(**self.at(name, marked), new_name=new)
        return self.edited(self.ask(types.TEXT_DOCUMENT_RENAME, params))

    def edited(self, edit):
        """The texts that a `WorkspaceEdit` would change. A file that it moves becomes `None`."""
        texts = {
            self.name(uri): self._apply(uri, each) for uri, each in (edit.changes or {}).items()
        }
        for change in edit.document_changes or ():
            if isinstance(change, types.RenameFile):
                old = self.name(change.old_uri)
                texts |= {self.name(change.new_uri): texts.get(old, self.text(old)), old: None}
            else:
                uri = change.text_document.uri
                texts[self.name(uri)] = self._apply(uri, change.edits)
        return texts

    def _apply(self, uri, edits):
        name = self.name(uri)
        text = self.text(name)
        spans = [
            (self.offset(name, e.range.start), self.offset(name, e.range.end), e.new_text)
            for e in edits
        ]
        for start, end, new in sorted(spans, reverse=True):
            text = text[:start] + new + text[end:]
        return text
