#!/usr/bin/env bash
# Install as a user does, outside the checkout, with the newest DuckDB and no extension: once from a
# built wheel and once from git. Then run the tests that need no more than that.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

try_as_new_user() {
    local name=$1 requirement=$2
    uv venv --quiet --python "$(command -v python)" "$name"
    uv pip install --quiet --compile-bytecode --python "$name/bin/python" "$requirement"
    mkdir "$name/project"
    (
        cd "$name/project"
        PATH="$scratch/$name/bin:$PATH"
        python -c "import duckdb; print('$name, DuckDB', duckdb.__version__)"
        etlxc init && etlxc compile > plan.json && etlx-exec plan.json
        grep -q "Corner Bakery,2,165.25" out/revenue.csv
    )
}

uv build --quiet --wheel --out-dir dist "$root"
try_as_new_user wheel dist/*.whl
try_as_new_user git "etlxc @ git+file://$root"

uv pip install --quiet --compile-bytecode --python wheel/bin/python --group "$root/pyproject.toml:test"
cd "$root"
# These hardly depend on DuckDB's version, and `make test` runs them.
left_out=(tests/compiler/{cache,javascript,views,passes/{parse,declare,link}})
env -u ETLX_REQUIRE_SERVICES "$scratch/wheel/bin/pytest" -q -n auto -m "not extension and not extra" \
    "${left_out[@]/#/--ignore=}"
