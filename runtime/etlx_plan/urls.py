"""Tell a URL from a local path."""

import re


def is_url(path: str) -> bool:
    return bool(re.match(r"\w+://", path))


def without_login(url: str) -> str:
    """`https://ann:secret@host/a` becomes `https://host/a`."""
    return re.sub(r"(?<=://)[^/?#]*@", "", url)


def is_web_url(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))
