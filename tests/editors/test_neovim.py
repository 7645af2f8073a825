"""A real Neovim, with the configuration that the manual gives for its version."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import BIN, ROOT

pytestmark = pytest.mark.extra

EDITS = [
    {"file": "definitions/sales.md", "name": "paid]]"},
    {"file": "definitions/best.sqlx", "name": "totals"},
]


def configuration():
    current, older = re.findall(
        r"(?ms)^```lua\n(.*?)^```$", (ROOT / "docs/editor-setup.md").read_text("utf-8")
    )
    banner = subprocess.check_output(["nvim", "--version"], text=True)
    version = tuple(map(int, re.search(r"v(\d+)\.(\d+)", banner).groups()))
    return current if version >= (0, 11) else older


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    pytest.importorskip("pygls")
    if not shutil.which("nvim"):
        pytest.skip("Neovim is not installed")
    home = tmp_path_factory.mktemp("home")
    (home / ".config/nvim").mkdir(parents=True)
    (home / ".config/nvim/init.lua").write_text(configuration())
    script = Path(__file__).with_name("drive_neovim.lua")
    done = subprocess.run(
        ["nvim", "--headless", "-n", "-S", script],
        cwd=shutil.copytree(ROOT / "tests/compiler/lsp/shop", home / "shop"),
        env={
            "HOME": str(home),
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "EDITS": json.dumps(EDITS),
        },
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return dict(zip(["markdown", "sqlx"], json.loads(done.stdout), strict=True))


def test_an_unsaved_mistake_in_markdown_is_underlined(seen):
    assert seen["markdown"]["underlined"] == "[[Zpaid]]"
    assert "did you mean `paid`?" in seen["markdown"]["message"]


def test_an_unsaved_mistake_in_sqlx_is_underlined(seen):
    assert "Ztotals" in seen["sqlx"]["underlined"]
    assert "did you mean `totals`?" in seen["sqlx"]["message"]


def test_a_block_leads_to_its_definition(seen):
    assert seen["markdown"]["definition"] == ["sales.md", "```sql paid"]


def test_a_ref_leads_to_its_model_in_another_file(seen):
    assert seen["sqlx"]["definition"] == ["sales.md", "## totals"]


def test_sqlx_is_coloured_as_sql(seen):
    assert seen["sqlx"]["colour"] == "sqlKeyword"
