"""Point a delivery at the environment's files, or hold it back if it would leave this machine."""

from collections.abc import Iterator

from msgspec.structs import replace

from etlx_exec.environments.connection import OverlayConnection
from etlx_exec.environments.guard import uncontained
from etlx_exec.values import Values
from etlx_plan import delivery as ops
from etlx_plan.delivery_summary import summarise
from etlx_plan.text import Text


def leaves_this_machine(operation: object) -> bool:
    is_upload = isinstance(operation, ops.Transfer) and not isinstance(operation.target, ops.Local)
    return is_upload or isinstance(operation, ops.SendMail)


def contained(
    operation: ops.Delivery, connection: OverlayConnection, values: Values
) -> Iterator[ops.Delivery]:
    def read(path: Text) -> str:
        return connection.overlays.reading(values.fill(path)) if path else ""

    def written(path: Text, *, adds: bool = False) -> str:
        return connection.files.writing(values.fill(path), adds=adds)

    match operation:
        case _ if leaves_this_machine(operation):
            connection.held_back.append(summarise(operation, values.show))
        case ops.RenderTemplate():
            yield replace(operation, path=written(operation.path))
        case ops.FillWorkbook():
            first, other = read(operation.template), read(operation.other_template)
            path = written(operation.path)
            yield replace(operation, path=path, template=first, other_template=other)
        case ops.Pack():
            files = tuple(map(read, operation.files))
            yield replace(operation, path=written(operation.path), files=files)
        case ops.Unpack():
            archive = read(operation.archive)
            yield replace(operation, path=written(operation.path, adds=True), archive=archive)
        case ops.Transfer(source=ops.Http(method=method)) if method.upper() != "GET":
            raise uncontained(f"an HTTP {method} request")
        case ops.Transfer(source=source):
            source = ops.Local(read(source.path)) if isinstance(source, ops.Local) else source
            target = ops.Local(written(operation.target.path, adds=True))
            yield replace(operation, source=source, target=target)
        case _:
            raise uncontained(summarise(operation, values.show))
