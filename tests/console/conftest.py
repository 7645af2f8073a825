import html
import os
import re
import signal
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta

import pytest

TOKEN = "made-up-token-" + "x" * 30


class Clock:
    """Stands still until it is set."""

    def __init__(self):
        self.now = datetime(2024, 5, 16, 5, 0, tzinfo=UTC)

    def __call__(self):
        return self.now

    def set(self, text):
        self.now = datetime.fromisoformat(text).replace(tzinfo=UTC)

    def advance(self, **span):
        self.now += timedelta(**span)


class Site:
    """A console whose scheduler and supervisor move only when the test says so."""

    token = TOKEN

    def __init__(self, data, clock):
        self.data, self.clock = data, clock
        self._open = ExitStack()
        self.restart()

    def restart(self, **options):
        from etlx_console.console import open_console
        from etlx_console.folder import DataFolder
        from etlx_console.web.app import create_app
        from etlx_console.web.guard import Access

        self._open.close()
        opened = open_console(DataFolder(self.data), clock=self.clock, **options)
        self.console = self._open.enter_context(opened)
        self.registry = self.console.registry
        self.app = create_app(self.console, Access(TOKEN, "http://localhost"))
        self.app.testing = True
        self.client = self.app.test_client()
        self.client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {TOKEN}"

    def close(self):
        for run in self.registry.runs.active():
            if run.process:
                with suppress(ProcessLookupError):
                    os.kill(run.process, signal.SIGKILL)
        self._open.close()

    def post(self, path, status=303, **form):
        response = self.client.post(path, data=form)
        assert response.status_code == status, self.words(response)
        return response

    def refusal(self, path, status=422, **form):
        return self.words(self.post(path, status, **form))

    def read(self, path, status=200, **query):
        response = self.client.get(path, query_string=query)
        assert response.status_code == status, self.words(response)
        return self.words(response)

    @staticmethod
    def words(response):
        """What a reader sees."""
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", response.text)).split())

    def create(self, path, **form):
        """Post a form, and return the id of what it made."""
        return int(self.post(path, **form).location.rpartition("/")[2])

    def save_anyway(self, path, **form):
        [seal] = re.findall(r'name="anyway" value="(\w+)"', self.post(path, 409, **form).text)
        return self.create(path, anyway=seal, **form)

    def add(self, project, text, name="p", in_folder=False):
        """Register a pipeline that is compiled in this process, which is quicker."""
        from etlx_console.registry.pipelines import Draft

        project.compile(text)
        draft = Draft("" if in_folder else text, (project.root / "plan.json").read_bytes(), ())
        folder = str(project.root) if in_folder else ""
        return self.registry.pipelines.add(name, draft, self.clock(), folder=folder).id

    def order(self, pipeline, mode="run", target="all", date="2024-05-15", **form):
        version = self.registry.pipelines.get(pipeline).version
        path = f"/pipelines/{pipeline}/{mode}"
        return self.create(path, target=target, date=date, version=version, **form)

    def work_until(self, condition):
        while True:
            self.console.supervisor.tick()
            if condition():
                return
            time.sleep(0.02)

    def finish(self, id):
        self.work_until(lambda: not self.registry.runs.get(id).is_active)
        return self.registry.runs.get(id)

    def run(self, pipeline, *arguments, **form):
        return self.finish(self.order(pipeline, *arguments, **form))

    def statuses(self, run):
        return {result.node: result.status for result in self.registry.results.of_run(run)}


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def site(tmp_path, clock):
    for module in ("flask", "waitress", "cronsim"):
        pytest.importorskip(module)
    site = Site(tmp_path / "data", clock)
    yield site
    site.close()
