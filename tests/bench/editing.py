"""The language server against SQLBuild's compile after one edit; and its memory over many edits."""

import re
import statistics
import sys
import time
from functools import partial
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent))

from compiles import FORMS, edit
from timing import Command, header, measure, row

from editor import Editor

_MODELS_PER_FILE = 10
_ROUNDS = 15


def _split(folder):
    """The generator writes one Markdown file. Make it files of ten models, with their QueryDocs."""
    whole = folder / "pipeline.md"
    if not whole.exists():
        return
    main, *documents = re.split(r"(?m)^(?=# )", whole.read_text().lstrip())[1:]
    head, *items = re.split(r"(?m)^(?=## )", main)
    by_name = {document.split()[1]: document for document in documents}
    (folder / "definitions").mkdir()
    for first in range(0, len(items), _MODELS_PER_FILE):
        own = "".join(items[first : first + _MODELS_PER_FILE])
        used = [by_name[name] for name in re.findall(r"\[\[(\w+)]]", own)]
        section = head.replace("\n", f" {first}\n", 1)
        (folder / f"definitions/{first:05}.md").write_text(section + own + "".join(used))
    whole.unlink()


def _timed(call, *arguments):
    start = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - start, result


def _mebibytes(editor):
    server = psutil.Process(editor.pid)
    return sum(each.memory_info().rss for each in (server, *server.children())) / 2**20


class _Typist:
    """Edits one expression of a file in the middle of the project, to SQL that is new each time."""

    def __init__(self, editor):
        self._editor, self._count = editor, 0
        files = sorted(path for path in editor.root.glob("definitions/**/*.*"))
        self._name = files[len(files) // 2].relative_to(editor.root).as_posix()
        self._text = editor.text(self._name)
        self._column = re.search(r"\b\w+\.(id)(?= AS id)", self._text)

    def _next_text(self, typed="{}"):
        self._count += 1
        end = self._column.end()
        return f"{self._text[:end]} + {typed.format(self._count)}{self._text[end:]}"

    def edit(self, typed="{}"):
        self._editor.edit(self._name, self._next_text(typed))
        assert bool(self._editor.diagnostics) == (typed != "{}")

    def ask(self, request):
        """While the compile of an edit runs."""
        self._editor.type(self._name, self._next_text())
        seconds, answer = _timed(getattr(self._editor, request), self._name, self._column.start(1))
        assert answer
        self._editor.edit(self._name)
        return seconds


def time_editing(workshop, models, edits):
    peer = workshop.project("sqlbuild", models)
    compile_one_edit = Command([workshop.sqlbuild, "compile"], peer, partial(edit, peer))
    measure(compile_one_edit)
    cases = ("Diagnostics", "With an error", "Hover", "Completion")
    header(
        f"{models:,} models", "SQLBuild", *cases, "First diagnostics", f"MiB over {edits:,} edits"
    )
    for form in ("dataform", "etlx"):
        folder = workshop.project(form, models)
        _split(folder)
        with Editor(folder, program=workshop.bin / "etlxc") as editor:
            typist = _Typist(editor)
            first, _ = _timed(typist.edit)
            rounds = [
                (
                    measure(compile_one_edit).seconds,
                    _timed(typist.edit)[0],
                    _timed(typist.edit, ") {}")[0],
                    (typist.edit(), typist.ask("hover"))[1],
                    typist.ask("complete"),
                )
                for _ in range(_ROUNDS)
            ]
            theirs, *ours = map(statistics.median, zip(*rounds, strict=True))
            memory = [_mebibytes(editor)]
            for number in range(1, edits + 1):
                typist.edit("{}" if number % 4 else ") {}")
                memory += [_mebibytes(editor)] * (number % max(edits // 4, 1) == 0)
        row(
            FORMS[form],
            f"{theirs * 1000:.0f} ms",
            *(f"{seconds * 1000:.0f} ms ({seconds / theirs:.2f})" for seconds in ours),
            f"{first:.1f} s",
            ", ".join(f"{each:.0f}" for each in memory),
        )
