"""Access control: a request needs a known host name, the console's own origin, and the token."""

import hmac
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import quote, urlencode, urlsplit

from flask import abort, redirect, request, url_for
from werkzeug import Request, Response

from etlx_console.errors import Refused

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_EVERY_ADDRESS = ("", "0.0.0.0", "::")
_SIGNED_IN_FOR = timedelta(days=30)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
        " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With `no-referrer`, browsers would send our own forms with `Origin: null`.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def public_url(url: str | None, host: str, port: int) -> str:
    """The address to print. Its host name is accepted in requests, along with loopback's."""
    if url is None:
        if host in _EVERY_ADDRESS:
            raise Refused(f"with --host {host}, also give --url: the address that people will use")
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    scheme, _, place = url.rstrip("/").partition("://")
    if scheme not in ("http", "https") or not _host_name(place) or {*"/?#@"} & {*place}:
        raise Refused("--url takes a scheme and a host with no path, such as https://etl.example")
    return f"{scheme}://{place}"


@dataclass(frozen=True)
class Access:
    token: str
    url: str

    @property
    def link(self) -> str:
        return f"{self.url}/?token={self.token}"

    def check(self) -> Response | None:
        """Refuse the request, sign its sender in, or let it through."""
        host = request.headers.get("Host", "").lower()
        if _host_name(host) not in (*_LOOPBACK, urlsplit(self.url).hostname):
            abort(403, "The console does not go by this host name. Start it with --url.")
        if _is_from_another_origin(host):
            abort(403, "Requests from other sites are refused.")
        if request.endpoint == "static" or self._has_bearer_token(request):
            return None
        if "token" in request.args and request.method == "GET":
            return self._sign_in(request.args["token"])
        if not self._has_cookie(request):
            abort(401, "Open the link that the console printed when it started.")
        if request.method not in ("GET", "HEAD") and "Origin" not in request.headers:
            abort(403, "A change needs an Origin header, or the token as a bearer token.")
        return None

    def is_signed_in(self, sent: Request) -> bool:
        return self._has_bearer_token(sent) or self._has_cookie(sent)

    def sign_out(self) -> Response:
        response = redirect(url_for("pipelines.index"), 303)
        response.delete_cookie(self._cookie_name, secure=self._is_secure)
        return response

    @property
    def _is_secure(self) -> bool:
        return self.url.startswith("https:") and _host_name(request.host) not in _LOOPBACK

    def _has_cookie(self, sent: Request) -> bool:
        return _same(sent.cookies.get(self._cookie_name, ""), self._derived("cookie"))

    def _has_bearer_token(self, sent: Request) -> bool:
        given = sent.authorization
        return bool(given and given.type == "bearer" and _same(given.token or "", self.token))

    def _sign_in(self, typed: str) -> Response:
        # People paste the whole link as often as the token.
        if not _same(typed.strip().rpartition("token=")[2], self.token):
            abort(401, "That is not this console's token.")
        rest = urlencode([pair for pair in request.args.items(multi=True) if pair[0] != "token"])
        path = quote(request.path) if request.endpoint else "/"
        response = redirect(f"{path}?{rest}".removesuffix("?"), 303)
        response.set_cookie(
            self._cookie_name,
            self._derived("cookie"),
            max_age=_SIGNED_IN_FOR,
            httponly=True,
            samesite="Lax",
            secure=self._is_secure,
        )
        return response

    @property
    def _cookie_name(self) -> str:
        """Cookies ignore ports, so two consoles on one machine need a name each."""
        return f"etlx-{self._derived('name')[:8]}"

    def _derived(self, purpose: str) -> str:
        return hmac.digest(self.token.encode(), purpose.encode(), "sha256").hex()


def add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def _is_from_another_origin(host: str) -> bool:
    if (origin := request.headers.get("Origin")) is not None:
        return origin.lower() not in (f"http://{host}", f"https://{host}")
    # Another site may link to a page, and do nothing else.
    foreign = request.headers.get("Sec-Fetch-Site") in ("same-site", "cross-site")
    return foreign and request.headers.get("Sec-Fetch-Dest") != "document"


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())
