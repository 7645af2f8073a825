import subprocess
import sys

import pytest

from support import etl

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked")

# The real command on a machine with this many cores. Each worker first runs some code.
ON_CORES = """
import os, signal, socket, sys
from etlxc.cache import workers
from etlxc.cli import main
from etlxc.passes.resolve import reading

def parse(sql, tokens, real=reading.parse_statement):
    if os.getppid() == command:
        os.write(2, b"PARSED\\n")
        return real(sql, tokens)
    try:
        exec(code.pop() if code else "")
    except PermissionError:
        os.write(2, b"REFUSED\\n")
    return real(sql, tokens)

command, code = os.getpid(), [sys.argv[2]]
workers.LEAST_ITEMS, workers.NEW_RECORDS = 2, 1
workers.usable_cores = lambda: int(sys.argv[1])
reading.parse_statement = parse
main(["compile", "--no-cache", "."])
"""


def compile_on(project, cores, code=""):
    """How many statements the compile itself parsed, and its status and output."""
    command = [sys.executable, "-c", ON_CORES, str(cores), code]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    errors = done.stderr.replace("PARSED\n", "")
    return done.stderr.count("PARSED\n"), (done.returncode, done.stdout, errors)


@pytest.fixture
def chain(project):
    statements = {f"t{n}": f"CREATE TABLE t{n} AS SELECT x FROM t{n - 1}" for n in range(1, 9)}
    project.write("a.md", etl(t0="CREATE TABLE t0 AS SELECT 1 AS x", **statements))
    project.write("b.sqlx", 'config { type: "table" }\nSELECT ${console.log("once") ?? 1} AS x')
    project.write("c.sqlx", 'config { type: "table" }\nSELECT missing FROM ${ref("b")}')
    return project


def test_workers_take_over_work_and_change_nothing(chain):
    parsed, alone = compile_on(chain, 1)
    assert (parsed, alone[0], alone[2].count("once"), "missing" in alone[2]) == (11, 0, 1, True)
    (with_two, output), (with_four, again) = compile_on(chain, 2), compile_on(chain, 4)
    assert with_four < with_two < parsed
    assert output == again == alone
    assert compile_on(chain, 3, "os.kill(os.getpid(), signal.SIGKILL)") == (11, alone)
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    assert compile_on(chain, 3, no_room) == (11, alone)


@pytest.mark.parametrize("code", ["open('a.md')", "socket.socket()"])
def test_the_sandbox_holds_in_each_worker(chain, code):
    assert compile_on(chain, 3, code)[1][2].count("REFUSED") == 2


def test_sql_that_only_duckdb_can_parse_is_left_to_the_compile(chain):
    chain.write(
        "d.sqlx", 'config { type: "table" }\nSELECT x FROM (FROM t8) AS t USING SAMPLE 1 ((('
    )
    _, alone = compile_on(chain, 1)
    assert (alone[0], "syntax error" in alone[2]) == (1, True)
    assert compile_on(chain, 3)[1] == alone
