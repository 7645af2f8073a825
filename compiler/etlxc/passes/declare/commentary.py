"""Catch headings that are read as commentary, but were meant to run."""

from collections.abc import Iterator
from itertools import pairwise

from etlxc.diagnostics import Problem, Report, codes
from etlxc.diagnostics.suggestions import Suggestion, near_miss
from etlxc.ir.document import Heading
from etlxc.ir.mentions import KeyPlace
from etlxc.passes.declare.key_table import asks_for_work, keys_at
from etlxc.passes.declare.keys import is_active
from etlxc.passes.declare.kinds import KINDS, kind_place
from etlxc.passes.declare.sites import Site, with_models
from etlxc.passes.declare.unused_blocks import keys_in, misread_asides


def check_commentary(section: Heading, report: Report) -> None:
    """A section of no known kind is commentary, unless it was plainly meant to run."""
    written = str(section.metadata.get("runs_as") or section.title)
    has_work = any(map(_has_work, (section, *section.items)))
    wrong_key = next((key for key in section.metadata if _is_for_runs_as(key)), None)
    label = "this is no kind of section, so it does not run"
    if wrong_key and section.metadata_block and "runs_as" not in section.metadata:
        place = KeyPlace(section.metadata_block, (wrong_key,), on_key=True)
        advice = Suggestion.of(wrong_key, "runs_as")
        code = codes.MISSPELT if has_work or _names_kind(section, wrong_key) else codes.NEAR_MISS
        report.add(code, place, "this section does not run", advice)
    elif meant := near_miss(written, KINDS):
        if any(each.metadata_block for each in (section, *section.items)):
            item_keys = {
                name for name, key in keys_at(KINDS[meant].item).items() if not key.harmless
            }
            has_work |= any(item_keys & item.metadata.keys() for item in section.items)
            code = codes.MISSPELT if has_work else codes.NEAR_MISS
            report.add(code, kind_place(section), label, Suggestion.of(written, meant))
    elif has_work:
        kinds = "set `runs_as` to a kind, such as ETL, SCRIPTS, DATA_QUALITY or EXPORTS"
        help_text = f"{kinds}; or set `active: false` if the section is only an example"
        report.add(codes.NO_EFFECT, kind_place(section), label, help_text)


def _is_for_runs_as(key: str) -> bool:
    return key == key.strip("_") and bool(near_miss(key, ["runs_as"]))


def _names_kind(section: Heading, key: str) -> bool:
    return str(section.metadata[key]).upper() in KINDS


def _has_work(heading: Heading) -> bool:
    return asks_for_work(heading.metadata) and is_active(heading)


def check_preamble(preamble: Heading, report: Report) -> None:
    """Nothing runs above a document's first section."""
    with report:
        if any(map(_has_work, (preamble, *preamble.items))):
            place = preamble.items[0].span if preamble.items else preamble.metadata_block
            label = "this is above the first `#` heading, so it does not run"
            advice = "put a section's heading above it, such as `# ETL`"
            raise Problem(codes.NO_EFFECT, place or preamble.span, label, advice)


def demoted_sections(section: Heading, site: Site) -> Iterator[Problem]:
    """`## QUALITY` where `# QUALITY` was meant. `site` is that of the section's items."""
    for item, following in pairwise([*section.items, section]):
        kind = KINDS.get(item.title)
        if kind and following is not section and not (item.blocks or asks_for_work(item.metadata)):
            own_keys = keys_at(kind.item).keys() - keys_at(with_models(site)).keys()
            is_section = bool(own_keys & following.metadata.keys())
        else:
            # In a section that runs, the key itself is reported.
            is_section = not site and "runs_as" in item.metadata
        if is_section and is_active(item):
            label = f'this is an item of "{section.title}", not a section'
            yield Problem(codes.NO_EFFECT, item.span, label, "start it with one `#`")


def unread_work(section: Heading) -> Iterator[Problem]:
    """In a section of no kind: keys that would have given it away, had they been read."""
    kind = KINDS.get(section.title.upper())
    if kind and kind.section:
        for heading in (section, *section.items):
            found = misread_asides(heading, kind.section if heading is section else kind.item)
            yield from (problem for problem in found if problem.code == codes.NO_EFFECT)
    elif any("runs_as" in keys_in(aside.block.text) for aside in section.asides):
        yield from misread_asides(section, Site.ETL_SECTION)
    # Metadata that does not parse is an error only if it is no example.
    for item in section.items:
        block = item.metadata_block if item.problems and is_active(item) else None
        names = keys_in(block.text) if block and block.language != "json" else []
        if asks_for_work(dict.fromkeys(names, "value")):
            yield from item.problems
