"""Find the keys that an SSH server is trusted to have."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import paramiko
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey

from etlx_exec.delivery.failures import Refused

_KNOWN_HOSTS = ("~/.ssh/known_hosts", "/etc/ssh/ssh_known_hosts")


def known_keys(host: str, given: str) -> list[paramiko.PKey]:
    """From a key or a file of them; with neither, from this machine's known hosts."""
    lines = [line.split() for line in _text(given).splitlines()]
    revoked = {word for words in lines if words[:1] == ["@revoked"] for word in words}
    keys = (key for words in lines for key in _key_for(host, words))
    return [key for key in keys if key.get_base64() not in revoked]


def _text(given: str) -> str:
    if given.startswith("SHA256:") or " AAAA" in given:
        return given
    if not given:
        files = (Path(name).expanduser() for name in _KNOWN_HOSTS)
        return "\n".join(file.read_text("utf-8-sig") for file in files if file.exists())
    try:
        return Path(given).expanduser().read_text("utf-8-sig")
    except OSError as error:
        raise Refused(f"cannot read the `host_key` file {given}: {error.strerror}") from error


def _key_for(host: str, words: list[str]) -> Iterator[paramiko.PKey]:
    if len(words) < 2 or words[0].startswith(("#", "@")):
        return
    is_bare_key = words[1].startswith("AAAA")
    with suppress(InvalidHostKey, paramiko.SSHException, ValueError):
        if is_bare_key or any(_is_host(name, host) for name in words[0].split(",")):
            entry = HostKeyEntry.from_line(" ".join([host, *words[0 if is_bare_key else 1 :]]))
            if entry and entry.key:
                yield entry.key


def _is_host(recorded: str, host: str) -> bool:
    is_hashed = recorded.startswith("|1|")
    return recorded == (paramiko.HostKeys.hash_host(host, recorded) if is_hashed else host)
