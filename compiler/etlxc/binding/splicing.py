"""Point a statement at the stand-ins, by editing the author's text."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

from sqlglot import exp
from sqlglot.tokenizer_core import Token

from etlx_plan.filling import quote_identifier
from etlxc.binding.samples import Samples
from etlxc.binding.scratch_database import SETTINGS, ScratchDatabase
from etlxc.dataflow.table_functions import default_alias
from etlxc.ir.effects import Effects
from etlxc.passes.analyse.definitions import definition_in
from etlxc.sql import holes
from etlxc.sql.references import branches_of
from etlxc.sql.relations import Relation
from etlxc.sql.shapes import early_query_offset, query_start
from etlxc.sql.text import Edit, SqlText
from etlxc.sql.tokens import CLOSERS, OPENERS, tokenize, top_level, word

_SESSION_SETTINGS = frozenset({"variable", "schema", "search_path", "time", *SETTINGS})


def has_stand_in(effects: Effects) -> bool:
    """Whether a statement can be tried here. ATTACH, LOAD, secrets and tuning need real stores."""
    words = [each for each in effects.statement.words if each not in ("SESSION", "GLOBAL", "LOCAL")]
    if effects.statement.role == "generated":
        return True
    if effects.operation is not None or effects.schema or effects.category == "control":
        return False
    if words[0] in ("SET", "RESET"):
        return words[1].lower() in _SESSION_SETTINGS
    if effects.category == "setup":
        return words[0] == "ATTACH"
    if words[0] == "ALTER":
        # These two exist only in DuckLake.
        text = " ".join(token.text for token in tokenize(effects.statement.sql)).upper()
        return "SET PARTITIONED" not in text and "SET SORTED" not in text
    return words[0] not in ("COMMENT", "ANALYZE") and words[:2] != ["DROP", "SCHEMA"]


def defined_name(effects: Effects) -> str:
    """The macro, type or sequence that a statement creates, in lower case."""
    definition = effects.statement.words[:1] == ("CREATE",) and definition_in(effects.statement)
    return definition.name.lower() if definition else ""


class Spliced:
    """One statement, with its tables and files replaced by stand-ins and its holes filled."""

    def __init__(self, effects: Effects, scratch: ScratchDatabase, samples: Samples) -> None:
        self._effects = effects
        self._sql, self._tree = effects.statement.sql, effects.statement.tree
        self._scratch = scratch
        self._edits = list(self._name_edits())
        if holes.has_holes(self._sql.text):
            paths = [self._after_copy()] if self._copied_file else []
            self._edits += list(samples.edits(self._sql, self._tokens, self._edits + paths))

    def statement(self) -> SqlText:
        if (file := self._copied_file) is None:
            return self._sql.edit(self._edits)
        name = self._scratch.name(file)
        if query := self.query():
            return query.wrap(f"CREATE OR REPLACE TABLE {name} AS ", "")
        return self._part(self._tokens[1].start, self._after_copy().start).wrap(
            "INSERT INTO ", f" FROM {name}"
        )

    def query(self) -> SqlText | None:
        """The rows that a CREATE, a plain INSERT or a COPY writes."""
        tree, text = self._tree, self._sql.text
        # Without properties, such as WITH NO DATA, nothing follows the query of a CREATE.
        is_plain = isinstance(tree, exp.Create) and not tree.args.get("properties")
        if is_plain and (offset := early_query_offset(text)):
            return self._part(offset, len(text)).wrap("FROM (", "\n)")
        tokens = self._tokens
        if isinstance(tree, exp.Copy) and not tree.args.get("kind"):
            source = self._part(tokens[1].start, self._after_copy().start)
            if isinstance(tree.this, exp.Schema):
                table = self._part(*_bounds(tree.this.this))
                listed = ", ".join(quote_identifier(each.name) for each in tree.this.expressions)
                return table.wrap(f"SELECT {listed} FROM ", "")
            return source.wrap("FROM ", "")
        if not isinstance(tree, exp.Create | exp.Insert) or word(tokens, 0) == "WITH":
            return None
        start = query_start(tokens)
        if start is None or tree.args.get("conflict") or tree.args.get("returning"):
            return None
        ending = [word(tokens, len(tokens) - back) for back in (2, 1)]
        cut = {"WITH DATA": 2, "NO DATA": 3}.get(" ".join(ending), 0)
        query = self._part(tokens[start].start, tokens[-1 - cut].end + 1)
        # A subquery numbers columns that share a name, as a table does.
        return query.wrap("FROM (", ")")

    def definition(self) -> str:
        """The brackets of a `CREATE TABLE name (...)`, with its keys and defaults."""
        tokens = self._tokens
        opening = next(i for i in top_level(tokens) if word(tokens, i) == "(")
        return self._part(tokens[opening].start, self._closing(opening).end + 1).text

    @cached_property
    def _tokens(self) -> list[Token]:
        return tokenize(self._sql)

    @cached_property
    def _copied_file(self) -> Relation | None:
        files = self._tree.args.get("files") if isinstance(self._tree, exp.Copy) else None
        relations = self._effects.relations.get(id(files[0])) if files else None
        return relations[0] if relations else None

    def _after_copy(self) -> Edit:
        """An edit that removes the end of a COPY, from its TO or FROM on."""
        tokens = self._tokens
        at = next(i for i in top_level(tokens) if word(tokens, i) in ("TO", "FROM"))
        return Edit(tokens[at].start, len(self._sql.text), "")

    def _part(self, start: int, end: int) -> SqlText:
        inside = (edit for edit in self._edits if start <= edit.start and edit.end <= end)
        moved = [Edit(edit.start - start, edit.end - start, edit.new) for edit in inside]
        return self._sql.slice(start, end).edit(moved)

    def _name_edits(self) -> Iterator[Edit]:
        relations = self._effects.relations
        for table in branches_of(self._tree) if self._tree and relations else ():
            if not isinstance(table, exp.Table) or not (named := relations.get(id(table))):
                continue
            # The new name in ALTER ... RENAME cannot be qualified.
            if named[0].local or isinstance(table.parent, exp.AlterRename):
                continue
            new, *others = map(self._scratch.name, named)
            if others:
                new = f"({' UNION ALL BY NAME '.join(f'FROM {name}' for name in (new, *others))})"
            is_call = isinstance(table.this, exp.Func)
            if (is_call or not named[0].schema) and not table.args.get("alias"):
                new += f" AS {quote_identifier(holes.display(default_alias(table)) or 'file')}"
            start, end = self._call_bounds(table.this) if is_call else _bounds(table)
            yield Edit(start, end, f" {new} ")

    def _call_bounds(self, call: exp.Expr) -> tuple[int, int]:
        start = call.meta["start"]
        opening = bisect_right(self._tokens, start, key=lambda token: token.start)
        return start, self._closing(opening).end + 1

    def _closing(self, opening: int) -> Token:
        depth = 0
        for token in map(self._tokens.__getitem__, range(opening, len(self._tokens))):
            depth += (token.token_type in OPENERS) - (token.token_type in CLOSERS)
            if not depth:
                break
        return token


def _bounds(table: exp.Table) -> tuple[int, int]:
    return table.parts[0].meta["start"], table.parts[-1].meta["end"] + 1
