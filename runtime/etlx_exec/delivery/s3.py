"""S3, and the stores that speak its protocol."""

import os
from pathlib import Path
from typing import Any

from botocore import exceptions as aws  # type: ignore[import-untyped]
from fsspec.callbacks import Callback
from s3fs import S3FileSystem

from etlx_exec.delivery.failures import Refused
from etlx_exec.delivery.file_servers import FileServer
from etlx_exec.engine.context import DeliveryContext
from etlx_plan.delivery import S3
from etlx_plan.urls import is_url

_CREDENTIALS = {
    "key": "AWS_ACCESS_KEY_ID",
    "secret": "AWS_SECRET_ACCESS_KEY",
    "token": "AWS_SESSION_TOKEN",
}
_PART_BYTES = 16 * 2**20
# The server said no, or was never reached.
_NOT_STORED = (aws.ClientError, aws.ConnectionError)


class Bucket(FileServer):
    def __init__(self, location: S3, timeout: float, context: DeliveryContext) -> None:
        super().__init__(timeout, context)
        self._location = location
        self._name = context.fill(location.bucket)
        self._given = {name: context.fill(text) for name, text in location.settings.items()}
        self._callback = Callback(hooks={"stop": self.progress})

    def describe(self, path: str) -> str:
        return f"s3://{self._name}/{path.lstrip('/')}"

    def full_path(self, path: str) -> str:
        return f"{self._name}/{path.removeprefix('./').lstrip('/')}"

    def connect(self) -> None:
        style = "path" if self._is_on("S3_FORCE_PATH_STYLE") else "auto"
        self.fs = S3FileSystem(
            **self._credentials(),
            endpoint_url=self._endpoint(),
            use_ssl=not self._is_on("S3_DISABLE_SSL"),
            client_kwargs={"region_name": self._setting("AWS_REGION") or None},
            config_kwargs={
                "connect_timeout": self.timeout,
                "read_timeout": self.timeout,
                "s3": {"addressing_style": style},
                "retries": {"total_max_attempts": 1},
            },
            skip_instance_cache=True,
        )
        # Do not retry here: that is up to the node's `retries`.
        self.fs.retries = 1

    def find(self, pattern: str) -> list[str]:
        return [path.partition("/")[2] for path in super().find(pattern)]

    def download(self, path: str, file: Path) -> None:
        # Use one request, or the parts could come from two versions of the object.
        self.fs.get_file(self.full_path(path), str(file), self._callback, max_concurrency=1)

    def upload(self, file: Path, path: str) -> None:
        earlier, self.may_have_accepted = self.may_have_accepted, True
        try:
            self.fs.put_file(str(file), self.full_path(path), self._callback, chunksize=_PART_BYTES)
        except Exception as error:
            if isinstance(error.__cause__ or error, _NOT_STORED):
                self.may_have_accepted = earlier
            raise

    def _credentials(self) -> dict[str, Any]:
        if self._location.credentials != "keys":
            return {"anon": self._location.credentials == "none"}
        values = {option: self._setting(name) for option, name in _CREDENTIALS.items()}
        # The environment's token goes only with the environment's key.
        if values["key"] != os.environ.get("AWS_ACCESS_KEY_ID"):
            values["token"] = self._given.get("AWS_SESSION_TOKEN", "")
        if not (values["key"] and values["secret"]):
            raise Refused("AWS_ACCESS_KEY_ID or AWS_SECRET_ACCESS_KEY is empty")
        for value in values.values():
            self.context.hide(value)
        return {option: value or None for option, value in values.items()}

    def _endpoint(self) -> str | None:
        endpoint = self._setting("AWS_ENDPOINT")
        if not endpoint or is_url(endpoint):
            return endpoint or None
        return f"{'http' if self._is_on('S3_DISABLE_SSL') else 'https'}://{endpoint}"

    def _setting(self, name: str) -> str:
        return self._given.get(name) or os.environ.get(name, "")

    def _is_on(self, name: str) -> bool:
        return self._setting(name).lower() in ("true", "yes", "on", "1")
