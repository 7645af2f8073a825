"""Put what was observed into the documents. Lines that need no change keep their bytes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import chain, count
from pathlib import Path

from etlxc.diagnostics import SourceFile
from etlxc.ir.document import Document, Heading
from etlxc.passes.parse.outline import parse
from etlxc.sources.column_edits import columns_block, scalar, with_columns
from etlxc.sources.observing import Observed

_SECTION_KEYS = "```yaml\nruns_as: SOURCES\n```"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


class CannotEdit(Exception):
    """The message says what to do instead."""


def as_markdown(found: Sequence[Observed], title: str | None = "Sources") -> str:
    """Whole items, under a new section unless `title` is `None`."""
    parts = [f"# {title}", _SECTION_KEYS] if title else []
    for source, columns, _ in found:
        keys = "".join(f"{key}: {scalar(value)}\n" for key, value in source.keys.items())
        # An unbound table has no columns yet.
        rest = columns_block(columns) if columns else f"# file: data/{source.name}.csv\n"
        parts += f"## {source.title}", f"```yaml\n{keys}{rest}```"
    return "\n\n".join(parts) + "\n"


def edited_files(root: Path, target: Path, found: Sequence[Observed]) -> dict[Path, bytes]:
    """The new content of each file. New items go into the file `target`, or its `sources.md`."""
    by_file = defaultdict(list)
    for each in found:
        home = target / "sources.md" if target.is_dir() else target
        by_file[root / each.source.file if each.source.item else home].append(each)
    return {path: _edited(path, group) for path, group in by_file.items()}


def _edited(path: Path, found: list[Observed]) -> bytes:
    if path.suffix.lower() not in (".md", ".markdown"):
        raise CannotEdit(f"{path.name} is not Markdown; compile its folder, or edit it by hand")
    lines = _LINE.findall(path.read_bytes().decode()) if path.exists() else []
    ending = lines[0][len(lines[0].rstrip("\r\n")) :] or "\n" if lines else "\n"
    text = re.sub(r"\r\n?", "\n", "".join(lines)).removeprefix("\ufeff")
    document = parse(SourceFile(path.name, text))
    items = {item.id: item for section in document.sections for item in section.items}
    described = [(items[each.source.item], each) for each in found if each.source.item]
    # From the end, so that the earlier items keep their line numbers.
    for item, each in sorted(described, key=lambda pair: -pair[0].span.start):
        _update(lines, item, each, ending)
    if new := [each for each in found if not each.source.item]:
        gap = "\n" * (2 - len(text) + len(text.rstrip("\n"))) if text else ""
        lines.append((gap + as_markdown(new, _new_section(document))).replace("\n", ending))
    return "".join(lines).encode()


def _update(lines: list[str], item: Heading, observed: Observed, ending: str) -> None:
    block = item.metadata_block
    if block is None:
        at = item.span.file.line_at(item.span.start) + 1
        at += bool(lines[at:] and re.fullmatch(r" {0,3}-+\s*", lines[at]))  # its underline
        gap = "\n" if lines[at - 1].endswith(("\n", "\r")) else "\n\n"
        fence = f"{gap}```yaml\n{columns_block(observed.columns)}```\n"
        lines.insert(at, fence.replace("\n", ending))
        return
    if block.language == "toml":
        raise CannotEdit(f"the item {item.id} is TOML; write it as YAML, or edit it by hand")
    old = block.text.removesuffix("\n").split("\n") if block.text else []
    edited = with_columns(
        "".join(f"{line}\n" for line in old), observed.columns, is_json=block.language == "json"
    )
    new = edited.removesuffix("\n").split("\n")
    first = block.file.line_at(block.start)
    # An indented fence's lines have lost that indentation.
    indent = re.split(r"[`~]", lines[first - 1])[0].removeprefix("\ufeff")
    changes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    for change, start, end, new_start, new_end in reversed(changes):
        if change != "equal":
            changed = (indent + line + ending for line in new[new_start:new_end])
            lines[first + start : first + end] = changed


def _new_section(document: Document) -> str | None:
    """The title for one, or `None` if the document ends with one that an earlier call added."""
    if document.sections and document.sections[-1].metadata == {"runs_as": "SOURCES"}:
        return None
    taken = {section.title.lower() for section in document.sections}
    titles = chain(["Sources"], (f"Sources {number}" for number in count(2)))
    return next(title for title in titles if title.lower() not in taken)
