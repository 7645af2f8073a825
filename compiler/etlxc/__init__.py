"""Compile Markdown data pipelines into plans."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from etlxc.compiler import Compilation, CompileError, compile_pipeline

__all__ = ["Compilation", "CompileError", "compile_pipeline"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that views of a plan never pay for the compiler's libraries.
    if name in __all__:
        return getattr(import_module("etlxc.compiler"), name)
    raise AttributeError(name)
