import json
from urllib.request import Request, urlopen

import pytest

from etlx_exec.errors import UsageError
from runtime.delivery.loopback import HOST, cutting, http_server, silent_server
from runtime.delivery.parts import act, failed, files_in, succeeded
from servers import bucket, s3_server  # noqa: F401

# ruff: noqa: F811
pytestmark = pytest.mark.extra


@pytest.fixture
def s3(project, bucket):
    pytest.importorskip("s3fs")
    project.write("out/a", "mine")
    bucket.client.put_object(Bucket=bucket.name, Key="a", Body=b"x" * 100_000)
    given = {
        "bucket": bucket.name,
        "AWS_ACCESS_KEY_ID": bucket.key_id,
        "AWS_SECRET_ACCESS_KEY": bucket.secret,
        "AWS_REGION": bucket.region,
        "AWS_ENDPOINT": bucket.endpoint,
        "S3_FORCE_PATH_STYLE": True,
        "S3_DISABLE_SSL": True,
    }
    return lambda verb, keys=None, **params: act(project, f"s3_{verb}", keys, **given | params)


NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}


def test_there_and_back(project, s3, bucket):
    project.write("in/1 é.csv", "1"), project.write("in/2.txt", "2")
    succeeded(s3("upload", source="in/*", key="day/1"))
    assert bucket.keys() == ["a", "day/1/1 é.csv", "day/1/2.txt"]
    succeeded(s3("download", key="day/*/*.csv", target="out"))
    succeeded(s3("download", key="day/1/2.txt", target="out/a"))
    assert files_in(project.root / "out") == {"a": b"2", "1 é.csv": b"1"}
    assert project.compile().nodes[0].reads == (f"file:s3://{bucket.name}/day/1/2.txt",)
    assert project.codes() == ["W107"] * 2


def test_what_is_sent_comes_from_the_params_else_the_environment(s3, bucket, monkeypatch, tmp_path):
    environment = {"AWS_ACCESS_KEY_ID": "env-id", "AWS_SECRET_ACCESS_KEY": "env-secret"}
    with pytest.raises(UsageError, match=r"(?s)AWS_ACCESS_KEY_ID is not set.*AWS_SECRET"):
        s3("download", key="a", target="b", **NO_KEYS)
    with http_server() as web:
        web.answers[f"/{bucket.name}/a"] = b"x"

        def sent(**params):
            succeeded(s3("download", key="a", target="b", AWS_ENDPOINT=None, **params))
            headers = web.requests[-1].headers
            return headers.get("Authorization", ""), headers["X-Amz-Security-Token"]

        monkeypatch.setenv("AWS_ENDPOINT", web.url)
        (profile := tmp_path / "profile").write_text(
            "[default]\naws_access_key_id = file-id\naws_secret_access_key = made-up\n"
        )
        monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(profile))
        assert "=file-id/" in sent(credentials="machine", **NO_KEYS)[0]
        for name, value in (environment | {"AWS_SESSION_TOKEN": "env-token"}).items():
            monkeypatch.setenv(name, value)
        signature, token = sent(AWS_REGION="eu-north-1", **NO_KEYS)
        assert ("=env-id/" in signature, "/eu-north-1/" in signature, token) == (1, 1, "env-token")
        assert sent()[1] is None
        assert sent(AWS_SESSION_TOKEN="own-token")[1] == "own-token"
        assert sent(credentials="none") == ("", None)


def test_a_wrong_key(project, s3, bucket):
    def check_keys_after(requests):
        url = f"http://{bucket.endpoint}/moto-api/reset-auth"
        urlopen(Request(url, requests, {"Content-Type": "text/plain"})).close()

    check_keys_after(b"0")
    try:
        messages = [failed(s3("download", key="a", target="out/a"))]
        messages.append(failed(s3("upload", key="a", source="out/a")))
    finally:
        check_keys_after(b"inf")
    assert all("Access Key Id you provided does not exist" in each for each in messages)
    assert "made-up" not in json.dumps(messages)
    assert "may have" not in messages[1]


def test_a_failed_download_keeps_the_old_file(project, s3, bucket):
    assert "no such file" in failed(s3("download", key="none", target="out/a"))
    with cutting(bucket.port, 50_000) as port:
        node = s3("download", key="a", target="out/a", AWS_ENDPOINT=f"{HOST}:{port}")
    assert "cannot download" in failed(node)
    with silent_server() as port:
        node = s3("download", {"timeout": 0.2}, key="a", target="b", AWS_ENDPOINT=f"{HOST}:{port}")
    assert "time" in failed(node)
    assert files_in(project.root / "out") == {"a": b"mine"}


def test_failed_uploads(project, s3, bucket):
    assert "no such" in failed(s3("upload", source="out/a", key="a", bucket="no-such-bucket"))
    project.write("large", "x" * 100_000)
    with cutting(bucket.port, 50_000) as port:
        node = s3("upload", source="large", key="b", AWS_ENDPOINT=f"{HOST}:{port}")
    assert "may have been accepted" in failed(node)


def test_tls_is_used_and_verified(s3, bucket, authority, monkeypatch, tmp_path):
    with http_server(authority.context()) as web:
        web.answers[f"/{bucket.name}/a"] = b"x"
        secure = {"AWS_ENDPOINT": f"{HOST}:{web.port}", "S3_DISABLE_SSL": None}
        assert "certificate" in failed(s3("download", key="a", target="b", **secure))
        assert not web.requests
        monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "ca.pem"))
        succeeded(s3("download", key="a", target="b", **secure))
