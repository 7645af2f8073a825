"""Operations that hand results to the world outside the database, or fetch files from it.

A `timeout` here is the seconds for which a server may stay silent.
"""

import re
from typing import Any, Literal

from etlx_plan.record import Record
from etlx_plan.statement import BaseOperation, Sql
from etlx_plan.text import Lines, Text

TIMEOUT = 60.0
# `offered` uses TLS if the server has it. Whenever TLS is used, the certificate is verified.
Tls = Literal["offered", "required", "implicit", "off"]
Archive = Literal["zip", "gz"]

_COLUMN = r"\$?[A-Za-z]{1,3}"
_CELL = rf"{_COLUMN}\$?[1-9]\d{{0,6}}"


class Template(Record, frozen=True):
    """A Go template and its data."""

    lines: Lines
    html: bool = False
    queries: dict[str, Sql] = {}
    data: dict[str, Any] = {}
    # The data that has holes.
    texts: dict[str, Text] = {}


class RenderTemplate(BaseOperation, frozen=True, tag="render_template"):
    """Write a template's output to a file."""

    path: Text
    template: Template


class ColumnFormula(Record, frozen=True):
    column: str
    formula: Text


class Placement(Record, frozen=True):
    """What goes into one place of a workbook. A query's rows can have these fields as columns."""

    sheet: Text
    range: str = "A1"
    type: Literal["range", "value", "formula"] = "range"
    sql: Sql | None = None
    # The column that gives a `value`; empty means the first.
    key: str = ""
    formula: Text = ""
    header: bool = False
    table: str = ""
    table_style: str = ""
    if_exists: Literal["keep", "delete"] = "keep"
    clear_sheet: bool = False
    # An area, or true for the query's columns from `range` down.
    clear_range: bool | str = False
    formulas: tuple[ColumnFormula, ...] = ()

    def __post_init__(self) -> None:
        for area in (self.range, self.clear_range):
            if isinstance(area, str) and not re.fullmatch(rf"{_CELL}(:{_CELL})?", area):
                raise ValueError(f"`{area}` is not a cell such as B2, or an area such as B2:D9")
        for each in self.formulas:
            if not re.fullmatch(_COLUMN, each.column):
                raise ValueError(f"`{each.column}` is not a column's letters, such as D or AB")
        if not (self.formula if self.type == "formula" else self.sql):
            needed = "formula" if self.type == "formula" else "sql"
            raise ValueError(f"an entry of type `{self.type}` needs `{needed}`")
        is_name = re.fullmatch(r"[^\W\d][\w.]*", self.table)
        if self.table and (not is_name or re.fullmatch(_CELL, self.table)):
            raise ValueError(f"Excel refuses `{self.table}` as a table's name")


class FillWorkbook(BaseOperation, frozen=True, tag="fill_workbook"):
    """Write a copy of a workbook, or a new one, with rows and formulas put into it."""

    path: Text
    template: Text = ""
    placements: tuple[Placement, ...] = ()
    # A query whose rows are the placements. Their `sql` is a key of `queries`, or a query's text.
    placements_from: Sql | None = None
    queries: dict[str, Sql] = {}
    # The template to use if there is no file at `template`.
    other_template: Text = ""


class MailServer(Record, frozen=True):
    """An empty port, user or password is taken from SMTP_PORT, SMTP_USERNAME or SMTP_PASSWORD."""

    host: Text
    port: Text = ""
    user: Text = ""
    password: Text = ""
    tls: Tls = "offered"


class SendMail(BaseOperation, frozen=True, tag="send_mail", kw_only=True):
    server: MailServer
    sender: Text
    # Each entry may hold several addresses.
    to: tuple[Text, ...] = ()
    cc: tuple[Text, ...] = ()
    bcc: tuple[Text, ...] = ()
    subject: Text = ""
    body: Template
    attachments: tuple[Text, ...] = ()
    timeout: float = TIMEOUT


class BaseLocation(Record, frozen=True, tag_field="at"):
    path: Text


class Local(BaseLocation, frozen=True, tag="local"):
    pass


class Http(BaseLocation, frozen=True, tag="http"):
    """The path is a URL."""

    method: str
    query: tuple[tuple[str, Text], ...] = ()
    headers: dict[str, Text] = {}


class Login(BaseLocation, frozen=True):
    host: Text
    port: Text = ""
    user: Text = ""
    password: Text = ""
    # Upload straight to the name, for a server that does not let its users rename.
    in_place: bool = False


class Ftp(Login, frozen=True, tag="ftp"):
    tls: Tls = "offered"


class Sftp(Login, frozen=True, tag="sftp"):
    # A public key, or a file of them. Empty means this machine's known hosts.
    host_key: Text = ""
    private_key: Text = ""
    passphrase: Text = ""


class S3(BaseLocation, frozen=True, tag="s3"):
    """The path is a key. An empty setting is taken from the environment."""

    bucket: Text
    # `machine` leaves the search to the AWS SDK: profiles, and the machine's role.
    credentials: Literal["keys", "machine", "none"] = "keys"
    # By their names in the environment.
    settings: dict[str, Text] = {}


Location = Local | Http | Ftp | Sftp | S3


class Transfer(BaseOperation, frozen=True, tag="transfer"):
    """Copy files, from or to this machine.

    A target that ends in `/` is a folder, and then the source may be a glob.
    """

    source: Location
    target: Location
    timeout: float = TIMEOUT


class Pack(BaseOperation, frozen=True, tag="pack"):
    """Write an archive of files, globs and folders."""

    path: Text
    format: Archive
    files: tuple[Text, ...]


class Unpack(BaseOperation, frozen=True, tag="unpack"):
    """Write an archive's content to the path: a folder for `zip`, a file for `gz`."""

    path: Text
    format: Archive
    archive: Text


# None of these can be rolled back.
Delivery = RenderTemplate | FillWorkbook | SendMail | Transfer | Pack | Unpack
