"""The lists of DuckDB's words, held against DuckDB."""

import duckdb
import pytest
import sqlglot
from sqlglot import exp

from etlxc.dataflow.references import is_aggregate
from etlxc.sql import vocabulary

pytestmark = pytest.mark.skipif(
    not duckdb.__version__.startswith("1.5."), reason="the lists are those of the locked DuckDB"
)


def rows(sql):
    with duckdb.connect() as database:
        return database.execute(sql).fetchall()


def test_every_aggregate_is_recognised():
    windows_only = {"fill", "rank_dense", "row_number"}
    functions = rows(
        "SELECT function_name, min(len(parameters)) FROM duckdb_functions() "
        "WHERE function_type = 'aggregate' GROUP BY ALL"
    )
    missed = set()
    for name, count in functions:
        call = sqlglot.parse_one(f"SELECT {name}({', '.join('x' * count)})", read="duckdb")
        if not any(map(is_aggregate, call.find_all(exp.Func))):
            missed.add(name)
    assert missed == windows_only


def test_lambda_functions():
    taking = "SELECT function_name FROM duckdb_functions() WHERE 'LAMBDA' IN parameter_types"
    assert {name for (name,) in rows(taking)} == vocabulary.LAMBDA_FUNCTIONS


def test_keywords():
    assert {row[0] for row in rows("FROM duckdb_keywords()")} == vocabulary.KEYWORDS
    reserved = "FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function')"
    assert {row[0] for row in rows(reserved)} == vocabulary.RESERVED
