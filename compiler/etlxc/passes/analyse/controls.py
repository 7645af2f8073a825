"""Statements that set up a session or steer it, and touch no table."""

from collections.abc import Callable

from sqlglot import exp

from etlx_plan.datasets import FILE_STORE
from etlx_plan.operations import Detach, LoadExtension
from etlxc.diagnostics import Problem, codes
from etlxc.ir.effects import Effects
from etlxc.passes.analyse.session import Session
from etlxc.sql import holes
from etlxc.sql.attachments import read_attach
from etlxc.sql.credentials import is_connecting
from etlxc.sql.names import fold
from etlxc.sql.tokens import tokenize, word

_SECRET_EXTENSIONS = {"POSTGRES": "postgres", "MYSQL": "mysql", "DUCKLAKE": "ducklake"} | (
    dict.fromkeys(("S3", "GCS", "R2", "HTTP"), "httpfs")
)
_TRANSACTION_WORDS = ("ABORT", "BEGIN", "COMMIT", "END", "ROLLBACK", "START")


def analyse_control(effects: Effects, session: Session, sqlite_files: frozenset[str]) -> bool:
    """Fill in the effects of an ATTACH, SET, COMMIT or the like. False for other statements."""
    words = effects.statement.words
    verb = words[1] if words[0] == "FORCE" else words[0]
    if verb == "ATTACH":
        _attach(effects, session, sqlite_files)
    elif verb in _HANDLERS:
        effects.category = "setup"
        _HANDLERS[verb](effects, session)
    elif verb in _TRANSACTION_WORDS:
        effects.category = "control"
    elif verb in ("CHECKPOINT", "VACUUM"):
        effects.category = "control"
        effects.barriers = dict.fromkeys(session.stores(), True)
    elif verb == "CREATE" and "SECRET" in words and is_connecting(tokenize(effects.statement.sql)):
        _secret(effects)
    else:
        return False
    return True


def _attach(effects: Effects, session: Session, sqlite_files: frozenset[str]) -> None:
    sql = effects.statement.sql
    attachment = read_attach(sql.text, sqlite_files)
    if attachment is None:
        advice = "write `ATTACH 'location' AS name (options)`"
        raise Problem(codes.BAD_SQL, sql, "cannot tell what this attaches", advice)
    effects.category = "setup"
    if not (attachment.if_absent and attachment.key in session.attached):
        session.attached[attachment.key] = attachment
    effects.extensions = attachment.extensions
    effects.private = attachment.store is None or "REPLACE" in effects.statement.words[:3]
    effects.operation = attachment if attachment.store else None


def _detach(effects: Effects, session: Session) -> None:
    alias = tokenize(effects.statement.sql)[-1].text
    detached = session.attached.pop(fold(alias), None)
    effects.category = "detach"
    if detached is None or detached.store:
        if_present = "EXISTS" in effects.statement.words
        effects.operation = Detach(holes.value_text(alias), if_present)


def _use(effects: Effects, session: Session) -> None:
    effects.category = "use"
    session.use([token.text for token in tokenize(effects.statement.sql)[1:4:2]])
    database, schema = session.using or ("", "")
    effects.uses = "" if schema else database


def _extension(effects: Effects, _: Session) -> None:
    tokens = tokenize(effects.statement.sql)
    if len(tokens) == 2 and tokens[1].text.isidentifier():
        effects.operation = LoadExtension(tokens[1].text.lower())
    else:
        effects.private = True


def _set(effects: Effects, session: Session) -> None:
    words = [each for each in effects.statement.words if each not in ("SESSION", "GLOBAL", "LOCAL")]
    effects.private = words[1] != "VARIABLE"
    if words[1].startswith("S3_"):
        effects.extensions = ("httpfs",)
    if words[:2] == ["SET", "FILE_SEARCH_PATH"]:
        effects.unanalysed = "a search path for files"
        effects.barriers = {FILE_STORE: False}
    if words[0] == "SET" and words[1] in ("SCHEMA", "SEARCH_PATH"):
        path = tokenize(effects.statement.sql)[-1].text.replace('"', "").split(",")
        session.use(*(entry.strip().split(".") for entry in path))
        if len(path) > 1:
            effects.unanalysed = "a search path of several schemas"
            effects.barriers = dict.fromkeys(session.stores(), True)


def _pragma(effects: Effects, session: Session) -> None:
    effects.private = True
    tree = effects.statement.tree
    if tree is None or tree.find(exp.Func):
        effects.category = "work"
        effects.unanalysed = "a PRAGMA call"
        effects.barriers = dict.fromkeys(session.stores(), True)
    elif effects.statement.words[1].startswith(("SHOW_", "DATABASE_")):
        effects.barriers = dict.fromkeys(session.stores(), False)


def _secret(effects: Effects) -> None:
    tokens = tokenize(effects.statement.sql)
    kinds = [token.text.upper() for i, token in enumerate(tokens) if word(tokens, i - 1) == "TYPE"]
    effects.category, effects.private = "setup", True
    effects.extensions = tuple(_SECRET_EXTENSIONS[k] for k in kinds if k in _SECRET_EXTENSIONS)


_HANDLERS: dict[str, Callable[[Effects, Session], None]] = {
    "DETACH": _detach,
    "USE": _use,
    "INSTALL": _extension,
    "LOAD": _extension,
    "SET": _set,
    "RESET": _set,
    "PRAGMA": _pragma,
}
