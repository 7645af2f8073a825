"""`make bench`: compiles against Dataform and dbt, runs against plain DuckDB, and growth.

make bench BENCH="[compile] [run] [stale] [env] [start] [shapes] [--models 10 200] [--seed N]"
"""

import argparse
import os
import platform
import shutil
from pathlib import Path

from environments import time_comparison, time_environment
from runs import time_runs, time_start
from shapes import time_shapes
from stale import time_stale
from timing import Command, header, row, side_by_side
from workshop import ROOT, Workshop, remover

FORMS = {"etlx": "QueryDocs", "etlx-inline": "inline", "dataform": ".sqlx", "bigquery": "BigQuery"}


def time_compiles(workshop, sizes):
    header("Models", "Dataform", "dbt", *FORMS.values(), "Times as fast", "Memory / Dataform's")
    for models in sizes:
        dataform, dbt = workshop.project("bigquery", models), workshop.project("dbt", models)
        shutil.copytree(workshop.node_modules, dataform / "node_modules", symlinks=True)
        cli = dataform / "node_modules/.bin/dataform"
        commands = {
            "Dataform": Command(
                [cli, "compile", "--json", "--timeout", "10m"], dataform, has_workers=True
            ),
            "dbt": Command([workshop.dbt, "compile"], dbt, remover(dbt, "target")),
        }
        for form in FORMS:
            commands[form] = Command(
                [workshop.bin / "etlxc", "compile"], workshop.project(form, models)
            )
        costs = side_by_side(commands, rounds=1 if models > 1000 else 3 if models > 200 else 5)
        ours, peer = costs["etlx"], min(costs["Dataform"].seconds, costs["dbt"].seconds)
        row(
            f"{models:,}",
            *(f"{cost.seconds:.2f} s" for cost in costs.values()),
            f"{peer / ours.seconds:.1f}",
            f"{ours.mebibytes:.0f} / {costs['Dataform'].mebibytes:.0f} MiB",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["compile", "run", "stale", "start", "shapes"])
    parser.add_argument("--models", type=int, nargs="+", default=[10, 200, 1000, 5000])
    parser.add_argument("--seed", type=int, default=int.from_bytes(os.urandom(2)))
    default = ROOT.parent / "shared/bench/make_project.py"
    parser.add_argument("--generator", type=Path, default=default, help="the project generator")
    parser.add_argument("--sqlbuild", type=Path, help="an installed `sqb`, to time it as well")
    parser.add_argument("--sqlmesh", type=Path, help="an installed `sqlmesh`, to time it as well")
    options = parser.parse_args()
    if {"compile", "run", "stale", "env"} & {*options.parts} and not options.generator.exists():
        parser.error("these parts need the project generator: name it with --generator")
    machine = f"{os.cpu_count()} {platform.machine()} cores, load {os.getloadavg()[0]:.1f}"
    print(f"Seed {options.seed}, {machine}")
    workshop = Workshop(options.generator.resolve(), options.seed)
    parts = {
        "compile": lambda: time_compiles(workshop, options.models),
        "run": lambda: time_runs(workshop),
        "stale": lambda: time_stale(workshop, options.seed, options.sqlbuild),
        "env": lambda: (
            time_environment(workshop, options.sqlmesh),
            time_comparison(workshop, options.sqlmesh),
        ),
        "start": lambda: time_start(workshop),
        "shapes": lambda: time_shapes(workshop),
    }
    for part in options.parts:
        parts[part]()


if __name__ == "__main__":
    main()
