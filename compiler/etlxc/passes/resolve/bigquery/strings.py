"""The string functions whose translation depends on their arguments."""

import re
import warnings

from etlxc.passes.resolve.bigquery import values as v
from etlxc.passes.resolve.bigquery.casts import as_string
from etlxc.passes.resolve.bigquery.values import UntranslatedError, Value, fill

_CASED = r"\p{{Lu}}\p{{Ll}}\p{{Lt}}"
_SKIPPED = r"\p{{Mn}}\p{{Me}}\p{{Cf}}\p{{Lm}}\p{{Sk}}''.:\xb7\x{{2018}}\x{{2019}}"
_FINAL_SIGMA = rf"([{_CASED}][{_SKIPPED}]*)\x{{{{3a3}}}}([{_SKIPPED}]*([^{_CASED}{_SKIPPED}]|$))"
# DuckDB maps one letter to one. Unicode makes two of a dotted I, and ends a word in another sigma.
LOWER = (
    r"lower(«CASE WHEN regexp_matches({0}, '[\x{{130}}\x{{3a3}}]') THEN regexp_replace("
    rf"replace({{0}}, chr(304), 'i' || chr(775)), '{_FINAL_SIGMA}', '\1' || chr(962) || '\2', 'g')"
    " ELSE »{0}« END»)"
)
# Besides the sharp s, these have several capitals: ligatures, and Greek with breathing marks.
_EXPANDING = (
    r"\x{{149}}\x{{1f0}}\x{{390}}\x{{3b0}}\x{{587}}\x{{1e96}}-\x{{1e9a}}\x{{1f50}}-\x{{1ffc}}"
    r"\x{{fb00}}-\x{{fb17}}"
)
UPPER = (
    f"upper(«CASE WHEN regexp_matches({{0}}, '[{_EXPANDING}]')"
    " THEN error('UPPER of this letter has no translation')"
    " ELSE replace(»{0}«, chr(223), 'SS') END»)"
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


def replaced(text: Value, pattern: Value, rewrite: Value) -> Value:
    """BigQuery fails on a wrong escape or a missing group, where DuckDB replaces nothing."""
    template = "regexp_replace({0}, {1}, {2}, 'g')"
    if rewrite.string is None or "\\" in rewrite.string:
        # This pattern matches the empty text, so a sound rewrite changes it.
        is_wrong = "{0} IS NOT NULL AND regexp_replace('', '|' || {1}, 'x' || {2}) = ''"
        fault = "error('the replacement has a wrong escape, or names a missing group')"
        template = f"«CASE WHEN {is_wrong} THEN {fault} ELSE »{template}« END»"
    return fill(template, v.STRING, text, pattern, rewrite)


def _count_groups(pattern: Value) -> int:
    if pattern.string is None:
        raise UntranslatedError("a pattern that is not a literal")
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(pattern.string.replace(r"\p", "p").replace(r"\P", "P")).groups
    except re.error as error:
        raise UntranslatedError("this regular expression") from error


def valid_pattern(pattern: Value) -> Value:
    """With it a function cannot fail, so its `SAFE.` form is the same."""
    _count_groups(pattern)
    return pattern


def _group(pattern: Value) -> int:
    """What to extract: the pattern's group, or the whole match if it has none."""
    if (groups := _count_groups(pattern)) > 1:
        raise UntranslatedError("extraction by a pattern with several groups")
    return groups


def all_matches(text: Value, pattern: Value) -> Value:
    """After an empty match the two engines go on differently. An unused group is ''."""
    template = (
        "«CASE WHEN {0} <> '' AND list_contains(regexp_extract_all({0}, {1}), '')"
        " THEN error('REGEXP_EXTRACT_ALL matched no characters: write + in place of *')"
        f" ELSE list_transform(»regexp_extract_all({{0}}, {{1}}, {_group(pattern)})«,"
        " lambda _m: coalesce(_m, '')) END»"
    )
    return fill(template, "", text, pattern)


def first_match(text: Value, pattern: Value) -> Value:
    """DuckDB's `regexp_extract` gives '' where nothing matches."""
    template = f"list_extract(regexp_extract_all({{0}}, {{1}}, {_group(pattern)}), 1)"
    return fill(template, v.STRING, text, pattern)
