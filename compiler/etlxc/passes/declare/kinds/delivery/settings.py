"""The values that mail and transfers share: credentials, addresses and time limits."""

import re

from etlx_plan.delivery import TIMEOUT, Tls
from etlx_plan.text import Text
from etlxc.diagnostics import Problem, codes
from etlxc.ir.jobs import Action, StepSpec
from etlxc.ir.mentions import Mention
from etlxc.passes.declare.item import Item
from etlxc.passes.declare.keys import Keys
from etlxc.passes.declare.steps import condition, hook
from etlxc.sql import holes
from etlxc.sql.credentials import protect
from etlxc.sql.placeholders import Style

# A short variable, perhaps behind a word such as `Bearer`; or `@ENV.X` anywhere.
_VARIABLE = re.compile(r"(\w+ )?(@\.?|\$)[A-Z][A-Z\d_]*|.*@ENV\..*", re.DOTALL)


def setting(item: Item, keys: Keys, *names: str) -> Text:
    return holes.to_text(item.text(*names, style=Style.ADDRESS, keys=keys))


def secret(item: Item, mention: Mention | None, *, is_password: bool = False) -> Text:
    """A credential. Unless it is a variable, its text is taken literally, with no placeholders."""
    if mention is None:
        return ""
    marked = mention.text
    if _VARIABLE.fullmatch(marked):
        keeps_dollars = is_password and "$" in marked
        marked = item.resolve(mention, Style.TEXT if keeps_dollars else Style.ADDRESS)
    return holes.to_text(protect(marked, mention, item.report))


def port(item: Item, keys: Keys, name: str) -> Text:
    text = setting(item, keys, name)
    if (
        isinstance(text, str)
        and text
        and not (re.fullmatch(r"\d{1,5}", text) and int(text) < 2**16)
    ):
        raise Problem(codes.BAD_VALUE, keys.required(name), f"`{name}` takes a port's number")
    return text


def tls(keys: Keys, name: str) -> Tls:
    if keys.entry(name) is None:
        return "offered"
    return "required" if keys.flag(name) else "off"


def timeout(item: Item) -> float:
    own, general = item.keys.number("timeout"), item.section.keys.number("timeout")
    return float(own or general or TIMEOUT)


def delivery_step(item: Item, action: Action, file: str = "") -> StepSpec:
    """The step of a mail or an action. It opens a database only if it has SQL to run."""
    before, checks, after = hook(item, "before"), condition(item, "condition"), hook(item, "after")
    connection = item.connection() if before or checks or after or action.scripts() else None
    return StepSpec("main", action, connection, before, checks, after=after, file=file)
