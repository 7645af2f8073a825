"""Time each command on one `.sqlx` project: with no cache, after one edit, and called again."""

import shutil
import subprocess
from dataclasses import replace
from functools import partial

from compiles import edit
from timing import Command, header, measure, row
from workshop import remover

# A source, a model at the end of the DAG, and a test of that model.
EXTRAS = """# Outside
```yaml
runs_as: SOURCES
```
## rates
```yaml
file: rates.csv
columns: {{id: BIGINT}}
```
# Report
```yaml
runs_as: ETL
```
## total
```yaml
materialize: table
query: SELECT count(*) AS n FROM ${{ref("{last}")}} JOIN ${{ref("rates")}} USING (id)
```
# Tests
```yaml
runs_as: TESTS
```
## one row
```yaml
model: total
given: {{{last}: [{{id: 1}}], rates: [{{id: 1}}]}}
expect: [{{n: 1}}]
```
"""
CALLS = {
    "compile": "compile",
    "check": "check",
    "test": "test",
    "diff": "diff HEAD",
    "show": "show total",
    "graph": "graph",
    "lineage": "lineage --column total.n",
    "docs": "docs -o docs.html",
    "export": "export airflow -o dag.py",
    "sources": "sources --check",
    # These need the tables that the first one builds.
    "run": "run",
    "query": "query total",
    "run --env": "run --env dev",
    "env": "env list",
}


def _copy(workshop, models, name):
    folder = workshop.folder(f"{name}-{models}")
    return shutil.copytree(workshop.project("dataform", models, 10), folder, dirs_exist_ok=True)


def _project_for_airflow(workshop, models):
    """Its tables cannot be in a local file. Nothing connects to the server."""
    folder = _copy(workshop, models, "export")
    with (folder / "workflow_settings.yaml").open("a") as settings:
        settings.write('connection: "postgres:dbname=bench host=localhost"\n')
    return folder


def _project(workshop, models):
    folder = _copy(workshop, models, "commands")
    last = max(folder.glob("definitions/*/*.sqlx")).stem
    (folder / "definitions/extras.md").write_text(EXTRAS.format(last=last))
    (folder / "rates.csv").write_text("id\n1\n2\n")
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    for call in ("init -q", "add .", "commit -qm models"):
        subprocess.run([*git, *call.split()], cwd=folder, check=True)
    return folder


def _costs(workshop, folder, name):
    cache = folder.with_name(f"{folder.name}-cache")
    command = Command([workshop.bin / "etlxc", *CALLS[name].split()], folder, cache=cache)
    cold = replace(command, reset=remover(cache.parent, cache.name))
    edited = replace(command, reset=partial(edit, folder))
    return [measure(each) for each in (cold, edited, command)]


def time_commands(workshop, sizes, names):
    """The edit is to a source, so all that follows from it is out of date."""
    for models in sizes:
        folder, exported = _project(workshop, models), _project_for_airflow(workshop, models)
        header(f"{models:,} models: wall (CPU)", "No cache", "One edit", "No change", "Peak memory")
        for name in names:
            costs = _costs(workshop, exported if name == "export" else folder, name)
            times = (f"{cost.seconds:.2f} s ({cost.cpu_seconds:.2f} s)" for cost in costs)
            row(f"`{CALLS[name]}`", *times, f"{max(cost.mebibytes for cost in costs):.0f} MiB")
