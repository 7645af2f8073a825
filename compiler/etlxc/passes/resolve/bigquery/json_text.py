"""The functions of JSON text. BigQuery's own JSON type, which has other rules, is untranslated."""

import re

from etlxc.passes.resolve.bigquery.values import UntranslatedError, Value, fill, string

_PATH = re.compile(r"""\$(\.[A-Za-z_]\w*|\."[^"\\*]+"|\[\d+\])*""", re.ASCII)
_OLD_PATH = re.compile(r"""\$(\.[A-Za-z_]\w*|\['[^'"\\*]+'\]|\[\d+\])*""", re.ASCII)

# DuckDB would respell a number such as 1.50. So each becomes a string between two of these.
_MARK = "chr(64976)"
_STRING = r'"(?:[^"\\]|\\.)*"'
_TOKENS = rf"'({_STRING})|(-?\d[\d.eE+-]*)'"
_MARKED = (
    f"""replace(regexp_replace({{0}}, {_TOKENS}, '\\1"' || {_MARK} || '\\2' || {_MARK} || '"',"""
    f""" 'g'), '"' || repeat({_MARK}, 2) || '"', '')"""
)
# The two engines escape these differently.
_ESCAPED_OTHERWISE = r"\\u00[01][A-F]|[\x7f-\x9f\x{{2028}}\x{{2029}}]"
_NO_ESCAPE = "error('JSON text with a control character has no translation')"

# Each turns a JSON value `_j` into a string.
_AS_SCALAR = (
    "CASE WHEN json_type(_j) NOT IN ('OBJECT', 'ARRAY')"
    f" THEN replace(json_extract_string(_j, '$'), {_MARK}, '') END"
)
_AS_TEXT = (
    f"CASE WHEN regexp_matches(_j, '{_ESCAPED_OTHERWISE}') THEN {_NO_ESCAPE}"
    f""" ELSE replace(replace(CAST(_j AS VARCHAR), '"' || {_MARK}, ''), {_MARK} || '"', '') END"""
)
_ELEMENTS = "json_extract(_j, '$[*]')"


def _extracting(result: str, *, is_scalar: bool = False) -> str:
    """A template. `result` is made from `_j`, the value that the path finds."""
    document = _MARKED
    refusal = " WHEN typeof({0}) = 'JSON' THEN error('this takes only JSON in a string here')"
    if is_scalar:
        is_respelt = "json_type({0}, {1}) = 'DOUBLE' AND typeof({0}) = 'VARCHAR'"
        document, refusal = f"if({is_respelt}, {_MARKED}, CAST({{0}} AS VARCHAR))", ""
    return (
        f"«CASE{refusal} WHEN json_valid({{0}})"
        f" THEN list_transform([json_extract({document}, {{1}})], lambda _j: {result})[1]"
        # BigQuery may find a value in the part of an object that comes before a fault.
        r" WHEN »regexp_matches({0}, '^\s*[\[\x7b]')« THEN error('malformed JSON') END»"
    )


def _each(form: str) -> str:
    return f"list_transform({_ELEMENTS}, lambda _e: {form.replace('(_j', '(_e')})"


_HAS_NO_NESTING = "NOT list_has_any(json_type(_j, '$[*]'), ['OBJECT', 'ARRAY'])"
VALUE = _extracting(_AS_SCALAR, is_scalar=True)
QUERY = _extracting(f"nullif({_AS_TEXT}, 'null')")
VALUE_ARRAY = _extracting(
    f"CASE WHEN json_type(_j) = 'ARRAY' AND {_HAS_NO_NESTING} THEN {_each(_AS_SCALAR)} END"
)
QUERY_ARRAY = _extracting(f"CASE WHEN json_type(_j) = 'ARRAY' THEN {_each(_AS_TEXT)} END")

# BigQuery writes these types, whole numbers past 2^53 and fields with no name in its own way.
_OTHER_TYPES = r"\b(DOUBLE|FLOAT|DECIMAL|TIME|TIMESTAMP\w*|BLOB|INTERVAL|JSON|TUPLE|_field_\d+)\b"
_ONLY_PLAIN = "TO_JSON_STRING takes only strings, integers, booleans and dates here: cast the rest"
_HUGE = r"9\d{{15}}|\d{{17}}"
ENCODED = (
    f"«CASE WHEN regexp_matches(typeof({{0}}), '{_OTHER_TYPES}') THEN error('{_ONLY_PLAIN}')"
    " ELSE list_transform([coalesce(CAST(»to_json({0})« AS VARCHAR), 'null')], lambda _j: CASE"
    f" WHEN regexp_matches(_j, '{_ESCAPED_OTHERWISE}') THEN {_NO_ESCAPE}"
    f" WHEN regexp_matches(regexp_replace(_j, '{_STRING}', '', 'g'), '{_HUGE}')"
    " THEN error('TO_JSON_STRING of so large a number has no translation') ELSE _j END)[1] END»"
)


def path(value: Value) -> Value:
    if not _PATH.fullmatch(value.string or ""):
        raise UntranslatedError("a JSON path other than a literal of names and indexes")
    return value


def old_path(value: Value) -> Value:
    """The JSON_EXTRACT functions write `['a.b']` for `."a.b"`."""
    is_old = _OLD_PATH.fullmatch(value.string or "")
    return path(string(re.sub(r"\['(.*?)'\]", r'."\1"', is_old[0]) if is_old else ""))


def of_whole(template: str, result: str, text: Value) -> Value:
    return fill(template, result, text, string("$"))
