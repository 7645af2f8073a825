import os
import shutil
from uuid import uuid4

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from browser import chromium, page  # noqa: F401
from support import Project

settings.register_profile(
    "long", deadline=None, database=None, suppress_health_check=list(HealthCheck), print_blob=True
)
settings.register_profile("seeded", settings.get_profile("long"), derandomize=True)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))
if settings().derandomize:
    # Hypothesis also draws the constants of whichever modules are loaded, so a seeded test's
    # examples would depend on the tests that ran before it.
    providers.is_local_module_file = lambda path: False


@pytest.fixture
def project(tmp_path):
    root = tmp_path / "project"
    root.mkdir()
    return Project(root)


@pytest.fixture(autouse=True, scope="session")
def no_extension_server(tmp_path_factory):
    os.environ["ETLX_EXTENSION_REPOSITORY"] = str(tmp_path_factory.mktemp("extensions"))


@pytest.fixture(autouse=True, scope="session")
def caches(tmp_path_factory):
    """Fixtures with a wider scope than a test must not use the real cache either."""
    folder = tmp_path_factory.mktemp("caches")
    os.environ["XDG_CACHE_HOME"] = str(folder)
    return folder


@pytest.fixture(autouse=True)
def cache_folder(caches):
    """Each test has its own compile cache, which is made on first use."""
    home = caches / uuid4().hex
    os.environ["XDG_CACHE_HOME"] = str(home)
    yield home / "etlxc"
    os.environ["XDG_CACHE_HOME"] = str(caches)
    shutil.rmtree(home, ignore_errors=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if item.get_closest_marker("extension") or item.get_closest_marker("extra"):
        refuse_skip(report)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return refuse_skip((yield))


def refuse_skip(report):
    """In CI a missing server or extra is a failure. Only the reference data may be absent."""
    required = os.environ.get("ETLX_REQUIRE_SERVICES")
    if required and report.skipped and "reference data" not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"skipped, though CI requires it: {report.longrepr}"
    return report
