"""Copy files to and from other places, each of which is an `Endpoint`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from etlx_exec.delivery.endpoint import Endpoint, ThisMachine
from etlx_exec.delivery.failures import Refused, network_failure
from etlx_exec.delivery.files import base_names, fill_pattern, matching, place_in, staged_folder
from etlx_exec.engine.context import DeliveryContext
from etlx_exec.errors import StepError
from etlx_plan.delivery import S3, Ftp, Http, Local, Location, Sftp, Transfer


def transfer(operation: Transfer, context: DeliveryContext) -> None:
    context.release_stores()
    if isinstance(operation.target, Local):
        _download(operation, context)
    elif isinstance(operation.source, Local):
        _upload(operation, context)
    else:
        raise Refused("a transfer must start or end on this machine")


def _download(operation: Transfer, context: DeliveryContext) -> None:
    source, target = context.fill(operation.source.path), context.fill(operation.target.path)
    with _connected(operation.source, "download", operation.timeout, context) as endpoint:
        if not target.endswith("/"):
            with context.publish(target) as new:
                endpoint.download(source, new)
            return
        if not isinstance(operation.source, Http):
            source = fill_pattern(operation.source.path, context)
        if not (files := base_names(endpoint.find(source))):
            raise FileNotFoundError
        with staged_folder(Path(target).expanduser(), source, context) as hidden:
            for name, file in files.items():
                endpoint.download(file, place_in(hidden, name))


def _upload(operation: Transfer, context: DeliveryContext) -> None:
    source = fill_pattern(operation.source.path, context)
    target = context.fill(operation.target.path)
    is_folder = target.endswith("/") and not isinstance(operation.target, Http)
    files = base_names(path.as_posix() for path in matching(source))
    if len(files) > 1 and not is_folder:
        raise Refused(f"{len(files)} files match {source}, and the target takes one")
    with _connected(operation.target, "upload to", operation.timeout, context) as endpoint:
        for name, file in files.items():
            endpoint.upload(Path(file), target + name if is_folder else target)


@contextmanager
def _connected(
    location: Location, verb: str, timeout: float, context: DeliveryContext
) -> Iterator[Endpoint]:
    endpoint = _endpoint(location, timeout, context)
    try:
        with closing(endpoint):
            endpoint.connect()
            yield endpoint
    except StepError as error:
        error.in_doubt |= endpoint.may_have_accepted
        raise
    # Each client has errors of its own, and all of them must say whether an upload is in doubt.
    except Exception as error:
        if isinstance(location, Local):
            raise
        doing = f"{verb} {endpoint.describe(context.fill(location.path))}"
        raise network_failure(doing, error, in_doubt=endpoint.may_have_accepted) from error


def _endpoint(location: Location, timeout: float, context: DeliveryContext) -> Endpoint:
    match location:
        case Local():
            return ThisMachine(timeout, context)
        case Http():
            from etlx_exec.delivery.web import WebServer

            return WebServer(location, timeout, context)
        case Ftp():
            from etlx_exec.delivery.ftp import FtpServer

            return FtpServer(location, timeout, context)
        case Sftp():
            from etlx_exec.delivery.sftp import SftpServer

            return SftpServer(location, timeout, context)
        case S3():
            from etlx_exec.delivery.s3 import Bucket

            return Bucket(location, timeout, context)
