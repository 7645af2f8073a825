"""The parts of a step that every kind spells alike: hooks, conditions and fallbacks."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

from etlx_plan.plan import Work
from etlxc.diagnostics import Problem, Report, codes
from etlxc.ir.jobs import Action, Check, Hook, Lowering, Recovery, Script, StepSpec
from etlxc.ir.mentions import Mention
from etlxc.passes.declare.item import Item

# Words that only the drivers of SQLite, PostgreSQL and MySQL use, and DuckDB's for the same error.
_DRIVER_WORDS = {
    r"no.+such.+table|relation.+exist|doesn.+exist": "Table with name t does not exist",
    r"no.+column.+named|unknown.+column": 'Table "t" does not have a column with name "c"',
    r"no.+such.+column": 'Referenced column "c" not found',
}


@dataclass(frozen=True)
class RunScript(Action):
    script: Script

    def scripts(self) -> Sequence[Script]:
        return (self.script,)

    def lower(self, sql: Lowering) -> Work:
        return sql.work(self.script)


def recovery(item: Item, prefix: str) -> Recovery | None:
    """From the keys `<prefix>patt` and `<prefix>sql`."""
    pattern, script = item.keys.mention(f"{prefix}patt"), item.script(f"{prefix}sql")
    if not (pattern and pattern.text) or script is None:
        if script:
            label = f"without `{prefix}patt` this never runs"
            item.report.add(codes.NOTHING_TO_RUN, script.place, label, "add the pattern")
        return None
    # Go takes `(?i)` anywhere in a pattern; Python only at the start.
    text = "(?i)" + pattern.text.replace("(?i)", "") if "(?i)" in pattern.text else pattern.text
    try:
        # Python only warns of `[[:alpha:]]`, and then reads it as something else.
        with warnings.catch_warnings(action="error"):
            re.compile(text)
    except (re.error, Warning, RecursionError, OverflowError) as error:
        raise Problem(
            codes.BAD_VALUE, pattern, f"not a Python regular expression: {error}"
        ) from error
    _check_is_for_duckdb(pattern, text, item.report)
    return Recovery(text, replace(script, alternative=True))


def _check_is_for_duckdb(written: Mention, pattern: str, report: Report) -> None:
    for theirs, ours in _DRIVER_WORDS.items():
        if re.search(theirs, pattern, re.IGNORECASE) and not re.search(pattern, ours):
            label = "this is a database driver's message, but all SQL runs in DuckDB"
            report.add(codes.DIFFERS_FROM_GO, written, label, f"DuckDB says `{ours}`")


def hook(item: Item, prefix: str) -> Hook | None:
    script = item.script(f"{prefix}_sql")
    return Hook(script, recovery(item, f"{prefix}_on_err_match_")) if script else None


def condition(item: Item, key: str) -> tuple[Check, ...]:
    script = item.script(key)
    message = item.text(f"{key}_msg")
    return (Check(script, "true", "skip", message),) if script else ()


def single_step(item: Item, action: Action, on_error: str = "", file: str = "") -> StepSpec:
    """The one step of any kind but ETL. `on_error` is the prefix of its fallback's keys."""
    return StepSpec(
        "main",
        action,
        item.connection(),
        hook(item, "before"),
        condition(item, "condition"),
        recovery(item, on_error) if on_error else None,
        hook(item, "after"),
        file=file,
    )
