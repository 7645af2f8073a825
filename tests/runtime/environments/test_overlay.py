"""What a run in an environment builds, and what queries in it see."""

import json
import shutil
import subprocess
import sys
from unittest.mock import Mock

import pytest

from each_store import model
from etlx_exec.environments import instances
from etlx_exec.errors import UsageError
from in_environment import rows_in, run_in
from support import etl, item, section

CREATE = "CREATE OR REPLACE TABLE"


def chain(factor=2):
    return etl(
        model("a", "SELECT range AS n FROM range(3)"),
        model("b", f"SELECT n * {factor} AS n FROM a"),
        model("c", "SELECT sum(n) AS total FROM b"),
    )


def test_it_builds_what_differs_and_an_undone_edit_shows_the_real_table(project):
    project.run(chain())
    assert list(run_in(project, chain(10))) == ["b", "c"]
    assert rows_in(project, "FROM c") == [("30",)]
    assert run_in(project, chain()) == {}
    assert not list(project.root.glob(".etlx/envs/dev/stores/*"))
    assert rows_in(project, "FROM c") == [("6",)]


def test_with_no_state_it_builds_what_is_selected_and_keeps_that(project):
    assert list(run_in(project, chain(), only="a")) == ["a"]
    assert list(run_in(project, only="b+")) == ["b", "c"]
    assert rows_in(project, "FROM c") == [("6",)]


def test_a_changed_input_file_counts_as_a_difference(project):
    project.write("in.csv", "n\n1\n")
    project.run(etl(a=f"{CREATE} a AS FROM 'in.csv'", b=f"{CREATE} b AS SELECT 1"), stale=True)
    project.write("in.csv", "n\n22\n")
    assert list(run_in(project)) == ["a"]


def test_a_load_runs_only_for_a_date_that_the_real_store_lacks(project):
    project.query("CREATE TABLE log (month TEXT)")
    project.run(etl(load="INSERT INTO log VALUES ('{YYYY-MM}')"), date="2024-03-01")
    assert run_in(project, date="2024-03-20") == {}
    for _ in range(2):
        run_in(project, date="2024-04-01")
        assert rows_in(project, "FROM log") == [("2024-03",), ("2024-04",)]


def test_a_copy_keeps_keys_defaults_and_generated_columns(project):
    project.query(
        "CREATE SCHEMA s; CREATE SEQUENCE s.ids; CREATE TABLE s.t (id INT DEFAULT nextval('s.ids'),"
        " k TEXT PRIMARY KEY, v INT, twice AS (2 * v)); INSERT INTO s.t (k, v) VALUES ('a', 1)"
    )
    upsert = "INSERT OR REPLACE INTO w.s.t (k, v) VALUES ('b', 5), ('a', 7)"
    run_in(project, etl(a=upsert))
    assert rows_in(project, "FROM w.s.t") == [("1", "a", "7", "14"), ("2", "b", "5", "10")]


def test_stored_views_and_macros_see_the_change(project):
    project.query(
        "CREATE TABLE t AS SELECT 1 AS n; CREATE VIEW v AS SELECT n + 1 AS n FROM t;"
        " CREATE MACRO top(plus := 100) AS (SELECT max(n) + plus FROM v);"
        " CREATE VIEW u AS SELECT top() AS n; CREATE TYPE mood AS ENUM ('ok')"
    )
    run_in(project, etl(a="UPDATE t SET n = 5", b=f"{CREATE} b AS SELECT n, 'ok'::mood FROM u"))
    assert rows_in(project, "FROM b") == [("106", "ok")]


def test_a_dropped_or_renamed_table_stays_gone(project):
    project.query("CREATE TABLE t AS SELECT 1 AS n; CREATE TABLE u AS SELECT 2 AS n")
    listing = f"{CREATE} names AS SELECT table_name, table_type FROM information_schema.tables"
    run_in(project, etl(a="DROP TABLE t", b="ALTER TABLE u RENAME TO r", c=listing))
    assert rows_in(project, "FROM names WHERE table_name <> 'names'") == [("r", "BASE TABLE")]
    assert rows_in(project, "FROM r") == [("2",)]


