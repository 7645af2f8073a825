"""FTP and SFTP."""

import random

import pytest

from runtime.delivery.file_servers import ftp_server, ftps_server, sftp_server
from runtime.delivery.loopback import HOST, PASSWORD, USER, silent_server
from runtime.delivery.parts import act, failed, files_in, succeeded

pytestmark = pytest.mark.extra
LARGE = random.Random(1).randbytes(2**20)
only_sftp = pytest.mark.parametrize("server", ["sftp"], indirect=True)
only_ftp = pytest.mark.parametrize("server", ["ftp"], indirect=True)


@pytest.fixture(params=["ftp", "sftp"])
def server(request, project, tmp_path, monkeypatch):
    pytest.importorskip("fsspec")
    monkeypatch.setenv("PW", PASSWORD)
    root, kind = tmp_path / "server", request.param
    with (ftp_server if kind == "ftp" else sftp_server)(root) as server:
        login = {"host": HOST, "port": server.port, "user": USER, "password": "@ENV.PW"}
        login |= {"host_key": public(server.key)} if kind == "sftp" else {}

        def doing(verb):
            return lambda source, target, keys=None, **params: act(
                project, f"{kind}_{verb}", keys, source=source, target=target, **login | params
            )

        server.kind, server.home = kind, root / "home"
        server.download, server.upload = doing("download"), doing("upload")
        project.write("out/a", "mine")
        (server.home / "a").write_text("theirs")
        yield server


def public(key):
    return f"{key.get_name()} {key.get_base64()}"


def test_there_and_back(project, server):
    project.write("large", LARGE)
    address = {"host": f"{HOST}:{server.port}", "port": None, "user": None, "username": USER}
    succeeded(server.upload("large", "new/folder/x #1", password=PASSWORD, **address))
    assert project.codes() == ["W107"]
    url = f"file:{server.kind}://{HOST}:{server.port}/new/folder/x #1"
    assert project.compile().nodes[0].writes == (url,)
    assert files_in(server.home) == {"a": b"theirs", "new/folder/x #1": LARGE}
    succeeded(server.download("/home/new/folder/x #1", "out/a"))
    assert files_in(project.root / "out") == {"a": LARGE}


def test_globs(project, server):
    for name in ("1.csv", "2.csv", "3.txt"):
        project.write(f"in/{name}", name)
    succeeded(server.upload("in/*", "day1"))
    (server.home / "day1/.hidden.csv").touch(), (server.home / "day1/folder.csv").mkdir()
    succeeded(server.download("day?/*.csv", "out"))
    assert files_in(project.root / "out") == {"a": b"mine", "1.csv": b"1.csv", "2.csv": b"2.csv"}


def test_a_wrong_password_is_tried_once_and_not_shown(project, server):
    message = failed(server.download("a", "out/a", {"retries": 2}, password="$WRONG"))
    assert "refused the login" in message
    assert "$WRONG" not in message
    assert server.logins == ["$WRONG"]


@pytest.mark.parametrize(("source", "target"), [("none", "out/a"), ("*.none", "out")])
def test_a_missing_file(project, server, source, target):
    message = failed(server.download(source, target))
    assert source in message
    assert "no such file" in message.lower()
    assert files_in(project.root / "out") == {"a": b"mine"}


def test_a_cut_download_keeps_all_the_old_files(project, server):
    (server.home / "b").write_bytes(LARGE)
    server.cut = 100_000
    assert "cannot download" in failed(server.download("b", "out/a"))
    assert "cannot download" in failed(server.download("*", "out"))
    assert files_in(project.root / "out") == {"a": b"mine"}


def test_a_cut_upload_keeps_the_old_file_and_is_tried_again(project, server):
    project.write("large", LARGE)
    server.cut = 100_000
    assert "may have" not in failed(server.upload("large", "a", {"retries": 1}))
    assert len(server.logins) == 2
    assert (server.home / "a").read_text() == "theirs"
    assert "may have" in failed(server.upload("large", "a", {"retries": 1}, in_place=True))
    assert len(server.logins) == 3


def test_a_server_that_forbids_renaming(server):
    server.may_rename = False
    assert "in_place: true" in failed(server.upload("out/a", "a"))
    assert files_in(server.home) == {"a": b"theirs"}
    succeeded(server.upload("out/a", "a", in_place=True))
    assert files_in(server.home) == {"a": b"mine"}


def test_a_silent_server_times_out(server):
    with silent_server() as port:
        assert "timed out" in failed(server.download("a", "out/a", {"timeout": 0.2}, port=port))


@only_sftp
@pytest.mark.parametrize("has_posix_rename", [True, False])
def test_an_upload_replaces_a_file(server, has_posix_rename):
    server.has_posix_rename = has_posix_rename
    succeeded(server.upload("out/a", "a"))
    assert files_in(server.home) == {"a": b"mine"}


@only_sftp
def test_the_ways_to_know_a_host(project, server, tmp_path):
    import paramiko

    name = f"[{HOST}]:{server.port}"
    project.write("key.pub", f"{public(server.key)} a comment\n")
    project.write(
        "hosts", f"# mine\nother {public(server.client_key)}\nx,{name} {public(server.key)}"
    )
    for host_key in (server.key.fingerprint, "key.pub", "hosts"):
        succeeded(server.download("a", "out/a", host_key=host_key))
    known = tmp_path / "home/.ssh/known_hosts"
    known.parent.mkdir()
    known.write_text(f"{paramiko.HostKeys.hash_host(name)} {public(server.key)}\n")
    succeeded(server.download("a", "out/a", host_key=None))
    known.write_text(known.read_text() + f"@revoked * {public(server.key)}\n")
    assert "not known" in failed(server.download("a", "out/a", host_key=None))


@only_sftp
def test_no_password_goes_to_a_host_with_another_key(server):
    for host_key in (None, public(server.client_key), server.client_key.fingerprint):
        assert server.key.fingerprint in failed(server.download("a", "out/a", host_key=host_key))
    assert server.logins == []


@only_sftp
def test_a_private_key(project, server):
    server.client_key.write_private_key_file(project.root / "id", PASSWORD)
    succeeded(server.download("a", "out/a", password=None, private_key="id", passphrase="@PW"))
    assert server.logins == []


@only_ftp
def test_tls_can_be_required(server):
    assert "does not offer TLS" in failed(server.download("a", "out/a", tls=True))
    assert server.logins == []


def test_ftp_uses_the_tls_that_is_offered_and_verifies_it(project, authority):
    pytest.importorskip("fsspec")
    with ftps_server(authority.context()) as server:
        params = {"host": HOST, "port": server.port, "source": "a", "target": "a"}
        assert "not trusted" in failed(act(project, "ftp_download", **params))
        assert server.commands == ["AUTH"]
        authority.trust()
        succeeded(act(project, "ftp_download", **params))
        assert (project.root / "a").read_text() == "secret"
        server.commands.clear()
        assert "TLS first" in failed(act(project, "ftp_download", tls=False, **params))
        assert "AUTH" not in server.commands
