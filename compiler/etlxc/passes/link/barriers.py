"""Edges from a job's place alone. They follow the order so far, so they close no cycle."""

from etlx_plan.graph import invert, reachable
from etlxc.ir.effects import ANY_STORE
from etlxc.passes.link.dag import Dag
from etlxc.passes.link.usage import Usage


def order_around_barriers(dag: Dag, usage: Usage) -> None:
    """What cannot be analysed keeps its place against all that may touch the same store."""
    uses: dict[str, list[tuple[int, bool]]] = {
        store: [] for job in dag.jobs for store in job.barriers
    }
    for position in dag.order() if uses else ():
        for store, writes in _touched(dag, usage, position).items():
            if store in uses:
                uses[store].append((position, writes))
    for store in sorted(uses):
        _keep_places(dag, store, uses[store])


def _touched(dag: Dag, usage: Usage, position: int) -> dict[str, bool]:
    """The stores that a job touches, and whether it may write each."""
    job = dag.jobs[position]
    stores = {read.relation.store: False for read in usage.reads[position].values()} | job.barriers
    stores |= {writes[0].relation.store: True for writes in job.writes.values()}
    for effects in job.statements():
        stores |= dict.fromkeys(effects.written_stores(), True)
    return stores | ({ANY_STORE: any(stores.values())} if stores else {})


def _keep_places(dag: Dag, store: str, uses: list[tuple[int, bool]]) -> None:
    """Order unanalysed SQL against all users of the store if it may write, else its writers."""
    last: list[int] = []
    users: list[int] = []
    writers: list[int] = []
    blind_readers: list[int] = []
    for position, writes in uses:
        parts_all = dag.jobs[position].barriers.get(store, False)
        reads_blindly = store in dag.jobs[position].barriers
        conflicts = (blind_readers if writes else []) + (writers if reads_blindly else [])
        for needed in last + (users if parts_all else conflicts):
            _follow(dag, position, needed)
        if parts_all:
            last, users, writers, blind_readers = [position], [], [], []
            continue
        if writes and reads_blindly:
            # It follows all of these, so it can stand for them from here on.
            writers, blind_readers = [], []
        users.append(position)
        writers += [position] if writes else []
        blind_readers += [position] if reads_blindly else []


def _follow(dag: Dag, position: int, needed: int) -> None:
    reasons = dag.needs[position].get(needed)
    # Mail that may read what the other writes must do more than wait for it.
    if reasons is None or (reasons == [("waits", "")] and not dag.jobs[position].job.when):
        dag.needs[position][needed] = [("unanalysed", "")]


def order_waiters(dag: Dag) -> None:
    """LOGS and mail wait for all above them, and for the other files' work."""
    waiters = [position for position, job in enumerate(dag.jobs) if job.job.waits]
    dependants = invert(dag.needs) if waiters else {}
    for waiter in waiters:
        later = reachable(dependants, [waiter])
        file = dag.file_of(waiter)
        for other, job in enumerate(dag.jobs):
            is_ahead = other < waiter or (dag.file_of(other) != file and not job.job.waits)
            if is_ahead and other not in later and other not in dag.needs[waiter]:
                dag.add(waiter, other, "waits")
                dependants[other].append(waiter)
