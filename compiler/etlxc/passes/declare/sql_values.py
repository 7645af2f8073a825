"""Tell what a string in a key that takes SQL is: a name, a file, a generator, or SQL itself."""

import re

from etlxc.diagnostics import Place, Problem, codes, did_you_mean
from etlxc.ir.document import Block
from etlxc.ir.jobs import Generator
from etlxc.ir.scope import Scope, Source
from etlxc.load.project import Project
from etlxc.passes.declare.keys import Mention, fill_own_keys
from etlxc.sql.text import SqlText
from etlxc.sql.tokens import tokenize, top_level, word

_GENERATOR = re.compile(r"get_dyn_queries\[([^\]]+)\]\s*(?:\((.*)\))?\s*;?", re.DOTALL)
_ONE_WORD_STATEMENTS = frozenset(
    {"ABORT", "ANALYZE", "BEGIN", "CHECKPOINT", "COMMIT", "END", "ROLLBACK", "VACUUM"}
)


def read_source(mention: Mention, scope: Scope, project: Project) -> Source | Generator:
    generator = _GENERATOR.fullmatch(mention.text.strip())
    if generator is None:
        return _plain_source(mention, scope, project)
    query = _plain_source(mention._replace(text=generator[1]), scope, project)
    if not generator[2]:
        return Generator(generator[1], query)
    around = mention._replace(text=generator[2])
    tokens = tokenize(SqlText.of(around))
    commas = [tokens[i].start for i in top_level(tokens) if word(tokens, i) == ","]
    if len(commas) != 1:
        advice = "write `get_dyn_queries[block](before,after)`"
        raise Problem(codes.BAD_VALUE, mention, "two statements go in the brackets", advice)
    before, after = (
        _plain_source(mention._replace(text=text), scope, project)
        for text in (around.text[: commas[0]], around.text[commas[0] + 1 :])
    )
    return Generator(generator[1], query, (before, after))


def _plain_source(mention: Mention, scope: Scope, project: Project) -> Source:
    name = fill_own_keys(mention.text, scope.own_keys).strip()
    if (found := scope.find(name, mention)) is not None:
        return found
    if name.lower().endswith(".sql") and not re.search(r"['\n;]|--", name):
        file = project.find(name, mention.locate().file, mention)
        return Block(file, 0, file.text, "sql")
    if re.fullmatch(r"\w[\w.-]*", name) and name.upper() not in _ONE_WORD_STATEMENTS:
        raise unknown_name(name, scope, mention)
    return mention


def unknown_name(name: str, scope: Scope, place: Place) -> Problem:
    if name in scope.library.unavailable:
        label = f'the section "{name}" is inactive, or has faults'
        return Problem(codes.UNKNOWN_BLOCK, place, label, "switch it on, or this item off")
    advice = f"add a `sql` fence whose first line is `-- {name}`"
    label = f'item "{scope.title}" has no block of this name'
    return Problem(codes.UNKNOWN_BLOCK, place, label, did_you_mean(name, scope.names(), advice))
