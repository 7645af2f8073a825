import subprocess
import sys

import pytest

from support import etl, item, section

# The real command, with one of its passes made to misbehave.
MISBEHAVING = """
import socket, subprocess, os, sys
import etlxc.compiler
from etlxc.cli import main

def misbehave(*_):
    try:
        exec(sys.argv[2])
    except Exception as error:
        sys.exit(f"refused: {error}")
    sys.exit("allowed")

setattr(etlxc.compiler, sys.argv[1], misbehave)
main(sys.argv[3:])
"""


def attempt(project, in_pass, code, arguments=("compile",)):
    project.write("pipeline.md", etl(a="SELECT 1"))
    project.write("data.csv", "v\n1\n")
    project.write("lib/data.csv", "v\n1\n")
    command = [sys.executable, "-c", MISBEHAVING, in_pass, code, *arguments]
    return subprocess.run(command, cwd=project.root, capture_output=True, text=True).stderr


def has_landlock():
    if sys.platform != "linux":
        return False
    from landlock import LandlockError, landlock_abi_version

    try:
        return landlock_abi_version() > 0
    except (LandlockError, OSError):
        return False


@pytest.mark.parametrize("in_pass", ["declare", "resolve"])
@pytest.mark.parametrize(
    "code",
    [
        "open('data.csv')",
        "open('new.txt', 'w')",
        "socket.socket()",
        "subprocess.run([sys.executable, '-V'])",
        "os.system('true')",
    ],
)
def test_a_compile_cannot_reach_data_the_network_or_a_process(project, in_pass, code):
    assert attempt(project, in_pass, code).startswith("refused: [Errno 13] a compile may not")


@pytest.mark.parametrize("call", ["run", "check", "test", "query a", "diff pipeline.md"])
def test_the_other_commands_compile_in_the_sandbox_too(project, call):
    assert attempt(project, "resolve", "open('data.csv')", call.split()).startswith("refused")


def test_sources_can_be_read_only_until_they_are_declared(project):
    assert attempt(project, "declare", "open('pipeline.md')") == "allowed\n"
    assert attempt(project, "resolve", "open('pipeline.md')").startswith("refused")


@pytest.mark.parametrize("path", ["data.csv", "lib/data.csv"])
def test_with_landlock_not_even_duckdb_can_read_data(project, path):
    outcome = attempt(
        project, "resolve", f"import duckdb; duckdb.sql(\"FROM '{path}'\").fetchall()"
    )
    assert ("Permission denied" in outcome) == has_landlock()


def test_a_locked_compile_can_still_ask_duckdb_about_syntax(project):
    project.write("pipeline.md", etl(a="CALL range(1)", b="SELEC 1"))
    result = project.command("etlxc", "compile")
    assert (result.returncode, result.stderr.count("error["), "E203" in result.stderr) == (
        1,
        1,
        True,
    )


@pytest.mark.parametrize("path", ["../outside.sql", "link.sql", "folder/outside.sql", "ABSOLUTE"])
def test_an_import_cannot_leave_the_project(project, path):
    outside = project.root.parent / "outside.sql"
    outside.write_text("SELECT 1")
    (project.root / "link.sql").symlink_to(outside)
    (project.root / "folder").symlink_to(outside.parent)
    path = path.replace("ABSOLUTE", str(outside))
    assert project.codes(section("REQUIRES", item("q", path=path))) == ["E002"]
    assert project.codes(etl(a=path)) == ["E002"]


@pytest.mark.parametrize("path", [".env", "data.csv"])
def test_an_import_cannot_be_a_data_file(project, path):
    project.write(path, "A=1")
    assert project.codes(section("REQUIRES", item("q", path=path))) == ["E001"]
