"""The manual keeps up with the product."""

import re
import subprocess

import click
import pytest

from etlx_console.cli import main as console
from etlx_exec.cli import main as runtime
from etlxc.cli import main as compiler
from etlxc.diagnostics import Code, codes
from etlxc.passes.declare.key_table import KEYS, SPELLINGS
from support import BIN, ROOT, Project

PAGES = {
    path: path.read_text("utf-8") for path in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
}
MANUAL = "\n".join(PAGES.values())
KEY_PAGES = [
    ROOT / f"docs/{name}.md"
    for name in ("format", "models", "delivery", "testing", "sources", "dataform")
]
EXAMPLES = {
    f"{path.relative_to(ROOT)}-{number}": text
    for path, page in sorted(PAGES.items())
    for number, text in enumerate(re.findall(r"(?ms)^````markdown\n(.*?)^````$", page), 1)
}


def without_fences(page):
    return re.sub(r"(?ms)^(`{3,}).*?^\1$", "", page)


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_compiles_without_a_warning(project, name):
    assert project.diagnostics(EXAMPLES[name]) == ()


def shell(project, script):
    """What a script prints, on either stream."""
    command = ["bash", "-ec", f'PATH="{BIN}:$PATH"\nexec 2>&1\n{script}']
    done = subprocess.run(command, cwd=project.root, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


def fences_outside_examples(page):
    rest = re.sub(r"(?ms)^````markdown.*?^````$", "", page)
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", rest)


@pytest.mark.parametrize("path", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda path: path.name)
def test_each_guide_does_what_it_says(project, path):
    project.write("pipeline.md", EXAMPLES[f"{path.relative_to(ROOT)}-1"])
    follow(project, fences_outside_examples(PAGES[path]))


def follow(project, fences):
    """The `sh` fences run in order, and each `text` fence is in the output of the one before."""
    output = ""
    assert "text" in dict(fences)
    for language, text in fences:
        if language == "sh":
            output = shell(project, text)
        elif language == "text":
            assert [line for line in text.splitlines() if line not in output] == []


def test_the_index_lists_every_page():
    pages = {str(path.relative_to(ROOT / "docs")) for path in (ROOT / "docs").rglob("*.md")}
    listed = set(re.findall(r"\]\(([\w./-]+)\)", PAGES[ROOT / "docs/README.md"]))
    assert pages - listed == {"README.md"}


def test_the_tutorial_does_what_it_says(project):
    """Each part runs as a guide does, after the edits that its prose asks for."""
    start, own, change = re.split(
        r"## Write your own|## Change it", PAGES[ROOT / "docs/tutorial.md"]
    )
    follow(project, fences_outside_examples(start))
    shop = Project(project.root / "shop")
    shop.write("orders.csv", dict(fences_outside_examples(own))["csv"])
    file = shop.write("pipeline.md", EXAMPLES["docs/tutorial.md-1"])
    follow(shop, fences_outside_examples(own))
    file.write_text(file.read_text().replace("= 'paid'", "<> 'cancelled'"))
    follow(shop, fences_outside_examples(change))


def commands(command, name):
    yield name, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for child in command.list_commands(context):
            yield from commands(command.get_command(context, child), f"{name} {child}")


def test_each_command_and_option_is_documented():
    programs = {"etlxc": compiler, "etlx-exec": runtime, "etlx-console": console}
    found = [each for name, program in programs.items() for each in commands(program, name)]
    options = [
        p.opts for _, command in found for p in command.params if isinstance(p, click.Option)
    ]
    assert len(found) > 10
    assert [name for name, _ in found if f"`{name}" not in MANUAL] == []
    assert [
        names for names in options if not re.search(rf"({'|'.join(names)})\b(?!-)", MANUAL)
    ] == []


def test_each_diagnostic_code_is_documented():
    ids = [code.id for code in vars(codes).values() if isinstance(code, Code)]
    assert len({code[1:] for code in ids}) == len(ids) > 40
    assert [code for code in ids if code not in MANUAL] == []


def test_each_key_in_the_table_is_documented():
    names = {name for key in KEYS if not key.refused for name in key.spellings}
    names = {re.sub("^(extract|transform|load)", "X", name) for name in names}
    words = set(re.findall(r"\w+", " ".join(re.findall("`(.+?)`", without_fences(MANUAL)))))
    assert len(names) > 150
    assert names - words == set()


def test_each_key_in_a_table_of_the_manual_exists():
    tables = re.findall(r"(?m)^\| Key\b.*\n(?:\|.*\n)+", "\n".join(map(PAGES.get, KEY_PAGES)))
    cells = [row.split("|")[1] for table in tables for row in table.splitlines()[2:]]
    names = {
        name.replace("X", "load", name[0] == "X") for name in re.findall(r"`(\w+)`", str(cells))
    }
    assert len(names) > 100
    assert names - SPELLINGS == set()


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_somewhere(path):
    broken = []
    for link in re.findall(r"\]\(([\w./#-]+)\)", without_fences(PAGES[path])):
        file, _, anchor = link.partition("#")
        target = (path.parent / file).resolve() if file else path
        titles = re.findall(r"(?m)^#+ (.*)", without_fences(PAGES.get(target, "")))
        anchors = {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append(link)
    assert broken == []
