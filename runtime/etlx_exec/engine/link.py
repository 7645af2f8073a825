"""Lets a store's adapter run statements on a step's connection."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from etlx_exec.engine.session import Session
from etlx_exec.errors import CheckFailed
from etlx_plan.statement import Sql
from etlx_stores import Refused


class SessionLink:
    """An `etlx_stores.Link`. Its statements can be stopped, and their errors are masked."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def fetch(self, sql: str, *, as_is: bool = True) -> list[tuple[Any, ...]]:
        return self.session.fetch(Sql((self.session.attempt.mask.with_holes(sql),)), as_is=as_is)


@contextmanager
def linked(session: Session) -> Iterator[SessionLink]:
    """An adapter's refusal in the block fails the step, which is not tried again."""
    try:
        yield SessionLink(session)
    except Refused as refusal:
        raise CheckFailed(session.attempt.mask(str(refusal))) from refusal
