"""Turn a connection string into the ATTACH statement that it stands for."""

from functools import lru_cache
from pathlib import PurePosixPath

from etlx_plan.urls import is_url
from etlxc.diagnostics import Place, Problem, codes
from etlxc.ir.targets import Connection
from etlxc.sql import holes
from etlxc.sql.nesting import nesting_edits
from etlxc.sql.tokens import tokens_of

_DRIVERS = {
    "duckdb": "DUCKDB",
    "sqlite3": "SQLITE",
    "sqlite": "SQLITE",
    "postgres": "POSTGRES",
    "postgresql": "POSTGRES",
    "mysql": "MYSQL",
}
_OWN_DATABASES = ("main", "memory", "system", "temp")
_EXAMPLES = "use `duckdb:`, `duckdb:FILE`, `sqlite3:FILE`, `postgres:DSN`, `mysql:DSN` or an ATTACH"


def declare_connection(text: str, place: Place) -> Connection | None:
    """`text` has its holes marked. `None` is the empty database in memory."""
    try:
        attach = _attach_statement(text.strip())
    except ValueError as error:
        raise Problem(codes.BAD_CONNECTION, place, *error.args) from None
    driver = _DRIVERS.get(text.strip().partition(":")[0].lower(), "")
    return Connection(attach, place, driver.lower()) if attach else None


@lru_cache(maxsize=256)
def _attach_statement(text: str) -> str:
    driver, colon, location = text.partition(":")
    if driver.lower() == "ducklake":
        return _nested(f'ATTACH {holes.string_literal(text)} AS "lake"')
    kind = _DRIVERS.get(driver.lower())
    if not colon or holes.has_holes(driver):
        raise ValueError(
            "a connection starts with its driver, as in `postgres:@ENV.DSN`", _EXAMPLES
        )
    if kind is None:
        raise ValueError(f"there is no `{driver}` driver: all SQL runs in DuckDB", _EXAMPLES)
    if kind in ("DUCKDB", "SQLITE"):
        return _attach_file(location.strip(), kind)
    address = holes.string_literal(text if location.startswith("//") else location.strip())
    return _nested(f'ATTACH {address} AS "{kind.lower()}_db" (TYPE {kind})')


def _nested(attach: str) -> str:
    """With each hole escaped for its part of the address."""
    for start, end, new in reversed(list(nesting_edits(attach, tokens_of(attach)))):
        attach = f"{attach[:start]}{new}{attach[end:]}"
    return attach


def _attach_file(path: str, kind: str) -> str:
    if path in ("", ":memory:"):
        return ""
    if "?" in path and not is_url(path):
        advice = "write the options in SQL: `ATTACH 'FILE' AS name (READ_ONLY)`"
        raise ValueError("what follows `?` would become part of the file's name", advice)
    stem = PurePosixPath(path).name.lstrip(".").partition(".")[0]
    if holes.has_holes(stem) or not stem:
        stem = "db"
    # DuckDB names a file's database after it; any other alias must not take one that hooks use.
    if kind == "SQLITE":
        alias = holes.identifier(f"sqlite_{stem}")
        return f"ATTACH {holes.string_literal(path)} AS {alias} (TYPE SQLITE)"
    alias = f"{stem}_db" if stem.lower() in _OWN_DATABASES else stem
    return f"ATTACH {holes.string_literal(path)} AS {holes.identifier(alias)}"
