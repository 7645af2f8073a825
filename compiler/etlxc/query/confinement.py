"""Keep a query to a plan's stores and files, and out of the way of the pipeline's runs.

DuckDB's own switch, `enable_external_access`, closes every other file and address. It leaves
functions that run SQL on a store or show a connection string, so those are refused here.
"""

import glob
import json
import os
import re
import sys
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from etlx_exec.engine.session import Session
from etlx_exec.engine.waiting import is_waited_for
from etlx_exec.errors import StepError
from etlx_exec.state.folder import is_running, last_claim
from etlx_exec.stopping import Stop
from etlx_plan.files import PlanFiles, with_holes
from etlx_plan.filling import quote_string
from etlx_plan.operations import Attach
from etlx_plan.statement import Sql
from etlx_plan.text import Text
from etlx_plan.urls import is_url, is_web_url
from etlxc.query.request import Query

_LIMITS = "SET threads = 2; SET memory_limit = '1GB'; SET max_temp_directory_size = '8GB'"
_PROCESS_BYTES = 3 * 2**30
_TABLE_FUNCTIONS = {
    *("read_csv", "read_csv_auto", "read_json", "read_json_auto", "read_ndjson", "read_xlsx"),
    *("read_parquet", "parquet_scan", "range", "generate_series", "unnest", "json_each"),
    "json_tree",
}
# These show settings and connection strings, or bind SQL that is given as text.
_OTHER_FUNCTIONS = {"current_setting", "getenv", "json_serialize_plan"}
_SYSTEM_VIEWS = {"duckdb_databases", "pragma_database_list", "pg_settings", "duckdb_logs"}
_CLOSED_FILE = re.compile(r'Permission Error: Cannot access file (".*") - file system operations.*')


class RunBegins(Stop):
    """Stops the query when a run has the working folder, or waits for one of the query's stores."""

    def __init__(self) -> None:
        super().__init__()
        self._claim = last_claim()
        self._was_running = is_running(Path(), "")
        self.stores: tuple[str, ...] = ()
        self._is_wanted = False

    @property
    def reason(self) -> str:
        self._is_wanted = self._is_wanted or any(map(is_waited_for, self.stores))
        is_in_use = self._is_wanted or self._was_running or last_claim() != self._claim
        return "a run is using the pipeline's data; try again when it ends" if is_in_use else ""


def limit_process_memory() -> None:
    """DuckDB's own limit does not cover a huge value, such as `repeat('x', 4e9)`."""
    if sys.platform == "linux":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if not 0 <= soft <= _PROCESS_BYTES:
            resource.setrlimit(resource.RLIMIT_DATA, (_PROCESS_BYTES, hard))


@contextmanager
def confining(session: Session, query: Query, run_begins: RunBegins) -> Iterator[None]:
    """Check the query, let the block attach the stores, and then close everything else."""
    assert query.reach
    files = PlanFiles(query.reach.plan, Path(), os.environ, list(map(Path, query.reach.hidden)))
    _check_sql(session, session.attempt.values.fill_lines(query.sql.sql))
    attached = {each.store for each in query.setup if isinstance(each, Attach)}
    paths = {
        _own_store(session, files, store.path)
        for store in query.stores
        if store.id in attached and store.path
    }
    for dataset in query.reach.plan.datasets:
        # A view may read it with `sqlite_scan`, and then no step attaches it.
        if dataset.id in query.reach.viewed and dataset.store.startswith("sqlite:"):
            session.instance.load("sqlite")
            paths.add(_own_store(session, files, with_holes(dataset.store.partition(":")[2])))
    run_begins.stores = tuple(paths)
    session.attempt.stop.check()
    session.cursor.execute(_LIMITS)
    yield
    if not query.reach.is_table:
        paths.update(_readable(session, files, query.reach.viewed))
    folders = set(_lake_folders(session, files))
    for setting, allowed in (("allowed_paths", paths), ("allowed_directories", folders)):
        session.cursor.execute(f"SET {setting} = [{', '.join(map(quote_string, allowed))}]")
    session.cursor.execute("SET enable_external_access = false")


def explained(message: str) -> str:
    """DuckDB blames its configuration for a file that is out of reach."""
    cause = r"Permission denied: \1 is not one of the pipeline's files, or does not exist"
    return _CLOSED_FILE.sub(cause, message)


def _own_store(session: Session, files: PlanFiles, path: Text) -> str:
    values = session.attempt.values
    if files.is_hidden(filled := Path(values.fill(path)).expanduser()):
        raise StepError(f"the database {values.show(path)} is not this pipeline's")
    return str(filled)


def _check_sql(session: Session, sql: str) -> None:
    """This asks DuckDB's parser and not sqlglot, since the two must not disagree."""
    [(text,)] = session.cursor.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
    try:
        parsed = json.loads(text, object_hook=_check_node)
    except RecursionError:
        raise StepError("the query is nested too deeply") from None
    if parsed.get("error_type") == "parser":
        raise StepError(parsed["error_message"])
    if len(parsed.get("statements", ())) != 1:
        raise StepError("give one query that only reads; a PIVOT needs its IN (...)")


def _check_node(node: dict[str, Any]) -> dict[str, Any]:
    if node.get("type") == "TABLE_FUNCTION":
        name = node["function"].get("function_name", "").lower()
        is_refused = name not in _TABLE_FUNCTIONS
    elif node.get("type") == "BASE_TABLE":
        name = node["table_name"].lower()
        is_refused = name in _SYSTEM_VIEWS
    else:
        name = node.get("function_name", "").lower()
        is_refused = name in _OTHER_FUNCTIONS
    if is_refused:
        raise StepError(f"`{name}` is not allowed: it can reach beyond the pipeline's data")
    return node


def _readable(session: Session, files: PlanFiles, viewed: Container[str]) -> Iterator[str]:
    """Paths, URLs and globs. DuckDB checks a glob, and then each of its matches."""
    for dataset in files.datasets:
        yield from map(str, files.find(dataset))
        if not (pattern := files.pattern_of(dataset)):
            continue
        path = session.attempt.values.fill(with_holes(dataset.name))
        if not is_url(pattern):
            if glob.has_magic(path) and not os.path.lexists(path):
                yield path
        elif dataset.id in viewed:
            session.instance.load("httpfs")
            yield path
            if glob.has_magic(path) and not is_web_url(path):
                listing = Sql((f"FROM glob({quote_string(path)})",))
                yield from (url for (url,) in session.fetch(listing))


def _lake_folders(session: Session, files: PlanFiles) -> Iterator[str]:
    for alias, store in session.attached.items():
        if store.kind == "ducklake":
            settings = f"SELECT data_path FROM ducklake_settings({quote_string(alias)})"
            [(folder,)] = session.cursor.execute(settings).fetchall()
            if not is_url(folder) and not files.may_open_all_of(Path(folder)):
                raise StepError(f"the DATA_PATH of {store.label} holds more than the lake's files")
            yield folder
