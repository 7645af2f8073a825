"""Find DuckDB's extensions on this machine before asking the network."""

import os
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import duckdb

from etlx_exec.errors import SqlError
from etlx_plan.filling import quote_string

_PACKAGED = ("ducklake", "excel", "httpfs", "mysql_scanner", "postgres_scanner", "sqlite_scanner")
USUAL_FOLDER = "~/.duckdb/extensions"
HOW_TO_GET = (
    "`INSTALL name` in a before hook downloads an extension. Without a network, get the common "
    "ones from etlxc's `offline` extra, or set ETLX_EXTENSION_REPOSITORY to a mirror."
)


def configure(connection: duckdb.DuckDBPyConnection, folder: Path) -> None:
    """Let LOAD and autoloading find the `offline` extra's files, and use a mirror if one is set."""
    if repository := os.environ.get("ETLX_EXTENSION_REPOSITORY"):
        for setting in ("custom_extension_repository", "autoinstall_extension_repository"):
            connection.execute(f"SET GLOBAL {setting} = {quote_string(repository)}")
    if files := list(_packaged_files()):
        [(platform,)] = connection.execute("PRAGMA platform").fetchall()
        for file in files:
            _link(file, folder / file.parent.name / platform / file.name)
        folders = ", ".join(map(quote_string, (USUAL_FOLDER, str(folder))))
        connection.execute(f"SET GLOBAL extension_directories = [{folders}]")
        # Left on, it would try to download even what it could load from these folders.
        connection.execute("SET GLOBAL autoinstall_known_extensions = false")


def load(connection: duckdb.DuckDBPyConnection, name: str) -> None:
    try:
        try:
            connection.execute(f"LOAD {quote_string(name)}")
        except duckdb.IOException:
            connection.execute(f"INSTALL {quote_string(name)}; LOAD {quote_string(name)}")
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0]
        raise SqlError(
            f"the DuckDB extension `{name}` is missing. {HOW_TO_GET}\n{cause}"
        ) from error


def _packaged_files() -> Iterator[Path]:
    for name in _PACKAGED:
        if (package := find_spec(f"duckdb_extension_{name}")) and package.origin:
            folder = Path(package.origin).with_name("extensions") / f"v{duckdb.__version__}"
            yield from folder.glob("*.duckdb_extension")


def _link(file: Path, link: Path) -> None:
    """DuckDB looks in VERSION/PLATFORM/, and the packages have no such folder."""
    link.parent.mkdir(parents=True, exist_ok=True)
    try:
        link.symlink_to(file)
    except OSError:
        with suppress(OSError):  # Windows allows only hard links without a privilege
            link.hardlink_to(file)
