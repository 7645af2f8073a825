import os
import subprocess
import sys

import pytest

from support import etl

# The real command, which also says whether it started a compile.
WATCHED = """
import sys
from etlxc.cli import _compiling, main

def watched(*arguments, real=_compiling.in_child):
    print("COMPILING", file=sys.stderr, flush=True)
    return real(*arguments)

_compiling.in_child = watched
try:
    main(sys.argv[1:])
finally:
    assert "sqlglot" not in sys.modules or sys.argv[1] == "diff"
"""
MODEL = 'config { type: "table" }\njs { console.log("hello") }\nSELECT 1 AS v'


def call(project, *arguments):
    """The number of compiles, and the status and output."""
    command = [sys.executable, "-c", WATCHED, *arguments]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    errors = done.stderr.replace("COMPILING\n", "")
    assert "Traceback" not in errors
    return done.stderr.count("COMPILING\n"), (done.returncode, done.stdout, errors)


def test_a_second_compile_repeats_the_first_without_the_compiler(project):
    project.write("definitions/a.sqlx", MODEL)
    project.write("definitions/unused.sql", "SELECT 1")
    compiles, first = call(project, "compile")
    assert (compiles, first[0], "hello" in first[2], "warning[" in first[2]) == (1, 0, True, True)
    assert call(project, "compile") == (0, first)
    assert call(project, "compile", "--no-cache") == (1, first)
    assert call(project, "graph")[0] == 0
    compiles, (_, _, errors) = call(project, "compile", "--diagnostics", "json")
    assert (compiles, errors[:2]) == (0, "[{")


def test_no_cache_writes_nothing(project, cache_folder):
    project.write("pipeline.md", etl(a="SELECT 1"))
    assert project.command("etlxc", "compile", "--no-cache").returncode == 0
    assert not cache_folder.exists()


def test_check_keeps_its_findings(project):
    project.write("pipeline.md", etl(a="CREATE TABLE t AS SELECT no_such_function(1) AS v"))
    compiles, first = call(project, "check")
    assert (compiles, first[0], "no_such_function" in first[2]) == (1, 1, True)
    assert call(project, "check") == (0, first)


def test_a_diff_shares_plans_with_the_working_tree(project):
    project.write("pipeline.md", etl(a="CREATE TABLE t AS SELECT 1 AS v"))
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for git in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "first"]):
        subprocess.run(["git", *git], cwd=project.root, check=True)
    assert call(project, "compile")[0] == 1
    project.write("pipeline.md", etl(a="CREATE TABLE t AS SELECT 2 AS v"))
    compiles, first = call(project, "diff", "HEAD")
    assert compiles == 1
    assert call(project, "diff", "HEAD") == (0, first)


@pytest.mark.skipif(os.name != "posix", reason="needs a file name that is not UTF-8")
def test_a_file_name_need_not_be_text(project):
    project.write("definitions/a.sqlx", 'config { type: "table" }\nSELECT 1 AS v')
    project.write(os.fsdecode(b"definitions/\xff.sql"), "SELECT 1")
    _, first = call(project, "compile")
    assert (first[0], call(project, "compile")) == (0, (0, first))
