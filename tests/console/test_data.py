"""Rows, queries, downloads and uploads."""

import io
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest

from console_browser import served
from support import Project, etl, item

pytestmark = pytest.mark.extra
DAY = "2024-05-15"
ENDLESS = "SELECT sum(hash(n, range)) FROM t, range(1_000_000_000_000)"


def upload(site, id, dataset, name, status=303, content=b"n\n1\n", **form):
    sent = {"file": (io.BytesIO(content), name), "dataset": f"file:{dataset}", "date": DAY}
    return site.words(site.post(f"/pipelines/{id}/upload", status, **sent, **form))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def reading(*paths):
    return {f"r{n}": f"CREATE TABLE r{n} AS FROM read_csv('{p}')" for n, p in enumerate(paths)}


def test_a_query_has_the_pipelines_variables_and_cannot_show_them(site, project):
    id = site.add(project, etl(t="CREATE TABLE t AS SELECT 41 AS n", connection="duckdb:@ENV.W.db"))
    site.registry.pipelines.set_variable(id, "W", "made_up")
    table = {"dataset": "duckdb:@ENV.W.db#main.t"}
    assert "`t` is not built yet; run `S.t`" in site.read(f"/pipelines/{id}/rows", 422, **table)
    assert site.run(id).status == "ok"
    shown = site.read(f"/pipelines/{id}/query", sql="SELECT n + 1, '@ENV.W' FROM t")
    assert "42 @ENV.W" in shown
    refused = site.read(f"/pipelines/{id}/query", 422, sql="FROM read_csv('../../token')")
    assert "Permission" in refused
    site.read(f"/pipelines/{id}/rows", 404, dataset="FROM t")


def test_failing_rows_are_shown_only_for_the_run_that_kept_them(site, project):
    bad = item("t", materialize="table", query="SELECT NULL AS n", assertions={"non_null": ["n"]})
    id = site.add(project, etl(bad))
    first, second = site.run(id), site.run(id)
    path = f"/pipelines/{id}/failures"
    assert "n is NULL NULL" in site.read(path, run=second.id, node="S.t")
    assert "no longer kept" in site.read(path, 404, run=first.id, node="S.t")


def test_a_link_from_another_site_runs_no_query(site, project):
    id = site.add(project, etl(t="CREATE TABLE t AS SELECT 1"))
    headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    page = site.words(site.client.get(f"/pipelines/{id}/query?sql=SELECT+6*7", headers=headers))
    assert "SELECT 6*7" in page
    assert "42" not in page


@pytest.mark.parametrize("kind", ["duckdb", pytest.param("sqlite", marks=pytest.mark.extension)])
def test_a_scheduled_run_stops_a_slow_query_even_another_pipelines(site, tmp_path, kind):
    import psutil

    store = tmp_path / "shared.db"
    load = "CREATE OR REPLACE TABLE t AS SELECT range AS n FROM range(9000)"
    text, other = etl(t=load, connection=f"{kind}:{store}"), Project(tmp_path / "other")
    assert other.run(text).exit_status == 0
    looked_at, scheduled = site.add(other, text, "a", in_folder=True), site.add(other, text, "b")
    job = {"target": "all", "cron": "@hourly", "zone": "UTC", "days_back": 1}
    site.post(f"/pipelines/{scheduled}/jobs/new", **job)

    def is_held():
        children = psutil.Process().children()
        return any(file.path == str(store) for each in children for file in each.open_files())

    with ThreadPoolExecutor() as pool:
        slow = pool.submit(site.read, f"/pipelines/{looked_at}/query", 409, sql=ENDLESS)
        while not (slow.done() or is_held()):
            time.sleep(0.02)
        site.clock.advance(hours=1)
        site.console.scheduler.tick()
        site.console.supervisor.tick()
        [run] = site.registry.runs.active()
        assert f"stopped, because run {run.id} needs the data" in slow.result()
    during = site.read(f"/pipelines/{looked_at}/query", 409, sql="FROM t")
    assert f"Run {run.id} is using this data" in during
    assert site.finish(run.id).status == "ok"


def test_only_exported_files_are_downloaded(site, project):
    targets = ("out/a_{YYYYMMDD}.html", "parts", "link.csv", "via/x.csv", ".env", "w.duckdb")
    targets += ("../../registry.db", "../2/x.csv", "..")
    copies = {f"c{n}": f"COPY (SELECT 1) TO '{path}'" for n, path in enumerate(targets)}
    id = site.add(project, etl(**copies, **reading("in.csv")))
    own = Project(site.data / "pipelines" / str(id))
    own.write("out/a_20240515.html", "<script>alert(1)</script>")
    for name in ("out/b.html", "parts/k=1/0.csv", "parts/.env", ".env", "w.duckdb", "in.csv"):
        own.write(name, "n\n")
    own.write("../2/x.csv", "n\n")
    (own.root / "link.csv").symlink_to("../../registry.db")
    (own.root / "parts/link.csv").symlink_to("../in.csv")
    (own.root / "via").symlink_to("../2")

    def download(dataset, name):
        query = {"dataset": f"file:{dataset}", "name": name}
        return site.client.get(f"/pipelines/{id}/download", query_string=query, buffered=True)

    page = download(targets[0], "out/a_20240515.html")
    assert page.data == b"<script>alert(1)</script>"
    assert page.content_type == "application/octet-stream"
    assert page.headers["Content-Disposition"] == "attachment; filename=a_20240515.html"
    assert page.headers["X-Content-Type-Options"] == "nosniff"
    assert download("parts", "parts/k=1/0.csv").status_code == 200
    assert site.client.get(f"/pipelines/{id}/data").text.count("/download?") == 2
    others = ("out/b.html", "parts/.env", "parts/link.csv", "parts/../.env", "in.csv", *targets[2:])
    for dataset in (*targets, "in.csv"):
        assert {download(dataset, name).status_code for name in others} == {404}


