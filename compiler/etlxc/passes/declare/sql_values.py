"""Tell what a string in a key that takes SQL is: a name, a file, a generator, or SQL itself."""

import re

from etlxc.diagnostics import Problem, codes
from etlxc.ir.document import Block
from etlxc.ir.jobs import Generator
from etlxc.ir.mentions import Mention
from etlxc.ir.scope import Scope, Source, unknown_name
from etlxc.load.project import Project
from etlxc.sql.placeholders import fill_own_keys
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
