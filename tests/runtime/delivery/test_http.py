import base64

import pytest

from etlx_exec.errors import UsageError
from runtime.delivery.loopback import cutting, http_server, silent_server
from runtime.delivery.parts import act, action, actions, failed, files_in, outcome, succeeded

RETRY = {"retries": 2}


@pytest.fixture
def web(project):
    project.write("out/a", "old")
    with http_server() as server:
        yield server


def download(project, url, keys=None, **params):
    return act(project, "http_download", keys, url=url, target="out/a", **params)


def upload(project, url, keys=None, **params):
    return act(project, "http_upload", keys, url=url, source="out/a", **params)


def test_a_download_sends_what_it_is_given(project, web, monkeypatch):
    monkeypatch.setenv("TOKEN", "a&b c")
    web.answers["/my%20data.csv"] = b"new"
    fetching = action(
        "http_download",
        url=f"{web.url}/my data.csv?a=1",
        method="post",
        headers={"Authorization": "Bearer @TOKEN", "X-Count": 3},
        params={"day": "YYYY-MM-DD", "token": "$TOKEN", "id": [1, 2]},
        target="out/",
    )
    succeeded(outcome(project, actions(fetching), date="2024-05-15"))
    [request] = web.requests
    assert request.command == "POST"
    assert request.path.endswith("?a=1&day=2024-05-15&token=a%26b+c&id=1&id=2")
    assert (request.headers["Authorization"], request.headers["X-Count"]) == ("Bearer a&b c", "3")
    assert files_in(project.root / "out") == {"a": b"old", "my data.csv": b"new"}


@pytest.mark.parametrize(
    ("params", "method", "type"),
    [
        ({}, "POST", "application/octet-stream"),
        ({"method": "PUT", "content_type": "text/csv"}, "PUT", "text/csv"),
    ],
)
def test_an_upload(project, web, params, method, type):
    web.answers["/in/"] = b""
    succeeded(upload(project, f"{web.url}/in/", **params))
    [request] = web.requests
    assert (request.command, request.headers["Content-Type"]) == (method, type)
    assert request.body == b"old"


@pytest.mark.parametrize(
    ("answer", "cause", "attempts"),
    [
        ((404, {}), "404 Not Found", 3),
        ((401, {}), "401 Unauthorized", 1),
        ((200, {"Content-Length": 9}, b"new"), "closed the connection", 3),
        ((200, {"Transfer-Encoding": "chunked"}, b"3\r\nnew\r\n"), "closed the connection", 3),
        ((302, {"Location": "/a"}), "more than 10 times", 10),
        ((302, {"Location": "file:///a"}), "must start with https://", 1),
    ],
)
def test_a_failed_download_keeps_the_old_file(project, web, answer, cause, attempts):
    web.answers["/a"] = answer
    assert cause in failed(download(project, f"{web.url}/a", RETRY))
    assert len(web.requests) == attempts
    assert files_in(project.root / "out") == {"a": b"old"}


@pytest.mark.parametrize(
    ("answer", "attempts", "in_doubt"),
    [
        (None, 1, True),
        ((502, {}), 1, True),
        ((302, {"Location": "/login"}), 1, True),
        ((503, {}), 3, False),
        ((401, {}), 1, False),
    ],
)
def test_an_upload_that_may_have_arrived_is_not_repeated(project, web, answer, attempts, in_doubt):
    web.answers["/a"] = answer
    assert ("may have been accepted" in failed(upload(project, f"{web.url}/a", RETRY))) == in_doubt
    assert len(web.requests) == attempts
    if in_doubt:
        with pytest.raises(UsageError, match="in doubt"):
            project.run(resume=True)


def test_an_upload_that_is_cut_or_has_no_file(project, web):
    project.write("out/a", "x" * 2**20)
    with cutting(web.port, 1000) as port:
        assert "cannot upload" in failed(upload(project, f"http://127.0.0.1:{port}/a"))
    node = act(project, "http_upload", url=web.url, source="none")
    assert "there is no file none" in failed(node)


def test_a_silent_server_times_out(project):
    with silent_server() as port:
        node = download(project, f"http://127.0.0.1:{port}/a", {"timeout": 0.2})
    assert "timed out" in failed(node)


def test_headers_follow_a_redirect_only_to_the_same_server(project, web):
    with http_server() as other:
        other.answers["/c"] = b"new"
        web.answers = {"/a": (301, {"Location": "b"}), "/b": (307, {"Location": other.url + "/c"})}
        succeeded(download(project, f"{web.url}/a", headers={"X-Mine": "1"}))
    assert [each.headers["X-Mine"] for each in web.requests + other.requests] == ["1", "1", None]


def test_a_proxy(project, web, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", web.url)
    with http_server() as behind:
        web.answers[f"{behind.url}/a"] = b"new"
        succeeded(download(project, f"{behind.url}/a"))


def test_a_header_cannot_become_two(project, web, monkeypatch):
    monkeypatch.setenv("V", "1\r\nX-Other: 2")
    assert "line break" in failed(download(project, web.url, headers={"X-Mine": "@ENV.V"}))
    assert not web.requests


def test_typed_credentials_are_sent_and_never_shown(project, web):
    url = web.url.replace("://", "://ann:made-up%2Fpw@") + "/a"
    node = download(project, url, headers={"X-Api-Key": "made-up-key"}, params={"token": "made-up"})
    [request] = web.requests
    assert base64.b64decode(request.headers["Authorization"][6:]) == b"ann:made-up/pw"
    assert request.headers["X-Api-Key"] == "made-up-key"
    assert project.codes() == ["W107"] * 3
    assert project.compile().nodes[0].reads == (f"file:{web.url}/a",)
    shown = project.command("etlxc", "show", "plan.json").stdout
    assert f"{web.port}/a" in shown
    assert "made-up" not in failed(node) + shown


@pytest.mark.extra
def test_tls_is_verified(project, web, authority):
    with http_server(authority.context()) as good, http_server(authority.context("b.test")) as bad:
        good.answers = bad.answers = {"/a": b"new", "/down": (302, {"Location": web.url})}
        assert "not trusted" in failed(download(project, f"{good.url}/a"))
        assert "may have" not in failed(upload(project, f"{good.url}/a"))
        authority.trust()
        assert "mismatch" in failed(download(project, f"{bad.url}/a"))
        assert not good.requests + bad.requests
        assert "no TLS" in failed(download(project, f"{good.url}/down"))
        succeeded(download(project, f"{good.url}/a"))
