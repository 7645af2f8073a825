"""What a compile and a run load. import-linter checks the layers themselves."""

import subprocess
import sys

from support import etl

COMPILER = {"etlxc", "marko", "ruamel", "_ruamel_yaml", "sqlglot", "networkx", "quickjs"}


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
