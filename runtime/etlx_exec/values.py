"""A run's values: filled in for DuckDB, and shown to people without the secret ones."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, reduce

import msgspec

from etlx_exec.errors import StepError
from etlx_exec.executor import RunFacts
from etlx_exec.state.folder import scratch_folder
from etlx_plan.escaping import escape
from etlx_plan.filling import RunValues, UnfitValueError
from etlx_plan.secrets import masked_address
from etlx_plan.text import (
    CredentialHole,
    EnvHole,
    FileHole,
    Hole,
    Lines,
    OutputHole,
    Text,
    display_hole,
    substitute,
)

Redirect = Callable[[OutputHole, str], str]


class Values:
    def __init__(self, run: RunFacts) -> None:
        self._run = run

    def fill(self, text: Text, redirect: Redirect | None = None) -> str:
        if isinstance(text, str):
            return text
        values = replace(self._values, redirect=redirect) if redirect else self._values
        try:
            return values.fill(text)
        except UnfitValueError as error:
            raise StepError(str(error)) from error
        except KeyError as error:
            raise StepError(f"the environment variable {error.args[0]} is not set") from error

    def fill_lines(self, lines: Lines, redirect: Redirect | None = None) -> str:
        return "\n".join([self.fill(line, redirect) for line in lines])

    def show(self, text: Text) -> str:
        """Dates and paths are filled in; environment values and credentials are not."""
        return text if isinstance(text, str) else substitute(text, self._shown)

    def show_lines(self, lines: Lines) -> str:
        return "\n".join([self.show(line) for line in lines])

    @cached_property
    def _values(self) -> RunValues:
        run = self._run
        return RunValues(
            date=run.date,
            started=run.started,
            environment=os.environ,
            tmp=os.environ.get("ETL_TMPDIR") or _system_tmp(),
            scratch=run.scratch or scratch_folder(run.date).as_posix(),
            file=run.file,
        )

    def _shown(self, hole: Hole) -> str:
        match hole:
            case EnvHole() | CredentialHole():
                return display_hole(hole)
            case FileHole() if self._values.file is None:
                value = self.show(hole.default)
            case FileHole():
                value = masked_address(self._run.file or "")
            case OutputHole():
                value = self.show(hole.path)
            case _:
                value = self.fill((msgspec.structs.replace(hole, context="text"),))
        return reduce(escape, self._values.contexts_of(hole), value)


def _system_tmp() -> str:
    import tempfile

    return tempfile.gettempdir()
