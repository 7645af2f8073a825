"""Collect the prose under each heading of a project. The plan holds none of it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import filterfalse
from typing import NamedTuple

from etlx_plan.plan import Plan
from etlx_plan.text import MASK
from etlxc.compiler import Compilation
from etlxc.diagnostics import Problem, SourceFile, Span
from etlxc.diagnostics.redaction import credentials_in, redact, redact_line
from etlxc.ir.document import Block, Document, Heading
from etlxc.ir.effects import AnalysedJob
from etlxc.ir.footprints import Analysis
from etlxc.ir.querydoc import QueryDoc
from etlxc.ir.sources import OutsideSource
from etlxc.passes.declare.keys import is_active
from etlxc.passes.declare.kinds import kind_of
from etlxc.passes.declare.querydoc import is_querydoc
from etlxc.passes.parse.outline import parse
from etlxc.sql.names import dataset_keys, fold_case, matcher
from etlxc.sql.relations import file_relation
from etlxc.views.docs.documented import Passage
from etlxc.views.docs.markdown import Tree, prose_tree

_DOCUMENTS = (".md", ".markdown", ".ipynb")
_FENCE = re.compile("```|~~~")
_LINK_DEFINITION = re.compile(r"(?m)^ {0,3}\[([^\[\]\n]+)\]: *\S.*")
_LINK_LABEL = re.compile(r"\[([^\[\]\n]+)\]")
# To mask a password such as `postgres` wherever that word stands would only give it away.
_ORDINARY_WORD = re.compile(r"[A-Za-z][a-z]{,11}|.{,5}")


class _Position(NamedTuple):
    file: str
    offset: int


def _position(heading: Span) -> _Position:
    return _Position(heading.file.path, heading.start)


def passages_of(compilation: Compilation) -> list[Passage]:
    """In document order: each active heading that has prose, and the section above it."""
    subjects = _subjects(compilation.analysis, compilation.plan)
    declaring = {position.file for position in subjects}
    typed = {each for file in compilation.project.files for each in credentials_in(file.text)}
    credentials = sorted(filterfalse(_ORDINARY_WORD.fullmatch, typed), key=lambda s: (-len(s), s))
    passages: list[Passage] = []
    for file in compilation.project.files:
        # The template of a mail or a report may be a `.md` file too, and need not parse.
        is_template = file.path not in declaring and "{{" in file.text
        if file.path.lower().endswith(_DOCUMENTS) and not is_template:
            with suppress(Problem):
                passages += _passages(parse(file), subjects, credentials)
    return passages


def _passages(
    document: Document, subjects: dict[_Position, Passage], credentials: list[str]
) -> Iterator[Passage]:
    file, front_matter = document.file, document.front_matter_block
    sections = [document.preamble, *document.sections]
    headings = [heading for section in sections for heading in (section, *section.items)]
    ends = [*(heading.span.start for heading in headings[1:]), len(file.text)]
    end_of = dict(zip(headings, ends, strict=True))
    definitions = {match[1].lower(): match[0] for match in _LINK_DEFINITION.finditer(file.text)}

    def passage(heading: Heading, level: int, is_commentary: bool) -> Passage:
        start = heading.span.end
        if level == 0 and front_matter:
            start = front_matter.start + len(front_matter.text) + len("---")
        # In commentary, a fence is an example. Elsewhere it is the pipeline's own.
        own = [heading.metadata_block, *heading.blocks.values(), *heading.code]
        text = _without(() if is_commentary else filter(None, own), file, start, end_of[heading])
        found = (level and subjects.get(_position(heading.span))) or Passage()
        found.file, found.title, found.level = file.path, heading.title, level
        text = _masked(_with_links(text, definitions), credentials)
        found.tree = _trimmed(prose_tree(text)) if text else []
        found.is_commentary = is_commentary
        return found

    for section in filter(is_active, sections):
        is_commentary = not (kind_of(section) or is_querydoc(section))
        first = passage(section, int(section is not document.preamble), is_commentary)
        items = [passage(item, 2, is_commentary) for item in section.items if is_active(item)]
        if (with_prose := [item for item in items if item.tree]) or first.tree:
            first.nodes += (node for item in items for node in item.nodes)
            yield from (first, *with_prose)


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


def _subjects(analysis: Analysis, plan: Plan) -> dict[_Position, Passage]:
    """For each heading that declares something, a passage that lists it and has no text yet."""
    subjects: dict[_Position, Passage] = defaultdict(Passage)
    datasets = {dataset.id: dataset for dataset in plan.datasets}
    for job in analysis.jobs:
        own = subjects[_position(job.job.place)]
        own.nodes.append(job.job.id)
        own.datasets += job.writes if job.job.loads else ()
        for document, written in _querydocs(job):
            subjects[_position(document.place)].nodes.append(job.job.id)
            subjects[_position(document.place)].datasets += written
            for dataset in written:
                columns = {fold_case(each.name): each for each in datasets[dataset].columns}
                for field in document.fields:
                    column = columns.get(fold_case(field.name))
                    # SQL around the QueryDoc may give the name to another column.
                    if column and redact(field.description) in ("", column.description):
                        subjects[_position(field.place)].columns.append((dataset, column.name))
    find = matcher(plan.datasets, dataset_keys)
    for source in analysis.pipeline.declared(OutsideSource):
        relation = file_relation(source.file) if source.file else analysis.source_tables.get(source)
        name = ".".join(filter(None, (source.schema, source.table)))
        found = [relation.id] if relation else [dataset.id for dataset in find(name)]
        subjects[_position(source.place.locate())].datasets += found
    return subjects


def _querydocs(job: AnalysedJob) -> Iterator[tuple[QueryDoc, list[str]]]:
    """Each QueryDoc that a job uses, with the ids of the datasets that get its rows."""
    if job.job.query_doc:
        yield job.job.query_doc, list(job.writes)
    for effects in job.statements():
        targets = [write.relation for write in effects.writes]
        is_staged = any(target.local for target in targets)
        written = list(job.writes) if is_staged else [target.id for target in targets]
        yield from ((used.document, written) for used in effects.statement.querydocs)
