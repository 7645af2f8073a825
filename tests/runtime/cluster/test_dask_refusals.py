"""What is refused before anything runs, and TLS."""

from contextlib import closing

import pytest

from etlx_exec import UsageError
from etlx_exec.settings import Settings
from runtime.cluster.dask_cluster import Cluster
from runtime.parts import SAY_STARTED
from servers import free_port
from support import etl

pytestmark = pytest.mark.extra

IMPATIENT = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"}
ROLES = ("SCHEDULER", "WORKER", "CLIENT")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    pytest.importorskip("distributed")
    with closing(Cluster(tmp_path_factory.mktemp("cluster"), {"FOLDER": "local"})) as cluster:
        cluster.add_workers()
        yield cluster


def refusal(project, cluster, **statements):
    with pytest.raises(UsageError) as raised:
        document = etl(first=SAY_STARTED, **statements, connection="duckdb:")
        project.run(document, cluster=cluster.address, environment={"ONE": "1"})
    assert not list(cluster.root.glob("*/started.csv"))
    assert not list(project.root.glob(".etlx/runs/*"))
    return str(raised.value)


def test_variables_that_a_worker_lacks_are_all_reported(project, cluster):
    message = refusal(project, cluster, a="SELECT '@ENV.ONE'", b="SELECT '@ENV.TWO'")
    assert message.startswith("on the worker tcp://127.0.0.1:")
    assert "ONE is not set" in message
    assert "TWO is not set" in message


def test_a_worker_that_joins_later_refuses_a_step_that_it_is_unfit_for(project, cluster):
    from etlx_exec.cluster.dask_executor import DaskExecutor
    from etlx_exec.cluster.dask_link import Link

    plan = project.compile(etl(a=[SAY_STARTED, "SELECT '@ENV.ONE'"], connection="duckdb:"))
    # Not through `connect`, which would have inspected the worker.
    with closing(DaskExecutor(Link(cluster.address), plan.nodes, Settings())) as executor:
        message = project.run(executor=executor).nodes["S.a"].message
    assert message.startswith("a worker refused the step: ONE is not set on the worker tcp://")
    assert not list(cluster.root.glob("*/started.csv"))


def test_a_worker_reads_the_dotenv_of_its_own_folder(project, cluster):
    (cluster.workers[0].folder / ".env").write_text("FROM_FILE=3\nFOLDER=ignored\n")
    document = etl(
        a="SELECT error(@ENV.FROM_FILE * 2 || ':' || length('@ENV.FOLDER'))", connection="duckdb:"
    )
    assert "6:5" in project.run(document, cluster=cluster.address).nodes["S.a"].message


def test_a_variable_that_makes_a_path_local_is_found_on_the_worker(project, cluster):
    path = "'@ENV.FOLDER/a.csv'"
    message = refusal(project, cluster, a=f"COPY (SELECT 1) TO {path}", b=f"FROM {path}")
    assert "S.a writes the local file @ENV.FOLDER/a.csv, and S.b uses it" in message


def test_a_worker_with_another_release_is_refused(project, cluster, tmp_path):
    metadata = tmp_path / "site/etlxc-0.0.1.dist-info/METADATA"
    metadata.parent.mkdir(parents=True)
    metadata.write_text("Name: etlxc\nVersion: 0.0.1\n")
    [old] = cluster.add_workers(environment={"PYTHONPATH": str(tmp_path / "site")})
    try:
        assert "it runs etlxc 0.0.1, and the caller " in refusal(project, cluster)
    finally:
        cluster.remove(old)


def test_a_scheduler_needs_no_runtime_and_a_worker_does(project, tmp_path):
    pytest.importorskip("distributed")
    (tmp_path / "etlx_exec.py").write_text("raise ImportError")
    with closing(Cluster(tmp_path / "cluster", {"PYTHONPATH": str(tmp_path)})) as cluster:
        cluster.add_workers(environment={"PYTHONPATH": ""})
        document = etl(a="SELECT 1", connection="duckdb:")
        assert project.run(document, cluster=cluster.address).exit_status == 0
        cluster.add_workers()
        with pytest.raises(UsageError, match="etlxc is not installed"):
            project.run(cluster=cluster.address)


@pytest.mark.parametrize("address", ["", "tcp://127.0.0.1:{port}", "nope://127.0.0.1:{port}"])
def test_an_address_with_no_scheduler(project, address):
    pytest.importorskip("distributed")
    project.compile(etl(a=SAY_STARTED, connection="duckdb:"))
    address = address.format(port=free_port())
    done = project.command("etlx-exec", "plan.json", "--cluster", address, env=IMPATIENT)
    assert done.returncode == 2
    [line] = done.stderr.splitlines()
    assert "scheduler" in line
    assert not (project.root / "started.csv").exists()


def test_tls(project, tmp_path):
    pytest.importorskip("distributed")
    trustme = pytest.importorskip("trustme")

    def settings(name):
        authority, prefix = trustme.CA(), "DASK_DISTRIBUTED__COMM__TLS__"
        authority.cert_pem.write_to_path(ca := tmp_path / f"{name}-ca.pem")
        issued = authority.issue_cert("127.0.0.1")
        issued.private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / f"{name}.pem")
        certificates = {f"{prefix}{role}__CERT": str(pem) for role in ROLES}
        return certificates | {f"{prefix}CA_FILE": str(ca)}

    ours, theirs = settings("ours"), settings("theirs")
    project.compile(etl(a=SAY_STARTED, connection="duckdb:"))
    with closing(Cluster(tmp_path / "cluster", ours, protocol="tls")) as cluster:
        call = ("etlx-exec", "plan.json", "--cluster", cluster.address)
        assert "no worker has joined" in project.command(*call, env=ours | IMPATIENT).stderr
        [worker] = cluster.add_workers()
        refused = project.command(*call, env=theirs | IMPATIENT)
        assert (refused.returncode, "certificate" in refused.stderr.lower()) == (2, True)
        assert project.command(*call, env=ours).returncode == 0
    assert cluster.address.startswith("tls://")
    assert (worker.folder / "started.csv").exists()
