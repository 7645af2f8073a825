"""`etlxc compile` against the peers: cold, after one edit, and with nothing changed."""

import shutil
from dataclasses import replace
from functools import partial

from timing import Command, header, row, side_by_side
from workshop import remover

FORMS = {"dataform": ".sqlx", "etlx": "QueryDocs", "etlx-inline": "inline", "bigquery": "BigQuery"}


def _ours(workshop, form, models):
    return Command([workshop.bin / "etlxc", "compile"], workshop.project(form, models))


def time_cold_compiles(workshop, sizes):
    """Against the peers that read no SQL."""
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
        commands |= {form: _ours(workshop, form, models) for form in FORMS}
        costs = side_by_side(commands, rounds=1 if models > 1000 else 3 if models > 200 else 5)
        ours, peer = costs["etlx"], min(costs["Dataform"].seconds, costs["dbt"].seconds)
        row(
            f"{models:,}",
            *(f"{cost.seconds:.2f} s" for cost in costs.values()),
            f"{peer / ours.seconds:.1f}",
            f"{ours.mebibytes:.0f} / {costs['Dataform'].mebibytes:.0f} MiB",
        )


def edit(folder):
    """Change one expression of the first source. Each call gives SQL that no cache has seen."""
    path = min(folder.glob("*/layer0/*"), default=folder / "pipeline.md")
    path.write_text(path.read_text().replace("r.i * ", "r.i * 1 * ", 1))


def time_recompiles(workshop, sizes, rounds):
    """Against SQLBuild, which also derives lineage and also has a cache."""
    forms = ("dataform", "etlx")
    ratios = (f"{FORMS[form]} / SQLBuild" for form in forms)
    header("Models", "Wall time (CPU time)", "SQLBuild", *map(FORMS.get, forms), *ratios)
    for models in sizes:
        peer = workshop.project("sqlbuild", models)
        cold = [Command([workshop.sqlbuild, "compile"], peer, remover(peer, "target"))]
        cold += [_ours(workshop, form, models) for form in forms]
        cache = workshop.folder(f"cache-{models}")
        unchanged = [Command(each.arguments, each.folder, cache=cache) for each in cold]
        edited = [replace(each, reset=partial(edit, each.folder)) for each in unchanged]
        for case, commands in {"cold": cold, "one edit": edited, "no change": unchanged}.items():
            if commands is edited:
                side_by_side(dict(enumerate(unchanged)), 1)
            theirs, *ours = side_by_side(dict(enumerate(commands)), rounds).values()
            row(
                f"{models:,}",
                case,
                *(f"{cost.seconds:.2f} s ({cost.cpu_seconds:.2f} s)" for cost in (theirs, *ours)),
                *(f"{cost.seconds / theirs.seconds:.2f}" for cost in ours),
            )
