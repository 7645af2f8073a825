"""Every statement of a step in an environment passes through here on its way to DuckDB."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from etlx_exec.engine.exact import ExactConnection
from etlx_exec.engine.session import Session
from etlx_exec.environments import guard
from etlx_exec.environments.attaching import read_attach
from etlx_exec.environments.copying import keep_types_as
from etlx_exec.environments.definitions import Key, relation_key
from etlx_exec.environments.files import Files
from etlx_exec.environments.overlay import Overlay
from etlx_exec.environments.overlays import Overlays
from etlx_exec.environments.rewriting import Rewriter
from etlx_exec.environments.targets import Target, targets
from etlx_exec.errors import CheckFailed
from etlx_exec.statements.catalog import Catalog
from etlx_exec.statements.running import transaction
from etlx_exec.statements.tokens import Tokens
from etlx_plan.filling import quote_string
from etlx_plan.operations import Attach
from etlx_stores import Refused, Table

_NOTHING = "SELECT 1 WHERE false"


class Claim(NamedTuple):
    """A table or view in an overlay that a statement is about to change."""

    overlay: Overlay
    key: Key
    target: Target


class OverlayConnection(ExactConnection):
    def __init__(self, session: Session, overlays: Overlays, files: Files) -> None:
        super().__init__(session.attempt, session.instance, lambda: session.cursor)
        self.overlays = overlays
        self.files = files
        # The plan's operation, while its ATTACH runs.
        self.attaching: Attach | None = None
        # What the step has not done because it would reach outside.
        self.held_back: list[str] = []
        self.is_generated = False
        # False for `etlxc query`, whose only COPY is its own.
        self.redirects_copies = True
        self.may_have_begun = True
        self._rewriter = Rewriter(self, overlays, files)

    def is_needed(self, sql: str) -> bool:
        return True

    @contextmanager
    def running(self, sql: str, *, in_transaction: bool) -> Iterator[str]:
        try:
            with ExitStack() as stack:
                yield self._prepared(sql, stack, in_transaction=in_transaction)
        except Refused as refusal:
            raise CheckFailed(self._attempt.mask(str(refusal))) from refusal

    def locate(self, parts: tuple[str, ...]) -> tuple[Overlay, Key] | None:
        """The overlay in which CREATE TABLE would put this name."""
        table = Catalog(self).home(self._rewriter.in_overlay(parts)).table
        if not (overlay := self.overlays.get(table.database)):
            return None
        return overlay, relation_key(table.schema or overlay.real.default_schema, table.name)

    def _prepared(self, sql: str, stack: ExitStack, *, in_transaction: bool) -> str:
        tokens = Tokens(sql)
        if guard.is_skipped(tokens):
            return _NOTHING
        guard.check_statement(tokens)
        self.parse(sql)
        if tokens.word(0) in ("ATTACH", "DETACH", "USE"):
            return self._change_databases(tokens)
        if self.redirects_copies:
            sql = self._rewriter.with_output_redirected(tokens, is_generated=self.is_generated)
        self.files.refresh()
        tokens = Tokens(sql := self._rewriter.rewrite(sql))
        if claims := [claim for target in targets(tokens) for claim in self._claims(target)]:
            # If the statement fails, the copy that was made for it is undone too.
            stack.enter_context(transaction(self, is_begun=in_transaction))
            in_transaction = True
            for claim in claims:
                stack.enter_context(self._claiming(claim, tokens))
        if super().is_needed(sql):
            return stack.enter_context(super().running(sql, in_transaction=in_transaction))
        return sql

    def _change_databases(self, tokens: Tokens) -> str:
        last = tokens.find({";"}, 0, len(tokens)) - 1
        if tokens.word(0) == "USE" and (overlay := self.overlays.get(tokens.name(1))):
            schema = tokens.name(3) or overlay.real.default_schema
            return f"USE {Table(overlay.alias, schema, '').sql}"
        if tokens.word(0) == "ATTACH" and not (attach := read_attach(self, tokens)).is_in_memory:
            self.overlays.attach(attach, self.attaching, self._rewriter.rewrite)
        elif tokens.word(0) == "DETACH" and self.overlays.get(tokens.name(last)):
            self.overlays.detach(tokens.name(last))
        else:
            return tokens.sql
        self.attached = self._instance.other_stores(self._cursor())
        return _NOTHING

    def _claims(self, target: Target) -> Iterator[Claim]:
        if not (target.parts[-1] and (found := self.locate(target.parts))):
            return
        overlay, key = found
        if overlay.read_only:
            raise Refused(f"{overlay.alias} is attached read-only")
        if target.kind == "INDEX" and overlay.real.alias:
            named = f"lower(index_name) = {quote_string(key.name)}"
            listing = f"SELECT schema_name, table_name FROM duckdb_indexes() WHERE {named}"
            for row in self.fetch(f"{listing} AND database_name = '{overlay.real.alias}'"):
                yield Claim(overlay, relation_key(*row), Target(row, 0, 0))
        elif target.kind in ("TABLE", "VIEW"):
            # A bare name is looked for in the default schema too.
            usual = relation_key(overlay.real.default_schema, key.name)
            is_unknown = key not in overlay.showing and key not in overlay.owned
            is_usual = is_unknown and target.needs_rows and not target.parts[1:]
            yield Claim(overlay, usual if is_usual and usual in overlay.showing else key, target)

    @contextmanager
    def _claiming(self, claim: Claim, tokens: Tokens) -> Iterator[None]:
        overlay, key, target = claim
        is_mirror = overlay.passes_through(self, key)
        if is_mirror and not target.if_absent:
            rest = tokens.text(target.end, len(tokens))
            needs_rows = target.needs_rows or self.overlays.may_read(rest, key.name)
            overlay.copy(self, key, with_rows=needs_rows or self._is_temporary(key.name))
        yield
        if key in overlay.owned and not target.if_absent:
            overlay.touched.add(key)
        defines = tokens.word(0) == "CREATE" or "ADD" in tokens.words[target.end : target.end + 1]
        is_new = target.kind == "TABLE" and defines and not (is_mirror and target.if_absent)
        if is_new and overlay.real.kind != "duckdb" and "INDEX" not in tokens.words[:3]:
            keep_types_as(self, overlay.real, Table(overlay.alias, key.schema, key.name))

    def _is_temporary(self, name: str) -> bool:
        """If so, DROP TABLE means that one."""
        named = f"temporary AND lower(table_name) = {quote_string(name)}"
        return bool(self.fetch(f"FROM duckdb_tables() WHERE {named}"))
