"""How steps use this machine."""

from msgspec import Struct


class Settings(Struct, frozen=True, kw_only=True):
    threads: int | None = None
    memory_limit: str | None = None
    # Seconds to wait for a database that another process holds.
    lock_wait: float = 15
    # Where DuckDB spills, if not in the working folder.
    instances: str = ""
