"""The console's errors. Each message is written for the person who made the request."""

from typing import NamedTuple


class Refused(Exception):
    """What was asked for is wrong, and nothing has changed."""


class NotFound(Refused):
    """It names something that does not exist, or no longer does."""


class Conflict(Refused):
    """Something changed after the page was loaded, so the request no longer applies."""


class Choice(NamedTuple):
    """A button, which sends the request again with one more field."""

    label: str
    name: str
    value: str
    is_harmful: bool = False


class Unconfirmed(Conflict):
    """It may do harm, so the person is asked first."""

    def __init__(self, question: str, facts: list[str], choices: list[Choice]) -> None:
        super().__init__(question)
        self.facts = facts
        self.choices = choices
