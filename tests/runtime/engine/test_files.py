"""An export appears whole, or the old one stays."""

import pytest

from etlx_exec.engine import outputs
from runtime.parts import exports, scripts
from support import item

FAILS_LATE = "SELECT range % 2 AS p, if(range = 299999, error('late'), 'x') AS v FROM range(300000)"


def copy(query, path, options=""):
    return exports(item("e", path=path, export_sql=f"COPY ({query}) TO '<fname>' {options}"))


def files(project, folder="out"):
    root = project.root / folder
    return {
        str(path.relative_to(root)): path.read_text() for path in root.rglob("*") if path.is_file()
    }


def test_a_failed_export_keeps_the_old_file_and_leaves_nothing_behind(project):
    project.run(copy("SELECT 1 AS n", "out/deep/a.csv"))
    assert project.run(copy(FAILS_LATE, "out/deep/a.csv")).exit_status == 1
    assert files(project) == {"deep/a.csv": "n\n1\n"}
    assert [path.name for path in (project.root / "out/deep").iterdir()] == ["a.csv"]


def test_an_export_waits_for_the_commit(project):
    sql = "COPY (SELECT 1) TO 'out/a.csv'; SELECT error('late')"
    result = project.run(scripts(item("a", script_sql=sql), connection="duckdb:"))
    assert "late" in result.nodes["S.a"].message
    assert files(project) == {}


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_partitioned_overwrite_replaces_all_files_or_none(project, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(outputs, "_exchange", lambda one, other: False)
    options = "(FORMAT csv, PARTITION_BY p, OVERWRITE)"
    project.run(copy("SELECT 7 AS p, 'old' AS v", "out/t", options))
    assert project.run(copy(FAILS_LATE, "out/t", options)).exit_status == 1
    assert files(project) == {"t/p=7/data_0.csv": "v\nold\n"}
    project.run(copy("SELECT 8 AS p, 'new' AS v", "out/t", options))
    assert files(project) == {"t/p=8/data_0.csv": "v\nnew\n"}


def test_a_partitioned_export_without_overwrite_spares_what_is_there(project):
    project.write("out/t/mine.txt", "keep")
    result = project.run(copy("SELECT 1 AS p, 2 AS v", "out/t", "(FORMAT csv, PARTITION_BY p)"))
    assert "not empty" in result.nodes["OUT.e"].message
    assert files(project) == {"t/mine.txt": "keep"}


def test_a_file_never_replaces_a_folder(project):
    project.write("out/a.csv/mine.txt", "keep")
    assert "in the way" in project.run(copy("SELECT 1", "out/a.csv")).nodes["OUT.e"].message
    assert files(project) == {"a.csv/mine.txt": "keep"}


def test_a_replaced_file_keeps_its_link_and_its_permissions(project):
    real = project.write("real.csv", "old")
    real.chmod(0o600)
    (project.root / "link.csv").symlink_to(real)
    project.run(copy("SELECT 1 AS n", "link.csv"))
    assert (project.root / "link.csv").is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("n\n1\n", 0o600)


def test_a_step_can_read_back_what_it_exports(project):
    sql = "COPY (SELECT 4 AS n) TO 'out/a.csv'; CREATE TABLE t AS FROM 'out/a.csv'"
    project.run(scripts(item("a", script_sql=sql)))
    assert project.query("FROM t") == [(4,)]


def test_an_empty_parquet_export_has_all_its_columns(project):
    project.run(copy("FROM (VALUES (1, 10, 100)) a(id, x, y) WHERE false", "it's.parquet"))
    source = f"read_parquet($${project.root}/it's.parquet$$)"
    assert project.query(f"FROM {source}") == []
    assert [row[0] for row in project.query(f"DESCRIBE FROM {source}")] == ["id", "x", "y"]


@pytest.mark.parametrize("value", ["false", "FALSE", "0", "'false'", "no", "'F'", "(false)"])
def test_overwrite_that_is_off_spares_what_is_there(project, value):
    project.write("out/t/mine.txt", "keep")
    options = f"(FORMAT csv, PARTITION_BY p, OVERWRITE {value})"
    assert project.run(copy("SELECT 1 AS p, 2 AS v", "out/t", options)).exit_status == 1
    assert files(project) == {"t/mine.txt": "keep"}


@pytest.mark.parametrize("option", ["APPEND", "PER_THREAD_OUTPUT"])
def test_another_switch_that_is_off_still_replaces_a_file_whole(project, option):
    project.write("out/t.csv", "old")
    options = f"(FORMAT csv, {option} false, USE_TMP_FILE false)"
    assert project.run(copy(FAILS_LATE, "out/t.csv", options)).exit_status == 1
    assert files(project) == {"t.csv": "old"}
    assert project.run(copy("SELECT 1 AS v", "out/t.csv", options)).exit_status == 0
    assert files(project) == {"t.csv": "v\n1\n"}


def test_a_switch_that_is_no_constant_is_refused(project):
    options = "(FORMAT csv, PARTITION_BY p, OVERWRITE getvariable('wipe'))"
    assert project.codes(copy("SELECT 1 AS p, 2 AS v", "out/t", options)) == ["E203"]
