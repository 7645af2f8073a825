"""A query for the rows that failed a node's checks, as its last run kept them."""

import json
from pathlib import Path

import msgspec

from etlx_exec.executor import FailingRows
from etlx_exec.state import failures
from etlx_plan.filling import quote_identifier, quote_string
from etlx_plan.statement import Sql
from etlx_plan.wording import counted
from etlxc.query.request import Query, QueryError


def failures_query(folder: Path, node: str) -> tuple[Query, list[str]]:
    """The query, and notes on which rows these are. `node` is a node's id, or its item's title."""
    try:
        kept = failures.load_all(folder)
    except (OSError, msgspec.DecodeError) as error:
        raise QueryError(f"cannot read the failing rows in {folder}: {error}") from error
    found = _named(kept, node)
    checks = [check for each in found for check in each.checks]
    label = "assertion"
    while any(label == name.lower() for check in checks for name in check.columns):
        label = f"_{label}"
    sql = "\nUNION ALL BY NAME ".join(_select(check, label) for check in checks)
    notes = [f"these rows failed `{each.node}` in the run {each.run_id}" for each in found]
    notes += (
        f"{len(check.rows):,} of {counted(check.count, 'row')} were kept for: {check.check}"
        for check in checks
        if len(check.rows) < check.count
    )
    return Query(setup=(), sql=Sql(("", sql))), notes


def _named(kept: list[failures.Failures], name: str) -> list[failures.Failures]:
    """A model's rows come with those of its late `relationships`."""

    def ids(each: failures.Failures) -> set[str]:
        return {each.node.lower(), each.node.lower().removesuffix(".relationships")}

    wanted = name.lower()
    found = [each for each in kept if wanted in ids(each)]
    found = found or [each for each in kept if any(n.endswith(f".{wanted}") for n in ids(each))]
    if found and set.intersection(*map(ids, found)):
        return found
    listed = ", ".join(sorted(f"`{each.node}`" for each in found or kept))
    if found:
        raise QueryError(f"`{name}` may mean {listed}")
    others = f"; there are some for {listed}" if kept else ""
    raise QueryError(f"no failing rows are kept for `{name}`{others}")


def _select(check: FailingRows, label: str) -> str:
    values = (
        f"cells[{n}]::{type} AS {quote_identifier(name)}"
        for n, (name, type) in enumerate(zip(check.columns, check.types, strict=True), 1)
    )
    rows = f"""from_json({quote_string(json.dumps(check.rows))}, '[["VARCHAR"]]')"""
    return (
        f"SELECT {quote_string(check.check)} AS {label}, {', '.join(values)}"
        f" FROM (SELECT unnest({rows}) AS cells)"
    )
