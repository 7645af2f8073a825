"""Respell a statement's tokens, so that two statements with one spelling give the same results.

Tokens are compared, not trees, because sqlglot gives one tree to some SQL that DuckDB tells apart.
The tree only says what each name is.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from etlx_plan.filling import quote_identifier
from etlxc.diff.sql.selects import is_nameless, own_nodes, places_in
from etlxc.sql.names import fold_case
from etlxc.sql.references import function_name, reads_files, sources_in
from etlxc.sql.tokens import DIALECT, QUOTED, word
from etlxc.sql.vocabulary import DATE_PARTS, KEYWORDS

_UNRESERVED = DIALECT.parser_class.ID_VAR_TOKENS
_OPTIONS = {"read_only", "sqlite", "postgres", "mysql", "format", "parquet", "nulls", "rows"}
_CASELESS = KEYWORDS | DATE_PARTS | _OPTIONS
_AFTER_A_NAME = frozenset({":", ":=", "=>", "."})
_AROUND = ("from_", "with_")
_PLAIN_SOURCES = (exp.Table, exp.Subquery)


def spell(
    text: str, tokens: list[Token], tree: exp.Expr | None, verbatim: Sequence[range]
) -> list[str]:
    """A spelling for each token, empty for one that may be left out.

    In the `verbatim` ranges of tokens, the text becomes a column's name.
    """
    names = _Names(tree).spellings() if tree else {}
    exact = {index for stretch in verbatim for index in stretch}
    aliases = {_start(node.args["alias"]) for node in _aliased(tree)} if tree else set()
    spelt: list[str] = []
    for index, token in enumerate(tokens):
        is_exact = tree is None or index in exact
        written = text[token.start : token.end + 1]
        if written[:1] == "'" and token.start in names:
            spelt.append(f"{written} {names[token.start]}")  # a path keeps its case
        elif token.start in names:
            spelt.append(quote_identifier(token.text) if is_exact else names[token.start])
        elif _is_needless(tokens, index, aliases) or (word(tokens, index) == "." and not spelt[-1]):
            spelt.append("")
        elif token.token_type == TokenType.NEQ:
            spelt.append("<>")
        elif _is_caseless(tokens, index, written, is_exact=is_exact):
            spelt.append(token.text.upper())
        else:
            spelt.append(written)
    return spelt


def _aliased(tree: exp.Expr) -> Iterator[exp.Expr]:
    found = tree.find_all(exp.Alias, exp.Table, exp.Subquery)
    return (node for node in found if node.args.get("alias"))


def _start(node: exp.Expr) -> int | None:
    name = node.this if isinstance(node, exp.TableAlias) else node
    return name.meta.get("start") if name else None


def _is_needless(tokens: list[Token], index: int, aliases: set[int | None]) -> bool:
    this, following = word(tokens, index), word(tokens, index + 1)
    if index + 1 == len(tokens):
        return this in (",", ";")
    if this == "AS":
        return tokens[index + 1].start in aliases
    if this == ",":
        return following == "FROM"
    return this in ("INNER", "OUTER") and following == "JOIN"


def _is_caseless(tokens: list[Token], index: int, written: str, *, is_exact: bool) -> bool:
    token, following = tokens[index], word(tokens, index + 1)
    if token.token_type in QUOTED or not written[:1].isalpha() or "'" in written:
        return False
    if following == "(":
        return True
    if following in _AFTER_A_NAME or word(tokens, index - 1) == ".":
        return False
    if token.token_type not in _UNRESERVED and not fold_case(token.text).startswith("current_"):
        return True
    if is_exact:
        return fold_case(token.text) in (
            "end",
            "null",
            "true",
            "false",
            "is",
            "over",
            "case",
            "desc",
        )
    return token.token_type != TokenType.VAR or fold_case(token.text) in _CASELESS


class _Names:
    """Spells the names of tables and columns without case, and aliases and CTEs as numbers."""

    def __init__(self, tree: exp.Expr) -> None:
        self._tree = tree
        self._places = places_in(tree)
        self._identifiers = list(tree.find_all(exp.Identifier))
        self._spelt = {id(name): quote_identifier(name.name) for name in self._identifiers}
        self._sources = [
            source
            for source in tree.find_all(*_PLAIN_SOURCES)
            if isinstance(source.parent, exp.From | exp.Join) and source.alias_or_name
        ]
        self._aliases = {fold_case(source.alias_or_name) for source in self._sources}

    def spellings(self) -> dict[int, str]:
        """By each name's offset."""
        # A pivot makes names into values, and expressions into names.
        if not self._tree.find(exp.Pivot):
            self._fold_case()
            self._number_aliases()
            self._number_ctes()
            self._drop_needless_qualifiers()
        placed = (name for name in self._identifiers if "start" in name.meta)
        return {name.meta["start"]: self._spelt[id(name)] for name in placed}

    def _fold_case(self) -> None:
        kept = {id(name) for name in self._named_as_spelt()}
        for name in self._identifiers:
            if name.name.isidentifier() and self._is_reference(name) and id(name) not in kept:
                self._spelt[id(name)] = quote_identifier(fold_case(name.name))

    def _named_as_spelt(self) -> Iterator[exp.Expr]:
        """Selected names whose case reaches the output, as they may be no table's column."""
        for select in self._tree.find_all(exp.Select):
            items = [item.unnest() for item in select.expressions]
            place, joins = self._places.get(id(select)), select.args.get("joins") or ()
            may_be_outer = (place and place.is_lateral) or any(j.side == "FULL" for j in joins)
            others = {"rowid", *(fold_case(item.alias) for item in items)}
            for item in items:
                if isinstance(item, exp.Column) and not item.table:
                    key = fold_case(item.name)
                    if may_be_outer or key in others or key in self._aliases:
                        yield item.this

    def _is_reference(self, name: exp.Identifier) -> bool:
        parent = name.parent
        if isinstance(parent, exp.Table):
            is_made = isinstance(self._tree, exp.Create) and parent is self._tree.this.find(
                exp.Table
            )
            return not is_made and fold_case(parent.name) not in ("csv", "parquet")  # FROM Data.csv
        if isinstance(parent, exp.Column):
            # A struct's member is named as it is spelt, and an option's value may be a bare word.
            is_member = parent.table and fold_case(parent.table) not in self._aliases
            owner = parent.find_ancestor(exp.Select, exp.Table, exp.Update, exp.Delete, exp.Merge)
            return not is_member and owner is not None and not isinstance(owner, exp.Table)
        if isinstance(parent, exp.TableAlias):
            return name.arg_key == "this" and not _may_name_its_column(parent)
        return isinstance(parent, exp.Join)

    def _number_aliases(self) -> None:
        """Number the aliases that are used only before a dot. A bare alias means a whole row."""
        qualifiers = [name for name in self._identifiers if _is_qualifier(name)]
        others = {
            fold_case(name.name)
            for name in self._identifiers
            if not _is_qualifier(name)
            and not isinstance(name.parent, exp.Table | exp.TableAlias)
            and name.arg_key != "alias"
        }
        aliases = self._tree.find_all(exp.TableAlias)
        others |= {fold_case(alias.name) for alias in aliases if _may_name_its_column(alias)}
        numbers: dict[str, str] = {}
        # Subqueries in expressions come last, so that a new one leaves the other numbers alone.
        for source in sorted(self._sources, key=lambda source: id(source) not in self._places):
            alias, key = source.args.get("alias"), fold_case(source.alias_or_name)
            name = alias.this if alias else source.this
            if key not in others and isinstance(name, exp.Identifier) and key.isidentifier():
                number = numbers.setdefault(key, f'"#{len(numbers)}"')
                self._spelt[id(name)] = number if alias else f"{self._spelt[id(name)]} {number}"
        for name in qualifiers:
            self._spelt[id(name)] = numbers.get(fold_case(name.name), self._spelt[id(name)])

    def _number_ctes(self) -> None:
        ctes = list(self._tree.find_all(exp.CTE))
        if not ctes:
            return
        numbers = {
            key: f'"@{n}"' for n, key in enumerate(Counter(fold_case(cte.alias) for cte in ctes))
        }
        stored = {id(table) for table in sources_in(self._tree)}
        uses = [table.this for table in self._tree.find_all(exp.Table) if id(table) not in stored]
        for name in [*(cte.args["alias"].this for cte in ctes), *uses]:
            spelling = self._spelt[id(name)]
            number = numbers.get(fold_case(name.name), "")
            if number and (name.parent.args.get("alias") or name.parent.key == "tablealias"):
                self._spelt[id(name)] = number
            elif number and ' "#' in spelling:
                self._spelt[id(name)] = number + spelling[spelling.rindex(' "#') :]

    def _drop_needless_qualifiers(self) -> None:
        """With one table in sight, `t.x` is `x`, unless something else there is called x."""
        for select in self._tree.find_all(exp.Select):
            clause, place = select.args.get("from_"), self._places.get(id(select))
            is_alone = clause and not (select.args.get("joins") or clause.this.find(exp.Join))
            if not (clause and is_alone) or place is None or place.is_lateral:
                continue
            alias = fold_case(clause.this.alias_or_name)
            parts = (part for part in select.iter_expressions() if part.arg_key not in _AROUND)
            own = [node for part in parts for node in own_nodes(part)]
            bare = [node for node in own if isinstance(node, exp.Identifier)]
            taken = Counter(fold_case(n.name) for n in bare if not isinstance(n.parent, exp.Column))
            for column in own:
                if isinstance(column, exp.Column) and _is_qualified_by(column, alias):
                    item = column.find_ancestor(exp.Alias)
                    is_own = item is not None and fold_case(item.alias) == fold_case(column.name)
                    if taken[fold_case(column.name)] == is_own and fold_case(column.name) != alias:
                        self._spelt[id(column.args["table"])] = ""


def _may_name_its_column(alias: exp.TableAlias) -> bool:
    """In DuckDB 2, the column of `range(3) AS r` is called r."""
    source = alias.parent
    if alias.columns or source is None:
        return False
    call = source if isinstance(source, exp.Unnest) else source.this
    return isinstance(call, exp.Func) and not reads_files(function_name(call))


def _is_qualifier(name: exp.Identifier) -> bool:
    return name.arg_key == "table" and isinstance(name.parent, exp.Column) and not name.parent.db


def _is_qualified_by(column: exp.Column, alias: str) -> bool:
    return bool(alias) and fold_case(column.table) == alias and not column.db


def names_a_column(item: exp.Expr) -> bool:
    """Whether DuckDB names an output column after the item's text."""
    owner = item.parent and item.parent.parent
    holder = owner.parent if isinstance(owner, exp.Subquery) else owner
    return is_nameless(item) and not isinstance(holder, exp.Condition | exp.Alias)
