"""Analyse the statements of one step, in the order in which they run."""

from typing import NamedTuple

from sqlglot import exp

from etlx_plan.changes import ANY_STORE
from etlx_plan.datasets import FILE_STORE
from etlxc.diagnostics import Problem, Report, codes
from etlxc.ir.effects import AnalysedStep, Effects, Read, Write
from etlxc.ir.jobs import Script, StepSpec
from etlxc.ir.statements import Statement, Statements
from etlxc.ir.targets import Connection
from etlxc.passes.analyse.accesses import Accesses
from etlxc.passes.analyse.controls import analyse_control
from etlxc.passes.analyse.definitions import Definitions, record_calls
from etlxc.passes.analyse.lookahead import (
    check_nothing_vanishes,
    keep_scratch_drops_in_memory,
    write_in_place_what_is_read_back,
)
from etlxc.passes.analyse.session import Session
from etlxc.passes.analyse.sources import record_indirect_reads, record_reads
from etlxc.passes.analyse.targets import record_writes
from etlxc.sql.attachments import Attachment, read_attach
from etlxc.sql.duckdb_sources import sources_of_query
from etlxc.sql.parsing import parse_tree
from etlxc.sql.relations import file_relation
from etlxc.sql.shapes import outline_of, query_of
from etlxc.sql.tokens import tokenize, tokens_of


class Surroundings(NamedTuple):
    """What analysing a step needs to know of the whole pipeline."""

    statements: Statements
    sqlite_files: frozenset[str]
    definitions: Definitions
    report: Report


def connect(connection: Connection | None, sqlite_files: frozenset[str]) -> Session:
    session = Session()
    if connection:
        attachment = read_attach(connection.attach, sqlite_files)
        if attachment is None or attachment.store is None:
            advice = "write `ATTACH 'location' AS name (options)`"
            raise Problem(codes.BAD_CONNECTION, connection.place, "this attaches no store", advice)
        session.attached[attachment.key] = attachment
        session.use([attachment.alias])
    return session


class StepAnalyser:
    def __init__(self, spec: StepSpec, surroundings: Surroundings) -> None:
        self._spec = spec
        self._surroundings = surroundings
        self._session = connect(spec.connection, surroundings.sqlite_files)
        self._connection: Attachment | None = next(iter(self._session.attached.values()), None)
        # The session as it was before the last script's closing DETACH or USE.
        self._before_closing: Session | None = None
        self._in_main = self._session

    def analyse(self) -> AnalysedStep:
        spec, main = self._spec, self._spec.main_scripts()
        borrowed = self._borrow()
        scripts = {}
        for script in spec.scripts():
            scripts[script] = self._script(script)
            if main and script is main[0]:
                self._in_main = (self._before_closing or self._session).fork()
        files = spec.action.files()
        step = AnalysedStep(
            spec,
            self._connection,
            borrowed,
            scripts,
            [Read(file_relation(f.path), f.place, f.path) for f in files if not f.writes],
            [
                Write(file_relation(f.path), f.place, f.path, "replace", "file")
                for f in files
                if f.writes
            ],
        )
        statements = list(step.statements())
        if len(statements) > 1:
            keep_scratch_drops_in_memory(statements)
            write_in_place_what_is_read_back(statements)
        if self._session.made:
            check_nothing_vanishes(statements, self._surroundings.report)
        return step

    def _borrow(self) -> list[Attachment]:
        """Attach the other stores that the step's `ref()`s name."""
        statements, sqlite_files, *_ = self._surroundings
        own = [statement for script in self._spec.scripts() for statement in statements[script]]
        borrowed: list[Attachment] = []
        for reference in (r for statement in own for r in statement.references if r.is_foreign):
            connection = reference.target.connection
            for key, wanted in connect(connection, sqlite_files).attached.items():
                known = self._session.attached.setdefault(key, wanted)
                if known.store != wanted.store:
                    label = f"its store and another of this step are both called `{known.alias}`"
                    advice = "write one of the connections as `ATTACH '...' AS other_name`"
                    raise Problem(codes.BAD_CONNECTION, reference.place, label, advice)
                if known is wanted and wanted not in (self._connection, *borrowed):
                    borrowed.append(wanted)
        return borrowed

    def chore(self, script: Script) -> list[Effects]:
        """Maintenance SQL, which runs in place of the main part. Call `analyse` first."""
        self._session, self._before_closing = self._in_main.fork(), None
        return self._script(script)

    def _script(self, script: Script) -> list[Effects]:
        session = self._session
        if script.alternative:
            session = (self._before_closing or session).fork()
            # The statement that failed may have come before the one that dropped these.
            session.made = session.made | session.dropped
        closing = None
        analysed = []
        for statement in self._surroundings.statements[script]:
            is_closing = statement.words[:1] in (("DETACH",), ("USE",))
            closing = (closing or session.fork()) if is_closing else None
            analysed.append(self._statement(statement, session))
        if script.alternative:
            self._session.made |= session.made - session.dropped
        else:
            self._before_closing = closing
        return analysed

    def _statement(self, statement: Statement, session: Session) -> Effects:
        effects = Effects(statement)
        _, sqlite_files, definitions, report = self._surroundings
        accesses = Accesses(effects, session, definitions, report)
        tree = statement.tree
        if statement.role == "generated":
            _give_up(accesses, "generated at run time")
            effects.category = "control"
            return effects
        if analyse_control(effects, session, sqlite_files):
            if statement.words[:2] != ("SET", "VARIABLE"):
                return effects
            if tree:
                record_reads(tree, accesses)
            else:
                _read_unparsed_value(accesses)
        elif tree is None:
            _analyse_unparsed(accesses)
        elif not record_writes(tree, accesses):
            _give_up(accesses, f"a kind of {statement.words[0]} statement that is not understood")
        elif not (isinstance(tree, exp.Create) and tree.kind in ("TABLE", "VIEW")):
            record_reads(tree, accesses)
        record_calls(accesses, definitions)
        return effects


def _analyse_unparsed(accesses: Accesses) -> None:
    """Take the reads from DuckDB's parser, and the target from the words around the query."""
    reason, sql, tokens = "SQL that sqlglot cannot parse", accesses.sql.text, tokenize(accesses.sql)
    accesses.give_up(reason, [], writes=False)
    query, head = query_of(tokens), outline_of(tokens)
    sources = sources_of_query(sql, query)
    for source in sources or ():
        record_reads(source, accesses)
    outline = head and parse_tree(sql, head)
    knows_target = record_writes(outline, accesses) if outline else len(query) == len(tokens)
    accesses.effects.relations.clear()
    if sources is None or not knows_target:
        _give_up(accesses, reason)


def _read_unparsed_value(accesses: Accesses) -> None:
    """What `SET VARIABLE name = value` reads is what `SELECT value` reads."""
    value = tokenize(accesses.sql)[4:]
    record_indirect_reads(accesses.sql, [*tokens_of("SELECT"), *value], accesses)


def _give_up(accesses: Accesses, reason: str) -> None:
    stores = accesses.session.stores() or [ANY_STORE]
    accesses.give_up(reason, [*stores, FILE_STORE], writes=True)
    accesses.effects.private = accesses.session.has_opaque_sql = True
