"""After any edits and requests, the diagnostics are those of a cold compile."""

import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import examples

pytestmark = pytest.mark.extra
SHOP = Path(__file__).with_name("shop")
FILES = [f"definitions/{path.name}" for path in sorted(SHOP.glob("definitions/*"))]
TYPED = [
    *("", "", " ", "x", ",", "(", ")", "'", '"', "\n", "\r\n", "😀", "é", "\u2028", ": ", "*", "#"),
    *("```", "\n## new\n", "\n# NEW\n", "${", "}", "[[", "@", "--", "amount", "orders", "FROM"),
]
REQUESTS = ["hover", "complete", "definition", "references", "rename"]
STEPS = st.tuples(
    st.sampled_from(["type"] * 5 + ["undo", "save", "close", *REQUESTS]),
    st.sampled_from([*FILES, "definitions/sales.md"]),
    st.integers(0, 997),
    st.sampled_from(TYPED),
    st.booleans(),
)


def expected(project, editor):
    """From files on disk, with no server and no records."""
    for name in FILES:
        project.write(name, editor.text(name))
    found = {}
    for each in project.diagnostics():
        line = re.split(r"\r\n|\r|\n", editor.text(each.file))[each.line - 1]
        column = len(line[: each.column - 1].encode("utf-16-le")) // 2
        message = f"{each.headline}: {each.label}"
        found.setdefault(each.file, []).append((each.code, each.line - 1, column, message))
    return found


def shown(editor):
    return {
        name: [
            (
                each.code,
                each.range.start.line,
                each.range.start.character,
                each.message.partition("\nhelp: ")[0],
            )
            for each in found
        ]
        for name, found in editor.diagnostics.items()
    }


def perform(editor, action, name, place, typed, replaces):
    from pygls.exceptions import JsonRpcException

    text = editor.text(name)
    tokens = list(re.finditer(r"\w+|\r\n|\W", text))
    start, end = tokens[place * 31 % len(tokens)].span()
    if action == "type":
        editor.type(name, text[:start] + typed + text[end if replaces else start :])
    elif action == "undo":
        editor.type(name, (SHOP / name).read_text())
    elif action == "close" and name in editor.texts:
        editor.close(name)
    elif action == "save" and name in editor.texts:
        editor.save(name)
    elif action in REQUESTS:
        try:
            getattr(editor, action)(name, start, *["renamed"] * (action == "rename"))
        except JsonRpcException as refusal:
            assert action == "rename" and "a fault in etlxc" not in refusal.message


def test_the_diagnostics_are_a_cold_compiles(shop, project):
    codes = set()

    @examples(15)
    @given(st.lists(st.lists(STEPS, min_size=1, max_size=3), min_size=2, max_size=4))
    def check(bursts):
        for name in list(shop.texts):
            shop.close(name)
        shutil.copytree(SHOP, shop.root, dirs_exist_ok=True)
        shop.edit(FILES[0])
        for burst in bursts:
            for step in burst:
                perform(shop, *step)
            # This edit ends any check that a save has started.
            shop.edit(FILES[0], shop.text(FILES[0]) + "\n")
            assert shown(shop) == expected(project, shop)
            codes.update(code for found in shop.codes().values() for code in found)

    check()
    assert len(codes) >= 5