def test_the_catalog_lists_real_tables_once_and_as_tables(project):
    project.query("CREATE TABLE t (n INT, m INT); CREATE VIEW v AS FROM t")
    run_in(project, etl(a=f"{CREATE} a AS SELECT 1 AS x"))
    tables = "SELECT table_catalog, table_name, table_type FROM information_schema.tables"
    expected = [("w", "a", "BASE TABLE"), ("w", "t", "BASE TABLE"), ("w", "v", "VIEW")]
    assert rows_in(project, tables + " WHERE table_catalog <> 'temp'") == expected
    columns = "SELECT column_name FROM duckdb_columns() WHERE table_name = 't'"
    assert rows_in(project, columns) == [("m",), ("n",)]


@pytest.mark.parametrize(
    "failing",
    [
        item("a", load_sql=f"{CREATE} t AS SELECT error('no') AS n"),
        item("a", load_sql=["DELETE FROM t", "SELECT error('no')"]),
        model("t", "SELECT NULL::INT AS n", assertions={"non_null": ["n"]}),
    ],
)
def test_after_a_failure_the_real_table_still_shows(project, failing):
    project.query("CREATE TABLE t AS SELECT 1 AS n")
    run_in(project, etl(failing), failing=True)
    assert rows_in(project, "FROM t") == [("1",)]


def test_generated_sql_writes_the_overlay(project):
    project.query("CREATE TABLE t AS SELECT 1 AS n")
    project.query("CREATE TABLE far AS SELECT 7 AS n", "x.duckdb")
    make = (
        "SELECT 'ATTACH ''x.duckdb'' AS x; UPDATE x.f' || 'ar SET n = 8;"
        " INSERT INTO t FROM x.far; COPY t TO ''t.csv''' AS query"
    )
    hook = item("a", {"make": make}, load_before_sql="get_dyn_queries[make]", load_sql="SELECT 1")
    run_in(project, etl(hook))
    assert rows_in(project, "FROM 't.csv'") == [("1",), ("8",)]


def test_readers_find_written_files_over_the_real_ones(project):
    for name, value in (("a", 1), ("b", 2), ("parts/k=0/old", 9)):
        project.write(f"out/{name}.csv", f"n\n{value}\n")
    project.query(f"CREATE VIEW v AS FROM '{project.root}/out/*.csv'")
    pipeline = etl(
        b="COPY (SELECT 20 AS n) TO 'out/b.csv'",
        c="COPY (SELECT 30 AS n) TO './out/../out/c.csv'",
        parts="COPY (SELECT 1 AS k, 4 AS n) TO 'out/parts' (FORMAT csv, PARTITION_BY k, OVERWRITE)",
        t=f"{CREATE} t AS SELECT n, 'out/b.csv' AS name FROM read_csv(['out/' || 'b.csv'])",
    )
    run_in(project, pipeline)
    assert rows_in(project, "FROM v") == [("1",), ("20",), ("30",)]
    assert rows_in(project, "FROM t") == [("20", "out/b.csv")]
    assert rows_in(project, "FROM read_csv('out/parts/**')") == [("4", "1")]


def test_archives_and_local_copies_stay_inside(project):
    project.query("SELECT 1")
    project.write("out/real.csv", "n\n1\n")
    actions = section(
        "A",
        item(
            "zip",
            type="compress",
            params={"compression": "zip", "files": ["out/*.csv"], "output": "o.zip"},
        ),
        item(
            "unzip",
            type="decompress",
            params={"compression": "zip", "input": "o.zip", "output": "in/"},
        ),
        item("copy", type="copy_file", params={"source": "in/new.csv", "target": "in/again.csv"}),
        runs_as="ACTIONS",
    )
    run_in(project, etl(new="COPY (SELECT 2 AS n) TO 'out/new.csv'") + actions)
    assert rows_in(project, "FROM 'in/*.csv'") == [("1",), ("2",), ("2",)]


