#!/usr/bin/env bash
# Runs exported DAGs with `airflow dags test`. Airflow gets a venv of its own, as on a worker.
set -euo pipefail
cd "$(dirname "$0")/../.."

venv=$PWD/build/airflow
uv venv --quiet --allow-existing --python "$(command -v python)" "$venv"
uv pip install --quiet --python "$venv" --constraints tests/airflow/constraints.txt \
    --reinstall-package etlxc apache-airflow ".[offline]"

AIRFLOW_PROGRAM=$venv/bin/airflow ETLX_REQUIRE_SERVICES=1 pytest tests/airflow/check_dags.py "$@"
