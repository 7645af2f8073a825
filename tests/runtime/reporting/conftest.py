import http.server
import json
import os
import re
import threading
from types import SimpleNamespace

import jsonschema
import pytest
from referencing import Registry, Resource

from support import reference

URI = re.compile(r"[a-z][a-z0-9+.-]*(:|/)([\w.~:/@!$&'()*+,;=\[\]-]|%[0-9A-F]{2})*", re.ASCII)


@pytest.fixture(autouse=True)
def no_catalog_settings(monkeypatch):
    for name in [name for name in os.environ if "OPENLINEAGE" in name]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def validate():
    """Check an event against the core schema, and each of its facets against its own."""
    schemas = [json.loads(path.read_text()) for path in reference("openlineage").rglob("*.json")]
    by_id = {schema["$id"]: schema for schema in schemas}
    registry = Registry().with_resources((id, Resource.from_contents(s)) for id, s in by_id.items())
    validator = jsonschema.Draft202012Validator

    def against(url, value):
        checker = validator.FORMAT_CHECKER
        validator({"$ref": url}, registry=registry, format_checker=checker).validate(value)

    def check(event):
        against("https://openlineage.io/spec/2-0-2/OpenLineage.json", event)
        against(event["schemaURL"], event)
        datasets = event["inputs"] + event["outputs"]
        for owner in (event["run"], event["job"], *datasets):
            for key, facet in (owner["facets"] | owner.get("outputFacets", {})).items():
                assert key in by_id[facet["_schemaURL"].partition("#")[0]]["properties"]
                against(facet["_schemaURL"], facet)
        for dataset in datasets:
            assert URI.fullmatch(f"{dataset['namespace']}/{dataset['name']}")

    return check


@pytest.fixture
def catalog():
    """An HTTP server that keeps what is posted. Clear `answering` to make it hang."""
    state = SimpleNamespace(events=[], requests=[], status=200, answering=threading.Event())
    state.answering.set()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            state.events.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            state.requests.append((self.path, self.headers["Authorization"]))
            state.answering.wait()
            self.send_response(state.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}"
        yield state
        state.answering.set()
        server.shutdown()
