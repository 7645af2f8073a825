"""HTTP. fsspec's client can only GET a download, and sends an upload with no length."""

import base64
import re
import ssl
from collections.abc import Iterator
from http import HTTPStatus
from http.client import HTTPResponse, IncompleteRead
from pathlib import Path
from urllib import request
from urllib.error import URLError
from urllib.parse import SplitResult, quote, unquote, urlencode, urljoin, urlsplit

from etlx_exec.delivery.endpoint import Endpoint
from etlx_exec.delivery.failures import MAY_HAVE_ARRIVED, Refused
from etlx_exec.delivery.files import CHUNK, copy_stream
from etlx_exec.engine.context import DeliveryContext
from etlx_exec.errors import StepError
from etlx_plan.delivery import Http
from etlx_plan.urls import without_login

_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 10
_TRY_LATER = (408, 429, 503)
_URL_SYNTAX = "%/:=&?~+!$,;'@()*[]"


class WebServer(Endpoint):
    def __init__(self, location: Http, timeout: float, context: DeliveryContext) -> None:
        super().__init__(timeout, context)
        self._method = location.method
        self._query = urlencode([(name, context.fill(text)) for name, text in location.query])
        self._headers = {name: context.fill(text) for name, text in location.headers.items()}
        for name, value in self._headers.items():
            if re.search(r"[\r\n\0]", value):
                raise Refused(f"the header {name} holds a line break")
        # With no handler for errors or redirects, every answer comes back as it is.
        self._opener = request.OpenerDirector()
        self._opener.addheaders = [("User-Agent", "etlxc"), ("Accept", "*/*")]
        self._opener.add_handler(request.ProxyHandler())
        self._opener.add_handler(request.HTTPHandler())
        self._opener.add_handler(request.HTTPSHandler(context=ssl.create_default_context()))

    def describe(self, path: str) -> str:
        return without_login(path.partition("?")[0])

    def download(self, path: str, file: Path) -> None:
        with self._follow(*self._address(path)) as answer, file.open("wb") as target:
            if answer.status not in range(200, 300):
                raise self._refusal(f"download {self.describe(path)}", answer)
            try:
                copy_stream(answer, target, self.context)
            except IncompleteRead:
                raise EOFError from None
            if answer.length:
                raise EOFError

    def upload(self, file: Path, path: str) -> None:
        url, headers = self._address(path)
        headers = {"Content-Type": "application/octet-stream", **headers}
        headers["Content-Length"] = str(file.stat().st_size)
        with self._ask(url, self._method, headers, self._body(file)) as answer:
            if answer.status not in range(200, 300):
                # After a gateway's error or a redirect, the file may or may not have been stored.
                self.may_have_accepted = answer.status not in (*range(400, 500), *_TRY_LATER)
                raise self._refusal(f"upload to {self.describe(path)}", answer)

    def _body(self, file: Path) -> Iterator[bytes]:
        self.may_have_accepted = True
        with file.open("rb") as source:
            while chunk := source.read(CHUNK):
                self.context.stop.check()
                yield chunk

    def _address(self, text: str) -> tuple[SplitResult, dict[str, str]]:
        url = urlsplit(text)
        url = url._replace(query="&".join(filter(None, (url.query, self._query))))
        if url.username is None:
            return url, self._headers
        login = base64.b64encode(unquote(f"{url.username}:{url.password or ''}").encode()).decode()
        self.context.hide(login)
        headers = {"Authorization": f"Basic {login}", **self._headers}
        return url._replace(netloc=url.netloc.rpartition("@")[2]), headers

    def _follow(self, url: SplitResult, headers: dict[str, str]) -> HTTPResponse:
        method = self._method
        for _ in range(_MOST_REDIRECTS):
            answer = self._ask(url, method, headers)
            if answer.status not in _REDIRECTS or "Location" not in answer.headers:
                return answer
            answer.close()
            following = urlsplit(urljoin(url.geturl(), answer.headers["Location"]))
            if url.scheme == "https" and following.scheme != "https":
                raise Refused("the server redirects from HTTPS to an address with no TLS")
            if following.netloc != url.netloc:  # any header may be a credential
                headers = {}
            url, method = following, method if answer.status in (307, 308) else "GET"
        raise Refused(f"the server redirects more than {_MOST_REDIRECTS} times")

    def _ask(
        self,
        url: SplitResult,
        method: str,
        headers: dict[str, str],
        body: Iterator[bytes] | None = None,
    ) -> HTTPResponse:
        if url.scheme not in ("http", "https"):
            raise Refused("a URL must start with https:// or http://")
        path, query = (quote(part, safe=_URL_SYNTAX) for part in (url.path, url.query))
        address = url._replace(path=path, query=query, fragment="").geturl()
        try:
            asking = request.Request(address, body, headers, method=method)
            answer: HTTPResponse = self._opener.open(asking, timeout=self.timeout)
        except URLError as error:
            raise error.reason if isinstance(error.reason, OSError) else error from None
        return answer

    def _refusal(self, doing: str, answer: HTTPResponse) -> StepError:
        # Leave out the response's body, which may echo the request in a form that we cannot mask.
        phrase = next((each.phrase for each in HTTPStatus if each == answer.status), "")
        message = f"cannot {doing}: the server answered {answer.status} {phrase}"
        if self.may_have_accepted:
            return StepError(f"{message}\n{MAY_HAVE_ARRIVED}")
        # A file that is missing may be there at the next attempt.
        may_pass = answer.status in (404, *_TRY_LATER) or answer.status >= 500
        return StepError(message) if may_pass else Refused(message)
