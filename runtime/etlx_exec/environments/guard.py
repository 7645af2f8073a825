"""Refuse the statements that an overlay cannot contain. Only known kinds of statement may run."""

import re
from itertools import pairwise

from etlx_exec.statements.tokens import Tokens
from etlx_plan.outline import QUERY_WORDS
from etlx_stores import WRITING_FUNCTIONS, Refused

_READING = QUERY_WORDS | {
    "(",
    "DESCRIBE",
    "DESC",
    "SHOW",
    "SUMMARIZE",
    "PIVOT_WIDER",
    "PIVOT_LONGER",
}
_CONTAINED = _READING | {
    "", "INSERT", "UPDATE", "DELETE", "TRUNCATE", "MERGE", "CREATE", "DROP", "ALTER", "COMMENT",
    "COPY", "ATTACH", "DETACH", "USE", "SET", "RESET", "PRAGMA", "CALL", "EXECUTE", "DEALLOCATE",
    "BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "INSTALL", "LOAD", "EXPLAIN", "PREPARE",
}  # fmt: skip
_UNCONTAINED = (
    ("UPDATE", "EXTENSIONS"),
    ("ALTER", "DATABASE"),
    ("COPY", "FROM", "DATABASE"),
    ("CREATE", "PERSISTENT"),
    ("CREATE", "OR", "REPLACE", "PERSISTENT"),
)
# EXPLAIN ANALYZE and EXECUTE would run these out of sight.
_NOT_NESTED = {"COPY", "ATTACH", "EXPORT", "IMPORT", "CREATE", "DROP", "LOAD", "INSTALL", "SET"}
# These extensions reach other systems only through ATTACH, COPY and the functions that we know.
_EXTENSIONS = {
    "autocomplete", "avro", "aws", "azure", "core_functions", "delta", "ducklake", "encodings",
    "excel", "fts", "http", "httpfs", "https", "iceberg", "icu", "inet", "json", "mysql",
    "mysql_scanner", "parquet", "postgres", "postgres_scanner", "s3", "spatial", "sqlite",
    "sqlite3", "sqlite_scanner", "tpcds", "tpch", "vss",
}  # fmt: skip
_HOUSEKEEPING = {"CHECKPOINT", "VACUUM", "ANALYZE"}
_OUTPUT_SETTING = re.compile(r"temp_directory|log_query_path|logging_storage|\w+_output")


def uncontained(what: str) -> Refused:
    return Refused(f"{what} cannot be contained in an environment, so it is refused")


def is_skipped(tokens: Tokens) -> bool:
    """Whether the statement changes no result, and is only about files outside the environment."""
    verb = tokens.word(0)
    if verb in _HOUSEKEEPING or tokens.follows(0, "FORCE", "CHECKPOINT"):
        return True
    if verb == "DROP":  # a secret may be stored, and the step's own end with it
        return "SECRET" in (tokens.word(1), tokens.word(2)) and len(tokens) > 2
    setting = tokens.name(1 + (tokens.word(1) in ("GLOBAL", "SESSION", "LOCAL"))).lower()
    return verb in ("SET", "PRAGMA") and bool(_OUTPUT_SETTING.fullmatch(setting))


def check_statement(tokens: Tokens) -> None:
    verb = tokens.word(0)
    if len(tokens.split(0, len(tokens), ";")) > 1:
        raise uncontained("a text of several statements")
    if verb not in _CONTAINED:
        raise uncontained(" ".join(tokens.words[:2]).strip())
    for words in _UNCONTAINED:
        if tokens.follows(0, *words):
            raise uncontained(" ".join(words))
    if verb in ("EXPLAIN", "PREPARE"):
        at = tokens.find(_NOT_NESTED | _READING - {"("} | {"UPDATE"}, 1, len(tokens))
        if tokens.word(at) in _NOT_NESTED:
            raise uncontained(f"{verb} of {tokens.word(at)}")
    if verb in ("INSTALL", "LOAD"):
        check_extension(tokens.text(1, tokens.find({";"}, 1, len(tokens))).strip("'\" \n"))
    for index, name in enumerate(tokens.names):
        is_call = tokens.word(index + 1) == "(" and tokens.word(index - 1) not in ("INTO", "TABLE")
        if is_call and WRITING_FUNCTIONS.fullmatch(name.lower()):
            raise uncontained(f"`{name}`")
    if ("SHOW", "ALL") in pairwise(tokens.words):
        raise Refused("an environment cannot imitate SHOW ALL TABLES; use duckdb_tables()")
    if verb == "PRAGMA" and tokens.name(1).lower() in ("import_database", "copy_database"):
        raise uncontained(f"`{tokens.name(1)}`")


def check_extension(name: str) -> None:
    if name.lower() not in _EXTENSIONS:
        raise uncontained(f"the extension `{name}`")
