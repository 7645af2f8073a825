"""Account for the fences under a heading that runs: each is used, or is plainly commentary."""

import re
from collections.abc import Iterator
from functools import cache

from etlxc.diagnostics import Problem, codes
from etlxc.diagnostics.suggestions import Suggestion, near_miss
from etlxc.ir.document import Aside, Block, Heading
from etlxc.ir.mentions import METADATA_LANGUAGES
from etlxc.ir.querydoc import CLAUSES
from etlxc.ir.questions import digest
from etlxc.load.project import Project
from etlxc.passes.declare.key_table import asks_for_work, keys_at
from etlxc.passes.declare.sites import HEADINGS, Key, Site, with_models
from etlxc.passes.declare.unused_keys import is_distinctive

_KEY = re.compile(r"""(?m)^[\s>{]*["']?(\w+)["']?\s*[:=]""")
_NAME_COMMENT = re.compile(r"\s*--[ \t]*(\w[\w.-]*)[ \t]*\n")
# The whole of a value, or the block of a generator.
_BLOCK_NAME = re.compile(r"(?:^|(?<=\[))[\w.-]+(?=$|\])")
_INSERTION = re.compile(r"\[\[ ?([^\[\]\n]+?) ?\]\]")
# SQL that starts like this is part of a query, not an example of one.
_FRAGMENT = re.compile(
    r"(?i)(?:\s*--.*)*\s*(?:,|(?:WHERE|AND|OR|HAVING|QUALIFY|(?:GROUP|ORDER)\s+BY|(?:\w+\s+){0,2}JOIN)\b)"
)
# No language, or one such as `jsonc`, `{.yaml}` or `ini`.
_LIKE_METADATA = re.compile(r"ya?ml|toml|json|^(?:metadata|ini|conf|config|cfg|properties|)$")
_LIKE_JAVASCRIPT = frozenset({"", "j", "s", "sj", "jss", "jsx", "ts", "typescript", "node", "sql"})
_DEFINITION = re.compile(r"(?m)^\s*(?:const|let|var|function)\s+(\w+)\s*[=(]")
_EXPRESSION = re.compile(r"\$\{[^}]*")
_IF_EXAMPLE = "if it is only an example, give it the language `text`"


def keys_in(text: str) -> list[str]:
    """What would be keys, if the text were read as metadata."""
    return _KEY.findall(text)


def misread_asides(heading: Heading, site: Site) -> Iterator[Problem]:
    """Commentary that was meant as the heading's metadata or SQL."""
    yield from hidden_items(heading, site)
    for aside in heading.asides:
        if aside.subheading is None and (
            problem := _as_metadata(aside, heading, site)
            or _as_sql(aside, heading, site)
            or _as_javascript(aside, heading)
        ):
            yield problem


def hidden_items(heading: Heading, site: Site) -> Iterator[Problem]:
    """A block under `###` that repeats one above it is an example, or else part of an item."""
    known = keys_at(HEADINGS)
    for block, _, _, subheading in heading.asides:
        if block.name == "metadata":
            is_item = any(
                name in known and not known[name].harmless for name in keys_in(block.text)
            )
        else:
            is_item = site is Site.FIELD and block.name in CLAUSES
        if subheading and is_item:
            label = "this heading is too deep to be an item, so its blocks are left out"
            advice = "start it with `##`; or give its examples the language `text`"
            yield Problem(codes.NO_EFFECT, subheading, label, advice)


def _as_metadata(aside: Aside, heading: Heading, site: Site) -> Problem | None:
    language = aside.block.language
    is_unlabelled = _LIKE_METADATA.search(language) or near_miss(language, METADATA_LANGUAGES)
    # No SQL starts with a key.
    if not (is_unlabelled or (language == "sql" and _KEY.match(aside.block.text))):
        return None
    unread = _unread_keys(aside.block, heading, site)
    matters = any(not key.harmless for key in unread)
    if not (matters or (unread and aside.is_fenced)):
        return None
    if heading.metadata_block:
        advice = f"move its keys into the heading's metadata; {_IF_EXAMPLE}"
        label = "only the heading's `yaml` fence is read, not this"
        # A paragraph may start with an ordinary word, such as "condition:".
        names = dict.fromkeys(key.name for key in unread)
        is_certain = any(map(is_distinctive, unread)) if aside.is_fenced else asks_for_work(names)
        code = codes.NO_EFFECT if is_certain else codes.UNUSED
        return Problem(code, aside.opening, label, advice) if matters else None
    label = "this is not read, because it is not in a `yaml` fence"
    advice = f"open it with ```yaml at the start of a line; {_IF_EXAMPLE}"
    return Problem(codes.NO_EFFECT if matters else codes.UNUSED, aside.opening, label, advice)


def _unread_keys(block: Block, heading: Heading, site: Site) -> list[Key]:
    """The keys that a block seems to set, and the heading's metadata does not."""
    known = keys_at(with_models(site))
    return [known[n] for n in keys_in(block.text) if n in known and n not in heading.metadata]


def _as_javascript(aside: Aside, heading: Heading) -> Problem | None:
    """A fence that defines a name for `${...}` was meant to be a `js` fence."""
    language = aside.block.language
    if not (language in _LIKE_JAVASCRIPT or near_miss(language, ["javascript"])):
        return None
    texts = [
        text
        for each in (heading, *heading.items)
        for text in (_values_text(each), *(block.text for block in each.blocks.values()))
    ]
    expressions = " ".join(found for text in texts for found in _EXPRESSION.findall(text))
    code = [block.text for each in (heading, *heading.items) for block in each.code]
    defined = set(_DEFINITION.findall("\n".join(block.text for block in heading.code)))
    for name in _DEFINITION.findall(aside.block.text):
        if name not in defined and _has_word(name, " ".join([expressions, *code])):
            label = f"this does not define `{name}`, because it is not a `js` fence"
            return Problem(
                codes.NO_EFFECT, aside.opening, label, f"open it with ```js; {_IF_EXAMPLE}"
            )
    return None


