# ruff: noqa: F401, F811 - fixtures are imported by name
from contextlib import closing

import pytest

from runtime.cluster.dask_cluster import Cluster
from runtime.conftest import start
from servers import Bucket, bucket, postgres, postgres_server, s3_server

# Known to the workers alone.
WORKER_SECRET = "made-up-worker-secret"


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory, postgres_server):
    pytest.importorskip("distributed")
    variables = {
        "PGPASSWORD": postgres_server.password,
        "S3_SECRET": Bucket.secret,
        "WORKER_SECRET": WORKER_SECRET,
    }
    with closing(Cluster(tmp_path_factory.mktemp("cluster"), variables)) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """Two workers with one thread each, whatever the last test did to them."""
    shared_cluster.add_workers(2 - len(shared_cluster.workers))
    for worker in shared_cluster.workers:
        (worker.folder / "started.csv").unlink(missing_ok=True)
    return shared_cluster


@pytest.fixture
def dsn(postgres):
    """Without the password, which workers have in PGPASSWORD."""
    return postgres.dsn.partition(" password=")[0]
