"""The string functions whose translation depends on their arguments."""

import re
import warnings

from etlxc.passes.resolve.bigquery import values as v
from etlxc.passes.resolve.bigquery.casts import as_string
from etlxc.passes.resolve.bigquery.values import UntranslatedError, Value, fill

_JSON_PATH = re.compile(r"\$(\.[A-Za-z_]\w*|\[\d+\])*", re.ASCII)
_CASED = r"\p{{Lu}}\p{{Ll}}\p{{Lt}}"
_SKIPPED = r"\p{{Mn}}\p{{Me}}\p{{Cf}}\p{{Lm}}\p{{Sk}}''.:\xb7\x{{2018}}\x{{2019}}"
# DuckDB maps one letter to one. Unicode makes two of \u0130, and has another sigma to end a word.
_FINAL_SIGMA = f"([{_CASED}][{_SKIPPED}]*)\u03a3([{_SKIPPED}]*([^{_CASED}{_SKIPPED}]|$))"
LOWER = (
    "lower(«CASE WHEN regexp_matches({0}, '[\u0130\u03a3]') THEN regexp_replace("
    f"replace({{0}}, '\u0130', 'i\u0307'), '{_FINAL_SIGMA}', '\\1\u03c2\\2', 'g')"
    " ELSE »{0}« END»)"
)
# The letters other than ß whose capitals are several letters.
_EXPANDING = (
    "\u0149\u01f0\u0390\u03b0\u0587\u1e96-\u1e9a\u1f50\u1f52\u1f54\u1f56\u1f80-\u1faf"
    "\u1fb2-\u1fb7\u1fbc\u1fc2-\u1fc7\u1fcc\u1fd2-\u1fd7\u1fe2-\u1fe4\u1fe6-\u1fe7\u1ff2-\u1ff7"
    "\u1ffc\ufb00-\ufb17"
)
UPPER = (
    f"upper(«CASE WHEN regexp_matches({{0}}, '[{_EXPANDING}]')"
    " THEN error('UPPER of a ligature or a similar letter has no translation')"
    " ELSE replace(»{0}«, 'ß', 'SS') END»)"
)
_SUBSTRING_START = (
    "CASE WHEN {1} > 0 THEN {1} WHEN {1} = 0 THEN 1"
    " WHEN {1} < 0 THEN greatest(length({0}) + {1} + 1, 1) END"
)


def concat(*parts: Value) -> Value:
    """DuckDB's `concat` skips a NULL, and its `||` does not."""
    texts = [part.sql if part.operator == "||" else part.operand for part in map(as_string, parts)]
    return Value(" || ".join(texts), v.STRING, "||")


def formatted(pattern: Value, *arguments: Value) -> Value:
    """For `%s`, `%d` and `%05d`. The result is NULL if an argument is."""
    pieces = re.split(r"(%(?:0[1-9]\d?)?.?)", pattern.string or "")
    specifiers = [each for each in pieces[1::2] if each != "%%"]
    is_plain = all(each == "%s" or each.endswith("d") for each in specifiers)
    if pattern.string is None or not is_plain or len(specifiers) != len(arguments):
        raise UntranslatedError("this form of FORMAT")
    values = [
        as_string(value) if specifier == "%s" else value
        for specifier, value in zip(specifiers, arguments, strict=True)
    ]
    return Value(f"printf({v.listed([pattern, *values])})", v.STRING)


def substring(text: Value, start: Value, *length: Value) -> Value:
    position = "{1}" if (start.integer or 0) > 0 else _SUBSTRING_START
    template = f"substr({{0}}, {position}{', {2}' if length else ''})"
    return fill(template, v.STRING, text, start, *length)


def matches(text: Value, pattern: Value) -> Value:
    """Each match of the pattern's group, or of the whole pattern if it has none."""
    if pattern.string is None:
        raise UntranslatedError("extraction by a pattern that is not a literal")
    try:
        with warnings.catch_warnings(action="ignore"):
            groups = re.compile(pattern.string.replace(r"\p", "p").replace(r"\P", "P")).groups
    except re.error as error:
        raise UntranslatedError("this regular expression") from error
    if groups > 1:
        raise UntranslatedError("extraction by a pattern with several groups")
    return fill(f"regexp_extract_all({{0}}, {{1}}, {groups})", "", text, pattern)


def first_match(text: Value, pattern: Value) -> Value:
    """DuckDB's `regexp_extract` gives '' where nothing matches."""
    return fill("list_extract({0}, 1)", v.STRING, matches(text, pattern))


def json_path(path: Value) -> Value:
    if not _JSON_PATH.fullmatch(path.string or ""):
        raise UntranslatedError("a JSON path other than a literal of names and indexes")
    return path
