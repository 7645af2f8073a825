"""Collect the prose under each heading of a project. The plan holds none of it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import filterfalse
from typing import NamedTuple

from etlx_plan.text import MASK
from etlxc.cache.records import Records
from etlxc.compiler import Compilation
from etlxc.diagnostics import Problem, SourceFile
from etlxc.diagnostics.redaction import credentials_in, redact, redact_line
from etlxc.ir.document import Block, Document, Heading
from etlxc.ir.questions import digest
from etlxc.passes.declare.keys import is_active
from etlxc.passes.declare.kinds import kind_of
from etlxc.passes.declare.querydoc import is_querydoc
from etlxc.passes.parse.outline import parse
from etlxc.views.docs.documented import Passage
from etlxc.views.docs.markdown import Tree, prose_tree
from etlxc.views.docs.reuse import recalled
from etlxc.views.docs.subjects import Address, Subjects

_DOCUMENTS = (".md", ".markdown", ".ipynb")
_FENCE = re.compile("```|~~~")
_LINK_DEFINITION = re.compile(r"(?m)^ {0,3}\[([^\[\]\n]+)\]: *\S.*")
_LINK_LABEL = re.compile(r"\[([^\[\]\n]+)\]")
# To mask a password such as `postgres` wherever that word stands would only give it away.
_ORDINARY_WORD = re.compile(r"[A-Za-z][a-z]{,11}|.{,5}")


class _Prose(NamedTuple):
    heading: Address
    title: str
    level: int
    tree: list[Tree]
    is_commentary: bool


def passages_of(compilation: Compilation) -> list[Passage]:
    """In document order: each active heading that has prose, and the section above it."""
    credentials = _credentials(compilation)
    documents = {document.file.path: document for document in _documents(compilation)}
    sections = [
        section
        for document in documents.values()
        for section in _Reader(document, credentials, compilation.records).sections()
    ]
    with_prose = {each.heading for section in sections for each in section if each.tree}
    if not with_prose:
        return []
    subjects = Subjects(compilation, documents).by_heading(with_prose)
    declaring = {heading.file for heading in subjects}

    def passage(prose: _Prose) -> Passage:
        found = (prose.level and subjects.get(prose.heading)) or Passage()
        found.file, found.title, found.level = prose.heading.file, prose.title, prose.level
        found.tree, found.is_commentary = prose.tree, prose.is_commentary
        return found

    passages: list[Passage] = []
    for section in (each for each in sections if any(prose.tree for prose in each)):
        first, *items = map(passage, section)
        # The template of a mail or a report may be a `.md` file too.
        if first.file in declaring or "{{" not in documents[first.file].file.text:
            first.nodes += (node for item in items for node in item.nodes)
            passages += (first, *(item for item in items if item.tree))
    return passages


def _credentials(compilation: Compilation) -> list[str]:
    """Longest first. The search is slow, so a record says which sections hold none."""
    typed = set[str]()
    for text in (each for file in compilation.project.files for each in file.text.split("\n# ")):
        if recalled(compilation.records, bool, partial(_has_credentials, text), digest(text)):
            typed |= credentials_in(text)
    return sorted(filterfalse(_ORDINARY_WORD.fullmatch, typed), key=lambda s: (-len(s), s))


def _has_credentials(text: str) -> bool:
    return bool(credentials_in(text))


def _documents(compilation: Compilation) -> Iterator[Document]:
    """An imported file is parsed again, and a template need not parse."""
    for file in compilation.project.files:
        if file.path.lower().endswith(_DOCUMENTS):
            with suppress(Problem):
                yield compilation.documents.get(file.path) or parse(file)


class _Reader:
    """Reads a document's prose. It looks into no heading that has a record."""

    def __init__(self, document: Document, credentials: list[str], records: Records | None) -> None:
        self._document, self._file = document, document.file
        self._credentials, self._records = credentials, records
        links = _LINK_DEFINITION.finditer(self._file.text)
        self._definitions = {match[1].lower(): match[0] for match in links}
        self._shared = digest(credentials, self._definitions)

    def sections(self) -> Iterator[list[_Prose]]:
        """For each active section: its own prose, and then that of its active items."""
        sections = [self._document.preamble, *self._document.sections]
        for section, end in _with_ends(sections, len(self._file.text)):
            work = partial(self._section, section, end)
            if found := recalled(
                self._records, list[_Prose], work, section.whole_stamp, self._shared
            ):
                yield found

    def _section(self, section: Heading, end: int) -> list[_Prose]:
        if not is_active(section):
            return []
        is_commentary = not (kind_of(section) or is_querydoc(section))
        found = []
        for heading, until in _with_ends([section, *section.items], end):
            if heading.stamp or is_active(heading):
                work = partial(self._prose, section, heading, until, is_commentary)
                inputs = self._shared, is_commentary
                found.append(recalled(self._records, _Prose, work, heading.stamp, *inputs))
        return found

    def _prose(self, section: Heading, heading: Heading, end: int, is_commentary: bool) -> _Prose:
        level = 2 if heading is not section else int(section is not self._document.preamble)
        start, front_matter = heading.span.end, self._document.front_matter_block
        if level == 0 and front_matter:
            start = front_matter.start + len(front_matter.text) + len("---")
        # In commentary, a fence is an example. Elsewhere it is the pipeline's own.
        own = [heading.metadata_block, *heading.blocks.values(), *heading.code]
        text = _without(() if is_commentary else filter(None, own), self._file, start, end)
        text = text and _masked(_with_links(text, self._definitions), self._credentials)
        tree = _trimmed(prose_tree(text)) if text else []
        address = Address.of(section.title, heading.span)
        return _Prose(address, heading.title, level, tree, is_commentary)


def _with_ends(headings: list[Heading], end: int) -> Iterator[tuple[Heading, int]]:
    return zip(headings, [*(each.span.start for each in headings[1:]), end], strict=True)


def _without(blocks: Iterable[Block], file: SourceFile, start: int, end: int) -> str:
    """The text between two offsets, less these blocks and their fences."""
    text, pieces = file.text, []
    for block in sorted(blocks, key=lambda block: block.start):
        opening = max(text.rfind(marker, start, block.start) for marker in ("```", "~~~"))
        pieces.append(text[start : text.rfind("\n", 0, opening) + 1])
        closing_line = file.line_at(block.start) + block.text.count("\n")
        start = file.line_bounds(closing_line)[1]
    pieces.append(text[start:end])
    return "\n\n".join(piece.strip("\n") for piece in pieces if piece.strip())


def _trimmed(blocks: list[Tree]) -> list[Tree]:
    """Drop a last rule or subheading, such as a `### SQL` that stood over a block."""
    while blocks and blocks[-1][0] in ("hr", "h4", "h5", "h6"):
        blocks.pop()
    return blocks


def _with_links(text: str, definitions: dict[str, str]) -> str:
    """Append the definitions of its `[text][label]` links, which may be under another heading."""
    labels = dict.fromkeys(label.lower() for label in _LINK_LABEL.findall(text))
    return "\n\n".join([text, *(definitions[label] for label in labels if label in definitions)])


def _masked(text: str, credentials: list[str]) -> str:
    """A fenced example may have a line such as `password: x`. In a sentence that is no secret."""
    lines, in_fence = [], False
    for line in redact(text).split("\n"):
        in_fence ^= bool(_FENCE.match(line.lstrip(" >")))
        lines.append(redact_line(line) if in_fence else line)
    text = "\n".join(lines)
    # Prose may repeat the password of a connection with nothing around it that says what it is.
    for credential in credentials:
        text = text.replace(credential, MASK)
    return text
