"""Split a `.sqlx` file into its blocks and its statements."""

import re

from etlxc.diagnostics import Problem, SourceFile, Span, codes
from etlxc.ir.document import Block, SqlxFile
from etlxc.javascript.scanning import INTERPOLATION, SqlScanner, end_of_code

_SEPARATOR = r"(?P<separator>^[ \t]*---[ \t]*$)"
_OPENING = (
    r"[ \t]*(?:(?P<block>config|js|pre_operations|post_operations|incremental_where)"
    r"""|input(?P<input>(?:[\s,]*(?:"[^"\n]*"|'[^'\n]*'))+))\s*\{"""
)
# A block opens at the start of a line, or after the block before it.
_AT_TOP = re.compile(rf"{INTERPOLATION}|(?<![^\n}}])(?:{_SEPARATOR}|{_OPENING})", re.MULTILINE)
_MAY_DIVIDE = re.compile(r"\{(?<!\$\{)|---")
_IN_SQL = re.compile(INTERPOLATION)
_IN_BLOCK = re.compile(f"{INTERPOLATION}|{_SEPARATOR}|(?P<brace>[{{}}])", re.MULTILINE)


def parse_sqlx(file: SourceFile, dialect: str = "") -> SqlxFile:
    parsed = SqlxFile(file)
    scanner = SqlScanner(file.text, dialect)
    done = 0
    pattern = _pattern_from(file.text, 0)
    while match := next(scanner.marks(pattern), None):
        if match.lastgroup == "interpolation":
            _skip_interpolation(file, match, scanner)
            continue
        parsed.body[-1] += _stretch(file, done, match.start())
        if match.lastgroup == "separator":
            parsed.body.append([])
            done = match.end()
        else:
            done = _read_block(parsed, match, dialect) + 1
        scanner.skip_to(done)
        pattern = _pattern_from(file.text, done)
    parsed.body[-1] += _stretch(file, done, len(file.text))
    return parsed


def _pattern_from(text: str, position: int) -> re.Pattern[str]:
    """After its `config`, most files have only SQL, which a simpler pattern scans much faster."""
    return _AT_TOP if _MAY_DIVIDE.search(text, position) else _IN_SQL


def _stretch(file: SourceFile, start: int, end: int, name: str = "") -> list[Block]:
    text = file.text[start:end]
    return [Block(file, start, text, "sql", name)] if text.strip() else []


def _read_block(parsed: SqlxFile, opening: re.Match[str], dialect: str) -> int:
    """Returns the offset of its closing brace."""
    file, name, start = parsed.file, opening["block"], opening.end()
    if name in ("config", "js"):
        end = _closed(file, opening, end_of_code(file.text, start))
        if name == "js":
            parsed.code.append(Block(file, start, file.text[start:end], "js"))
        elif parsed.config:
            raise Problem(codes.BAD_SQLX, Span(file, *opening.span()), "a file has one `config`")
        else:
            parsed.config = Block(file, start - 1, file.text[start - 1 : end + 1], "js", "config")
        return end
    statements, end = _sql_block(file, opening, name or "input", dialect)
    if name and dialect == "bigquery":
        parsed.overridden += getattr(parsed, name)
        setattr(parsed, name, statements)
    elif name:
        getattr(parsed, name).extend(statements)
    else:
        table = ".".join(
            quoted[1:-1] for quoted in re.findall(r"""".*?"|'.*?'""", opening["input"])
        )
        parsed.inputs[table] = Block(file, start, file.text[start:end], "sql", "input")
    return end


def _sql_block(
    file: SourceFile, opening: re.Match[str], name: str, dialect: str
) -> tuple[list[Block], int]:
    statements: list[Block] = []
    depth, done = 0, opening.end()
    scanner = SqlScanner(file.text, dialect, done)
    for match in scanner.marks(_IN_BLOCK):
        if match.lastgroup == "interpolation":
            _skip_interpolation(file, match, scanner)
        elif match.lastgroup == "separator" or (match[0] == "}" and depth == 0):
            statements += _stretch(file, done, match.start(), name)
            if match[0] == "}":
                return statements, match.start()
            scanner.skip_to(done := match.end())
        else:
            depth += 1 if match[0] == "{" else -1
    return statements, _closed(file, opening, None)


def _skip_interpolation(file: SourceFile, match: re.Match[str], scanner: SqlScanner) -> None:
    if not match[0].startswith("\\"):
        scanner.skip_to(_closed(file, match, end_of_code(file.text, match.end())) + 1)


def _closed(file: SourceFile, opening: re.Match[str], end: int | None) -> int:
    if end is None:
        place = Span(file, *opening.span())
        raise Problem(codes.BAD_SQLX, place, "this is not closed", "check its braces and quotes")
    return end
