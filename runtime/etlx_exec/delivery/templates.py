"""Go templates. This is the only module that knows gotpl, and its differences from Go."""

import json
import re
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import gotpl
from gotpl.funcs.sprig import text_func_map

from etlx_exec.delivery.failures import Refused
from etlx_exec.engine.context import DeliveryContext
from etlx_plan.delivery import RenderTemplate, Template
from etlx_plan.text import EnvHole, Lines

_ACTION = re.compile(r"(\{\{.*?\}\})", re.DOTALL)
# gotpl takes the slash of `<br />` for an attribute, and then refuses any branch around it.
# It is given rare white space in place of the slash, which is put back afterwards.
_SELF_CLOSING = "\x1c\x1d\x1e\x1f>"
# gotpl prints `<no value>` for NULL, and we remove it. The same text in the data is disguised so
# that it survives.
_NO_VALUE, _DISGUISED = "<no value>", "<no\x1c\x1d\x1evalue>"
_SPRIG = text_func_map()


def export_template(operation: RenderTemplate, context: DeliveryContext) -> None:
    text = fill_template(operation.template, context)
    with context.publish(context.fill(operation.path)) as path:
        path.write_bytes(text.encode())


def fill_template(template: Template, context: DeliveryContext, **given: object) -> str:
    texts = {key: context.fill(text) for key, text in template.texts.items()}
    root = {"conf": context.facts.conf or {}, **given, **template.data, **texts}
    for name, query in template.queries.items():
        with context.query(query) as result:
            rows = [dict(zip(result.columns, row, strict=True)) for row in result]
        root[name] = {"success": True, "msg": "", "data": rows}
    return _render(_source(template.lines, context), root, html=template.html)


def _source(lines: Lines, context: DeliveryContext) -> str:
    """A variable's value goes in as a string literal, so it is escaped and never run."""
    source = ""
    for line in lines:
        for part in [line] if isinstance(line, str) else line:
            if isinstance(part, str):
                source += part
                continue
            literal = json.dumps(context.fill((part,)), ensure_ascii=False)
            is_in_action = source.rfind("{{") > source.rfind("}}")
            is_foreign = isinstance(part, EnvHole) and not is_in_action
            source += f"{{{{{literal}}}}}" if is_foreign else literal[1:-1]
        source += "\n"
    return source[:-1]


def _render(source: str, root: Mapping[str, Any], *, html: bool) -> str:
    sandbox = gotpl.SandboxPolicy(
        allow_functions=_FUNCTIONS,
        allow_methods=["Format"],
        max_template_chars=2**31,
        default_budget=gotpl.ExecutionBudget(max_template_depth=100),
    )
    kind = gotpl.HTMLTemplate if html else gotpl.Template
    try:
        template = kind(
            _hide_slashes(source) if html else source,
            functions=_FUNCTIONS,
            missing_key="zero",
            sandbox=sandbox,
        )
        text = template.render(_plain(root))
    except gotpl.TemplateError as error:
        raise _failure(error) from error
    text = text.replace(_SELF_CLOSING, "/>").replace(_NO_VALUE, "")
    return text.replace(_DISGUISED[1:-1], _NO_VALUE[1:-1])


def _failure(error: Exception) -> Refused:
    message = f"the template failed: {error}"
    if "different HTML contexts" in message:
        message += '\nClose each tag inside its branch, and write `checked` as `checked=""`.'
    elif "is not allowed" in message:
        message += "\nThe value before that dot is missing, or is not a mapping."
    return Refused(message)


def _hide_slashes(source: str) -> str:
    parts = _ACTION.split(source)
    parts[::2] = [text.replace("/>", _SELF_CLOSING) for text in parts[::2]]
    return "".join(parts)


class _DateText(str):
    """A date or timestamp: ISO text, so that it prints and becomes JSON, with Go's `Format`."""

    def Format(self, layout: str) -> str:
        return _date(layout, self)


class _DecimalNumber(float):
    """A DECIMAL: it compares and computes as a float, and prints with all its digits."""

    exact: Decimal

    def __go_format__(self, spec: gotpl.GoFormatSpec) -> str:
        width = f"%{spec.flags}{spec.width or ''}"
        if spec.verb in "eEfFgG":
            precision = "" if spec.precision is None else f".{spec.precision}"
            return f"{width}{precision}{spec.verb}" % float(self)
        return f"{width}s" % f"{self.exact:f}"


def _plain(value: object) -> Any:
    """Convert a value to plain data, since a template could call any other object's methods."""
    match value:
        case None | int():
            return value
        case str():
            return value.replace(_NO_VALUE, _DISGUISED)
        case float() | Decimal():
            # Go would print a million as 1e+06.
            number = _DecimalNumber(value)
            number.exact = value if isinstance(value, Decimal) else _shortest(value)
            return number
        case date():
            return _DateText(value)
        case Mapping():
            return {key: _plain(each) for key, each in value.items()}
        case list() | tuple():
            return [_plain(each) for each in value]
    return str(value)


def _shortest(value: float) -> Decimal:
    return Decimal(repr(value)).normalize()


def _index(value: Any, *keys: Any) -> Any:
    """Go's `index`. gotpl's own breaks the pipeline that it stands in when a key is missing."""
    for key in keys:
        if value is not None:
            value = value.get(key) if isinstance(value, Mapping) else value[key]
    return value


def _date(layout: str, value: object) -> str:
    """Format a date or time as it is written, without converting it to this machine's zone."""
    if value is None:
        return ""
    moment = _as_time(value)
    if isinstance(moment, datetime):
        moment = moment.replace(tzinfo=UTC)
    return str(_SPRIG["dateInZone"](layout, moment, "UTC"))


def _as_time(value: object) -> object:
    """Parse a date that is text, as SQLite's are. Sprig would use today's date instead."""
    if not isinstance(value, str):
        return value
    moment = datetime.fromisoformat(value)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _taking_text(name: str, position: int) -> Callable[..., object]:
    def function(*arguments: object) -> object:
        given = [_as_time(each) if n == position else each for n, each in enumerate(arguments)]
        return _SPRIG[name](*given)

    return function


_TIME_ARGUMENT = {
    "ago": 0,
    "dateInZone": 1,
    "dateModify": 1,
    "date_in_zone": 1,
    "date_modify": 1,
    "htmlDateInZone": 0,
    "unixEpoch": 0,
}
_FUNCTIONS: dict[str, Callable[..., object]] = {
    **_SPRIG,
    **{name: _taking_text(name, position) for name, position in _TIME_ARGUMENT.items()},
    "date": _date,
    "htmlDate": lambda value: _date("2006-01-02", value),
    "index": _index,
}
