"""Say how a source differs from its description, and what that would break."""

from collections.abc import Iterator

from etlx_plan.plan import Plan
from etlxc.sources.observing import Observed
from etlxc.sql.names import fold_case, labels
from etlxc.views.lineage.tracing import downstream


def differences(observed: Observed, plan: Plan) -> Iterator[str]:
    """One line for each, and indented lines for what follows from it."""
    source = observed.source
    if not source.columns:
        yield from ["its columns are not described"] if observed.columns else []
        return
    said = {fold_case(name): (name, type_) for name, type_ in source.columns}
    real = {fold_case(name): (name, type_) for name, type_ in observed.columns}
    for key, (name, type_) in said.items():
        if key not in real:
            yield f"`{name}` is gone"
            yield from _users(plan, source.dataset, name, "breaks")
        elif real[key][0] != name:
            yield f"`{name}` is now spelt `{real[key][0]}`"
        elif not type_:
            yield f"`{name}` has no type; it is {real[key][1]}"
        elif real[key][1] != type_:
            yield f"`{name}` is now {real[key][1]}, not {type_}"
            yield from _users(plan, source.dataset, name, "may break")
    yield from (f"`{name}` ({type_}) is new" for k, (name, type_) in real.items() if k not in said)
    if [key for key in said if key in real] != [key for key in real if key in said]:
        yield "the columns are in another order"


def _users(plan: Plan, dataset: str, column: str, verb: str) -> Iterator[str]:
    names = labels(plan.datasets)
    reached = [each for each in downstream(plan, [(dataset, column)]) if each.id != dataset]
    if columns := [f"{names[each.id]}.{c.name}" for each in reached for c in each.columns]:
        yield f"  {verb} {', '.join(columns)}"
    if tables := [names[each.id] for each in reached if each.influences or not each.columns]:
        yield f"  {verb} the rows of {', '.join(tables)}"
