"""All that a compile gives, in a form that can be compared."""

from etlxc import CompileError
from etlxc.binding.check import check_pipeline
from etlxc.binding.check.findings import summary


def outcome(project, text=None, *, checks=False, **options):
    """The plan or `None`, the diagnostics, and with `checks` what `etlxc check` finds."""
    try:
        compilation = project.compilation(text, **options)
    except CompileError as error:
        return None, [*map(vars, error.diagnostics)]
    compiled = compilation.pieces.to_json().decode(), [*map(vars, compilation.diagnostics)]
    if not checks:
        return compiled
    result = check_pipeline(compilation)
    counts = summary(result.statements, result.unchecked, in_full=True)
    return *compiled, [*map(vars, result.diagnostics)], counts, result.types