def test_a_real_store_is_held_only_during_a_step(project):
    project.run(chain())
    write = [sys.executable, "-c", "import duckdb; duckdb.connect('w.duckdb').close()"]
    statuses = []

    def try_to_write(event):
        if getattr(event, "step", "") and event.node == "S.b":
            statuses.append(subprocess.run(write, cwd=project.root).returncode)

    project.run(chain(3), env="dev", on_event=try_to_write)
    assert statuses == [0]


@pytest.mark.parametrize(("is_wanted", "opened"), [(False, 1), (True, 2)])
def test_a_large_store_stays_open_unless_a_run_waits(project, monkeypatch, is_wanted, opened):
    project.run(chain())
    project.query(";".join(f"CREATE TABLE other_{n} (n INT)" for n in range(201)))
    if is_wanted:
        (project.root / ".w.duckdb.waiting").touch()
    monkeypatch.setattr(instances, "Instance", made := Mock(wraps=instances.Instance))
    assert project.run(chain(3), env="dev").exit_status == 0
    assert (made.call_count, rows_in(project, "FROM c")) == (opened, [("9",)])


@pytest.mark.parametrize("name", ["", "..", "a/b", ".hidden", "x" * 64])
def test_a_name_cannot_leave_the_folder(project, name):
    with pytest.raises(UsageError, match="cannot name an environment"):
        project.run(chain(), env=name)


def test_the_commands(project):
    project.write("pipeline.md", chain())
    assert project.command("etlxc", "run", "--env", "dev").returncode == 0
    shown = project.command("etlxc", "query", "FROM c", "--env", "dev", "--format", "csv")
    assert shown.stdout == "total\n6\n"
    assert "main.a, main.b, main.c" in project.command("etlxc", "env", "list").stdout
    assert project.command("etlxc", "env", "drop", "dev").returncode == 0
    gone = project.command("etlxc", "query", "c", "--env", "dev")
    assert (gone.returncode, "no environment `dev`" in gone.stderr) == (2, True)
    assert not (project.root / "w.duckdb").exists()


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_a_revision_says_what_differs_when_production_runs_elsewhere(project):
    def pipeline(factor):
        return chain(factor) + etl(model("rates", "FROM 'rates.csv'")).replace("# S", "# R")

    project.write("rates.csv", "n\n1\n")
    project.run(pipeline(2))
    shutil.rmtree(project.root / ".etlx")
    commit = "git -c user.name=test -c user.email=test@example.com commit -qm first"
    script = f"git init -q && git add pipeline.md rates.csv && {commit}"
    subprocess.run(["bash", "-c", script], cwd=project.root, check=True)
    project.write("pipeline.md", pipeline(3))
    project.write("rates.csv", "n\n2\n")
    done = project.command("etlxc", "run", "--env", "dev", "--changed-since", "HEAD", "--json")
    assert json.loads(done.stdout.splitlines()[0])["nodes"] == ["S.b", "S.c", "R.rates"]


WRITE = "COPY t TO 'in/e.csv'"
TOTAL = "CREATE MACRO total(f) AS (SELECT sum(n) FROM read_csv(f))"
STORED = (
    "CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2);"
    " CREATE TABLE t (id INT REFERENCES p (id), n INT); INSERT INTO t VALUES (1, 1), (2, 2);"
    " CREATE INDEX i ON t (n); CREATE VIEW v AS FROM t; CREATE SCHEMA s;"
    ' CREATE TABLE s."Odd Name" AS SELECT 1 AS n'
)


