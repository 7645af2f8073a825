"""Who may import whom."""

import ast
import subprocess
import sys

import pytest

from support import ROOT, etl

COMPILER = {"etlxc", "marko", "ruamel", "_ruamel_yaml", "sqlglot", "networkx", "quickjs"}
FORBIDDEN = {
    "runtime/etlx_plan": COMPILER | {"etlx_exec", "etlx_console", "duckdb"},
    "runtime/etlx_exec": COMPILER | {"etlx_console"},
    "runtime/etlx_console": COMPILER | {"etlx_exec", "duckdb"},
}


def imports_of(package):
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield (node.module or "").partition(".")[0]


@pytest.mark.parametrize("package", FORBIDDEN)
def test_the_source_keeps_the_import_rules(package):
    found = set(imports_of(package))
    assert "etlx_plan" in found
    assert not found & FORBIDDEN[package]


def loaded_by(project, code):
    script = f"import sys; {code}; print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=project.root, text=True)
    return {name.partition(".")[0] for name in output.split()}


def test_a_run_loads_nothing_of_the_compiler(project):
    project.compile(etl(a="CREATE TABLE t AS SELECT 1"))
    loaded = loaded_by(project, "import etlx_exec; etlx_exec.run_plan('plan.json')")
    assert ("duckdb" in loaded, loaded & COMPILER) == (True, set())


def test_a_compile_loads_no_engine_that_it_does_not_need(project):
    project.write("pipeline.md", etl(a="CREATE TABLE t AS SELECT '${text}'"))
    loaded = loaded_by(project, "import etlxc; etlxc.compile_pipeline()")
    assert ("sqlglot" in loaded, loaded & {"duckdb", "quickjs"}) == (True, set())
