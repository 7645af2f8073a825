"""The list of unstable functions, held against DuckDB's own."""

import re

import duckdb
import pytest

from etlxc.sql.stability import stability_of


def test_every_function_that_duckdb_calls_unstable_is_listed_with_the_macros_that_call_one():
    # DuckDB 2 also marks what depends on the time zone, which only a step's own SQL can change.
    listing = """
        SELECT function_name, stability, macro_definition FROM duckdb_functions()
        WHERE stability = 'VOLATILE' OR NOT regexp_matches(parameter_types::VARCHAR, 'TIME ZONE|TZ')
    """
    functions = duckdb.connect().execute(listing).fetchall()
    unstable = {name for name, stability, _ in functions if stability not in (None, "CONSISTENT")}
    # `error` is marked only to keep it from being folded, and a variable ends with its step.
    unstable -= {"error", "getvariable"}
    unstable -= {"make_timestamptz", "timezone"}
    for name, _, body in functions:
        if body and (stability_of(body).unstable or re.search(r"duckdb_\w+\(|pragma_", body)):
            unstable.add(name)
    assert {"now", "random", "ago"} <= unstable
    assert [name for name in unstable if not stability_of(f"{name}()").unstable] == []


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT current_date",
        'SELECT "Random" /* */ ()',
        "SELECT born.age() FROM t",
        "FROM t USING SAMPLE 5",
        "FROM t TABLESAMPLE 10%",
        "FROM t AT (VERSION => 3)",
        "SELECT rowid FROM t",
    ],
)
def test_unstable(sql):
    assert stability_of(sql).unstable


def test_a_column_a_string_or_a_comment_is_no_call():
    assert not any(stability_of("SELECT age, uuid, sample, 'now()' FROM t -- random() limit"))
