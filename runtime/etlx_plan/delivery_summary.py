"""A delivery in one line, for listings."""

from collections.abc import Callable

from etlx_plan import delivery as ops
from etlx_plan.text import Text

Show = Callable[[Text], str]


def summarise(operation: ops.Delivery, show: Show) -> str:
    match operation:
        case ops.RenderTemplate():
            return f"render template to {show(operation.path)}"
        case ops.FillWorkbook():
            template = show(operation.template) or "a new workbook"
            return f"fill {template} and save it as {show(operation.path)}"
        case ops.SendMail():
            people = ", ".join(map(show, operation.to + operation.cc + operation.bcc))
            files = ", ".join(map(show, operation.attachments))
            return f'mail "{show(operation.subject)}" to {people}' + (files and f", with {files}")
        case ops.Transfer():
            return f"copy {_place(operation.source, show)} to {_place(operation.target, show)}"
        case ops.Pack():
            return f"pack {', '.join(map(show, operation.files))} into {show(operation.path)}"
        case ops.Unpack():
            return f"unpack {show(operation.archive)} into {show(operation.path)}"


def _place(location: ops.Location, show: Show) -> str:
    path = show(location.path)
    match location:
        case ops.Http():
            return f"{path} ({location.method})"
        case ops.Login():
            return f"{path} on {location.__struct_config__.tag}://{show(location.host)}"
        case ops.S3():
            return f"s3://{show(location.bucket)}/{path}"
    return path
