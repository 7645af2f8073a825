import gzip
import io
import zipfile

import pytest

from runtime.delivery.parts import (
    act,
    action,
    actions,
    exports,
    failed,
    files_in,
    outcome,
    succeeded,
)
from support import etl, item


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return data.getvalue()


def test_paths_are_under_the_sections_and_take_dates(project):
    project.write("files/20240515.csv", "a").chmod(0o600)
    copying = action("copy_file", source="YYYYMMDD.csv", target="{YYYY}/b.csv")
    succeeded(outcome(project, actions(copying, path="files"), date="2024-05-15"))
    assert files_in(project.root / "files/2024") == {"b.csv": b"a"}
    assert (project.root / "files/2024/b.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("source", "target", "names"),
    [("in/*.csv", "out", ["a.csv", "b[1].csv"]), ("in/b[1].csv", "out/", ["b[1].csv"])],
)
def test_files_join_a_folder(project, source, target, names):
    for name in ("in/a.csv", "in/b[1].csv", "in/c.txt", "in/d.csv/x", "out/kept"):
        project.write(name, "x")
    succeeded(act(project, "copy_file", source=source, target=target))
    assert sorted(files_in(project.root / "out")) == [*names, "kept"]


@pytest.mark.parametrize(
    ("source", "target", "cause"),
    [
        ("none.csv", "out/a.csv", "none.csv: No such file"),
        ("*.none", "out", "there is no file *.none"),
        ("*/a.csv", "out", "would get the same name"),
        ("in/a.csv", "out", "a folder of that name is in the way"),
    ],
)
def test_a_failed_copy_changes_nothing(project, source, target, cause):
    project.write("in/a.csv", "new"), project.write("out/a.csv", "old")
    assert cause in failed(act(project, "copy_file", source=source, target=target))
    assert files_in(project.root / "out") == {"a.csv": b"old"}


def test_a_copy_of_the_warehouse_holds_what_was_just_loaded(project):
    copying = action("copy_file", source="w.duckdb", target="copy.duckdb")
    text = etl(a="CREATE TABLE a AS SELECT 1") + actions(copying, connection="mssql:unused")
    succeeded(outcome(project, text))
    assert project.query("FROM a", "copy.duckdb") == [(1,)]
    assert project.compile().nodes[1].needs == ("S.a",)


def test_hooks_and_conditions(project):
    keys = {
        "before_sql": "COPY (SELECT 1 AS n) TO 'a.csv'",
        "after_sql": "CREATE TABLE t AS FROM 'b.csv'",
        "connection": "duckdb:w.duckdb",
    }
    succeeded(act(project, "copy_file", keys, source="a.csv", target="b.csv"))
    assert project.query("FROM t") == [(1,)]
    keys = {"condition": "SELECT false", "condition_msg": "not today"}
    node = act(project, "copy_file", keys, source="a.csv", target="c.csv")
    assert (node.status, node.message) == ("skipped", "not today")
    assert not (project.root / "c.csv").exists()


def test_files_order_the_run_and_carry_their_columns(project):
    text = exports(item("e", export_sql="COPY (SELECT 1 AS n) TO '<fname>'", path="out/a.csv"))
    text += actions(
        action("compress", title="zip", files=["out"], output="all.zip"),
        action("compress", title="gz", input="out/a.csv", output="a.csv.gz"),
        action("decompress", title="unzip", input="all.zip", output="back"),
        action("copy_file", title="copy", source="back/out/*.csv", target="last"),
    )
    plan = project.compile(text + etl(t="CREATE TABLE t AS FROM 'last/a.csv'"))
    needs = [node.needs for node in plan.nodes[1:]]
    assert needs == [("OUT.e",), ("OUT.e",), ("DO.zip",), ("DO.unzip",), ("DO.copy",)]
    [[column]] = [dataset.columns for dataset in plan.datasets if dataset.name == "a.csv.gz"]
    assert [(each.dataset, each.column) for each in column.inputs] == [("file:out/a.csv", "n")]
    succeeded(outcome(project, None))
    assert project.query("FROM t") == [(1,)]


def test_zip_and_back(project):
    for name in ("a.csv", "d/é.txt", "d/e/f.txt", "d/.env", "back/kept"):
        project.write(name, name)
    for _ in range(2):  # the second time, the archive is in the folder that it packs
        succeeded(act(project, "compress", compression="zip", files=["*.csv", "d"], output="d/z"))
    succeeded(act(project, "decompress", compression="zip", input="d/z", output="back"))
    expected = {name: name.encode() for name in ("a.csv", "d/é.txt", "d/e/f.txt")}
    assert files_in(project.root / "back") == expected | {"kept": b"back/kept"}


@pytest.mark.parametrize(("output", "name"), [("back/b", "b"), ("back/", "a.csv")])
def test_gz_and_back(project, output, name):
    project.write("a.csv", "1,2")
    succeeded(act(project, "compress", compression="gz", files=["a.csv"], output="a.csv.gz"))
    assert gzip.decompress((project.root / "a.csv.gz").read_bytes()) == b"1,2"
    succeeded(act(project, "decompress", compression="gz", input="a.csv.gz", output=output))
    assert files_in(project.root / "back") == {name: b"1,2"}


