"""Turn Markdown, or a project folder, into a draft that can be saved."""

from pathlib import Path

from msgspec.structs import replace

from etlx_console import tools
from etlx_console.errors import Refused
from etlx_console.registry.pipelines import Draft
from etlx_console.tools import Compiled, Diagnostic

_TYPED_CREDENTIAL = "W107"


def draft(typed: str, folder: str, entry: str) -> Draft:
    """Compile the folder if one is given, or else the typed text."""
    if folder:
        source, compiled = "", tools.compile_folder(Path(folder), entry)
    else:
        source = _as_saved(typed)
        compiled = _without_credentials(tools.compile_text(source))
    return Draft(source, compiled.plan, compiled.diagnostics)


def project_folder(typed: str, entry: str) -> str:
    """Check a folder that a person typed, and return its absolute path."""
    try:
        folder = Path(typed.strip()).expanduser()
        if not folder.is_absolute():
            raise Refused("Give the folder's full path on this machine, such as /srv/sales.")
        if not folder.is_dir():
            raise Refused(f"There is no folder {folder} on this machine.")
        if entry and not (folder / entry).exists():
            raise Refused(f"There is no {entry} in {folder}.")
        return str(folder.resolve())
    except (OSError, RuntimeError) as error:
        raise Refused(f"That folder cannot be used: {error}") from error


def _as_saved(typed: str) -> str:
    source = typed.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not source.strip():
        raise Refused("Paste or write the pipeline's Markdown first.")
    return source


def _without_credentials(compiled: Compiled) -> Compiled:
    """Saved text is shown to everyone who opens the editor, so it may hold no password."""
    if all(found.code != _TYPED_CREDENTIAL for found in compiled.diagnostics):
        return compiled
    return Compiled(None, tuple(map(_stricter, compiled.diagnostics)))


def _stricter(found: Diagnostic) -> Diagnostic:
    if found.code != _TYPED_CREDENTIAL:
        return found
    return replace(
        found,
        severity="error",
        label="everyone who opens this pipeline would see it",
        help="write `@ENV.NAME` here, save, and give NAME its value under Settings",
    )
