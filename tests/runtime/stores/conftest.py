import pytest

from each_store import Store
from servers import mariadb, mariadb_server, postgres, postgres_server  # noqa: F401


@pytest.fixture
def store(request, project):
    """Name its kinds with `each_store.only`, or with `every_store`."""
    is_server = request.param in ("postgres", "mariadb")
    return Store(request.param, project, is_server and request.getfixturevalue(request.param))
