"""Guards against two differences that depend on the data: NaN, and the fields of structs.

DuckDB takes NaN for the greatest number, equal to itself. In BigQuery it sorts first and equals
nothing. DuckDB matches the fields of two structs by name, and BigQuery by position.

Each guard asks for a type first, so DuckDB drops it from the plan where it cannot apply.
"""

from collections.abc import Sequence

from etlxc.passes.resolve.bigquery.values import FLOAT64, UNKNOWN, Value, fill, guarded, refusing

IS_NAN = "typeof({0}) IN ('DOUBLE', 'FLOAT') AND isnan(CAST({0} AS DOUBLE))"
NO_NAN = "NaN cannot be compared or sorted: replace it with NULL"
OTHER_FIELDS = "the fields of these structs differ in name or order: spell them alike"
# The names of the fields in a type, or NULL. No type begins with `w`, as `with time zone` does.
_FIELD_NAMES = r"""nullif(regexp_extract_all(lower(%s), '[(,] ?("[^"]+"|\w+) [^w]', 1), [])"""
# A row whose type has `[1]` after the type of each column. BigQuery has no arrays of a fixed size.
ROW = "row(UNPACK(array_value(COLUMNS(*))))"
# Of the types `_c` that one column has in several rows.
FIELDS_DIFFER = f"list_unique(list_transform(_c, lambda _t: {_FIELD_NAMES % '_t'})) > 1"


def may_be_nan(value: Value) -> bool:
    return value.type in (*UNKNOWN, FLOAT64) and value.literal is None and value.sql != "NULL"


def may_hold_struct(value: Value) -> bool:
    return value.sql != "NULL" and (not value.type or value.type.startswith("STRUCT"))


def ordered(value: Value) -> Value:
    """A key to sort by, or the greater side of a comparison."""
    if not may_be_nan(value):
        return value
    return refusing(IS_NAN, NO_NAN, value)


def ordered_in_window(value: Value) -> Value:
    """DuckDB 2 does not take `error()` there, so the message is a cast that fails."""
    template = f"«CASE WHEN {IS_NAN} THEN cast_to_type('{NO_NAN}', {{0}}) ELSE »{{0}}« END»"
    return fill(template, value.type, value) if may_be_nan(value) else value


def without_nan(result: Value, greatest: Value) -> Value:
    """The result of sorting values, of which NaN would be the greatest."""
    before = f"CASE WHEN {IS_NAN.format(greatest.sql)} THEN error('{NO_NAN}') ELSE "
    return Value(guarded(before, result.sql, " END"), result.type)


def equated(value: Value, others: Sequence[Value] = (Value(""),)) -> Value:
    """One side of an equality. DuckDB also takes two NULL fields of structs to be equal."""
    if may_hold_struct(value) and any(map(may_hold_struct, others)):
        message = "NaN and whole structs cannot be compared: use NULL, or compare each field"
        return refusing(f"typeof({{0}}) ^@ 'STRUCT' OR {IS_NAN}", message, value)
    return ordered(value) if any(map(may_be_nan, others)) else value


def of_one_type(result: Value, operands: Sequence[Value]) -> Value:
    """The result of something that gives its operands one type, as COALESCE does."""
    typed = [each for each in operands if each.sql != "NULL"]
    if len(typed) < 2 or not all(map(may_hold_struct, typed)):
        return result
    samples = [each.sample or each.sql for each in typed]
    names = ", ".join([_FIELD_NAMES % f"typeof({each})" for each in samples])
    before = f"CASE WHEN list_unique([{names}]) > 1 THEN error('{OTHER_FIELDS}') ELSE "
    return Value(guarded(before, result.operand, " END"), result.type)


def for_no_column(rows: Sequence[str], faults: Sequence[tuple[str, str]]) -> str:
    """An expression that does not bind if a column of these `ROW`s has one of the faults.

    A fault is a message, and a condition on the column's number `_k` and its types `_c`.
    """
    types = ", ".join([f"string_split(typeof({row}), '[1]')" for row in rows])
    cases = " ".join([f"WHEN {condition} THEN '{message}'" for message, condition in faults])
    column = "[list_transform(_r, lambda _s: _s[_k])]"
    fault = f"list_transform({column}, lambda _c: CASE {cases} END)[1]"
    each = f"list_transform(range(1, len(_r[1])), lambda _k: {fault})"
    found = f"list_any_value(list_transform([[{types}]], lambda _r: {each})[1])"
    return f"struct_extract({{'ok': 1}}, coalesce({found}, 'ok'))"


def same_fields(*rows: str) -> str:
    return for_no_column(rows, [(OTHER_FIELDS, FIELDS_DIFFER)])


def row_of(table: str) -> str:
    return f"(SELECT {ROW} FROM {table})"