def test_an_upload_goes_where_the_plan_reads_and_replaces_only_if_asked(site, project):
    id = site.add(project, etl(**reading("in/{YYYY-MM}/sales.csv", "drop/**/*.csv")))
    folder = site.data / "pipelines" / str(id)
    upload(site, id, "in/{YYYY-MM}/sales.csv", "../Export (1).CSV")
    upload(site, id, "drop/**/*.csv", "März.csv")
    assert "Tick “Replace”" in upload(site, id, "drop/**/*.csv", "März.csv", 409, b"n\n2\n")
    assert (folder / "drop/März.csv").read_text() == "n\n1\n"
    upload(site, id, "drop/**/*.csv", "März.csv", content=b"n\n3\n", replace="yes")
    expected = {folder / "in/2024-05/sales.csv": b"n\n1\n", folder / "drop/März.csv": b"n\n3\n"}
    assert contents(folder) == expected
    site.registry.runs.begin(site.order(id), site.clock())
    assert "is using this data" in upload(site, id, "drop/**/*.csv", "late.csv", 409)
    assert contents(folder) == expected


def test_an_upload_replaces_no_source_store_or_secret(site, tmp_path, monkeypatch):
    project = Project(tmp_path / "project")
    inputs = reading("*", ".env", "pipeline.md", "../x.csv", "via/*.csv", "*/x.csv", "a.parquet")
    export = item("e", load_sql="COPY (SELECT 1) TO 'out.csv'")
    id = site.add(project, etl(export, **inputs, connection="duckdb:w.dat"), in_folder=True)
    for name in (".env", "mail.txt", "../elsewhere/x.csv"):
        project.write(name, "kept")
    (project.root / "via").symlink_to("../elsewhere")
    (project.root / "link.csv").symlink_to(".env")
    before = contents(project.root), contents(tmp_path / "elsewhere")
    for dataset, name, cause in [
        ("*", "pipeline.md", "not a data file"),
        ("*", "dataform.json", "not a data file"),
        ("*", "mail.txt", "project's sources"),
        ("*", "W.dat", "it is a database"),
        ("*", "w.dat.wal", "it is a database"),
        ("*", ".env", "hidden file"),
        ("*", "link.csv", "through a link"),
        ("*", "../x.csv", "does not match"),
        ("*", "..", "hidden file"),
        (".env", "x.csv", "hidden file"),
        ("pipeline.md", "pipeline.md", "not a data file"),
        ("../x.csv", "x.csv", "not in the pipeline's working folder"),
        ("via/*.csv", "x.csv", "through a link"),
        ("*/x.csv", "x.csv", "which folder"),
        ("a.parquet", "a.csv", "reads a .parquet file"),
        ("out.csv", "out.csv", "writes this file itself"),
    ]:
        refusal = upload(site, id, dataset, name, 422, replace="yes")
        assert cause in refusal, name
    assert "is empty" in upload(site, id, "*", "x.csv", 422, b"")
    monkeypatch.setattr("etlx_console.uploads.LARGEST_UPLOAD", 1000)
    assert "An upload has at most" in upload(site, id, "*", "x.csv", 422, b"x" * 20_000)
    assert (contents(project.root), contents(tmp_path / "elsewhere")) == before


def test_only_a_signed_in_upload_may_be_large(site, project):
    from werkzeug.datastructures import FileStorage
    from werkzeug.test import encode_multipart

    id = site.add(project, etl(**reading("in.csv")))

    def announce(port, path, size, token):
        """The status, which must come although no byte of the body is sent."""
        with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as client:
            headers = {"Content-Length": size, "Authorization": f"Bearer {token}"}
            client.request("POST", f"/pipelines/{id}/{path}", headers=headers)
            return client.getresponse().status

    with served(site.app) as port:
        assert announce(port, "upload", 2**20, "wrong") == 413
        assert announce(port, "edit", 40 * 2**20, site.token) == 413
        assert announce(port, "upload", 300 * 2**20, site.token) == 413
        file = FileStorage(io.BytesIO(content := b"1\n" * 20 * 2**20), "in.csv")
        boundary, body = encode_multipart({"file": file, "dataset": "file:in.csv", "date": DAY})
        with closing(HTTPConnection("127.0.0.1", port)) as client:
            client.request("GET", f"/?token={site.token}")
            (signed_in := client.getresponse()).read()
            headers = {
                "Cookie": signed_in.headers["Set-Cookie"].partition(";")[0],
                "Origin": f"http://127.0.0.1:{port}",
                "Content-Type": f'multipart/form-data; boundary="{boundary}"',
            }
            client.request("POST", f"/pipelines/{id}/upload", body, headers)
            assert client.getresponse().status == 303
    assert (site.data / f"pipelines/{id}/in.csv").read_bytes() == content
