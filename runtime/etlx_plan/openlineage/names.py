"""What catalogs call a dataset: a namespace and a name, which together parse as a URI."""

import re
from collections.abc import Mapping
from functools import reduce
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import msgspec

from etlx_plan.datasets import FILE_STORE, Dataset, Store
from etlx_plan.escaping import escape
from etlx_plan.plan import Plan
from etlx_plan.text import EnvHole, Hole, display, display_hole, substitute

MAPPING_VARIABLE = "ETLX_OPENLINEAGE_STORES"

_PORTS = {"postgres": "5432", "mysql": "3306"}
_BUCKET_SCHEMES = {"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gs", "gcs": "gs", "r2": "r2"}
_AZURE_SCHEMES = ("abfs", "abfss", "wasb", "wasbs")
_URL = re.compile(r"(?P<scheme>\w+)://(?:(?P<login>[^/?#]*)@)?(?P<host>[^/?#]*)(?P<path>[^?#]*)")
_HOST = re.compile(r"(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d+)?", re.ASCII)
_KEYWORD = re.compile(r"(\w+)\s*=\s*(?:'((?:\\.|[^'\\])*)'|\"((?:\\.|[^\"\\])*)\"|((?:\\.|\S)*))")
_VARIABLE = re.compile(r"ENV\.(\w+)")


class Name(NamedTuple):
    namespace: str
    name: str


class _Address(NamedTuple):
    namespace: str
    database: str


class Names:
    """Names datasets as a catalog expects.

    `mapping` overrides the address of a store. Only hosts, ports and database names are taken from
    `environment`.
    """

    def __init__(
        self, plan: Plan, mapping: Mapping[str, str], environment: Mapping[str, str]
    ) -> None:
        self._environment = environment
        self._stores = {store.id: store for store in plan.stores}
        self._addresses = {store: _mapped(address) for store, address in mapping.items()}

    def of(self, dataset: Dataset) -> Name:
        if dataset.store == FILE_STORE:
            return self._file(_stable(dataset.name))
        if dataset.store not in self._addresses:
            self._addresses[dataset.store] = self._address(dataset.store)
        namespace, database = self._addresses[dataset.store]
        parts: tuple[str, ...] = database, dataset.schema, dataset.name
        if dataset.store.startswith("mysql:"):
            # What MySQL calls a database, DuckDB calls a schema.
            parts = database if dataset.schema == "main" else dataset.schema, dataset.name
        return Name(namespace, _escaped(_stable(".".join(filter(None, parts)))))

    def _file(self, path: str) -> Name:
        if (url := _URL.match(path)) is None:
            return Name("file", _escaped(path))
        scheme = url["scheme"].lower()
        host = self._host(url["host"])
        if scheme in _AZURE_SCHEMES and url["login"] and ":" not in url["login"]:
            host = f"{self._host(url['login'])}@{host}"  # before the `@` is a container, not a user
        if scheme in _BUCKET_SCHEMES:
            return Name(f"{_BUCKET_SCHEMES[scheme]}://{host}", _escaped(url["path"][1:] or "/"))
        return Name(f"{scheme}://{host}", _escaped(unquote(url["path"]) or "/"))

    def _host(self, text: str) -> str:
        """With its variables filled in, if that gives a host's name and nothing more."""
        filled = _VARIABLE.sub(lambda found: self._environment.get(found[1], found[0]), text)
        return filled if _HOST.fullmatch(filled) else _escaped(text)

    def _address(self, store_id: str) -> _Address:
        kind, _, location = store_id.partition(":")
        store = self._stores.get(store_id)
        if store and kind in _PORTS and (server := self._server(store)):
            return server
        if store and store.path:
            location = display(store.path)
        location = _stable(location)
        if url := _URL.search(location):
            location = url["host"] + url["path"]
        elif "=" in location and not (store and store.path):
            settings = _keywords(location)
            wanted = ("host", "dbname", "database", "secret", "metadata_schema")
            location = "/".join(settings[key] for key in wanted if key in settings)
        is_file = kind in ("duckdb", "sqlite")
        database = PurePosixPath(location).stem if is_file else ""
        return _Address(f"{kind}://{_escaped(location).replace(':', '/') or 'default'}", database)

    def _server(self, store: Store) -> _Address | None:
        settings = _settings(substitute(store.location, self._value))
        host, port = settings.get("host", ""), settings.get("port") or _PORTS[store.kind]
        host = f"[{host}]" if ":" in host else host
        authority = f"{host}:{port}" if port.isdecimal() else host
        if not _HOST.fullmatch(authority):
            return None
        databases = (settings.get(key) for key in ("dbname", "database", "db"))
        return _Address(f"{store.kind}://{authority}", next(filter(None, databases), ""))

    def _value(self, hole: Hole) -> str:
        if isinstance(hole, EnvHole) and hole.name in self._environment:
            return reduce(escape, hole.contexts, self._environment[hole.name])
        return _stable(display_hole(hole))


def read_mapping(text: str) -> dict[str, str]:
    """The value of `MAPPING_VARIABLE`. Raises ValueError, with a message that holds none of it."""
    try:
        return msgspec.json.decode(text or "{}", type=dict[str, str])
    except msgspec.DecodeError:
        raise ValueError(f"{MAPPING_VARIABLE} is not a JSON object of texts") from None


def _mapped(address: str) -> _Address:
    """`namespace#database`; for a server, also `scheme://host:port/database`."""
    namespace, _, database = address.partition("#")
    if (url := _URL.match(namespace)) is None:
        return _Address(_escaped(namespace), database)
    if url["scheme"] in _PORTS and not database:
        return _Address(f"{url['scheme']}://{_escaped(url['host'])}", url["path"][1:])
    return _Address(f"{url['scheme']}://{_escaped(url['host'] + url['path'])}", database)


def _settings(dsn: str) -> dict[str, str]:
    if not _URL.match(dsn):
        return _keywords(dsn)
    try:
        url = urlsplit(dsn)
    except ValueError:
        return {}
    # With a `/` or `?` unescaped in a password, a part of it would pass for the host.
    if "@" in url.path + url.query + url.fragment:
        return {}
    host, _, port = url.netloc.rpartition("@")[2].rpartition("]")[2].partition(":")
    settings = {"host": host or url.hostname or "", "port": port, "dbname": unquote(url.path[1:])}
    return settings | dict(parse_qsl(url.query))


def _keywords(dsn: str) -> dict[str, str]:
    found = _KEYWORD.findall(dsn)
    return {key.lower(): re.sub(r"\\(.)", r"\1", "".join(value)) for key, *value in found}


def _stable(text: str) -> str:
    """Placeholders as plain words, so that a series of dated files has one name."""
    return re.sub(r"@(?=ENV\.)|[{}<>]", "", text)


def _escaped(text: str) -> str:
    return quote(text, safe="/:*=,+$&()!'")
