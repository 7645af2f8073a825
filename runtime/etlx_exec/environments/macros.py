"""Find the arguments that a macro passes on to a file reader."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from etlx_exec.statements.catalog import Connection
from etlx_exec.statements.tokens import Tokens

READERS = ("read_", "parquet_", "sniff_", "st_read", "delta_scan", "iceberg_", "glob")


class Macro(NamedTuple):
    # In lower case.
    parameters: list[str]
    body: Tokens


class PathArgument(NamedTuple):
    # Its first token and the one after its last. None if the call leaves it to its default.
    span: tuple[int, int] | None
    # The macro also uses it as a value, which an edit of the path would change.
    is_value: bool


# By name, in lower case. A name may have several definitions.
Macros = Mapping[str, list[Macro]]


def macros_in(link: Connection) -> Macros:
    found: dict[str, list[Macro]] = {}
    for name, parameters, body in link.fetch(
        "SELECT DISTINCT lower(function_name), parameters, macro_definition FROM duckdb_functions()"
        " WHERE NOT internal AND macro_definition IS NOT NULL"
    ):
        found.setdefault(name, []).append(Macro([p.lower() for p in parameters], Tokens(body)))
    return found


def path_arguments(
    tokens: Tokens, macros: Macros, callers: tuple[str, ...] = ()
) -> Iterator[PathArgument]:
    """Those of every call of a macro, whether it gives a value or a table."""
    for name, arguments in _calls(tokens):
        candidates = [] if name in callers else macros.get(name, [])
        fitting = [each for each in candidates if len(each.parameters) == len(arguments)]
        for macro in fitting or candidates:
            given = dict(_by_parameter(tokens, macro, arguments))
            for parameter, is_value in _path_parameters(macro, macros, (*callers, name)):
                yield PathArgument(given.get(parameter), is_value)


def _path_parameters(
    macro: Macro, macros: Macros, callers: tuple[str, ...]
) -> Iterator[tuple[str, bool]]:
    """Each with whether it is also used as a value."""
    body = macro.body
    paths = [*path_arguments(body, macros, callers)] + [
        PathArgument(arguments[0], is_value=False)
        for name, arguments in _calls(body)
        if arguments and name not in macros and name.startswith((*READERS, "query_table"))
    ]
    for parameter in macro.parameters:
        uses = {(at, at + 1) for at, name in enumerate(body.names) if name.lower() == parameter}
        if passed := [each for each in paths if each.span in uses]:
            yield parameter, bool(uses - {each.span for each in passed if not each.is_value})


def _calls(tokens: Tokens) -> Iterator[tuple[str, list[tuple[int, int]]]]:
    """A macro's own head, as in CREATE MACRO, is no call."""
    is_macro = tokens.word(0) == "CREATE" and not {"MACRO", "FUNCTION"}.isdisjoint(tokens.words[:5])
    head = tokens.find({"AS"}, 0, len(tokens)) if is_macro else 0
    for index in range(head, len(tokens)):
        if tokens.name(index) and tokens.word(index + 1) == "(":
            yield tokens.name(index).lower(), tokens.items(index + 1)


def _by_parameter(
    tokens: Tokens, macro: Macro, arguments: list[tuple[int, int]]
) -> Iterator[tuple[str, tuple[int, int]]]:
    for parameter, (start, end) in zip(macro.parameters, arguments, strict=False):
        if tokens.text(start + 1, end).startswith((":=", "=>")):
            yield tokens.name(start).lower(), (start + 2, end)
        else:
            yield parameter, (start, end)
