"""A pipeline's data: rows, failing rows, a query, downloads and uploads."""

import re
from collections.abc import Callable
from datetime import date
from functools import partial
from typing import Any

from flask import Blueprint, render_template, request, send_file, url_for
from markupsafe import Markup, escape
from werkzeug import Response
from werkzeug.exceptions import RequestEntityTooLarge

from etlx_console import readers, uploads
from etlx_console.data import PipelineData
from etlx_console.errors import NotFound, Refused
from etlx_console.readers import Busy, Page, Window
from etlx_console.targets import item_target
from etlx_console.web.context import (
    console,
    go_to,
    number,
    optional_number,
    registry,
    run_date,
    status_of,
    suggested_date,
    text,
)
from etlx_plan.datasets import Dataset

pages = Blueprint("data", __name__, url_prefix="/pipelines/<int:id>")
_FILES_ON_A_PAGE = 100
_OTHER_FIELDS_BYTES = 2**14
_IN_ADDRESS = (
    *("dataset", "run", "node", "sql", "version", "date"),
    *("sort", "descending", "offset", "count"),
)
# A browser drops these, shows them as something else, or lets them reorder the text.
_UNSEEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\xa0\xad\u200b\u200e\u200f\u2028-\u202e\u2060\u2066-\u2069\ufeff]"
)


@pages.app_template_filter()
def visible(value: str) -> Markup:
    """The text, with a mark such as `U+000D` for each character that could not be seen."""
    marked = _UNSEEN.sub(lambda each: f'<i class="mark">U+{ord(each[0]):04X}</i>', escape(value))
    return Markup(marked)


@pages.app_template_global()
def data_of(id: int, version: int | None = None) -> PipelineData:
    return console().readers.data_of(id, version or registry().pipelines.get(id).version)


@pages.app_template_global()
def this_page(**changes: Any) -> str:
    """Its address, with some values changed. `None` removes one."""
    values: dict[str, Any] = {name: request.args.get(name) for name in _IN_ADDRESS} | changes
    return url_for(request.endpoint or "", **(request.view_args or {}), **values)


@pages.get("/data")
def index(id: int) -> str:
    data, day = data_of(id), suggested_date()
    files = data.files
    return render_template(
        "data.html",
        pipeline=registry().pipelines.get(id),
        data=data,
        date=day,
        largest_upload=uploads.LARGEST_UPLOAD,
        tables=[each for each in data.datasets.values() if each.kind != "file"],
        exports=[
            each
            for each in files.datasets
            if not files.is_input(each) and each.id not in data.scratch_files
        ],
        inputs=[(d, _why_no_upload(data, d, day)) for d in files.datasets if files.is_input(d)],
    )


def _why_no_upload(data: PipelineData, dataset: Dataset, day: date) -> str:
    try:
        uploads.pattern_for(data, dataset, day)
    except Refused as refusal:
        return str(refusal)
    return ""


@pages.get("/rows")
def rows(id: int) -> tuple[str, int]:
    data = data_of(id, optional_number("version"))
    table = data.dataset(text("dataset"), "table", "view")
    counts_at_once = table.kind == "table" and table.store.startswith("duckdb:")
    read = partial(console().readers.rows, data, table.id, _window(count=counts_at_once))
    return _rows_page(id, read, table=table)


@pages.get("/failures")
def failures(id: int) -> tuple[str, int]:
    run = registry().runs.get(number("run"))
    data = data_of(id, run.version)
    [node] = data.workflow.select(item_target(text("node")))
    read = partial(console().readers.failing_rows, data, run, node.id, _window(count=True))
    return _rows_page(id, read, node=node)


@pages.get("/query")
def query(id: int) -> tuple[str, int]:
    sql = text("sql").replace("\r\n", "\n")
    read = partial(console().readers.rows, data_of(id), sql, _window())
    # Another site's link fills the form in, and runs nothing.
    is_foreign = request.headers.get("Sec-Fetch-Site") in ("same-site", "cross-site")
    return _rows_page(id, read if sql.strip() and not is_foreign else None, sql=sql)


def _window(*, count: bool = False) -> Window:
    return Window(
        run_date() if text("date") else suggested_date(),
        optional_number("offset") or 0,
        text("sort") or None,
        bool(text("descending")),
        count or bool(text("count")),
    )


def _rows_page(id: int, read: Callable[[], Page] | None, **values: Any) -> tuple[str, int]:
    """A refusal is shown in place of the rows, so that a typed query can be mended."""
    page, refusal = None, None
    try:
        page = read() if read else None
    except Refused as error:
        refusal = error
    html = render_template(
        "rows.html",
        pipeline=registry().pipelines.get(id),
        date=suggested_date(),
        page=page,
        refusal=refusal,
        is_busy=isinstance(refusal, Busy),
        page_rows=readers.PAGE_ROWS,
        longest_cell=readers.LONGEST_CELL,
        **values,
    )
    return html, status_of(refusal) if refusal else 200


@pages.get("/files")
def files(id: int) -> str:
    data = data_of(id, optional_number("version"))
    dataset = data.dataset(text("dataset"), "file")
    return render_template(
        "files.html",
        pipeline=registry().pipelines.get(id),
        data=data,
        dataset=dataset,
        files=data.listing(dataset),
        offset=optional_number("offset") or 0,
        page_rows=_FILES_ON_A_PAGE,
    )


@pages.get("/download")
def download(id: int) -> Response:
    file = data_of(id, optional_number("version")).export(text("dataset"), text("name"))
    name = "".join(each if each.isprintable() else "_" for each in file.name.rpartition("/")[2])
    try:
        # Whatever it holds, a browser saves it and does not show it.
        response = send_file(file.path, "application/octet-stream", True, name)
    except OSError as error:
        raise NotFound(f"{name} cannot be read: {error.strerror}.") from error
    response.headers["Cache-Control"] = "no-store"
    return response


@pages.post("/upload")
def upload(id: int) -> Response:
    request.max_content_length = uploads.LARGEST_UPLOAD + _OTHER_FIELDS_BYTES
    try:
        sent = request.files.get("file")
    except RequestEntityTooLarge as error:
        raise Refused(f"An upload has at most {uploads.LARGEST_UPLOAD // 2**20} MiB.") from error
    if not (sent and sent.filename):
        raise Refused("Choose a file first.")
    data = data_of(id)
    dataset = data.dataset(text("dataset"), "file")
    target = uploads.target_of(data, dataset, run_date(), sent.filename)
    between_runs = console().readers.between_runs(data)
    uploads.store(data, sent.stream, target, between_runs, replace=bool(text("replace")))
    return go_to("data.files", id=id, dataset=dataset.id, uploaded=target.name)
