"""Find which part of a URL, a connection string or a path each hole is in.

Each function takes text with holes marked, and gives one entry for each hole, in order.
"""

import re

from etlx_plan.text import Context, EnvHole
from etlxc.sql import holes

# A hole's contexts, innermost first.
Layers = tuple[Context, ...]

_HOLE = f"{holes.OPEN}[0-9a-f]+{holes.CLOSE}"
_REST = r"(?P<path>[^?]*)(?:\?(?P<query>.*))?"
_URL = re.compile(
    rf"(?s)(?P<scheme>(?:[\w+:]|{_HOLE})+)://(?:(?P<login>[^/?#]*)@)?(?P<host>[^/?#]*){_REST}"
)
# In `@ENV.BASE/orders?key=@ENV.KEY`, the first variable holds the scheme and the host.
_UNDER_BASE = re.compile(rf"(?s){_HOLE}{_REST}")
_QUERY = re.compile(r"\?[\w-]+=")
_SETTING = {
    "postgres": re.compile(r"\w+\s*=\s*('(?:\\.|[^'\\])*'|(?:\\.|\S)*)"),
    "mysql": re.compile(r'\w+=\s*("(?:\\.|[^"\\])*"|\S*)'),
}


def has_url_form(marked: str) -> bool:
    return bool(_URL.match(marked) or (marked.startswith(holes.OPEN) and _QUERY.search(marked)))


def layers_in_url(marked: str, *, is_read: bool = False) -> list[Layers]:
    """`is_read` says that DuckDB reads files there, and so expands globs."""
    url = _URL.match(marked) or _UNDER_BASE.match(marked)
    if url is None:
        return _same(marked, ())
    parts = {"scheme": "https", "login": "", "host": ""} | url.groupdict("")
    in_path: Layers = ("url_path",)
    if "postgres" in parts["scheme"] or "mysql" in parts["scheme"]:
        in_path = ("url_part",)
    elif not (parts["scheme"].lower().startswith("http") or holes.has_holes(parts["scheme"])):
        in_path = ("glob",) if is_read else ()  # an object store's keys are not percent-encoded
    in_host: Layers = ("url_host",)
    if holes.is_one_hole(parts["host"]):
        # As the last thing in the URL, a variable may hold all the rest of it.
        in_host = ("url_base",) if parts["path"] or parts["query"] else ()
    found = [
        *_same(parts["login"], ("url_login" if holes.is_one_hole(parts["login"]) else "url_part",)),
        *_same(parts["host"], in_host),
        *_same(parts["path"], in_path),
    ]
    for pair in parts["query"].split("&"):
        # With no `name=` before it, a variable holds whole parameters, as a SAS token does.
        name, _, value = pair.partition("=")
        found += *_same(name, ()), *_same(value, ("url_part",))
    in_scheme: list[Layers] = [()] * (marked.count(holes.OPEN) - len(found))
    return in_scheme + found


def layers_in_dsn(marked: str, driver: str) -> list[Layers]:
    """For `postgres` or `mysql`. A variable after no `name=` holds whole settings."""
    if has_url_form(marked):
        return layers_in_url(marked)
    found: list[Layers] = []
    for index, part in enumerate(_split_settings(marked, driver)):
        found += _layers_in_setting(part, driver) if index % 2 else _same(part, ())
    return found


def layers_in_path(marked: str) -> list[Layers]:
    """For a path that DuckDB reads. A variable that is the whole path may hold a glob."""
    if has_url_form(marked):
        return layers_in_url(marked, is_read=True)
    is_whole = holes.is_one_hole(marked) and isinstance(next(holes.holes_in(marked)), EnvHole)
    return _same(marked, () if is_whole else ("glob",))


def _split_settings(marked: str, driver: str) -> list[str]:
    """The settings' values, at the odd indexes, and the text around them."""
    return _SETTING[driver].split(marked)


def _layers_in_setting(value: str, driver: str) -> list[Layers]:
    is_mysql = driver == "mysql"
    if holes.is_one_hole(value):
        return [("mysql_value" if is_mysql else "postgres_value",)]
    if value.startswith('"' if is_mysql else "'"):
        return _same(value, ("mysql_quoted" if is_mysql else "postgres_quoted",))
    found = _same(value, ("plain" if is_mysql else "postgres_quoted",))
    if found and not holes.substitute(value, lambda _: ""):
        found[0] = ("bare",)  # if all were empty, the next setting would become the value
    return found


def _same(marked: str, layers: Layers) -> list[Layers]:
    return [layers] * marked.count(holes.OPEN)
