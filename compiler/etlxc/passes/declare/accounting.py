"""Once a heading or file has been declared, report what was written in it and not read."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from types import TracebackType

from etlxc.diagnostics import Problem, Report, codes
from etlxc.diagnostics.redaction import redact_values
from etlxc.passes.declare.key_table import keys_at
from etlxc.passes.declare.keys import Keys
from etlxc.passes.declare.swallowed_keys import keys_in_columns, keys_in_text
from etlxc.passes.declare.unused_keys import judge

_PROSE = frozenset({"description", "msg", "condition_msg"})


class Accounting:
    """`with Accounting(keys, report):` is `with report:`, and accounts for the keys at its end."""

    __slots__ = ("_errors_before", "_keys", "_report")

    def __init__(self, keys: Keys, report: Report) -> None:
        self._keys, self._report, self._errors_before = keys, report, report.errors

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> bool:
        is_recorded = self._report.__exit__(_, error, __)
        account(self._keys, self._report, is_complete=self._report.errors == self._errors_before)
        return is_recorded


def account(keys: Keys, report: Report, *, is_complete: bool = True) -> None:
    """If an error cut the reading short, an unread key in its right place proves nothing."""
    problems = []
    if unread := keys.unread():
        warn_of_credentials(keys, unread, report)
        problems += [*_unindented(keys), *_unused(keys, is_complete=is_complete)]
    for name, value in keys.values.items():
        if isinstance(value, str) and ":" in value and (name in unread or name in _PROSE):
            problems += keys_in_text(keys, name)
    if isinstance(keys.values.get("columns"), dict):
        problems += keys_in_columns(keys)
    for problem in problems:
        report.record(problem)
    for inner in keys.inner():
        account(inner, report, is_complete=is_complete)


def warn_of_credentials(keys: Keys, names: Iterable[str], report: Report) -> None:
    """For keys that have no effect: the plan masks these, but the document shows them."""
    for name in names:
        if redact_values(keys.values[name], name) != keys.values[name]:
            label = "this looks like a credential"
            advice = "remove it, or write `@ENV.NAME`"
            report.add(codes.TYPED_CREDENTIAL, keys.place.child(name), label, advice)


def _unused(keys: Keys, *, is_complete: bool) -> Iterator[Problem]:
    for name in keys.free_metadata():
        key = keys_at(keys.site).get(name)
        may_be_read_later = key and not key.refused and not is_complete
        is_placeholder = keys.own_keys and f"<{name}>" in keys.place.block.file.text
        if not (may_be_read_later or is_placeholder) and (
            problem := judge(name, keys.values, keys.site, keys.place)
        ):
            yield problem


def _unindented(keys: Keys) -> Iterator[Problem]:
    """An empty `assertions:`, and right below it `unique_key`, which may stand in both places."""
    known = keys_at(keys.site)
    for name, following in pairwise(keys.values):
        key = known.get(name) if keys.values[name] is None else None
        inner = keys_at(key.holds).get(following) if key else None
        if inner and keys.site not in inner.where and following in known:
            label = f"`{name}` above is empty, and this is not under it"
            advice = f"indent this, or remove `{name}`"
            yield Problem(codes.NO_EFFECT, keys.place.child(following, on_key=True), label, advice)
