import json
import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from etlxc.binding.check import check_pipeline
from etlxc.query.connection import Where
from etlxc.sources.column_edits import with_columns
from etlxc.sources.drift import differences
from etlxc.sources.observing import observe
from etlxc.sources.survey import survey
from etlxc.sources.writing import edited_files
from servers import postgres, postgres_server  # noqa: F401
from support import etl, examples, item, section


def model(name, query, **keys):
    return item(name, materialize="table", query=query, **keys)


def observed(project, **where):
    found = survey(project.compilation())
    return observe(found.sources, Where(project.root, **where)), found.plan


def drift(project, **where):
    found, plan = observed(project, **where)
    return [line for each in found for line in (*differences(each, plan), each.problem) if line]


def write(project, target="pipeline.md", **where):
    found = [each for each in observed(project, **where)[0] if each.columns != each.source.columns]
    for path, content in edited_files(project.root, project.root / target, found).items():
        path.write_bytes(content)
    assert drift(project, **where) == []


@pytest.mark.extension
@pytest.mark.extra
def test_after_write_everything_is_checked_and_traced(project, postgres):  # noqa: F811
    with pytest.importorskip("psycopg").connect(postgres.dsn, autocommit=True) as server:
        server.execute("CREATE TABLE orders (id int, customer int, amount numeric(9,2))")
    with sqlite3.connect(project.root / "crm.db") as database:
        database.execute("CREATE TABLE customers (id INTEGER, name TEXT, zip TEXT)")
    project.write("zips_20240203.csv", "zip;town\n007;Bath\n")
    project.write(".env", f"DSN={postgres.dsn}\n")
    attach = "ATTACH 'postgres:@ENV.DSN' AS pg"
    joined = """SELECT o.*, name, town FROM ${ref("orders")} o
        JOIN ${ref("people")} p ON p.id = customer JOIN 'zips_{YYYYMMDD}.csv' USING (zip)"""
    text = etl(
        model("orders", "FROM pg.orders", before_sql=attach),
        model("people", "FROM customers", connection="sqlite3:crm.db"),
        model("wide", joined),
    )
    project.write("pipeline.md", text)
    unchecked = project.command("etlxc", "check", "--complete")
    assert (unchecked.returncode, "etlxc sources --write" in unchecked.stdout) == (1, True)
    written = project.command("etlxc", "sources", "--write", "--date", "2024-02-03")
    assert written.returncode == 0, written.stderr
    assert (project.root / "pipeline.md").read_text().startswith(text)
    assert not (project.root / "w.duckdb").exists()
    assert project.command("etlxc", "check", "--complete", "--strict").returncode == 0
    built = [d for d in project.compile().datasets if d.name in ("orders", "people", "wide")]
    assert not any(dataset.open for dataset in built)
    assert [column.status for d in built for column in d.columns] == ["resolved"] * 14


def test_check_names_what_drift_would_break_and_write_keeps_the_rest(project):
    project.query("CREATE TABLE t (id INT, gone TEXT, paid BOOL, n INT)")
    columns = """columns:
  # The key.
  - {name: id, type: int}  # ours
  - name: gone
    type: text
    description: Was here.
  - {name: paid, type: BOOLEAN, description: "é: kept"}
  - {name: n, type: number}
owner: me
"""
    models = etl(model("a", "SELECT gone AS g FROM t WHERE paid"), model("b", "SELECT g FROM a"))
    text = f"\ufeff# Sources\n\n## t\n\nProse.  \n\n```yaml\n{columns}```\n\n{models}"
    file = project.write("pipeline.md", text.replace("\n", "\r\n"))
    file.chmod(0o600)
    assert drift(project) == []
    project.query("ALTER TABLE t DROP gone; ALTER TABLE t ALTER paid TYPE INT")
    project.query("ALTER TABLE t ADD price DECIMAL(9,2)")
    checked = project.command("etlxc", "sources", "--check")
    assert checked.returncode == 1
    assert checked.stdout.splitlines()[1:] == [
        "  `gone` is gone",
        "    breaks a.g, b.g",
        "  `paid` is now INTEGER, not BOOLEAN",
        "    may break the rows of a",
        "  `price` (DECIMAL(9,2)) is new",
    ]
    assert project.command("etlxc", "sources", "--write").returncode == 0
    for old, new in {
        "- name: gone\n    type: text\n    descr": "# - name: gone\n    # type: text\n    # descr",
        "BOOLEAN": "INTEGER",
        "owner:": '  - {name: price, type: "DECIMAL(9,2)"}\nowner:',
    }.items():
        text = text.replace(old, new)
    assert file.read_bytes() == text.replace("\n", "\r\n").encode()
    assert file.stat().st_mode & 0o777 == 0o600


