"""The warning for SQL that two engines read differently, held against the engines themselves."""

import sqlite3
from contextlib import closing
from decimal import Decimal

import duckdb
import pytest

from servers import mariadb, mariadb_server, postgres, postgres_server  # noqa: F401
from support import etl, item, section

EVERYWHERE = [
    "7.0 / 2",
    "CAST(7 AS DECIMAL(9, 2)) * 1.5 / 2",
    "'A' LIKE 'a'",
    "'12' LIKE '1%'",
    "lower('A') LIKE 'a'",
    r"'_' LIKE '\_'",
    "CAST(2.7 AS INTEGER)",
    "CAST(2 AS INTEGER)",
    "CAST(1.23456 AS DECIMAL(18, 5))",
    "'A' = 'a'",
    "'A' IN ('a', 'b')",
    "'1' = '1'",
    "'1' || '0'",
    "7 / 2",
    "7 - 2",
    "length('é')",
]
NOT_IN_SQLITE = ["concat('1', NULL)", "greatest(1, NULL)"]
NOT_IN_MYSQL = ["CAST(1.23456 AS NUMERIC)"]


def plain(value):
    return round(float(value), 9) if isinstance(value, int | float | Decimal) else value


def disagreements(project, connection, ask, expressions):
    """The expressions whose warning does not match what the two engines do."""
    found = []
    for expression in expressions:
        sql = f"SELECT {expression}"
        differs = plain(duckdb.sql(sql).fetchall()[0][0]) != plain(ask(sql))
        if project.codes(etl(a=sql, connection=connection)) != ["W211"] * differs:
            found.append(expression)
    return found


def test_against_sqlite(project):
    expressions = [*EVERYWHERE, *NOT_IN_MYSQL, "CAST(1.23456789012 AS REAL)"]
    with closing(sqlite3.connect(":memory:")) as engine:

        def ask(sql):
            return engine.execute(sql).fetchone()[0]

        assert disagreements(project, "sqlite3:s.db", ask, expressions) == []


@pytest.mark.extra
def test_against_postgres(project, postgres):  # noqa: F811
    expressions = [*EVERYWHERE, *NOT_IN_SQLITE, *NOT_IN_MYSQL, "'abc' ~ 'b'"]
    with pytest.importorskip("psycopg").connect(postgres.dsn) as engine:

        def ask(sql):
            return engine.execute(sql).fetchone()[0]

        assert disagreements(project, "postgres:@ENV.DSN", ask, expressions) == []
    assert project.codes(etl(a="SELECT regexp_matches('a', 'b')", connection="postgres:")) == []


@pytest.mark.extra
def test_against_mariadb(project, mariadb):  # noqa: F811
    def ask(sql):
        return mariadb.sql(sql)[0][0]

    assert disagreements(project, "mysql:@ENV.DSN", ask, EVERYWHERE + NOT_IN_SQLITE) == []


def test_the_warning_names_both_readings_in_any_part_of_a_step(project):
    step = item("a", load_sql="SELECT 1", load_condition="SELECT max(n) / 2 > 1 FROM t")
    [warning] = project.diagnostics(etl(step, connection="sqlite3:s.db"))
    assert warning.label == "DuckDB makes `7 / 2` 3.5, and SQLite makes it 3"


def test_a_declared_dialect_ends_the_warning(project):
    def document(on_item=None, **on_section):
        step = item("a", load_sql="SELECT 7 / 2", **on_item or {})
        return section("ETL", step, connection="sqlite3:s.db", **on_section)

    assert project.codes(document()) == ["W211"]
    assert project.codes(document(dialect="duckdb")) == []
    assert project.codes(document({"dialect": "duckdb"})) == []
    assert project.codes(document(dialect="sqlite")) == ["E101"]
    project.write("workflow_settings.yaml", "dialect: duckdb\n")
    assert project.codes(document()) == []


@pytest.mark.parametrize("connection", ["duckdb:w.duckdb", "ATTACH 's.db' AS s (TYPE sqlite)"])
def test_sql_that_is_plainly_duckdbs_gets_no_warning(project, connection):
    assert project.codes(etl(a="SELECT 7 / 2", connection=connection)) == []


def test_a_model_gets_no_warning(project):
    model = item("a", materialize="table", query="SELECT 7 / 2 AS n")
    assert project.codes(etl(model, connection="sqlite3:s.db")) == []
