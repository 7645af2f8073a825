"""`etlxc run` against the plain script and the peers: first, with no change, and after an edit."""

import re
import statistics
from random import Random

from runs import PLAIN
from timing import Command, header, measure, row

MODELS, ROWS, EDITS = 200, 50_000, 10


def _edit(folder, number, random):
    """Shift the values of one column of a model in the first layer."""
    [path] = (path for path in folder.rglob(f"src_{number:04}.sql*") if "target" not in path.parts)
    text = path.read_text()
    at = random.choice(list(re.finditer(r"r\.i \*", text))).start()
    path.write_text(f"{text[:at]}(r.i + 1){text[at + len('r.i') :]}")


def _three_ways(command, seed, edits, repeats):
    random = Random(seed)
    costs = [[measure(command)], [measure(command) for _ in range(repeats)], []]
    for number in range(edits):
        _edit(command.folder, number, random)
        costs[2].append(measure(command))
    return costs


def _cell(costs):
    wall = statistics.median(cost.seconds for cost in costs)
    return f"{wall:.2f} s ({statistics.median(cost.cpu_seconds for cost in costs):.2f} s)"


def time_stale(workshop, seed, sqlbuild):
    header("Wall time (CPU time)", "First build", "Nothing changed", "One column changed")
    script = [workshop.bin / "python", "-c", PLAIN, "warehouse.duckdb", ""]
    plain = measure(Command(script, workshop.project("sql", MODELS, ROWS)))
    row("Plain script", *[_cell([plain])] * 3)
    for rows, edits in ((ROWS, EDITS), (1000, 1)):
        ours = Command([workshop.bin / "etlxc", "run"], workshop.project("dataform", MODELS, rows))
        ours.cache = ours.folder.with_name(f"{ours.folder.name}-cache")
        row(f"`etlxc run`, {rows:,} rows", *map(_cell, _three_ways(ours, seed, edits, repeats=3)))
    # The peers build everything each time, so one edit says as much as ten.
    peers = {"sqlbuild": sqlbuild and [sqlbuild, "build"], "dbt": [workshop.dbt, "run"]}
    for form, arguments in peers.items():
        if arguments:
            theirs = Command(arguments, workshop.project(form, MODELS, ROWS))
            row(form, *map(_cell, _three_ways(theirs, seed, edits=1, repeats=1)))
