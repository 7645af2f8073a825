"""ATTACH's options mean what they mean to DuckDB, and new files open on every supported DuckDB."""

import duckdb
import pytest

from etlx_plan.operations import Attach
from etlx_plan.walk import find_all
from support import etl


@pytest.mark.parametrize(
    "options",
    [
        "READ_ONLY", "READ_ONLY false", "READ_ONLY 'yes'", "READONLY f", "READ_ONLY (0)",
        "READ_WRITE", "READ_WRITE false", "READ_ONLY 1 = 2",
    ],
)  # fmt: skip
def test_the_access_mode_is_the_one_that_duckdb_reads(project, warehouse, options):
    attach = f"ATTACH '{project.root / 'w.duckdb'}' AS w ({options})"
    mode = "SELECT readonly FROM duckdb_databases() WHERE database_name = 'w'"
    with duckdb.connect() as plain:
        [(expected,)] = plain.execute(attach).execute(mode).fetchall()
    plan = project.compile(etl(connection=attach, a=f"COPY ({mode}) TO 'mode.csv' (HEADER false)"))
    assert [each.read_only for each in find_all(Attach, plan.nodes)] == [expected]
    assert project.run().exit_status == 0
    assert (project.root / "mode.csv").read_text().strip() == str(expected).lower()


def test_a_new_file_has_a_format_that_the_oldest_supported_duckdb_opens(project):
    assert project.run(etl(a="CREATE TABLE a AS SELECT 1")).exit_status == 0
    # The header's storage version follows a checksum and `DUCK`. DuckDB 1.5 reads up to 68.
    header = (project.root / "w.duckdb").read_bytes()[:20]
    assert header[8:12] == b"DUCK"
    assert int.from_bytes(header[12:], "little") <= 68
