import os
import re
import socket
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from support import BIN, etl, item

GATED = "CREATE TABLE g AS FROM read_csv('gate', columns={x: 'INT'}, auto_detect=false)"


class Served:
    def __init__(self, data, *arguments):
        command = [BIN / "etlx-console", "--port", "0", "--data", data, *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = subprocess.Popen(command, text=True, **pipes)
        self.address, _, self.token = self.process.stdout.readline().strip().partition("/?token=")

    def ask(self, path, **form):
        headers = {"Authorization": f"Bearer {self.token}"}
        request = Request(self.address + path, urlencode(form).encode() or None, headers)
        with build_opener(ProxyHandler({})).open(request) as response:
            return response.read().decode()

    def wait_for(self, path, text):
        while text not in self.ask(path):
            time.sleep(0.1)


@pytest.fixture
def serve(tmp_path):
    pytest.importorskip("flask")
    started = []

    def serve(*arguments):
        started.append(Served(tmp_path / "data", *arguments))
        return started[-1]

    yield serve
    for each in started:
        each.process.kill()
        each.process.communicate()


def test_without_the_extra_it_says_how_to_install_it():
    code = "import sys; sys.modules['flask'] = None; from etlx_console.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    message = "Error: the console is an extra: pip install 'etlxc[console]'\n"
    assert (done.returncode, done.stderr) == (2, message)


@pytest.mark.extra
def test_a_killed_console_loses_nothing(serve, project, tmp_path):
    first = serve()
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+", first.address)
    assert stat.S_IMODE((tmp_path / "data/token").stat().st_mode) == 0o600
    rival = serve().process
    assert f"another console (process {first.process.pid})" in rival.communicate()[1]
    assert rival.returncode == 2

    os.mkfifo(project.root / "gate")
    project.write("pipeline.md", etl(g=GATED))
    first.ask("/pipelines/new", name="p", folder=project.root, **{"from": "folder"})
    first.ask("/pipelines/1/run", target="all", date="2024-05-15", version=1)
    with (project.root / "gate").open("w") as gate:
        first.process.kill()
        first.process.wait()
        gate.write("7\n")

    second = serve()
    assert second.token == first.token
    second.wait_for("/runs/1", "Run again")
    assert "succeeded" in second.ask("/runs/1")
    assert project.query("FROM g") == [(7,)]
    second.process.terminate()
    assert first.token not in second.process.communicate()[1]
    assert second.process.returncode == 0
    assert serve("--new-token").token not in ("", first.token)


@pytest.mark.extra
@pytest.mark.skipif(not Path("/proc/self/environ").exists(), reason="needs Linux")
def test_the_token_reaches_no_run(serve, project, tmp_path):
    console = serve()
    os.mkfifo(project.root / "gate")
    project.write("pipeline.md", etl(g=GATED))
    console.ask("/pipelines/new", name="p", folder=project.root, **{"from": "folder"})
    console.ask("/pipelines/1/run", target="all", date="2024-05-15", version=1)
    with (project.root / "gate").open("w"):
        console.process.terminate()
        [run] = re.findall(
            r"Still going: run 1 \(process (\d+)\)", console.process.communicate()[1]
        )
        files = [path for path in tmp_path.rglob("*") if path.is_file()]
        files += [Path("/proc", run, "environ"), Path("/proc", run, "cmdline")]
        holders = [path.name for path in files if console.token.encode() in path.read_bytes()]
    assert holders == ["token"]


@pytest.mark.extra
def test_a_secret_reaches_no_page_log_or_file(serve, project, tmp_path, monkeypatch):
    """From each source of variables, through errors, checks and the check of what is stale."""
    monkeypatch.setenv("OWN", "hush-own")
    project.write(".env", "FILED=hush-filed\n")
    values = "'@ENV.SET @ENV.OWN @ENV.FILED'"
    check = {"type": "throw_if_empty", "sql": f"SELECT {values}::INT", "msg": "no"}
    append = f"CREATE TABLE IF NOT EXISTS a (n INT); INSERT INTO a SELECT length({values})"
    items = [
        item("a", load_sql=append, clean_sql=f"DELETE FROM a WHERE n = {values}::INT"),
        item("b", load_sql="SELECT 1", load_validation=[check]),
        item("c", load_sql="CREATE OR REPLACE TABLE c AS FROM '@ENV.SET.csv'"),
        item("d", load_sql=f"CREATE OR REPLACE TABLE d AS SELECT error({values}) AS x"),
    ]
    project.write("pipeline.md", etl(*items))
    project.write("hush-set.csv", "x\n1\n")
    console = serve()
    console.ask("/pipelines/new", name="p", folder=project.root, **{"from": "folder"})
    console.ask("/pipelines/1/variables", name="SET", value="hush-set")
    order = {"target": "all", "date": "2024-05-15", "version": 1}
    console.ask("/pipelines/1/run", **order)
    console.ask("/pipelines/1/clean", **order | {"target": "item:S.a", "confirmed": "yes"})
    console.wait_for("/runs/2", "failed</span>")
    project.write("hush-set.csv", "x\n22\n")
    console.wait_for("/pipelines/1?date=2024-05-15", "out of date</span>")

    own = ["", "/runs", "/settings", "/edit", "/versions/1/sql", "/versions/1/graph.svg", "/clean"]
    paths = ["/", "/runs/1", "/runs/2", *(f"/pipelines/1{end}" for end in own)]
    shown = [console.ask(f"{path}?date=2024-05-15&target=all") for path in paths]
    shown += [console.ask(f"/pipelines/1/item?date=2024-05-15&node=S.{name}") for name in "abcd"]
    console.process.terminate()
    shown += console.process.communicate()
    assert "***" in shown[1]
    assert [text for text in shown if "hush" in text] == []
    with closing(sqlite3.connect(tmp_path / "data/registry.db")) as registry:
        holders = [line for line in registry.iterdump() if "hush" in line]
    assert holders == ["INSERT INTO \"variables\" VALUES(1,'SET','hush-set');"]
    kept = [*(tmp_path / "data/runs").iterdir(), *(project.root / ".etlx/runs").iterdir()]
    assert [path.name for path in kept if b"hush" in path.read_bytes()] == []


@pytest.mark.extra
def test_a_port_in_use_is_named(serve):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        process = serve("--port", str(port)).process
        [line] = process.communicate()[1].splitlines()
    assert f"cannot listen on 127.0.0.1, port {port}" in line


@pytest.mark.extra
@pytest.mark.parametrize("url", [None, "etl.example", "https://etl.example/console"])
def test_listening_everywhere_needs_a_proper_url(url):
    pytest.importorskip("flask")
    from etlx_console.errors import Refused
    from etlx_console.web.guard import public_url

    with pytest.raises(Refused, match="--url"):
        public_url(url, "0.0.0.0", 8470)
