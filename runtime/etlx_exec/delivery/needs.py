"""The extras and settings that deliveries need, found before anything runs."""

import os
from collections.abc import Iterable, Iterator
from importlib.util import find_spec

from etlx_plan.delivery import S3, FillWorkbook, Ftp, MailServer, SendMail, Sftp, Transfer
from etlx_plan.plan import Node

_EXTRAS: dict[type, tuple[str, tuple[str, ...]]] = {
    # Without Pillow, openpyxl drops a template's pictures and says nothing.
    FillWorkbook: ("xlsx", ("openpyxl", "PIL")),
    Ftp: ("transfer", ("fsspec",)),
    Sftp: ("sftp", ("fsspec", "paramiko")),
    S3: ("s3", ("s3fs",)),
}
_UNSET = "is not set in the environment or in .env"


def preflight(nodes: Iterable[Node]) -> list[str]:
    """One line for each extra or setting that these nodes need and this machine lacks."""
    users: dict[tuple[str, str], list[str]] = {}
    for node in nodes:
        for step in node.steps:
            for operation in step.main.operations:
                if isinstance(operation, FillWorkbook | SendMail | Transfer):
                    for lack in _lacks(operation):
                        users.setdefault(lack, []).append(node.id)
    return [
        f"{lack}; {first} needs it"
        + (f", and so do {len(others)} more" if others else "")
        + (f": {advice}" if advice else "")
        for (lack, advice), (first, *others) in users.items()
    ]


def _lacks(operation: FillWorkbook | SendMail | Transfer) -> Iterator[tuple[str, str]]:
    parts = (operation.source, operation.target) if isinstance(operation, Transfer) else [operation]
    for part in parts:
        extra, modules = _EXTRAS.get(type(part), ("", ()))
        if not all(map(find_spec, modules)):
            yield f"the `{extra}` extra is not installed", f"pip install 'etlxc[{extra}]'"
        if isinstance(part, SendMail):
            yield from _login_lacks(part.server)
        elif isinstance(part, S3) and part.credentials == "keys":
            yield from _key_lacks(part)


def _login_lacks(server: MailServer) -> Iterator[tuple[str, str]]:
    has_user = bool(server.user or os.environ.get("SMTP_USERNAME"))
    has_password = bool(server.password or os.environ.get("SMTP_PASSWORD"))
    if has_user != has_password:
        yield f"{'SMTP_PASSWORD' if has_user else 'SMTP_USERNAME'} {_UNSET}", ""


def _key_lacks(location: S3) -> Iterator[tuple[str, str]]:
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        if not (name in location.settings or os.environ.get(name)):
            yield f"{name} {_UNSET}", "for a profile or a role, write `credentials: machine`"
