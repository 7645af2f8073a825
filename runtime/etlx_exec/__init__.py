"""Run a compiled plan on DuckDB."""

from typing import TYPE_CHECKING

from etlx_exec.errors import UsageError

if TYPE_CHECKING:
    from etlx_exec.api import RunResult, run_plan, what_is_stale

__all__ = ["RunResult", "UsageError", "run_plan", "what_is_stale"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `etlx-exec --help` pays for none of it.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from etlx_exec import api

    return getattr(api, name)
