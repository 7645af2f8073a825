"""Call all of DuckDB's functions and operators, with a column of its own for each argument."""

import re

import duckdb
import pytest

from compiler.passes.lineage.traced import Traced, steps

COLUMNS = [f"c{number}" for number in range(12)]
FORMS = """
    c0[c1]; c0[c1:]; c0[:c1]; c0[:t.c1]; c0[:c1 + c2]; c0[c1:c2]; c0[c1:c2:c3]; c0[:c1:c2]
    c0[c1:-:c2]; c0[:c1][:c2]; c0[c1].f; (c0).f; c0.f.g; c0['f']; c0[:abs(c1)]; upper(c0[:c1])
    +c0; -c0; ~c0; NOT c0; c0 - +c1; c0!; @c0; c0 ISNULL; c0 NOTNULL; c0 IS NOT NULL; c0 IS TRUE
    c0 IS DISTINCT FROM c1; c0 BETWEEN c1 AND c2; c0 IN (c1, c2); c0 IN c1; c0 NOT IN [c1, c2]
    c0 AND c1 OR c2; c0 = ANY(c1); c0 > ALL(SELECT c1); c0 = c1; c0 <> c1; c0 <= c1; c0 == c1
    c0 LIKE c1 ESCAPE c2; c0 NOT ILIKE c1; c0 SIMILAR TO c1; c0 GLOB c1; c0 ~ c1; c0 !~ c1
    c0 -> c1; abs(c0 -> c1); c0 -> 'k' ->> c1; c0 AT TIME ZONE c1; c0 COLLATE nocase
    c0::INT; CAST(c0 AS MAP(TEXT, INT)); TRY_CAST(c0 AS INT[]); TRY(c0); INTERVAL (c0) DAY
    CASE c0 WHEN c1 THEN c2 ELSE c3 END; if(c0, c1, c2); coalesce(c0, c1); ifnull(c0, c1)
    extract(year FROM c0); position(c0 IN c1); substring(c0 FROM c1 FOR c2); trim(BOTH c0 FROM c1)
    overlay(c0 PLACING c1 FROM c2 FOR c3); [c0, c1]; ARRAY[c0]; (c0, c1); {f: c0, 'g': c1}
    MAP {c0: c1}; MAP {c0: {f: c1}}; struct_pack(f := c0); struct_insert(c0, f => c1)
    list_transform(c0, lambda v: v + c1); list_transform(c0, lambda v, i: v[:c1] + i)
    list_filter(c0, lambda v: v > c1); list_reduce(c0, lambda a, b: a + b + c1, c2)
    reduce(c0, lambda a, b: a + c1); apply(c0, lambda v: apply(c1, lambda w: v + w + c2))
    c0.apply(lambda v: v.f + c1); list_transform(c0, lambda v: v.upper() || c1.lower())
    [v + c0 FOR v IN c1 IF v > c2]; [v + i + c0 FOR v, i IN c1]; (c0 + c1).abs(); (t.c0).abs()
    MAP {c0: date_trunc(c1, c2)}
    c0.replace(c1, c2).upper(); c0[:c1].upper(); abs(c0).round(c1); [c0, c1].list_sum()
    date_trunc(c0, c1::DATE); upper(date_trunc(c0, c1)::TEXT); date_diff(c0 || 's', c1, c2)
    string_agg(c0, c1 ORDER BY c2); count(DISTINCT c0) FILTER (c1); list(c0 ORDER BY c1)
    quantile_cont(c0) WITHIN GROUP (ORDER BY c1); mode() WITHIN GROUP (ORDER BY c0)
    sum(c0) OVER (PARTITION BY c1 ORDER BY c2 ROWS BETWEEN c3 PRECEDING AND c4 FOLLOWING)
    lag(c0, c1, c2 IGNORE NULLS) OVER (ORDER BY c3); first_value(c0 ORDER BY c1) OVER ()
    (SELECT c0 WHERE c1); EXISTS (SELECT 1 WHERE c0); ARRAY(SELECT c0); unnest([c0])
"""


def calls():
    """Each function with each number of arguments, bare, qualified and as a dot call."""
    with duckdb.connect() as database:
        signatures = database.execute("""
            SELECT DISTINCT function_name, len(parameters) + 2 * (varargs IS NOT NULL)::INT,
                list_position(parameter_types, 'LAMBDA')
            FROM duckdb_functions() WHERE function_type IN ('scalar', 'aggregate', 'macro')
            ORDER BY ALL
        """).fetchall()
    for name, count, place in signatures:
        columns = COLUMNS[:count]
        if not name.isidentifier():
            yield from [f" {name} ".join(columns)] * (count == 2 and name[0] not in "!" + "_")
            continue
        if place:
            columns[place - 1] = f"lambda v: v + {columns[place - 1]}"
        if columns:
            yield f"{name}({', '.join(columns)})"
            yield f"{name}({', '.join(columns).replace('c', 't.c')})"
        if columns and place != 1:
            yield f"{columns[0]}.{name}({', '.join(columns[1:])})"


def is_valid(expression):
    try:
        return bool(duckdb.extract_statements(f"SELECT {expression}"))
    except duckdb.ParserException:
        return False


def missing_columns(project, expressions):
    """For each expression that lacks some in its lineage, those columns and the status."""
    table = f"CREATE TABLE t ({', '.join(f'{name} INT' for name in COLUMNS)})"
    queries = (f"CREATE TABLE o{n} AS SELECT {e} AS v FROM t" for n, e in enumerate(expressions))
    traced = Traced(project.compilation(steps(";\n".join([table, *queries]))))
    outputs = {dataset.name: dataset for dataset in traced.datasets}
    found = {}
    for number, expression in enumerate(expressions):
        output = outputs[f"o{number}"]
        edges = [*output.influences, *(each for c in output.columns for each in c.inputs)]
        if missing := {*re.findall(r"\bc\d+", expression)} - {edge.column for edge in edges}:
            is_sure = all(c.status == "resolved" for c in output.columns) and not output.open
            found[expression] = sorted(missing), "resolved" if is_sure else "unknown"
    return found


def test_no_argument_of_any_function_is_missing(project):
    expressions = [*filter(is_valid, calls())]
    assert len(expressions) > 2000
    assert missing_columns(project, expressions) == {}


def test_no_operand_of_any_operator_slice_or_lambda_is_missing(project):
    expressions = [form.strip() for form in re.split("[;\n]", FORMS.strip())]
    missing = missing_columns(project, [*filter(is_valid, expressions)])
    # sqlglot parses neither, so nothing is claimed about them.
    assert {form: status for form, (_, status) in missing.items()} == {
        "c0!": "unknown",
        "c0 LIKE c1 ESCAPE c2": "unknown",
    }


@pytest.mark.parametrize("name", ["text", "date", "first", '"two words"'])
def test_a_column_may_be_named_like_a_keyword(project, name):
    query = f"CREATE TABLE out AS SELECT date_trunc({name}, d) AS v FROM t"
    traced = Traced(project.compilation(steps(query)))
    assert traced.lineage() == "v <- " + " ".join(sorted(["t.d", "t." + name.strip('"')]))
