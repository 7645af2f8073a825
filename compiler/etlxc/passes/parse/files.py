"""Parse each of a project's files, or put that off where a record says what it would find."""

from collections.abc import Sequence
from functools import partial

from etlxc.cache.records import is_recording, recall
from etlxc.cache.workers import turns
from etlxc.diagnostics import Report, SourceFile
from etlxc.ir.document import ActionsFile, DeferredSqlx, ParsedFile
from etlxc.passes.parse.outline import parse
from etlxc.passes.parse.parts import parse_in_parts
from etlxc.passes.parse.sqlx import parse_sqlx


def parse_all(files: Sequence[SourceFile], report: Report, dialect: str = "") -> list[ParsedFile]:
    """`dialect` is that of the `.sqlx` files. A file with a fault is reported and left out."""
    sqlx = [file for file in files if file.path.lower().endswith(".sqlx")]
    actions = [file for file in files if file.path.lower().endswith((".js", ".yaml"))]
    parsed: dict[SourceFile, ParsedFile] = {file: ActionsFile(file) for file in actions}
    others = {*sqlx, *actions}
    documents = [file for file in files if file not in others]
    parsed |= parse_in_parts(documents) if is_recording() else {}
    for file in (file for file in documents if file not in parsed):
        with report:
            parsed[file] = parse(file)
    for file in map(sqlx.__getitem__, turns(len(sqlx))):
        with report:
            work = partial(parse_sqlx, file, dialect)
            blocks, _ = recall(bool, work, bool, b"sqlx", file.path, file.text, dialect)
            parsed[file] = DeferredSqlx(file, blocks)
    return [parsed[file] for file in files if file in parsed]
