"""`make bench`: compiles against the peers, runs against plain DuckDB, and growth.

make bench BENCH="PART ... [--models 10 200]"

The parts are compile, peers, commands, editor, run, stale, env, start and shapes.
"""

import argparse
import os
import platform
from pathlib import Path

from commands import CALLS, time_commands
from compiles import time_cold_compiles, time_recompiles
from editing import time_editing
from environments import time_comparison, time_environment
from runs import time_runs, time_start
from shapes import time_shapes
from stale import time_stale
from workshop import Workshop

PARTS = ["compile", "peers", "commands", "editor", "run", "stale", "start", "shapes"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--models", type=int, nargs="+")
    parser.add_argument("--commands", nargs="+", choices=CALLS, default=CALLS, help="in `commands`")
    parser.add_argument("--seed", type=int, default=int.from_bytes(os.urandom(2)))
    parser.add_argument("--rounds", type=int, default=3, help="of each case in `compile`")
    parser.add_argument("--edits", type=int, default=1000, help="in `editor`")
    default = Path(__file__).with_name("generate.py")
    parser.add_argument("--generator", type=Path, default=default, help="another project generator")
    parser.add_argument("--sqlbuild", type=Path, help="an installed `sqb`; `stale` needs it named")
    parser.add_argument("--sqlmesh", type=Path, help="an installed `sqlmesh`, to time it as well")
    options = parser.parse_args()
    machine = f"{os.cpu_count()} {platform.machine()} cores, load {os.getloadavg()[0]:.1f}"
    print(f"Seed {options.seed}, {machine}")
    workshop = Workshop(options.generator.resolve(), options.seed, options.sqlbuild)
    sizes = options.models or [10, 200, 1000, 5000]
    parts = {
        "compile": lambda: time_recompiles(workshop, sizes, options.rounds),
        "peers": lambda: time_cold_compiles(workshop, sizes),
        "commands": lambda: time_commands(workshop, options.models or [10, 5000], options.commands),
        "editor": lambda: time_editing(workshop, (options.models or [1000])[0], options.edits),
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
