"""Real servers on loopback, as fixtures: `from servers import postgres, postgres_server`.

Import both the fixture that you use and the server under it. Mark such tests `extra`.
"""

import contextlib
import functools
import getpass
import http.server
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

_names = itertools.count(1)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class PostgresServer:
    """A cluster of Debian's PostgreSQL in a folder of its own."""

    user = "etlx"
    password = "made-up-pg-secret"

    def __init__(self, programs, folder):
        self.programs = programs
        self.folder = folder
        self.port = free_port()
        # PostgreSQL refuses to run as root.
        self.account = "nobody" if os.geteuid() == 0 else None
        (folder / "password").write_text(self.password)
        if self.account:
            shutil.chown(folder, self.account)
        self._run(
            "initdb", "-D", "data", "-U", self.user, "--pwfile=password", "--auth=password",
            "--no-sync", "--encoding=UTF8", "--locale=C",
        )  # fmt: skip

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off"
        self._run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        """At once, as in a crash. Committed rows are there after `start`."""
        self._run("pg_ctl", "stop", "-w", "-D", "data", "-m", "immediate")

    def database(self, name):
        return Postgres(self, name)

    def _run(self, program, *arguments):
        command = [self.programs / program, *arguments]
        done = subprocess.run(command, cwd=self.folder, user=self.account, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()


@dataclass(frozen=True)
class Postgres:
    """One database of the server."""

    server: PostgresServer
    name: str

    @property
    def dsn(self):
        server = self.server
        return (
            f"host=127.0.0.1 port={server.port} dbname={self.name} "
            f"user={server.user} password={server.password}"
        )

    @property
    def url(self):
        server = self.server
        return f"postgresql://{server.user}:{server.password}@127.0.0.1:{server.port}/{self.name}"

    def sql(self, text):
        """Run SQL with psql; each row comes back as one string, its cells joined by `|`."""
        command = [self.server.programs / "psql", "-XqAt", "-d", self.dsn, "-c", text]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()


def running_postgres():
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not installed:
        pytest.skip("PostgreSQL is not installed")
    # Not under pytest's folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="etlx-postgres-") as folder:
        server = PostgresServer(installed[-1].parent, Path(folder))
        server.start()
        yield server
        server.stop()


@pytest.fixture(scope="module")
def postgres_server():
    yield from running_postgres()


@pytest.fixture
def postgres(postgres_server):
    """A new, empty database."""
    name = f"test_{next(_names)}"
    postgres_server.database("postgres").sql(f"CREATE DATABASE {name}")
    return postgres_server.database(name)


class MariaDBServer:
    """Debian's MariaDB, with its data in a folder of its own."""

    user = "etlx"
    password = "made-up-maria-secret"

    def __init__(self, program, folder):
        self.program = program
        self.folder = folder
        self.port = free_port()
        self._options = [
            "--no-defaults", f"--datadir={folder / 'data'}", f"--user={getpass.getuser()}",
            "--innodb-log-file-size=8M", "--innodb-flush-method=nosync", "--skip-name-resolve",
            # A server that starts deletes the temporary tables that it finds, even another's.
            f"--tmpdir={folder}",
        ]  # fmt: skip
        install = ["mariadb-install-db", *self._options, "--skip-test-db"]
        done = subprocess.run(install, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        (folder / "init.sql").write_text(
            f"GRANT ALL ON *.* TO {self.user}@'127.0.0.1' IDENTIFIED BY '{self.password}'"
            " WITH GRANT OPTION;\n"
        )

    def start(self):
        pymysql = pytest.importorskip("pymysql")
        log = self.folder / "log"
        self._process = subprocess.Popen([
            self.program, *self._options, f"--port={self.port}", "--bind-address=127.0.0.1",
            f"--socket={self.folder / 'socket'}", f"--init-file={self.folder / 'init.sql'}",
            f"--log-error={log}", "--character-set-server=utf8mb4",
        ], stderr=subprocess.DEVNULL)  # fmt: skip
        while self._process.poll() is None:
            with contextlib.suppress(pymysql.OperationalError), self.database("mysql").connect():
                return
            time.sleep(0.05)
        pytest.fail(log.read_text())

    def stop(self):
        """At once, as in a crash. Committed rows are there after `start`."""
        self._process.kill()
        self._process.wait()

    def database(self, name):
        return MariaDB(self, name)


@dataclass(frozen=True)
class MariaDB:
    """One database of the server."""

    server: MariaDBServer
    name: str

    @property
    def dsn(self):
        server = self.server
        return (
            f"host=127.0.0.1 port={server.port} database={self.name} "
            f"user={server.user} password={server.password}"
        )

    def connect(self):
        pymysql, server = pytest.importorskip("pymysql"), self.server
        return pymysql.connect(
            host="127.0.0.1", port=server.port, user=server.user, password=server.password,
            database=self.name, autocommit=True, ssl_disabled=True,
            client_flag=pymysql.constants.CLIENT.MULTI_STATEMENTS,
        )  # fmt: skip

    def sql(self, text):
        """Run SQL with PyMySQL, and return the last statement's rows as tuples."""
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute(text)
            rows = cursor.fetchall()
            while cursor.nextset():
                rows = cursor.fetchall()
            return list(rows)


def running_mariadb():
    program = shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")
    if not program:
        pytest.skip("MariaDB is not installed")
    with tempfile.TemporaryDirectory(prefix="etlx-mariadb-") as folder:
        server = MariaDBServer(program, Path(folder))
        server.start()
        yield server
        server.stop()


@pytest.fixture(scope="module")
def mariadb_server():
    yield from running_mariadb()


@pytest.fixture
def mariadb(mariadb_server):
    """A new, empty database."""
    name = f"test_{next(_names)}"
    mariadb_server.database("mysql").sql(f"CREATE DATABASE {name}")
    return mariadb_server.database(name)


@dataclass(frozen=True)
class Bucket:
    port: int
    name: str
    key_id = "made-up-key-id"
    secret = "made-up-s3-secret"
    region = "us-east-1"

    @property
    def endpoint(self):
        return f"127.0.0.1:{self.port}"

    @property
    def create_secret(self):
        """The statement that lets DuckDB reach it."""
        return (
            f"CREATE SECRET (TYPE s3, KEY_ID '{self.key_id}', SECRET '{self.secret}', "
            f"REGION '{self.region}', ENDPOINT '{self.endpoint}', URL_STYLE 'path', USE_SSL false)"
        )

    @functools.cached_property
    def client(self):
        return pytest.importorskip("boto3").client(
            "s3",
            endpoint_url=f"http://{self.endpoint}",
            aws_access_key_id=self.key_id,
            aws_secret_access_key=self.secret,
            region_name=self.region,
        )

    def keys(self):
        listing = self.client.list_objects_v2(Bucket=self.name)
        return sorted(entry["Key"] for entry in listing.get("Contents", ()))


@pytest.fixture(scope="module")
def s3_server():
    """The port of a moto server."""
    moto = pytest.importorskip("moto.server")
    server = moto.ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    yield server.get_host_and_port()[1]
    server.stop()


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """A new, empty bucket."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    made = Bucket(s3_server, f"bucket-{next(_names)}")
    made.client.create_bucket(Bucket=made.name)
    return made


@dataclass(frozen=True)
class Site:
    folder: Path
    url: str


@pytest.fixture
def site(tmp_path):
    """A folder served over HTTP."""
    folder = tmp_path / "site"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield Site(folder, f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
