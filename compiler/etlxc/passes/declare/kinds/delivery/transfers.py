"""The actions that copy files: on this machine, and over HTTP, FTP, SFTP and S3."""

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from etlx_plan.delivery import S3, Ftp, Http, Local, Location, Sftp, Transfer
from etlx_plan.secrets import is_secret_parameter
from etlx_plan.text import Text
from etlx_plan.urls import without_login
from etlxc.diagnostics import Place, Problem, codes
from etlxc.ir.jobs import FileUse
from etlxc.passes.declare.item import Item
from etlxc.passes.declare.keys import Keys
from etlxc.passes.declare.kinds.delivery import settings
from etlxc.passes.declare.kinds.delivery.files import (
    FileAction,
    as_folder,
    is_glob,
    local_path,
    names_folder,
)
from etlxc.sql import holes
from etlxc.sql.nesting import nest_in_url
from etlxc.sql.placeholders import Style

_S3_SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_S3_SETTINGS = ("AWS_REGION", "AWS_ENDPOINT", "S3_FORCE_PATH_STYLE", "S3_DISABLE_SSL")
_METHODS = ("get", "post", "put", "patch")


class End(NamedTuple):
    """One side of a transfer."""

    location: Location
    place: Place
    # The prefix of its dataset's name, such as `sftp://host`.
    server: str = ""

    @property
    def path(self) -> str:
        return holes.from_text(self.location.path)

    def dataset(self, path: str) -> str:
        if isinstance(self.location, Http):
            return without_login(path)
        return f"{self.server}/{path.removeprefix('./').lstrip('/')}" if self.server else path


# Reads one side from the action's parameters, given whether it is the `source` or the `target`.
Side = Callable[[Item, Keys, str], End]


def _transfer(read_source: Side, read_target: Side, item: Item, params: Keys) -> FileAction:
    source, target = read_source(item, params, "source"), read_target(item, params, "target")
    location, written = target.location, target.path
    # In a URL, `?` starts the query.
    from_url = isinstance(source.location, Http)
    if not isinstance(location, Http) and (
        names_folder(written) or (is_glob(source.path) and not from_url)
    ):
        name = posixpath.basename(source.path.partition("?")[0] if from_url else source.path)
        if from_url and not name:
            raise Problem(codes.BAD_VALUE, target.place, "the URL names no file, so this must")
        folder = as_folder(written)
        location = replace(location, path=holes.to_text(folder + name if from_url else folder))
        written = folder + name
    if names_folder(source.path) and not from_url:
        raise Problem(codes.BAD_VALUE, source.place, "this is a folder", "add `*` for its files")
    read = source.dataset(source.path)
    return FileAction(
        Transfer(source.location, location, settings.timeout(item)),
        [FileUse(read, False, source.place)],
        FileUse(target.dataset(written), True, target.place, copy_of=(read,)),
        repeatable=None if isinstance(location, Local) else False,
    )


def _local(item: Item, params: Keys, side: str) -> End:
    mention = params.required(side)
    return End(Local(holes.to_text(local_path(item, mention))), mention)


def _http(item: Item, params: Keys, side: str) -> End:
    mention = params.required("url")
    url = item.resolve(mention, Style.PATH)
    if not url.lower().startswith(("http://", "https://", holes.OPEN)):
        raise Problem(codes.BAD_VALUE, mention, "a URL starts with https:// or http://")
    method = params.choice("method", _METHODS) or ("get" if side == "source" else "post")
    headers = dict(_pairs(item, params, "headers", Style.ADDRESS))
    if content_type := settings.setting(item, params, "content_type"):
        headers["Content-Type"] = content_type
    query = tuple(_pairs(item, params, "params", Style.PATH))
    return End(Http(holes.to_text(nest_in_url(url)), method.upper(), query, headers), mention)


def _pairs(item: Item, params: Keys, key: str, style: Style) -> Iterator[tuple[str, Text]]:
    if entry := params.entry(key):
        keys = params.nested(entry)
        for name in keys.values:
            for mention in keys.mentions(name):
                if is_secret_parameter(name):
                    yield name, settings.secret(item, mention)
                else:
                    yield name, holes.to_text(item.resolve(mention, style))


def _ftp(item: Item, params: Keys, side: str) -> End:
    return _login(Ftp, item, params, side, tls=settings.tls(params, "tls"))


def _sftp(item: Item, params: Keys, side: str) -> End:
    private_key = params.mention("private_key")
    if private_key and "PRIVATE KEY" in private_key.text:
        raise Problem(codes.BAD_VALUE, private_key, "`private_key` takes the path of a file")
    return _login(
        Sftp,
        item,
        params,
        side,
        host_key=settings.setting(item, params, "host_key"),
        private_key=settings.setting(item, params, "private_key"),
        passphrase=settings.secret(item, params.mention("passphrase"), is_password=True),
    )


def _login(kind: type[Ftp | Sftp], item: Item, params: Keys, side: str, **particulars: Any) -> End:
    mention, named = params.required(side), params.required("host")
    if re.search(r"/|\w@(?!ENV\.)", named.text):
        advice = "put the rest in `user`, `password` and the paths"
        raise Problem(codes.BAD_VALUE, named, "`host` takes a name, or `name:port`", advice)
    host = item.resolve(named, Style.ADDRESS)
    location = kind(
        holes.to_text(item.resolve(mention, Style.PATH)),
        holes.to_text(host),
        settings.port(item, params, "port"),
        settings.setting(item, params, "user"),
        settings.secret(item, params.mention("password"), is_password=True),
        params.flag("in_place"),
        **particulars,
    )
    address = f"{host}:{holes.from_text(location.port)}" if location.port else host
    usual_port = ":21" if kind is Ftp else ":22"
    return End(location, mention, f"{kind.__name__.lower()}://{address.removesuffix(usual_port)}")


def _s3(item: Item, params: Keys, side: str) -> End:
    key, bucket = params.required("key"), item.resolve(params.required("bucket"), Style.ADDRESS)
    given = {name: settings.secret(item, params.mention(name)) for name in _S3_SECRETS}
    given |= {name: settings.setting(item, params, name) for name in _S3_SETTINGS}
    location = S3(
        holes.to_text(item.resolve(key, Style.PATH)),
        holes.to_text(bucket),
        params.choice("credentials", ("keys", "machine", "none")) or "keys",
        {name: value for name, value in given.items() if value},
    )
    return End(location, key, f"s3://{bucket}")


_SERVERS: dict[str, Side] = {"http": _http, "ftp": _ftp, "sftp": _sftp, "s3": _s3}
ACTIONS: dict[str, Callable[[Item, Keys], FileAction]] = {
    "copy_file": partial(_transfer, _local, _local),
    **{f"{name}_download": partial(_transfer, side, _local) for name, side in _SERVERS.items()},
    **{f"{name}_upload": partial(_transfer, _local, side) for name, side in _SERVERS.items()},
}
