"""The share of written columns whose lineage is resolved, on generated queries or on pipelines.

python tests/bench/lineage_share.py [--seeds N] [PIPELINE ...]
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from compiler.passes.lineage.judge import Judge, definition
from compiler.passes.lineage.query_generator import FRESH_ALIASES, TABLES
from compiler.passes.lineage.traced import Traced, steps
from etlxc import compile_pipeline
from support import Project

FIRST_SEED = 100_000


def share(part, whole):
    return f"{part:,} of {whole:,} ({part / whole:.1%})"


def generated_queries(seeds):
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        for sql, names, causes in Judge().verdicts(seeds, FRESH_ALIASES):
            known = Traced(project.compilation(steps(*map(definition, TABLES), sql)))
            unknown = Traced(project.compilation(steps(sql)))
            counts.update(statements=1, columns=len(names))
            counts["unknown"] += sum(c.status == "resolved" for c in unknown["out"].columns)
            for column, cause in zip(known["out"].columns, causes, strict=True):
                inputs = {name.lower() for name in known.spelt(column.inputs)}
                inputs -= {name for name in inputs if name.startswith("out.")}
                listed = inputs | {name.lower() for name in known.spelt(known["out"].influences)}
                counts["known"] += column.status == "resolved"
                counts.update(
                    inputs=len(inputs), seen=len(inputs & cause), missed=len(cause - listed)
                )
    print(f"{counts['statements']:,} statements")
    print("resolved, with the tables' columns known:", share(counts["known"], counts["columns"]))
    print("resolved, with nothing known:", share(counts["unknown"], counts["columns"]))
    print("inputs whose change DuckDB showed:", share(counts["seen"], counts["inputs"]))
    print("changes that no input or influence explains:", counts["missed"])


def pipeline(path):
    plan = compile_pipeline(path).plan
    written = {dataset for node in plan.nodes for dataset in node.writes}
    columns = [c for dataset in plan.datasets if dataset.id in written for c in dataset.columns]
    print(f"{path}:", share(sum(c.status == "resolved" for c in columns), len(columns)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, default=2000)
    parser.add_argument("pipelines", nargs="*", type=Path)
    arguments = parser.parse_args()
    for path in arguments.pipelines:
        pipeline(path)
    if not arguments.pipelines:
        generated_queries(range(FIRST_SEED, FIRST_SEED + arguments.seeds))