@pytest.mark.parametrize(
    ("files", "output", "cause"),
    [
        (["a/x", "none"], "o.zip", "there is no file none"),
        (["a/x", "b/x"], "o.zip", "the same name"),
        (["a/*"], "o.gz", "holds one file"),
    ],
)
def test_a_failed_compress_keeps_the_old_archive(project, files, output, cause):
    for name in ("a/x", "a/y", "b/x", output):
        project.write(name, "old")
    assert cause in failed(act(project, "compress", files=files, output=output))
    assert (project.root / output).read_text() == "old"


@pytest.mark.parametrize("name", ["../x", "a/../../x", "..\\x", "{root}/x", "link/x"])
def test_an_archive_cannot_unpack_outside_its_folder(project, name):
    project.write("out/first", "old")
    (project.root / "out/link").symlink_to(project.root)
    project.write("a.zip", zipped({"first": "new", name.format(root=project.root): "x"}))
    assert "outside the target" in failed(act(project, "decompress", input="a.zip", output="out"))
    assert not (project.root / "x").exists()
    assert sorted(path.name for path in (project.root / "out").iterdir()) == ["first", "link"]
    assert (project.root / "out/first").read_text() == "old"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.zip", b"text"),
        ("a.zip", zipped({"a": "new", "b": "good"}).replace(b"good", b"evil")),
        ("a.gz", gzip.compress(b"new" * 100)[:-9]),
        ("a.gz", b""),
    ],
    ids=["no zip", "wrong checksum", "cut short", "empty"],
)
def test_a_damaged_archive_changes_nothing(project, name, content):
    project.write(name, content), project.write("out/a", "old")
    assert f"cannot read {name}" in failed(act(project, "decompress", input=name, output="out/"))
    assert files_in(project.root / "out") == {"a": b"old"}


@pytest.mark.parametrize(
    ("field", "value", "cause"), [("flag_bits", 1, "encrypted"), ("file_size", 2**60, "has free")]
)
def test_a_zip_that_cannot_be_unpacked_is_refused_at_once(project, field, value, cause):
    with zipfile.ZipFile(project.root / "a.zip", "w") as archive:
        archive.writestr("a", "x")
        setattr(archive.getinfo("a"), field, value)
    assert cause in failed(act(project, "decompress", input="a.zip", output="out"))


@pytest.mark.parametrize(
    ("type", "params", "code"),
    [
        ("imap", {"host": "h"}, "E103"),
        ("copy_fil", {}, "E101"),
        ("copy_file", {"source": "a"}, "E102"),
        ("copy_file", {"source": "s3://b/a", "target": "a"}, "E101"),
        ("copy_file", {"source": "a/", "target": "b"}, "E101"),
        ("compress", {"files": ["a", "b"], "output": "c.gz"}, "E101"),
        ("compress", {"files": ["a"], "output": "c"}, "E102"),
        ("decompress", {"compression": "rar", "input": "a", "output": "c"}, "E101"),
        ("http_download", {"url": "file:///a", "target": "a"}, "E101"),
        ("ftp_upload", {"host": "h", "port": "ftp", "source": "a", "target": "a"}, "E101"),
        ("ftp_upload", {"host": "ann:pw@h", "source": "a", "target": "a"}, "E101"),
        ("ftp_upload", {"host": "h", "pasword": "@ENV.P", "source": "a", "target": "a"}, "E120"),
        ("db_2_db", {"source": {"conn": "mssql:x", "sql": "SELECT 1"}}, "E104"),
    ],
)
def test_faults_in_an_action(project, type, params, code):
    assert project.codes(actions(action(type, **params))) == [code]


@pytest.mark.parametrize("folder", ["*", "[ab]", "?"])
def test_a_variable_in_a_path_is_no_wildcard(project, folder):
    project.write("in/a/other.csv", "x")
    copying = action("copy_file", source="in/@ENV.CLIENT/*.csv", target="out/")
    packing = action("compress", files=["in/@ENV.CLIENT/*.csv"], output="out.zip")
    for each in (copying, packing):
        assert "there is no file" in failed(
            outcome(project, actions(each), environment={"CLIENT": folder})
        )
    project.write(f"in/{folder}/own.csv", "x")
    for each in (copying, packing):
        succeeded(outcome(project, actions(each), environment={"CLIENT": folder}))
    with zipfile.ZipFile(project.root / "out.zip") as archive:
        assert list(files_in(project.root / "out")) == archive.namelist() == ["own.csv"]


def test_a_variable_that_is_the_whole_path_may_be_a_glob(project):
    project.write("in/a.csv", "x")
    copying = action("copy_file", source="@ENV.PATTERN", target="out/")
    succeeded(outcome(project, actions(copying), environment={"PATTERN": "in/*.csv"}))
    assert list(files_in(project.root / "out")) == ["a.csv"]
