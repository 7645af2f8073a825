import os

import pytest

from runtime.delivery.loopback import HOST, Authority


@pytest.fixture(autouse=True)
def nothing_of_this_machine(monkeypatch, tmp_path):
    """No client may find an account, a key, a proxy or an endpoint that a test did not set up."""
    for name in list(os.environ):
        is_setting = name.startswith(("AWS_", "S3_", "SMTP_", "SSH_", "SSL_", "BOTO_"))
        if is_setting or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("BOTO_CONFIG", str(home / "boto"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{HOST}:0")
    # Reading the system's certificates takes longer than most of these tests.
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)


@pytest.fixture
def authority(tmp_path, monkeypatch):
    return Authority(tmp_path, monkeypatch)
