"""Run models on each kind of store, and read the result with the store's own client."""

import contextlib
import sqlite3

import duckdb
import pytest

from support import etl, item

_SERVER = [pytest.mark.extension, pytest.mark.extra]
_MARKS = {
    "duckdb": [],
    "sqlite": [pytest.mark.extension],
    "ducklake": [pytest.mark.extension],
    "postgres": _SERVER,
    "mariadb": _SERVER,
}
_FILES = {
    "duckdb": "duckdb:w.duckdb",
    "sqlite": "sqlite3:w.db",
    "ducklake": "ATTACH 'ducklake:w.ducklake' AS lake (DATA_PATH 'lake/')",
}


def kinds(*names):
    return [pytest.param(name, marks=_MARKS[name]) for name in names or _MARKS]


def only(*names):
    """Run the test on these stores alone."""
    return pytest.mark.parametrize("store", kinds(*names), indirect=True)


def model(title, query, kind="table", **keys):
    return item(title, materialize=kind, query=query, **keys)


every_store = only()


class Store:
    def __init__(self, kind, project, server=None):
        self.kind, self.project, self.server = kind, project, server
        driver = "mysql" if kind == "mariadb" else kind
        self.connection = f"{driver}:{server.dsn}" if server else _FILES[kind]

    def run(self, *items, **options):
        """Each node's result, by its title."""
        result = self.project.run(etl(*items, connection=self.connection), **options)
        return {name.removeprefix("S."): node for name, node in result.nodes.items()}

    def attempt(self, query, kind="incremental", *, full_refresh=False, **keys):
        """Run the model `m`, and return why it failed, if it did."""
        node = self.run(model("m", query, kind, **keys), full_refresh=full_refresh)["m"]
        assert (node.status == "ok") == (not node.message), node
        return node.message

    def build(self, *arguments, **keys):
        failure = self.attempt(*arguments, **keys)
        assert not failure, failure

    def sql(self, *statements):
        """Run them with the store's own client, and return the last one's rows."""
        with self._client() as client:
            cursor = client if isinstance(client, duckdb.DuckDBPyConnection) else client.cursor()
            for statement in statements:
                cursor.execute(statement)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def connector(self, statement):
        """Run it through DuckDB's connector alone."""
        driver, _, location = self.connection.partition(":")
        attach = f"ATTACH '{location}' AS store (TYPE {driver.removesuffix('3')}); USE store"
        if self.kind in ("duckdb", "ducklake"):
            self.sql(statement)
        else:
            with _duckdb(
                self.project.root, f"{driver.removesuffix('3')}_scanner", attach
            ) as client:
                client.execute(statement)

    def rows(self, table="m"):
        return sorted(self.sql(f"SELECT * FROM {table}"), key=lambda row: [*map(str, row)])

    def _client(self):
        root = self.project.root
        if self.kind == "postgres":
            return pytest.importorskip("psycopg").connect(self.server.dsn, autocommit=True)
        if self.kind == "mariadb":
            return self.server.connect()
        if self.kind == "sqlite":
            return contextlib.closing(sqlite3.connect(root / "w.db", isolation_level=None))
        if self.kind == "duckdb":
            return duckdb.connect(root / "w.duckdb")
        return _duckdb(root, "ducklake", f"{_FILES['ducklake']}; USE lake")  # a lake's only client


@contextlib.contextmanager
def _duckdb(root, extension, attach):
    package = pytest.importorskip(f"duckdb_extension_{extension}")
    folder = f"{package.__path__[0]}/extensions/v{duckdb.__version__}"
    with contextlib.chdir(root), duckdb.connect() as client:
        client.execute(f"LOAD '{folder}/{extension}.duckdb_extension'; {attach}")
        yield client
