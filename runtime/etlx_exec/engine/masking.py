"""Keep environment values and credentials out of text that came from outside."""

import json
import os
import re
from collections.abc import Iterable
from urllib.parse import quote, quote_plus, unquote

from etlx_exec.executor import StepRequest
from etlx_plan.filling import escape
from etlx_plan.text import CredentialHole, Text, display
from etlx_plan.walk import find_all

# A driver may quote only the password of a DSN, or one word of a value.
_PASSWORD = r"(?i)(?:password|passwd|pwd)\s*=\s*('[^']*'|[^\s;&]+)|://[^:/@]*:(.+)@"
_SHORTEST_WORD = 4


class Mask:
    """Knows the secrets of one step. It does no work until there is something to mask."""

    def __init__(self, request: StepRequest) -> None:
        self._request = request
        self._added: list[str] = []

    def add(self, secret: str) -> None:
        self._added.append(secret)

    def __call__(self, text: str) -> str:
        return display(self.with_holes(text))

    def with_holes(self, text: str) -> Text:
        """The same text, with a hole where each secret stands."""
        forms = {form for secret in self._secrets() for form in _forms(secret) if form.strip()}
        if not forms:
            return text
        longest_first = sorted(forms, key=len, reverse=True)
        parts = re.split(f"({'|'.join(map(re.escape, longest_first))})", text, flags=re.I)
        return tuple(CredentialHole(value=part) if n % 2 else part for n, part in enumerate(parts))

    def _secrets(self) -> Iterable[str]:
        typed = [hole.value for hole in find_all(CredentialHole, self._request.step)]
        from_environment = [os.environ.get(name, "") for name in self._request.run.variables]
        for value in (*typed, *from_environment, *self._added):
            yield value
            yield from (word for word in value.split() if len(word) >= _SHORTEST_WORD)
            for keyword, in_url in re.findall(_PASSWORD, value):
                yield from (keyword.strip("'"), in_url, unquote(in_url))


def _forms(secret: str) -> tuple[str, ...]:
    """A value as it is, and as SQL, URLs and JSON would spell it."""
    raw = os.fsencode(secret)
    return (
        secret,
        escape(secret, "string"),
        escape(secret, "escape_string"),
        escape(secret, "identifier"),
        quote(raw),
        quote(raw, safe=""),
        quote_plus(raw),
        json.dumps(secret)[1:-1],
        json.dumps(secret, ensure_ascii=False)[1:-1],
    )
