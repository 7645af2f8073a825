"""Say in words how a select item or a clause changed."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from sqlglot import exp

from etlx_plan.wording import counted
from etlxc.diff.alignment import shared_ends
from etlxc.diff.sql.selects import is_nameless
from etlxc.diff.sql.statement import Item, Stretch
from etlxc.diff.words import code
from etlxc.sql import holes

# By a clause's first word.
_ROW_CLAUSES = {
    "WHERE": "the filter",
    "HAVING": "the filter on groups",
    "QUALIFY": "the filter on windows",
    "GROUP": "the grouping",
    "ORDER": "the sort",
    "LIMIT": "the limit",
    "OFFSET": "the offset",
    "WINDOW": "the window",
}
_CLAUSES = _ROW_CLAUSES | {"FROM": "the source", "JOIN": "the join"}
_SHORT = 60
_CONTEXT = 3


def name_of(item: Item) -> str:
    if is_nameless(item.node):
        return item.stretch.text
    return holes.display(item.node.unnest().alias_or_name)


def _formula(item: Item) -> str:
    """The item's text without its alias."""
    text, alias = item.stretch.text, holes.display(item.node.alias)
    for spelt in (f'"{alias}"', alias) if alias else ():
        if text.endswith(f" {spelt}"):
            head = text.removesuffix(f" {spelt}")
            return head[:-3] if head.upper().endswith(" AS") else head
    return text


def of_new_column(item: Item) -> str:
    formula = _formula(item)
    source = f": {code(formula)}" if formula != name_of(item) else ""
    return f"new column {code(name_of(item))}{source}"


def renamed(old: Item, new: Item) -> str:
    return f"{code(name_of(old))} is renamed {code(name_of(new))}"


def retyped(name: str, old: exp.Expr, new: exp.Expr) -> str:
    return f"{code(name)} is now of type {_sql(new)}, was {_sql(old)}"


def of_new_type(old: Item, new: Item) -> str:
    """Empty unless the text shows that the type may be another."""
    values = [item.node.unalias().unnest() for item in (old, new)]
    before, after = map(_evident_type, values)
    if before and after:
        return retyped(name_of(new), before, after) if before != after else ""
    if isinstance(values[1], exp.Cast):
        return f"{code(name_of(new))} is now cast to {_sql(values[1].to)}"
    if isinstance(values[0], exp.Cast):
        return f"{code(name_of(new))} is no longer cast to {_sql(values[0].to)}"
    return ""


def _evident_type(value: exp.Expr) -> exp.DataType | None:
    if isinstance(value, exp.Cast):
        return value.to
    if value.is_string or isinstance(value, exp.Concat | exp.Upper | exp.Lower | exp.TimeToStr):
        return exp.DataType.build("VARCHAR", dialect="duckdb")
    if isinstance(value, exp.Predicate | exp.Connector | exp.Not | exp.Boolean):
        return exp.DataType.build("BOOLEAN")
    if isinstance(value, exp.Count):
        return exp.DataType.build("BIGINT")
    if value.is_number:
        return exp.DataType.build("INTEGER" if value.is_int else "DECIMAL")
    return None


def of_new_value(old: Item, new: Item) -> str:
    name = code(name_of(new))
    before, after = _smallest_difference(old.node, new.node)
    rounding = after.parent if after.arg_key == "decimals" else None
    if isinstance(rounding, exp.Round) and after.is_int and before.is_int:
        part = "" if rounding is new.node.unalias() else f" {_sql(rounding.this)}"
        places = counted(int(after.to_py()), "place")
        return f"{name} now rounds{part} to {places}, not {before.to_py()}"
    was, now = _trimmed(_formula(old), _formula(new))
    if was == now:
        was, now = _trimmed(old.stretch.text, new.stretch.text)
    return f"{name} is now {code(now)}, was {code(was)}" if was != now else f"{name} changed"


def _smallest_difference(old: exp.Expr, new: exp.Expr) -> tuple[exp.Expr, exp.Expr]:
    while type(old) is type(new):
        pairs = list(zip_longest(old.iter_expressions(), new.iter_expressions()))
        different = [(before, after) for before, after in pairs if before != after]
        if len(different) != 1 or None in different[0]:
            break
        old, new = different[0]
    return old, new


def keeps_columns(clause: Stretch) -> bool:
    return _kind(clause) in _ROW_CLAUSES


def of_clauses(old: Sequence[Stretch], new: Sequence[Stretch]) -> Iterator[str]:
    if [*map(_kind, old)] == [*map(_kind, new)]:
        for before, after in zip(old, new, strict=True):
            yield replaced(_CLAUSES.get(_kind(after), "the SQL"), before.text, after.text)
    elif len(old) + len(new) <= 3 and all(_kind(clause) in _CLAUSES for clause in [*old, *new]):
        yield from (f"{_CLAUSES[_kind(each)]} {code(each.text)} is removed" for each in old)
        yield from (f"{_CLAUSES[_kind(each)]} {code(each.text)} is new" for each in new)
    else:
        was, now = (" ".join(clause.text for clause in clauses) for clauses in (old, new))
        yield replaced("the SQL", was, now)


def replaced(subject: str, old: str, new: str) -> str:
    if old == new:
        return f"{subject} {code(new)} has another credential, or its names mean other things"
    if not (old and new):
        return f"{subject} {'gains' if new else 'loses'} {code(old or new)}"
    was, now = _trimmed(old, new)
    return f"{subject} is now {code(now)}, was {code(was)}"


def _kind(clause: Stretch) -> str:
    words = clause.words
    return "JOIN" if "JOIN" in words[:4] and words[0] != "FROM" else words[0]


def _trimmed(old: str, new: str) -> tuple[str, str]:
    """Long texts, cut down to the words that differ and a few around them."""
    if max(len(old), len(new)) <= _SHORT:
        return old, new
    texts = [old.split(), new.split()]
    head, tail = (max(count - _CONTEXT, 0) for count in shared_ends(*texts))
    was, now = (
        " ".join(["..."] * bool(head) + words[head : len(words) - tail] + ["..."] * bool(tail))
        for words in texts
    )
    return was, now


def _sql(node: exp.Expr) -> str:
    text = holes.display(node.sql("duckdb", comments=False))
    return code({"TEXT": "VARCHAR", "INT": "INTEGER"}.get(text, text))