def test_a_declared_type_of_a_file_stays_while_its_values_fit(project):
    source = item("seed", file="s.csv", columns={"version": "VARCHAR", "n": "SMALLINT"})
    project.write(
        "pipeline.md", section("Sources", source) + etl(model("m", 'FROM ${ref("seed")}'))
    )
    for content in ("n,version\n1,1.10\n", "version,n\n", ""):
        project.write("s.csv", content)
        assert drift(project) == []
    project.write("s.csv", "version,n\n1.10,1.5\n")
    assert drift(project) == ["`n` is now DOUBLE, not SMALLINT", "  may break m.n"]


def test_a_guessed_type_that_a_run_would_refuse_is_written_as_text(project):
    project.write("s.csv", "us,n\n1/13/2024,1\n1/2/2024,1\n")
    source = item("seed", file="s.csv")
    project.write(
        "pipeline.md", section("Sources", source) + etl(model("m", 'SELECT us FROM ${ref("seed")}'))
    )
    write(project)
    project.compile()
    assert project.run().exit_status == 0
    assert project.query("FROM m") == [("1/13/2024",), ("1/2/2024",)]


def test_a_source_that_cannot_be_read_fails_and_the_others_are_written(project):
    project.write("a.csv", "1|x\n")
    query = "FROM read_csv('a.csv', names = ['n', 's'], filename = true), 'absent.csv'"
    project.write("pipeline.md", etl(model("a", query)))
    result = project.command("etlxc", "sources", "--write")
    assert (result.returncode, "error: file:absent.csv" in result.stderr) == (1, True)
    [described] = (d for d in project.compile().datasets if d.id == "file:a.csv")
    assert [(c.name, c.type) for c in described.columns] == [("n", "BIGINT"), ("s", "VARCHAR")]


def test_a_sqlx_declaration_gets_its_types_from_an_item(project):
    project.query("CREATE SCHEMA raw; CREATE TABLE raw.t (id INT)", "warehouse.duckdb")
    declaration = 'config {type: "declaration", schema: "raw", columns: {id: "The key."}}'
    project.write("definitions/t.sqlx", declaration)
    project.write("definitions/m.sqlx", 'config {type: "table"}\nFROM ${ref("t")}')
    write(project, "definitions")
    compilation = project.compilation(strict=True)
    assert not check_pipeline(compilation).unchecked
    [[column]] = (d.columns for d in compilation.plan.datasets if d.name == "t")
    assert (column.type, column.description) == ("INTEGER", "The key.")


SPELLINGS = [
    "",
    "columns:\n",
    "columns: []  # none yet\n",
    "{table: t}\n",
    "columns: [a, b]\n",
    "columns: {a: INT, b}\n",
    "columns: [\n  {name: a, description: kept},  # note\n  b\n]\n",
    "columns:\n- a  # note\n\n- name: b\n  description: |\n    kept\n\n# note\nopen: false\n",
    "columns:\n  a:  # note\n  b:\n    description: kept\n    type:\n",
    "columns:\n  a: {description: kept}\n  b: {}\n",
    '{"columns": [\n  {"name": "a"},\n  "b"\n]}\n',
]
NAMES = st.sampled_from(["a", "b", "007", "null", "x: y", "é #"])
TYPES = st.sampled_from(["INT", "DECIMAL(9,2)", "INTEGER[]"])


@pytest.mark.parametrize("text", SPELLINGS)
@examples(20)
@given(columns=st.dictionaries(NAMES, TYPES, min_size=1))
def test_any_spelling_of_columns_is_updated_with_its_words_kept(text, columns):
    is_json = text.startswith('{"')
    edited = with_columns(text, tuple(columns.items()), is_json=is_json)
    found = (json.loads if is_json else YAML(typ="safe", pure=True).load)(edited)["columns"]
    pairs = found.items() if isinstance(found, dict) else [(c["name"], c) for c in found]
    assert [(n, t["type"] if isinstance(t, dict) else t) for n, t in pairs] == [*columns.items()]
    assert [edited.count(word) for word in ("kept", "note")] == [
        text.count(word) for word in ("kept", "note")
    ]
    assert with_columns(edited, tuple(columns.items()), is_json=is_json) == edited
