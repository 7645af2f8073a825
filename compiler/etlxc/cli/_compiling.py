"""How commands compile: from the cache if nothing has changed, and otherwise in the sandbox.

Only this process writes the cache's folder. The child reads its records before it is locked.
"""

import gc
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from etlxc.cli._locked import Encoder, in_child, shows_logs
from etlxc.cli._shared import WrongCall, locate_project, print_diagnostics

if TYPE_CHECKING:
    from etlx_plan.plan import Plan
    from etlxc.cache.results import Compiled
    from etlxc.compiler import Compilation

Result = TypeVar("Result")
PIPELINE_SUFFIXES = (".md", ".markdown", ".sqlx", ".ipynb")


def compile_plan(path: str | None, *, warn: bool = True, **options: Any) -> "Plan":
    """The plan of a project. The options are those of `compile_in_child`."""
    from etlx_plan.plan import Plan

    return _decode(compile_plan_json(path, **options), Plan, warn, options["diagnostics"])


def compile_plan_json(path: str | None, **options: Any) -> "Compiled":
    """The plan as `etlxc compile` writes it. The caller prints warnings."""
    return _compile(path, _plan_json, **options)


def open_plan(source: str | None, **options: Any) -> "Plan":
    """The plan in a file, or that of a project. `None` means the project here."""
    gc.disable()
    if source is None or is_project(source):
        return compile_plan(source, **options)
    if options.get("variables") or options.get("project") or options.get("now"):
        raise WrongCall(f"{source} is compiled already, so --var, --now and --project cannot apply")
    from etlx_plan.storage import PlanError, read_plan

    try:
        return read_plan(source)
    except PlanError as error:
        raise WrongCall(str(error)) from error


def is_project(source: str) -> bool:
    return source.lower().endswith(PIPELINE_SUFFIXES) or os.path.isdir(source)  # noqa: PTH112


def compile_in_child(
    path: str | None,
    extract: "Callable[[Compilation], Result]",
    kind: type[Result],
    *,
    warn: bool = True,
    **options: Any,
) -> Result:
    """Return what `extract` makes of the compilation, inside the sandbox.

    The result is cached, so it must depend only on the compilation. It comes back as JSON of the
    type `kind`. The option `preload` names a module to import meanwhile.
    """
    compiled = _compile(path, partial(_extracted_json, extract), **options)
    return _decode(compiled, kind, warn, options["diagnostics"])


def run_in_child(path: str | None, work: Encoder, *, no_cache: bool, **options: Any) -> bytes:
    """Do work on the compilation inside the sandbox, every time. Only the records are kept."""
    from etlxc.cache.folder import open_folder
    from etlxc.cache.saved import SavedRecords

    project, target = locate_project(path, options.get("project"))
    folder = None if no_cache else open_folder(project.root)
    saved = SavedRecords(folder, project.root, project.name_of(target)) if folder else None
    return in_child(path, work, "", options, saved).output


def _plan_json(compilation: "Compilation") -> bytes:
    return compilation.pieces.to_json()


def _extracted_json(
    extract: "Callable[[Compilation], object]", compilation: "Compilation"
) -> bytes:
    import msgspec

    return msgspec.json.encode(extract(compilation))


def _decode(compiled: "Compiled", kind: type[Result], warn: bool, diagnostics: str) -> Result:
    import msgspec

    if warn and compiled.diagnostics:
        print_diagnostics(compiled.diagnostics, diagnostics)
    return msgspec.json.decode(compiled.output, type=kind)


def _compile(
    path: str | None,
    encode: Encoder,
    *,
    no_cache: bool = False,
    copy_of: Path | None = None,
    preload: str = "",
    **options: Any,
) -> "Compiled":
    """`copy_of` is the project's folder, if this compiles a temporary copy of it."""
    from etlxc.cache.folder import open_folder
    from etlxc.cache.results import Results, as_compiled
    from etlxc.cache.saved import SavedRecords
    from etlxc.load.disk import Disk

    project, target = locate_project(path, options.get("project"))
    root, home = project.root, copy_of or project.root
    if no_cache or not (folder := open_folder(home)):
        reply = in_child(path, encode, preload, options)
        return as_compiled(reply.description, reply.output, root)
    call = _call(path, encode, root, options)
    results = Results(folder, project, target, call, options.get("now"))
    if compiled := results.find():
        for line in compiled.logs if shows_logs(options["diagnostics"]) else ():
            print(line, file=sys.stderr)
        return compiled
    saved = SavedRecords(folder, home, project.name_of(target))
    options["disk"] = Disk(root, results.answers)
    reply = in_child(path, encode, preload, options, saved, results.keep)
    return as_compiled(reply.description, reply.output, root)


def _call(
    path: str | None, encode: Encoder, root: Path, options: dict[str, Any]
) -> dict[str, object]:
    """What a result depends on, besides the project's files and the clock."""
    import pickle

    return {
        # The function's name and arguments. This is hashed, and never loaded.
        "output": pickle.dumps(encode).hex(),
        # A plan is the same wherever its project is, so the copies that a diff makes share it.
        "root": encode is not _plan_json and str(root),
        "is_default": not path,
        **{k: v for k, v in options.items() if k not in ("project", "diagnostics", "now")},
    }
