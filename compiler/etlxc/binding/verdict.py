"""What `etlxc check` reports. It is plain data, so that a cached one needs no compiler."""

from typing import NamedTuple

from etlxc.diagnostics import Diagnostic


class Verdict(NamedTuple):
    diagnostics: tuple[Diagnostic, ...]
    summary: str
    failed: bool
    is_complete: bool
