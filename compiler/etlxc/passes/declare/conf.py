"""`conf`: the documents as a template sees them."""

from collections.abc import Iterable, Sequence
from typing import Any

from etlxc.diagnostics.redaction import redact, redact_values
from etlxc.ir.document import Document, Heading


def build_conf(documents: Sequence[Document]) -> dict[str, Any]:
    return _with_headings({}, [section for document in documents for section in document.sections])


def _with_headings(entry: dict[str, Any], headings: Iterable[Heading]) -> dict[str, Any]:
    """Files may share a section, so headings of one title are merged."""
    order = entry.setdefault("__order", [])
    for heading in headings:
        if heading.title in ("__order", "metadata"):
            continue
        if not isinstance(entry.get(heading.title), dict):
            entry[heading.title] = {}
            order.append(heading.title)
        _describe(entry[heading.title], heading)
    return entry


def _describe(entry: dict[str, Any], heading: Heading) -> None:
    if heading.metadata_block:
        entry.setdefault("metadata", redact_values(heading.metadata))
    for name, block in heading.blocks.items():
        if name != "__order":
            entry.setdefault(name, redact(block.text))
    if heading.id == heading.title:
        _with_headings(entry, heading.items)
