"""Whole pipelines whose true lineage is known."""

import json
import subprocess
import sys

import pytest

from compiler.passes.lineage.traced import Traced
from support import reference


@pytest.mark.parametrize("form", ["etlx", "etlx-inline"])
@pytest.mark.parametrize("seed", [2, 3, 5])
def test_generated_projects(project, form, seed):
    arguments = ["--models", "60", "--seed", str(seed), "--format", form, "--out", project.root]
    subprocess.run([sys.executable, reference("bench/make_project.py"), *arguments], check=True)
    traced = Traced(project.compilation())
    columns = [(dataset, column) for dataset in traced.datasets for column in dataset.columns]
    edges = {f"{d.name}.{column.name}": traced.spelt(column.inputs) for d, column in columns}
    assert edges == json.loads((project.root / "expected.json").read_text())["columns"]
    assert {column.status for _, column in columns} == {"resolved"}
    assert not traced.diagnostics


def test_taxi_fares_lead_back_to_the_parquet_file(project):
    traced = Traced(project.compilation(reference("taxi/pipeline.md").read_text()))
    assert not traced.diagnostics
    column, path = traced.column("out/routes_{YYYYMM}.csv", "fare_per_mile"), []
    columns = [column]
    while edges := [edge for column in columns for edge in column.inputs]:
        path.append(traced.spelt(edges, kinds=True))
        columns = [traced.column(traced.names[edge.dataset], edge.column) for edge in edges]
    parquet = "data/tripdata_{YYYY-MM}.parquet"
    assert path == [
        ["BusiestRoutes.fare_per_mile:identity"],
        ["TRIPS.total_amount:aggregation", "TRIPS.trip_distance:aggregation"],
        [f"{parquet}.total_amount:identity", f"{parquet}.trip_distance:identity"],
    ]
    statuses = {column.status for dataset in traced.datasets for column in dataset.columns}
    assert statuses == {"resolved"}
    assert traced.spelt(traced.column("ZONES", "zone").inputs) == ["data/taxi_zones.csv.zone"]