@pytest.mark.parametrize(
    ("statements", "result"),
    [
        (["DROP INDEX i", "CREATE INDEX j ON t (id)"], "SELECT index_name FROM duckdb_indexes()"),
        (["DROP SCHEMA s CASCADE"], "SELECT database_name, schema_name FROM duckdb_schemas()"),
        (
            ['CREATE OR REPLACE TABLE s."Odd Name" AS SELECT n + 1 FROM s."odd name"'],
            'FROM s."Odd Name"',
        ),
        (["CREATE TEMP TABLE t AS SELECT 5 AS id", "DROP TABLE t"], "FROM t"),
        (["BEGIN", "DELETE FROM t", "ROLLBACK"], "FROM v"),
        (["CREATE TABLE c (id INT REFERENCES p (id))", "INSERT INTO c VALUES (1)"], "FROM c"),
        (["COPY t TO 'in/e.csv'", "TRUNCATE t", "COPY t FROM 'in/e.csv'"], "FROM t"),
        (["COPY t TO 'in/e.csv'"], "FROM query('FROM ''in/e.csv''')"),
        (["COPY t TO 'in/f.csv'"], "FROM read_csv('in/*.csv', filename = true), glob('in/*')"),
        (
            ["CREATE MACRO m(f) AS TABLE FROM read_csv(f)", "COPY t TO 'in/e.csv'"],
            "FROM m('in/e.csv')",
        ),
        (
            ["COPY p TO 'p' (FORMAT csv, PER_THREAD_OUTPUT)"],
            "SELECT name FROM pragma_table_info('p')",
        ),
        (
            [TOTAL, "CREATE MACRO label(f) AS f", "CREATE MACRO via(n, g) AS n + total(g)", WRITE],
            "SELECT total('in/e.csv'), via(1, g := 'in/' || 'e.csv'), label('in/e.csv')",
        ),
        ([WRITE], "SELECT *, filename FROM 'in/*.csv'"),
        (
            [WRITE],
            "SELECT e.filename, * EXCLUDE (n) FROM 'in/e.csv' UNION ALL FROM (VALUES ('', 0))",
        ),
        ([WRITE], "SELECT filename, f.*, p.* FROM read_csv('in/e.csv') AS f JOIN p USING (id)"),
        ([WRITE], "FROM 'in/*.csv' WHERE filename = 'in/e.csv'"),
        ([WRITE], "SELECT filename, count(*) * 2 FROM 'in/*.csv' GROUP BY filename"),
        (["COPY (SELECT 'x' AS filename) TO 'e.csv'"], "SELECT *, filename AS f FROM 'e.csv'"),
        (["COPY t TO 'e.csv'"], "SELECT filename FROM read_text('*.csv')"),
        (["COPY t TO 'e.parquet'"], "SELECT file_name FROM parquet_file_metadata('e.parquet')"),
    ],
)
def test_hand_written_sql_gives_what_a_real_run_gives(project, statements, result):
    project.query(STORED)
    project.write("in/e.csv", "id,n\n7,7\n")
    run_in(project, etl(a=[*statements, f"CREATE TABLE r AS {result}"]))
    tried = rows_in(project, "FROM r")
    assert project.run().exit_status == 0
    assert tried == sorted(project.query("SELECT COLUMNS(*)::VARCHAR FROM r"), key=str)


def test_a_stored_macro_and_a_file_url_find_the_written_file(project):
    project.write("in/e.csv", "id,n\n7,7\n")
    project.query(f"{STORED}; {TOTAL}")
    run_in(project, etl(a=WRITE))
    query = f"SELECT total('in/e.csv'), sum(n) FROM 'file://{project.root}/in/e.csv'"
    assert rows_in(project, query) == [("3", "3")]


def test_a_macro_finds_a_file_that_is_written_after_it_is_made(project):
    project.write("in/e.csv", "id,n\n7,7\n")
    project.query(STORED)
    early = "CREATE MACRO early() AS (SELECT sum(n) FROM 'in/e.csv')"
    run_in(project, etl(a=early, b=WRITE, c="CREATE TABLE r AS SELECT early()"))
    assert rows_in(project, "SELECT *, early() FROM r") == [("3", "3")]


def test_a_macro_that_would_show_the_environments_path_is_refused(project):
    project.query(f"{STORED}; CREATE MACRO m(f) AS TABLE SELECT f AS source, * FROM read_csv(f)")
    result = project.run(etl(a=[WRITE, "CREATE TABLE r AS FROM m('in/e.csv')"]), env="dev")
    assert "uses a path as a value" in result.nodes["S.a"].message


def test_rows_that_fail_a_check_are_kept_in_the_environment(project):
    checked = model("m", "SELECT 41 AS id, NULL AS n", assertions={"non_null": ["n"]})
    run_in(project, etl(checked), failing=True)
    assert "41" in project.command("etlxc", "query", "--failures", "m", "--env", "dev").stdout
