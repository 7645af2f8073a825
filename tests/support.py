"""What the tests share: a project folder to work in, and short ways to write a document."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent


def examples(count):
    """Hypothesis settings: this many examples in CI, and 30 times as many in the `long` profile."""
    is_long = os.environ.get("HYPOTHESIS_PROFILE") == "long"
    return settings(max_examples=count * (30 if is_long else 1))


def reference(name):
    """A path in the reference data that may lie beside the checkout; skips the test without it."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"the reference data ({name}) is not beside this checkout")
    return path


def heading(level, title, blocks=None, **metadata):
    """A heading with its metadata and SQL blocks."""
    text = f"{'#' * level} {title}\n\n"
    if metadata:
        keys = "".join(f"{key}: {json.dumps(value)}\n" for key, value in metadata.items())
        text += f"```yaml\n{keys}```\n\n"
    for name, sql in (blocks or {}).items():
        text += f"```sql {name}\n{sql}\n```\n\n"
    return text


def section(title, *items, blocks=None, **metadata):
    return heading(1, title, blocks, **metadata) + "".join(items)


def item(title, blocks=None, **metadata):
    return heading(2, title, blocks, **metadata)


def etl(*items, connection="duckdb:w.duckdb", **statements):
    """A section `S`, with an item for each keyword: `etl(a="CREATE TABLE a AS SELECT 1")`."""
    named = [item(title, load_sql=sql) for title, sql in statements.items()]
    return section("S", *items, *named, runs_as="ETL", connection=connection)


class Project:
    """Methods that take `text` first save it as pipeline.md."""

    def __init__(self, root):
        self.root = root

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def replace_files(self, files):
        """Leave only these files. One whose text is empty is left out."""
        shutil.rmtree(self.root)
        self.root.mkdir()
        for name in filter(files.get, files):
            self.write(name, files[name])

    def compilation(self, text=None, path=None, **options):
        from etlxc import compile_pipeline

        if text is not None:
            self.write("pipeline.md", text)
        return compile_pipeline(path and self.root / path, project=self.root, **options)

    def compile(self, text=None, **options):
        """Write plan.json and return the plan."""
        from etlx_plan.storage import to_json

        plan = self.compilation(text, **options).plan
        self.write("plan.json", to_json(plan))
        return plan

    def diagnostics(self, text=None, **options):
        from etlxc import CompileError

        try:
            return self.compilation(text, **options).diagnostics
        except CompileError as error:
            return error.diagnostics

    def codes(self, text=None, **options):
        return [diagnostic.code for diagnostic in self.diagnostics(text, **options)]

    def run(self, text=None, **options):
        """Run plan.json in this process, after compiling `text` if there is one."""
        from etlx_exec import run_plan

        if text is not None:
            self.compile(text)
        return run_plan(self.root / "plan.json", directory=self.root, **options)

    def command(self, program, *arguments, env=None, **options):
        return subprocess.run(
            [BIN / program, *map(str, arguments)],
            cwd=self.root,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            **options,
        )

    def query(self, sql, database="w.duckdb"):
        with duckdb.connect(self.root / database) as connection:
            return connection.execute(sql).fetchall()
