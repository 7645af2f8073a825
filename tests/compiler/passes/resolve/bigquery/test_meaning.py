"""Translations run on DuckDB, against the results that BigQuery's reference specifies."""

import itertools
import math
import operator
import random
import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlglot import exp

from etlxc import compile_pipeline
from etlxc.diagnostics import Report
from etlxc.ir.jobs import Script
from etlxc.ir.mentions import Mention
from etlxc.passes.resolve.bigquery.aggregates import AGGREGATES
from etlxc.passes.resolve.bigquery.functions import FUNCTIONS
from etlxc.passes.resolve.statements import resolve_script
from etlxc.sql.parsing import parse_tree
from etlxc.sql.tokens import tokens_of
from support import examples

HERE = Path(__file__).parent
LINES = (HERE / "cases.txt").read_text(encoding="utf-8").splitlines()
CASES = [line.rsplit(" => ", 1) for line in LINES if line and not line.startswith("#")]
RESULTS = {
    "D": Decimal,
    "day": date.fromisoformat,
    "dt": datetime.fromisoformat,
    "ts": lambda text: datetime.fromisoformat(text).replace(tzinfo=UTC),
    "time": time,
    "ERROR": "ERROR",
    "UNTRANSLATED": "UNTRANSLATED",
}
STATEMENT = re.compile(r"SELECT|ASSERT|\(SELECT 1 UNION|[A-Z]+ (?!['(«]|CASE|WHEN)")
# DuckDB's names for BigQuery's types. An INTEGER or a bare NULL changes no other value of a column.
TYPES = {"BIGINT", "INTEGER", "DOUBLE", "DECIMAL(38,9)", "VARCHAR", "BLOB", "BOOLEAN"}
TYPES |= {"DATE", "TIME", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE", '"NULL"'}


def scalar_types(kind):
    if kind.id not in ("list", "struct"):
        return {str(kind)}
    return set().union(*(scalar_types(child) for _, child in kind.children))


def names_in(tree):
    """Each column, and each place where a table is named. The translation's own begin with `_`."""
    columns = {each.name for each in tree.find_all(exp.Column) if not each.is_star}
    columns -= {each.name for each in tree.find_all(exp.Column) if each.parts[0].name[0] == "_"}
    tables = {each.parts[0].meta["start"] for each in tree.find_all(exp.Table) if each.db}
    keys = {key.name for each in tree.find_all(exp.Join) for key in each.args.get("using") or ()}
    return columns | tables | keys


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Gives the rows of a script's last statement, "ERROR" or "UNTRANSLATED"."""
    folder = tmp_path_factory.mktemp("bigquery")
    (folder / "definitions").mkdir()
    (folder / "definitions/a.sqlx").write_text('config { type: "table" }\nSELECT 1 AS n')
    (folder / "workflow_settings.yaml").write_text("defaultProject: p\ndefaultDataset: d")
    model = next(compile_pipeline(folder).analysis.jobs[0].job.scripts())
    scope = model.scope
    database = duckdb.connect(config={"threads": 1})
    database.execute("SET GLOBAL TimeZone = 'UTC'")
    database.execute("CREATE SCHEMA d; CREATE TABLE d.t (k VARCHAR, n BIGINT)")
    database.execute("INSERT INTO d.t VALUES ('a', 1), ('a', 2), ('B', NULL), (NULL, 4)")
    database.execute("CREATE TABLE d.f (x DOUBLE, s STRUCT(a BIGINT, b BIGINT))")
    database.execute("INSERT INTO d.f VALUES (1, (1, 2)), ('nan', (3, NULL))")
    database.execute("""CREATE TABLE d."e_*" AS SELECT 1 AS n, '2024' AS _table_suffix""")

    def run(sql):
        script = Script((Mention(sql, model.place),), scope, model.place)
        statements = resolve_script(script, Report())
        if any(statement.untranslated for statement in statements):
            return "UNTRANSLATED"
        for statement in statements:
            whole = parse_tree(statement.sql.text, tokens_of(statement.sql.text))
            assert names_in(statement.tree) == names_in(whole), "a guard hides a name"
        with database.cursor() as cursor:
            cursor.begin()
            try:
                rows = [cursor.execute(each.sql.text).fetchall() for each in statements][-1]
            except duckdb.ParserException:
                raise
            except duckdb.Error as error:
                print(error)
                return "ERROR"
            # Another type, such as a shorter DECIMAL, would change the rest of a CASE or a UNION.
            assert all(scalar_types(column[1]) <= TYPES for column in cursor.description)
            return rows

    return run


def queries(expression):
    """The expression as written, and with each of its marked parts as a column."""
    yield "SELECT " + re.sub("[«»]", "", expression)
    if parts := re.findall("«(.*?)»", expression):
        numbers = iter(range(len(parts)))
        outer = re.sub("«.*?»", lambda _: f"c{next(numbers)}", expression)
        columns = ", ".join(f"{part} AS c{number}" for number, part in enumerate(parts))
        yield f"SELECT {outer} FROM (SELECT {columns})"


def typed(value):
    """Python takes 1, 1.0, True and Decimal(1) to be equal."""
    if isinstance(value, list | tuple):
        return [typed(each) for each in value]
    return type(value), value


@pytest.mark.parametrize(("sql", "result"), CASES, ids=[sql[:60] for sql, _ in CASES])
def test_case(run, sql, result):
    expected = eval(result, RESULTS)
    if STATEMENT.match(sql):
        assert typed(run(sql)) == typed(expected)
        return
    for query in queries(sql):
        assert typed(run(query)) == typed(expected if result in RESULTS else [(expected,)]), query


# An argument, as a column and where the compiler knows its type. `None` is a literal's type, which
# is NUMERIC beside a NUMERIC and otherwise FLOAT64.
NUMBERS = {"i": int, "f": float, "n": Decimal, "2": int, "1.5": None}
NUMBERS |= {"CAST(i AS INT64)": int, "CAST(f AS FLOAT64)": float, "NUMERIC '1.25'": Decimal}
# The result's type where the widest argument is an INT64, a NUMERIC and a FLOAT64. `None` marks a
# type that the function does not take.
RESULT_TYPES = {
    (int, Decimal, float): """
        -{0}; ABS({0}); SIGN({0}); SUM({0}) OVER (); MIN({0}) OVER (); {0} + {1}; {0} - {1};
        {0} * {1}; COALESCE({0}, {1}); IF(i > 0, {0}, {1}); CASE i WHEN 3 THEN {0} ELSE {1} END;
        NULLIF({0}, -{1}); GREATEST({0}, {1}); LEAST({0}, {1}); LAG({0}, 1, {1}) OVER ();
        [{0}, {1}][0]""",
    (float, Decimal, float): """
        ROUND({0}); ROUND({0}, 1); TRUNC({0}); TRUNC({0}, -1); CEIL({0}); FLOOR({0});
        AVG({0}) OVER (); {0} / {1}; SAFE_DIVIDE({0}, {1})""",
    (int, Decimal, None): "MOD({0}, {1})",
    (int, None, None): "DIV({0}, {1}); ~{0}; {0} & {1}; {0} | {1}; {0} ^ {1}",
    (float, None, float): """
        SQRT({0}); EXP({0}); LN({0}); LOG10({0}); LOG({0}, {1}); POW({0}, {1});
        IEEE_DIVIDE({0}, {1}); VAR_POP({0}) OVER (); PERCENTILE_CONT({0}, 0.5) OVER ()""",
}


@pytest.mark.parametrize("pair", [*itertools.product(NUMBERS, repeat=2)], ids=" and ".join)
def test_a_number_has_bigquerys_type(run, pair):
    kinds = [NUMBERS[each] for each in pair]
    ranks = [
        (int, Decimal, float).index(k or (Decimal if Decimal in kinds else float)) for k in kinds
    ]
    expected = {
        template.strip().format(*pair): results[max(ranks)]
        for results, templates in RESULT_TYPES.items()
        for template in templates.split(";")
        if all(results[rank] for rank in ranks) and ("{1}" in template or pair[0] == pair[1])
    }
    columns = "3 AS i, 2.5 AS f, NUMERIC '1.25' AS n"
    [row] = run(f"SELECT {', '.join(expected)} FROM (SELECT {columns})")
    assert dict(zip(expected, map(type, row), strict=True)) == expected


@pytest.mark.parametrize("digits", [-5, -1, 2, 9, 15, 22])
def test_a_double_is_rounded_by_its_exact_value(run, digits):
    draw, scale = random.Random(digits), Fraction(10) ** digits
    # Next to a step of each function, and at each size up to where a double has no such digit.
    steps = [draw.randrange(10**size) for size in range(1, 20) for _ in range(4)]
    numbers = [float(Fraction(2 * step + half, 2) / scale) for step in steps for half in (0, 1)]
    rows = run(f"SELECT ROUND(x, {digits}), TRUNC(-x, {digits}) FROM UNNEST({numbers}) AS x")
    exact = [Fraction(number) * scale for number in numbers]
    rounded = [(math.floor(each + Fraction(1, 2)), -math.floor(each)) for each in exact]
    assert rows == [(float(a / scale), float(b / scale)) for a, b in rounded]


def test_each_letter_changes_case_as_unicode_says_or_fails(run):
    letters = [chr(n) for n in range(0x20000) if chr(n).lower() != chr(n).upper()]
    may_fail = {c for c in letters if len(c.upper()) > 1 or "\u1f50" <= c <= "\u1ffc"} - {"ß"}
    every, plain = "".join(letters), "".join(c for c in letters if c not in may_fail)
    assert run(f"SELECT LOWER('{every}'), UPPER('{plain}')") == [(every.lower(), plain.upper())]
    assert all(run(f"SELECT UPPER('{each}')") == "ERROR" for each in sorted(may_fail)[::4])


def test_each_function_has_a_case():
    translated = " ".join(sql for sql, result in CASES if result not in RESULTS)
    assert {*FUNCTIONS, *AGGREGATES} <= set(re.findall(r"([A-Z][A-Z\d_.]+)\(", translated))


def test_the_manual_lists_the_functions():
    manual = (HERE.parents[4] / "docs/bigquery.md").read_text(encoding="utf-8")
    section = manual.partition("### Functions")[2].partition("\n#")[0]
    listed = re.findall(r"`([A-Z][A-Z\d_.]+)`", "".join(re.findall(r"(?m)^\|.*", section)))
    assert sorted(listed) == sorted([*FUNCTIONS, *AGGREGATES])


# A term is its text, the precedence of its outermost operator in BigQuery, and its value.
OR, AND, NOT, COMPARISON, BIT_OR, BIT_XOR, BIT_AND, SUM, PRODUCT, UNARY, ATOM = range(11)


def operand(term, level):
    return term[0] if term[1] >= level else f"({term[0]})"


def infix(terms, word, level, function):
    """Brackets stand only where BigQuery needs them, or where sqlglot would."""

    def build(left, right):
        is_mixed = BIT_OR <= level < left[1] <= BIT_AND
        first = operand(left, SUM if is_mixed else level + (level == COMPARISON))
        second = operand(right, SUM if BIT_OR <= level <= BIT_AND else level + 1)
        return f"{first} {word} {second}", level, function(left[2], right[2])

    return st.builds(build, terms, terms)


def prefix(terms, word, level, function):
    return terms.map(lambda term: (f"{word} {operand(term, level)}", level, function(term[2])))


def call(terms, name, function):
    def build(term, by):
        return f"{name}({term[0]}, {by})", ATOM, function(term[2], by)

    return st.builds(build, terms, st.integers(2, 5))


def arithmetic(terms):
    return st.one_of(
        infix(terms, "+", SUM, operator.add),
        infix(terms, "-", SUM, operator.sub),
        infix(terms, "*", PRODUCT, operator.mul),
        infix(terms, "&", BIT_AND, operator.and_),
        infix(terms, "^", BIT_XOR, operator.xor),
        infix(terms, "|", BIT_OR, operator.or_),
        prefix(terms, "-", UNARY, operator.neg),
        prefix(terms, "~", UNARY, operator.invert),
        call(terms, "DIV", lambda a, b: int(a / b)),
        call(terms, "MOD", lambda a, b: a - b * int(a / b)),
    )


def fractions(terms):
    """A divisor is a product with no zero in it."""
    divisors = st.sampled_from([("x", ATOM, 7), ("2", ATOM, 2), ("y * 4", PRODUCT, -12)])
    quotient = st.builds(
        lambda a, b: (f"{operand(a, PRODUCT)} / {operand(b, UNARY)}", PRODUCT, a[2] / b[2]),
        terms,
        divisors,
    )
    return (
        quotient | infix(terms, "-", SUM, operator.sub) | infix(terms, "*", PRODUCT, operator.mul)
    )


def logic(terms):
    return st.one_of(
        infix(terms, "AND", AND, operator.and_),
        infix(terms, "OR", OR, operator.or_),
        infix(terms, "=", COMPARISON, operator.eq),
        infix(terms, "IS DISTINCT FROM", COMPARISON, operator.ne),
        prefix(terms, "NOT", NOT, operator.not_),
        terms.map(lambda term: (f"{operand(term, BIT_OR)} IS NOT TRUE", COMPARISON, not term[2])),
    )


ATOMS = st.sampled_from([("x", ATOM, 7), ("y", ATOM, -3), ("2", ATOM, 2), ("10", ATOM, 10)])
INTEGERS = st.recursive(ATOMS, arithmetic, max_leaves=8)
FRACTIONS = st.recursive(ATOMS, fractions, max_leaves=6)
CONDITIONS = st.recursive(infix(INTEGERS, "<", COMPARISON, operator.lt), logic, max_leaves=4)


@examples(200)
@given(term=INTEGERS | FRACTIONS | CONDITIONS)
def test_precedence_survives(run, term):
    assert run(f"SELECT {term[0]} FROM (SELECT 7 AS x, -3 AS y)") == [(term[2],)]
