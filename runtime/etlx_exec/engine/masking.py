"""Keep environment values and credentials out of text that came from a driver or a server."""

import json
import os
import re
from collections.abc import Iterator
from itertools import chain
from urllib.parse import quote, quote_plus, unquote

from etlx_exec.executor import StepRequest
from etlx_plan.escaping import spellings
from etlx_plan.secrets import is_secret_name, secrets_in_address
from etlx_plan.text import CredentialHole, Text, display
from etlx_plan.walk import find_all

# Any run of this many characters of a secret is masked, since a message may cut a value anywhere.
_FRAGMENT = 8
# A driver may split a credential at these, and quote one word of it. Other values are split only
# at spaces, so that a folder `/data` leaves the word "database" alone.
_SEPARATORS = r"""[\s/:@?#&=;,'"\\]+"""
_SHORTEST_WORD = 4
# The syntax of a whole address is no secret, and messages use the same words.
_ADDRESS_SYNTAX = r"^\w+://|(?:^|(?<=[\s?&]))(?:host|port|user|password|dbname|database|sslmode)="


class Mask:
    """Masks the secrets of one step. It collects them when it is first used."""

    def __init__(self, request: StepRequest) -> None:
        self._request = request
        self._added: list[str] = []
        # In lower case, by length.
        self._pieces: dict[int, set[str]] | None = None

    def add(self, secret: str) -> None:
        self._added.append(secret)
        self._pieces = None

    def __call__(self, text: str) -> str:
        return display(self.with_holes(text))

    def with_holes(self, text: str) -> Text:
        """The same text, with a hole wherever a secret or a part of one stands."""
        if self._pieces is None:
            self._pieces = {}
            for piece in chain.from_iterable(map(_pieces, self._secrets())):
                self._pieces.setdefault(len(piece), set()).add(piece)
        lower, hidden = _lower(text), bytearray(len(text))
        for length, pieces in self._pieces.items():
            for start in range(len(text) - length + 1):
                if lower[start : start + length] in pieces:
                    hidden[start : start + length] = b"\1" * length
        if not any(hidden):
            return text
        runs = [slice(*run.span()) for run in re.finditer(b"\0+|\1+", hidden)]
        return tuple(CredentialHole(text[run]) if hidden[run.start] else text[run] for run in runs)

    def _secrets(self) -> Iterator[str]:
        run = self._request.run
        credentials = [hole.value for hole in find_all(CredentialHole, self._request.step)]
        credentials += self._added + _credentials_in(run.file or "")
        for name in run.variables:
            value = os.environ.get(name, "")
            credentials += _credentials_in(value)
            if is_secret_name(name):
                credentials.append(value)
            elif re.match(_ADDRESS_SYNTAX, value):
                parts = (part.strip() for part in re.split(_ADDRESS_SYNTAX, value))
                yield from (part for part in parts if len(part) >= _SHORTEST_WORD)
            else:
                yield value
        for credential in credentials:
            yield from (credential, *_words(credential, _SEPARATORS))


def _credentials_in(address: str) -> list[str]:
    return [address[start:end] for start, end in secrets_in_address(address)]


def _words(value: str, separators: str) -> list[str]:
    return [word for word in re.split(separators, value) if len(word) >= _SHORTEST_WORD]


def _pieces(secret: str) -> Iterator[str]:
    """All that counts as a sight of a secret. None is longer than a fragment."""
    for form in map(_lower, {*_forms(secret), *_forms(unquote(secret)), *_words(secret, r"\s+")}):
        starts = range(max(len(form) - _FRAGMENT, 0) + 1)
        yield from filter(str.strip, (form[start : start + _FRAGMENT] for start in starts))


def _forms(secret: str) -> set[str]:
    """A value as it is, as a hole in up to two contexts writes it, and as URLs and JSON do."""
    raw = os.fsencode(secret)
    return {
        *(twice for once in spellings(secret) for twice in spellings(once)),
        *(quote(raw), quote(raw, safe=""), quote_plus(raw)),
        *(json.dumps(secret, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)),
    }


def _lower(text: str) -> str:
    """Lower case with every character in its place: `İ` alone would become two."""
    return text.replace("İ", "i").lower().replace("ς", "σ")  # noqa: RUF001
