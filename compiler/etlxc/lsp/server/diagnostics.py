"""Publish the sessions' diagnostics, and offer their fixes."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby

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
        """Send what has changed. The file that was edited last comes last."""
        found: dict[str, dict[Diagnostic, None]] = defaultdict(dict)
        owners = {}
        for session in workspace.sessions.values():
            for name, own in groupby(session.diagnostics, lambda each: each.file):
                uri = workspace.uri_of(session, name)
                found[uri] |= dict.fromkeys(own)
                owners[uri] = session, name
        versions = {}
        for file in workspace.files.values():
            if owner := workspace.owner(file.uri):
                owners[file.uri], versions[file.uri] = owner, file.version
        for uri in [*({**self._sent, **owners}.keys() - versions), *versions]:
            state = versions.get(uri), list(found[uri])
            if uri not in owners:
                del self._sent[uri]
                self._send(types.PublishDiagnosticsParams(uri, []))
            elif owners[uri][0].is_current.is_set() and self._sent.get(uri) != state:
                self._sent[uri] = state
                positions = workspace.positions(*owners[uri])
                converted = [_converted(each, positions) for each in found[uri]]
                self._send(types.PublishDiagnosticsParams(uri, converted, versions.get(uri)))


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
