"""Publish the sessions' diagnostics, and offer their fixes."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from lsprotocol import types

from etlxc.diagnostics import Diagnostic
from etlxc.lsp.server.positions import Positions
from etlxc.lsp.server.workspace import Workspace

_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


class Publisher:
    def __init__(self, send: Callable[[types.PublishDiagnosticsParams], None]) -> None:
        self._send = send
        # By URI: the version of the text, if the file is open, and what was sent for it.
        self._sent: dict[str, tuple[int | None, list[Diagnostic]]] = {}

    def publish(self, workspace: Workspace) -> None:
        """Send what has changed. An edited file comes last, so the rest has arrived by then."""
        found: dict[str, list[Diagnostic]] = defaultdict(list)
        owners = {}
        pending = []
        for session in workspace.sessions.values():
            for each in session.diagnostics:
                uri = workspace.uri_of(session, each.file)
                found[uri] += [each] * (each not in found[uri][-1:])
                owners[uri] = session, each.file
            if not session.is_current.is_set():
                pending.append(session)
        versions = {}
        for file in workspace.files.values():
            if owner := workspace.owner(file.uri):
                owners[file.uri], versions[file.uri] = owner, file.version
        changes = {uri: (versions.get(uri), found[uri]) for uri in (*self._sent, *owners)}
        for uri in sorted(
            changes, key=lambda uri: self._sent.get(uri, (None,))[0] != changes[uri][0]
        ):
            version, diagnostics = change = changes[uri]
            if self._sent.get(uri) == change or (uri in owners and owners[uri][0] in pending):
                continue
            converted = []
            if diagnostics:
                positions = workspace.positions(*owners[uri])
                converted = [_converted(each, positions) for each in diagnostics]
            self._send(types.PublishDiagnosticsParams(uri, converted, version))
            self._sent[uri] = change
            if uri not in owners:
                del self._sent[uri]


def quick_fixes(
    diagnostics: list[Diagnostic], uri: str, positions: Positions, selection: types.Range
) -> Iterator[types.CodeAction]:
    """For the diagnostics on the selected lines."""
    offered = set()
    for each in diagnostics:
        shown, fix = _converted(each, positions), each.fix
        first, last = shown.range.start.line, shown.range.end.line
        if (
            fix
            and fix not in offered
            and first <= selection.end.line
            and selection.start.line <= last
        ):
            offered.add(fix)
            start = positions.offset_of(fix.line, fix.column)
            edit = types.TextEdit(positions.range(start, start + fix.length), fix.text)
            yield types.CodeAction(
                f"Change to `{' '.join(fix.text.split())}`",
                types.CodeActionKind.QuickFix,
                [shown],
                is_preferred=True,
                edit=types.WorkspaceEdit({uri: [edit]}),
            )


def _converted(diagnostic: Diagnostic, positions: Positions) -> types.Diagnostic:
    start = positions.offset_of(diagnostic.line, diagnostic.column)
    end = positions.offset_of(diagnostic.end_line, diagnostic.end_column)
    message = f"{diagnostic.headline}: {diagnostic.label}"
    return types.Diagnostic(
        positions.range(start, end),
        f"{message}\nhelp: {diagnostic.help}" if diagnostic.help else message,
        _SEVERITIES[diagnostic.severity],
        diagnostic.code,
        source="etlxc",
    )
