"""The taxi pipeline, on a month of real trips."""

import csv

import pytest

from support import reference

pytestmark = pytest.mark.extension
MARCH = ("plan.json", "--date", "2019-03-15")


def ranking(path):
    with path.open() as file:
        header, *rows = csv.reader(file)
    return header, [row[:3] for row in rows], [float(cell) for row in rows for cell in row[3:]]


def test_the_reference_results(project, sqlite):
    def ask(sql):
        return sqlite(sql, "database/taxi.db")

    source = reference("taxi")
    for name in ("pipeline.md", "data/taxi_zones.csv", "data/tripdata_2019-03.parquet"):
        project.write(name, (source / name).read_bytes())
    nodes = {node.id: node for node in project.compile().nodes}
    assert {"INGEST.TRIPS", "CHECKS.OneRowPerZone"} <= set(nodes["MARTS.BusiestRoutes"].needs)
    (project.root / "pipeline.md").unlink()

    result = project.run(date="2019-03-15")
    assert result.exit_status == 0
    assert ask("SELECT batch, count(*) FROM TRIPS GROUP BY 1") == [("2019-03", 6500)]
    assert ("airport_fee",) not in ask("SELECT name FROM pragma_table_info('TRIPS')")
    assert [result.nodes[f"CHECKS.{rule}"].status for rule in ("KnownPayment", "Moved")] == [
        "ok",
        "warned",
    ]
    assert ask("SELECT item_key, nrows, nrows_fixed FROM run_log WHERE key = 'CHECKS'") == [
        ("KnownPayment", 0, 0),
        ("Moved", 56, 0),
        ("OneRowPerZone", 3, 3),
    ]
    assert result.nodes["INGEST.ZONES"].rows == 263
    assert ask("SELECT count(*) FROM ZONES") == [(260,)]
    *labels, means = ranking(project.root / "out/routes_201903.csv")
    *right_labels, right_means = ranking(source / "expected/routes_201903.csv")
    assert labels == right_labels
    assert means == pytest.approx(right_means, abs=0.021)
    page = (project.root / "out/dictionary.html").read_text()
    for text in ("<td>VendorID</td>", "<td>fare_per_mile</td>", "&lt; 0 &amp; rare", "</h2><br />"):
        assert text in page
    assert ask("SELECT name FROM run_log GROUP BY name HAVING count(*) > 1") == []
    assert len(ask("SELECT * FROM run_log WHERE name NOT LIKE '%:%'")) == len(nodes) - 1

    again = project.command("etlx-exec", *MARCH)
    assert again.returncode == 1
    assert "2019-03 is loaded already." in again.stderr
    assert ask("SELECT count(*) FROM TRIPS") == [(6500,)]
    failure = "SELECT msg FROM run_log WHERE name = 'INGEST->TRIPS' AND NOT success"
    assert ask(failure) == [("2019-03 is loaded already.",)]

    assert project.command("etlx-exec", *MARCH, "--clean", "--only", "TRIPS").returncode == 0
    assert ask("SELECT count(*) FROM TRIPS") == [(0,)]
    assert project.run(date="2019-03-15").exit_status == 0
    assert ask("SELECT count(*) FROM TRIPS") == [(6500,)]
