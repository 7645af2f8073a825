"""Values in metadata, with where they were written."""

import re
from typing import NamedTuple

from msgspec import Struct

from etlxc.diagnostics import Place, Span
from etlxc.diagnostics.places import find_in_yaml
from etlxc.ir.document import Block

METADATA_LANGUAGES = frozenset({"yaml", "yml", "toml", "json"})


class KeyPlace(Struct, frozen=True):
    """A value in a metadata block, or its key."""

    block: Block
    path: tuple[str | int, ...] = ()
    on_key: bool = False

    def child(self, key: str | int, *, on_key: bool = False) -> "KeyPlace":
        return KeyPlace(self.block, (*self.path, key), on_key)

    def locate(self) -> Span:
        if self.block.language in METADATA_LANGUAGES - {"toml"} and (
            found := find_in_yaml(self.block.text, self.path, self.on_key)
        ):
            return self.block.span_of_yaml(found)
        start = end = 0
        for key in self.path:
            if match := re.compile(rf"\b{re.escape(str(key))}\b").search(self.block.text, end):
                start, end = match.span() if isinstance(key, str) else (start, end)
        return self.block.span(start, end) if end else self.block.locate()


class Mention(NamedTuple):
    """Text in the metadata, and its place. It is a `Written`, so it can also be used as SQL."""

    text: str
    place: Place

    @property
    def origin(self) -> str:
        if not isinstance(self.place, KeyPlace):
            return self.place.locate().file.path
        key = ".".join(str(step) for step in self.place.path if isinstance(step, str))
        return self.place.block._replace(name=key).origin

    def locate(self) -> Span:
        return self.place.locate()

    def span(self, start: int, end: int) -> Span:
        whole = self.place.locate()
        # Quotes, escapes and indentation shift offsets, so look for the rest of the line.
        wanted = self.text[start:].partition("\n")[0]
        at = whole.file.text.rfind(wanted, whole.start, whole.end) if wanted else -1
        return whole if at < 0 else Span(whole.file, at, at + end - start)
