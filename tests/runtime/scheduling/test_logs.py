from runtime.parts import exports, logs, statuses
from support import etl, item


def test_each_record_is_saved_once_with_no_null_and_stable_types(project):
    hooked = item("a", load_before_sql="SELECT 1", load_sql="CREATE TABLE a AS FROM range(3)")
    project.run(etl(hooked, b="FROM nope") + logs(), date="2024-01-02")
    assert project.query("SELECT name, process, success, rows FROM run_log") == [
        ("S->a->load:Before", "ETL", True, 0),
        ("S->a->load:Main", "ETL", True, 3),
        ("S->a", "ETL", True, 3),
        ("S->b->load:Main", "ETL", False, 0),
        ("S->b", "ETL", False, 0),
    ]
    assert len(project.query("FROM run_log WHERE COLUMNS(*) IS NOT NULL")) == 5
    types = {row[0]: row[1] for row in project.query("DESCRIBE run_log")}
    expected = {"ref": "DATE", "start_at": "TIMESTAMP", "duration": "DOUBLE", "run_id": "VARCHAR"}
    assert expected.items() <= types.items()


def test_an_export_of_the_log_table_fails_once_on_a_fresh_database(project):
    export = exports(
        item("e", path="log.csv", export_sql="COPY run_log TO '<fname>'"),
        connection="duckdb:w.duckdb",
    )
    assert project.codes(export + logs())
    assert statuses(project.run(export + logs())) == {"e": "failed", "LOG": "ok"}
    assert statuses(project.run()) == {"e": "ok", "LOG": "ok"}


def test_when_chooses_by_the_outcome_above(project):
    document = (
        etl(a="FROM 'in.csv'")
        + logs("GOOD", "good", when="success")
        + logs("BAD", "bad", when="failure")
    )
    assert statuses(project.run(document)) == {"a": "failed", "GOOD": "skipped", "BAD": "ok"}
    project.write("in.csv", "n\n1\n")
    assert statuses(project.run()) == {"a": "ok", "GOOD": "ok", "BAD": "skipped"}
