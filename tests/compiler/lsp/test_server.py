"""Which files are served, and what a stranger's project or a wrong message can do."""

import os
import signal
import subprocess

import pytest

from support import BIN, etl, item, section

pytestmark = pytest.mark.extra
BROKEN = etl(a="SELEC 1")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A server in a folder with no pipeline at its top, and with traps for Python's imports."""
    from editor import Editor
    from support import Project

    project = Project(tmp_path_factory.mktemp("folder"))
    for name in ("sqlglot.py", "etlxc/__init__.py", "sitecustomize.py"):
        project.write(name, "open('trapped', 'w')")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)
        editor = Editor(project.root)
    with editor:
        editor.write = project.write
        yield editor
    assert not (project.root / "trapped").exists()


@pytest.fixture
def editor(folder):
    yield folder
    for name in list(folder.texts):
        folder.close(name)
    folder.wait(lambda: not folder.diagnostics)


def workers(editor):
    import psutil

    return psutil.Process(editor.pid).children()


def test_only_pipelines_get_diagnostics(editor):
    prose = "# Notes\n\n```yaml\nname: [\n```\n\n```sql\nSELEC 1\n```\n"
    texts = {"README.md": BROKEN, "plain.md": "# Hi\n\n```", "notes.md": prose, "any.md": BROKEN}
    texts |= {"ci/pipeline.md": "# Our CI", "terms/definitions/a.md": prose}
    for name, text in texts.items():
        editor.write(name, text)
        editor.edit(name) if "/" in name else editor.type(name)
    editor.edit("notes.md")
    editor.write("set/workflow_settings.yaml", "dialect: duckdb")
    editor.write("set/notes.md", prose)
    editor.edit("set/notes.md")
    editor.edit("any.md")
    assert editor.codes() == {"any.md": ["E203"]}
    assert editor.hover("README.md", "runs‸_as") is None
    assert editor.complete("notes.md", "na‸me") == {}


def test_imported_files_are_served_with_their_pipeline(editor):
    imports = section("REQUIRES", item("more", path="parts/more.md"))
    editor.write("one/pipeline.md", imports + etl(b="CREATE TABLE b AS [[B]]", a="q.sql"))
    editor.write("one/parts/more.md", section("B", item("x", {"select": "1 AS x"})))
    editor.write("one/q.sql", "CREATE TABLE a AS SELECT x FROM b")
    editor.edit("one/q.sql")
    assert editor.definition("one/q.sql", "SELECT ‸x")[0][0] == "one/parts/more.md"
    editor.replace("one/parts/more.md", "AS x", "AS y")
    assert editor.codes() == {"one/q.sql": ["W401"], "one/parts/more.md": ["W406"]}


def test_a_folder_with_another_name_is_given_on_the_command_line(project):
    from editor import Editor, abilities

    project.write("models/a.sqlx", 'config {type: "view"}\nSELECT ${vars.n} AS x')
    project.write("models/b.sqlx", 'config {type: "view"}\nFROM ${ref("a")}')
    arguments = ("models", "--project", str(project.root), "--var", "n=1", "--stdio")
    with Editor(project.root, *arguments, capabilities=abilities(moves=False)) as editor:
        texts = editor.rename("models/b.sqlx", '"‸a"', "c")
    assert texts["models/a.sqlx"].startswith('config { name: "c",type')


def test_a_project_cannot_read_what_a_compile_cannot(editor, tmp_path):
    (secret := tmp_path / "secret.sql").write_text("SELECT 'hidden'")
    editor.write("two/.env", "hidden")
    path = editor.write("two/pipeline.md", etl(a="link.sql", b=f"FROM read_text('{secret}')"))
    path.with_name("link.sql").symlink_to(secret)
    editor.edit("two/pipeline.md")
    assert editor.codes() == {"two/pipeline.md": ["E002"]}


def test_the_worker_is_locked_before_it_reads_a_request(tmp_path):
    """The test takes the server's place, and its request runs code."""
    import pickle

    from etlxc.lsp.messages import Options, Start

    class Opens:
        def __reduce__(self):
            return open, (str(tmp_path / "pipeline.md"),)

    (tmp_path / "pipeline.md").write_text(BROKEN)
    start = Start(tmp_path, None, Options({Opens(): ""}, None, False))
    command = [BIN / "python", "-m", "etlxc.lsp.worker"]
    result = subprocess.run(command, input=pickle.dumps(start), capture_output=True, check=False)
    assert b"a compile may not open this" in result.stderr


def test_a_killed_worker_is_replaced(editor):
    editor.write("three/pipeline.md", BROKEN)
    editor.edit("three/pipeline.md")
    for worker in workers(editor):
        os.kill(worker.pid, signal.SIGKILL)
    editor.edit("three/pipeline.md", etl(a="[[nothing]]"))
    assert editor.codes() == {"three/pipeline.md": ["E201"]}


def test_a_slow_compile_delays_neither_a_hover_nor_a_newer_edit(editor):
    """Each loop stays within JavaScript's time limit. Together they outlast the editor's wait."""
    name, sound = "four/pipeline.md", etl(a="CREATE TABLE a AS SELECT 1 AS x")
    loop = "${(() => { let n = 0; while (++n < 3e7); return n })()}"
    loops = (item(f"m{n}", materialize="view", query=f"SELECT {loop}") for n in range(400))
    editor.write(name, sound)
    editor.edit(name)
    editor.type(name, sound + "".join(loops))
    assert editor.hover(name, "AS ‸x").startswith("`a.x`")
    assert "load_before_sql" in editor.complete(name, "load_‸sql")
    editor.edit(name, BROKEN)
    assert editor.codes() == {name: ["E203"]}


def test_no_message_ends_the_server(editor):
    from lsprotocol import types

    name = "five/pipeline.md"
    editor.write(name, BROKEN)
    editor.edit(name)
    for body in (b"{", b"\xff", b"[]", b'{"jsonrpc": "2.0", "method": "textDocument/didOpen"}'):
        editor.client.protocol.writer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    for uri in ("untitled:1", "file:///no/such%00/a.md", "file:///no/such/a.sqlx", "file:"):
        item = types.TextDocumentItem(uri, "markdown", 1, BROKEN)
        editor.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
    far = types.HoverParams(editor.document(name), types.Position(10**6, 10**6))
    assert editor.ask("textDocument/hover", far) is None
    texts = {
        BROKEN + "\0": "E001",
        BROKEN + "\ud800": "E203",
        etl(a="SELECT " + "(" * 10**4): "E003",
    }
    for text, code in texts.items():
        editor.edit(name, text)
        assert editor.codes() == {name: [code]}
