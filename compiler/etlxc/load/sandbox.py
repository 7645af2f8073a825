"""Lock the compiler's process, so that not even a bug in it can reach data.

An audit hook restricts Python code on every system. On Linux, Landlock also restricts native code.
"""

import os
import sys
import sysconfig
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

# A plain fork is allowed, for workers: the new process has the same hook and the same rules.
_FORBIDDEN_EVENTS = (
    *("socket.", "subprocess.", "sqlite3.connect"),
    *("os.exec", "os.forkpty", "os.posix_spawn", "os.spawn", "os.system", "os.startfile"),
)
_CODE_SUFFIXES = (".py", ".pyc", ".so", ".pyd")
_OWN_SCRIPTS = f"{Path(__file__).parent.with_name('javascript')}{os.sep}"
# These and their libraries are imported only by the compiles that need them.
_LATE_MODULES = (
    "etlxc.javascript.engine",
    "etlxc.load.yaml_events",
    "etlxc.passes.parse.commonmark",
)
# What the C library and DuckDB read as they load.
_SYSTEM_PATHS = (
    *("/usr/lib", "/usr/lib64", "/usr/local/lib", "/lib", "/lib64", "/usr/share/zoneinfo"),
    *("/etc/ld.so.cache", "/etc/localtime", "/proc/self", "/proc/meminfo", "/sys", "/dev/urandom"),
    "/nix/store",
)


class Sandbox:
    """A lock cannot be undone, so only the command line uses one."""

    def __init__(self) -> None:
        self._folder: str | None = None
        self._is_locked = False

    def confine(self, folder: Path | None) -> None:
        """From now on, allow reading Python's own code and the sources in a folder, if any."""
        if not self._is_locked:
            _cache_bytecode()
        self._folder = f"{str(folder).rstrip(os.sep)}{os.sep}" if folder else None
        _restrict_native_code(
            [*_code_folders(), *_SYSTEM_PATHS, *([str(folder)] if folder else [])]
        )
        if not self._is_locked:
            self._is_locked = True
            sys.dont_write_bytecode = True
            sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[object, ...]) -> None:
        if event == "open":
            if not self._may_open(arguments[0], arguments[2]):
                raise PermissionError(13, "a compile may not open this", arguments[0])
        elif event.startswith(_FORBIDDEN_EVENTS):
            raise PermissionError(13, f"a compile may not use {event}")

    def _may_open(self, target: object, flags: object) -> bool:
        from etlxc.load.disk import READABLE_SUFFIXES

        if not isinstance(target, str | bytes | os.PathLike) or not isinstance(flags, int):
            return True  # a descriptor that is open already
        if flags & (os.O_WRONLY | os.O_RDWR):
            return False
        if flags & getattr(os, "O_PATH", 0):
            return True  # this does not open the content, and Landlock needs it
        path = os.path.abspath(os.fsdecode(target))  # noqa: PTH100
        if (
            self._folder
            and path.startswith(self._folder)
            and path.lower().endswith(READABLE_SUFFIXES)
        ):
            return True
        return (
            path.endswith(_CODE_SUFFIXES) or path.startswith(_OWN_SCRIPTS) or ".dist-info" in path
        )


def _cache_bytecode() -> None:
    """Some installers leave bytecode to the first import, and a locked process cannot write it."""
    for name in _LATE_MODULES:
        spec = find_spec(name)
        if spec and spec.cached and not Path(spec.cached).exists():
            import_module(name)


def _code_folders() -> list[str]:
    """Where late imports, and the shared libraries that they link, may come from.

    Not all of `sys.path`: the working folder may be on it, and hold the project's data.
    """
    packages = (sys.modules[name].__file__ for name in ("etlxc", "etlx_plan", "sqlglot"))
    return [
        *(str(Path(file).parent.parent) for file in packages if file),
        *(entry for entry in sys.path if entry.endswith("-packages")),
        *(str(Path(prefix, sys.platlibdir)) for prefix in (sys.prefix, sys.base_prefix)),
        sysconfig.get_path("stdlib"),
        *filter(os.path.isabs, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)),
    ]


def _restrict_native_code(readable: list[str]) -> None:
    if sys.platform != "linux":
        return
    from landlock import FSAccess, LandlockError, Ruleset

    with suppress(LandlockError, OSError):  # an older kernel, or one built without it
        rules = Ruleset(FSAccess.READ_FILE | FSAccess.WRITE_FILE | FSAccess.EXECUTE)
        rules.allow(*filter(os.path.exists, readable), rules=FSAccess.READ_FILE)
        rules.apply()
