"""Edges from a job's place alone. They follow the order so far, so they close no cycle."""

from etlx_plan.graph import invert, reachable
from etlxc.analyse.effects import ANY_STORE
from etlxc.link.dag import Dag
from etlxc.link.usage import Usage


def order_around_fences(dag: Dag, usage: Usage) -> None:
    """What cannot be analysed keeps its place against all that may touch the same store."""
    fenced = sorted({store for job in dag.jobs for store in job.fences})
    if not fenced:
        return
    order = dag.order()
    touched = [_touched(dag, usage, position) for position in range(len(order))]
    for store in fenced:
        uses = [(position, touched[position].get(store)) for position in order]
        _keep_places(dag, store, [(position, w) for position, w in uses if w is not None])


def _touched(dag: Dag, usage: Usage, position: int) -> dict[str, bool]:
    """The stores that a job touches, and whether it may write each."""
    job = dag.jobs[position]
    stores = {read.relation.store: False for read in usage.reads[position].values()} | job.fences
    stores |= {writes[0].relation.store: True for writes in job.writes.values()}
    for effects in job.statements():
        stores |= dict.fromkeys(effects.written_stores(), True)
    return stores | ({ANY_STORE: any(stores.values())} if stores else {})


def _keep_places(dag: Dag, store: str, uses: list[tuple[int, bool]]) -> None:
    last: list[int] = []
    # Since the last fence that may write.
    users: list[int] = []
    writers: list[int] = []
    blind_readers: list[int] = []
    for position, writes in uses:
        fence = dag.jobs[position].fences.get(store)
        earlier = (
            users
            if fence
            else (blind_readers if writes else []) + (writers if fence is False else [])
        )
        for needed in last + earlier:
            reasons = dag.needs[position].get(needed)
            if reasons is None or (reasons == [("waits", "")] and not dag.jobs[position].job.when):
                dag.needs[position][needed] = [("unanalysed", "")]
        if fence:
            last, users, writers, blind_readers = [position], [], [], []
            continue
        users.append(position)
        if writes:
            writers.append(position)
        if fence is False:
            blind_readers.append(position)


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
