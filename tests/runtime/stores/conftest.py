import pytest

from each_store import Store
from servers import mariadb, postgres, running_mariadb, running_postgres  # noqa: F401


# Starting a server costs more than most modules' tests do, so the modules here share one of each.
@pytest.fixture(scope="session")
def postgres_server():
    yield from running_postgres()


@pytest.fixture(scope="session")
def mariadb_server():
    yield from running_mariadb()


@pytest.fixture
def store(request, project):
    """Name its kinds with `each_store.only`, or with `every_store`."""
    is_server = request.param in ("postgres", "mariadb")
    return Store(request.param, project, is_server and request.getfixturevalue(request.param))