def _as_sql(aside: Aside, heading: Heading, site: Site) -> Problem | None:
    language, text = aside.block.language, aside.block.text
    is_field = site is Site.FIELD
    wanted = CLAUSES if is_field else _names_in_values(heading)
    may_be_sql = aside.is_fenced and (not language or near_miss(language, ["sql"]))
    comment = _NAME_COMMENT.match(text) if may_be_sql else None
    # "``` load_x" is "```sql load_x" without its language.
    name = comment[1] if comment else language
    if name in wanted and name not in heading.blocks:
        label = f"this is not the block `{name}`, because its language is not `sql`"
        return Problem(codes.NO_EFFECT, aside.opening, label, f"open it with ```sql {name}")
    if is_field and may_be_sql and (_FRAGMENT.match(text) or not heading.blocks):
        is_part = heading.metadata_block or _FRAGMENT.match(text)
        label = "this fence has no name, so it is left out of the query"
        advice = f"name its clause, as in ```sql select; {_IF_EXAMPLE}"
        return Problem(codes.NO_EFFECT if is_part else codes.UNUSED, aside.opening, label, advice)
    if language == "sql" and not (heading.metadata_block or heading.blocks):
        label = "this does not run, because its heading has no metadata"
        advice = f"add a `yaml` fence that names it; {_IF_EXAMPLE}"
        return Problem(codes.UNUSED, aside.opening, label, advice)
    return None


class BlockUsage:
    """Finds the SQL blocks whose names no key and no `[[name]]` mentions."""

    def __init__(self, project: Project) -> None:
        files, self._questions = project.files, project.questions
        self._inserted = cache(lambda: {n for f in files for n in _INSERTION.findall(f.text)})
        self._questions.answerers["inserted"] = lambda name: digest(name in self._inserted())

    def unused(self, heading: Heading, site: Site) -> Iterator[Problem]:
        for name, block in heading.blocks.items():
            if site is Site.FIELD and name in CLAUSES:
                continue
            if block.language in METADATA_LANGUAGES and near_miss(name, ["metadata"]):
                label = f"`{name}` is a block, so its keys are not read"
                yield Problem(codes.MISSPELT, block, label, "name the fence `metadata`, or nothing")
            elif block.language in METADATA_LANGUAGES and not self._is_mentioned(name, heading):
                yield from _named_metadata(block, heading, site)
            elif block.language == "sql" and not self._is_mentioned(name, heading):
                yield _unused(block, heading, site)

    def _is_mentioned(self, name: str, heading: Heading) -> bool:
        for each in (heading, *heading.items):
            # These choose blocks by names that are not written out.
            is_indirect = each.metadata.get("has_placeholders") or "mapping" in each.metadata
            if is_indirect or each.problems or _has_word(name, _values_text(each)):
                return True
        self._questions.note(("inserted", name))
        return name in self._inserted()


def _named_metadata(block: Block, heading: Heading, site: Site) -> Iterator[Problem]:
    """Whatever follows a fence's language is its name, as in ```yaml title="orders"."""
    unread = [key for key in _unread_keys(block, heading, site) if not key.harmless]
    if unread:
        is_certain = heading.metadata_block is None or any(map(is_distinctive, unread))
        label = f"these keys are not read, because their fence has the name `{block.name}`"
        advice = f"put them in the heading's unnamed fence; {_IF_EXAMPLE}"
        yield Problem(codes.NO_EFFECT if is_certain else codes.UNUSED, block, label, advice)


def _unused(block: Block, heading: Heading, site: Site) -> Problem:
    name = block.name
    if site in Site.FIELD | Site.QUERYDOC:
        clause = near_miss(name, CLAUSES)
        if clause and site is Site.QUERYDOC:
            label = "a clause is left out of the query unless it is in a field"
            return Problem(codes.NO_EFFECT, block, label, "move it under a `##` heading")
        if clause:
            label = f"`{name}` is no clause, so this block is left out of the query"
            return Problem(codes.MISSPELT, block, label, Suggestion.of(name, clause))
    key = keys_at(with_models(site)).get(name)
    if key and not key.harmless and heading.metadata.keys().isdisjoint(key.spellings):
        label = f"a block does not stand in for the key `{name}`"
        return Problem(codes.NO_EFFECT, block, label, f"add `{name}: {name}` to the metadata")
    advice = f"name it in a key, or insert it with `[[{name}]]`; {_IF_EXAMPLE}"
    return Problem(codes.UNUSED, block, f"nothing uses the block `{name}`", advice)


def _has_word(word: str, text: str) -> bool:
    if word not in text:
        return False
    # Splitting nearly always finds it, and saves compiling a pattern for each word.
    return word in text.split() or bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))


def _values_text(heading: Heading) -> str:
    return " ".join(map(str, heading.metadata.values()))


def _names_in_values(heading: Heading) -> set[str]:
    """The names of blocks that the heading's SQL keys, or those of its items, may use."""
    names: set[str] = set()
    for each in (heading, *heading.items):
        for key, value in each.metadata.items():
            if key.endswith(("_sql", "query", "_operations", "condition")):
                texts = map(str, value if isinstance(value, list) else [value])
                names.update(name for text in texts for name in _BLOCK_NAME.findall(text))
        names.update(_INSERTION.findall(_values_text(each)))
    return names
