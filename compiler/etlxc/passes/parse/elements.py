"""The parts of a Markdown file that matter to a pipeline. Positions are offsets in the file."""

from msgspec import Struct


class Title(Struct):
    level: int
    text: str
    start: int
    end: int
    may_be_prose: bool


class Fence(Struct):
    opening: int
    language: str
    name: str
    start: int
    text: str


class Unfenced(Struct):
    """A paragraph, quote or indented block that starts as metadata does."""

    start: int
    end: int
