"""Fill in `${...}` in the keys that name things."""

import re
from typing import Any

from etlxc.ir.code import Code
from etlxc.ir.mentions import KeyPlace, Mention
from etlxc.javascript.host import Host
from etlxc.javascript.scanning import INTERPOLATION, end_of_code
from etlxc.sql.text import SqlText

_START = re.compile(INTERPOLATION)


def fill_variables(value: Any, place: KeyPlace, host: Host) -> Any:
    """A key sees `vars` and the includes. It sees no `js` block, which may depend on the keys."""
    if isinstance(value, dict):
        return {name: fill_variables(each, place.child(name), host) for name, each in value.items()}
    if isinstance(value, list):
        return [fill_variables(each, place.child(i), host) for i, each in enumerate(value)]
    if not (isinstance(value, str) and "${" in value):
        return value
    host.read_includes()
    # One at a time, because in a path such as `data/*/${...}` SQL would see a comment.
    text, code, filled, done = SqlText.of(Mention(value, place)), Code(host), "", 0
    while match := _START.search(value, done):
        is_escaped = match[0].startswith("\\")
        end = match.end() if is_escaped else (end_of_code(value, match.end()) or len(value) - 1) + 1
        filled += value[done : match.start()]
        filled += host.interpolate(code, text.slice(match.start(), end), []).text
        done = end
    return filled + value[done:]
