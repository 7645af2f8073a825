"""Settle the unqualified names that DuckDB looks for in several schemas.

In `CREATE VIEW s.v AS FROM t`, the name means `s.t` if there is one. After `USE db.s`, it means
`main.t` if there is no `s.t`. So this waits until all of the pipeline's tables are known.
"""

from collections.abc import Iterable, Set

from etlxc.ir.effects import MAKES, Effects, Namesake
from etlxc.sql.references import NodePlace


def settle_namesakes(statements: Iterable[Effects], known: Set[str]) -> None:
    """`known` are the ids of the tables that the pipeline makes or describes."""
    for effects in statements:
        # A statement cannot read the table that it is making for the first time.
        making = {write.relation.id for write in effects.writes if write.change in MAKES}
        for each in (each for each in effects.namesakes if each.relation.id in known):
            if each.comes_first:
                _mean_instead(each, effects)
            elif each.assumed.relation.id not in known or each.assumed.relation.id in making:
                _mean_either(each, effects)


def _mean_instead(namesake: Namesake, effects: Effects) -> None:
    assumed, read = namesake.assumed, namesake.assumed._replace(relation=namesake.relation)
    for reads in (effects.reads, effects.indirect_reads):
        reads[:] = [read if each == assumed else each for each in reads]
    if namesake.node in effects.relations:
        effects.relations[namesake.node] = (namesake.relation,)


def _mean_either(namesake: Namesake, effects: Effects) -> None:
    """The schema in use may have such a table too, made outside the pipeline."""
    other = namesake.relation
    places = (write.place for write in effects.writes)
    if any(isinstance(place, NodePlace) and id(place.node) == namesake.node for place in places):
        effects.unanalysed = effects.unanalysed or "a name that may be in either of two schemas"
        effects.barriers[other.store] = True
    else:
        effects.indirect_reads.append(namesake.assumed._replace(relation=other))
        effects.relations.pop(namesake.node, None)
