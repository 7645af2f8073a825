"""Whatever happens between runs, `--stale` ends as a full run on a copy of the folder does."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir
from pathlib import Path

import duckdb
from hypothesis import event, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

import drawn_pipelines as drawn
from support import Project, examples, item, section

KINDS = (*drawn.PLAIN_KINDS, "incremental", "number")
# Beside the drawn steps, which have one column: a file of two, and readers of each sort.
LOADS = ("FROM 'in.csv'", "SELECT x::INT AS x, y FROM 'in.csv'", "FROM 'in.csv' ORDER BY y, x")
FIXED = {
    "xs": "CREATE OR REPLACE TABLE xs AS SELECT x FROM wide",
    "product": "CREATE OR REPLACE TABLE product AS SELECT sum(x * y) AS v FROM wide",
    "top": "CREATE OR REPLACE TABLE top AS SELECT x FROM xs LIMIT 1",
    "dated": "CREATE OR REPLACE TABLE dated AS SELECT '{YYYY-MM-DD}' AS day, v FROM product",
    "ys": "COPY (SELECT y FROM wide) TO 'ys.csv'",
}
KILLED_RUN = """
import itertools, os, sys, etlx_exec
events = itertools.count()
def die(event):
    if next(events) == int(sys.argv[1]):
        os._exit(9)
etlx_exec.run_plan("plan.json", stale=True, date=sys.argv[2], on_event=die)
"""


def everything(folder):
    """Each table's columns, types and sorted rows, and each exported file."""
    found = {"ys.csv": (folder / "ys.csv").exists() and (folder / "ys.csv").read_text()}
    found |= {path.name: sorted(path.read_text().split()) for path in folder.glob("out/*.csv")}
    with chdir(folder), duckdb.connect() as connection:
        connection.execute("ATTACH 'w.duckdb' (READ_ONLY); ATTACH 'x.duckdb' (READ_ONLY)")
        name = "concat_ws('.', database_name, schema_name, {}_name), sql"
        tables = connection.execute(
            f"SELECT {name.format('table')} FROM duckdb_tables()"
        ).fetchall()
        for table, sql in tables:
            found[table] = sql, sorted(connection.execute(f"FROM {table}").fetchall(), key=repr)
        views = f"SELECT {name.format('view')} FROM duckdb_views() WHERE NOT internal"
        return found | dict(connection.execute(views).fetchall())


class Folder(RuleBasedStateMachine):
    """Each rule changes something, and most then run and compare."""

    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.folder = self.stack.enter_context(drawn.workspace())
        self.project = Project(self.folder)
        self.load, self.date = LOADS[0], drawn.DATE
        self.rows = [(1, 4), (2, 5), (3, 6)]

    def teardown(self):
        self.stack.close()

    def compile(self, pipeline):
        steps = {"wide": f"CREATE OR REPLACE TABLE wide AS {self.load}", **FIXED}
        items = (item(name, load_sql=sql) for name, sql in steps.items())
        fixed = section("F", *items, runs_as="ETL", connection="duckdb:w.duckdb")
        self.project.compile(drawn.document(pipeline, self.folder) + fixed)

    def save_rows(self):
        path = self.folder / "in.csv"
        path.write_text("x,y\n" + "".join(f"{x},{y}\n" for x, y in self.rows))
        os.utime(path, (1e9, 1e9))

    def run_and_compare(self, **options):
        with tempfile.TemporaryDirectory() as name:
            copy = Path(name) / "copy"
            shutil.copytree(self.folder, copy, ignore=shutil.ignore_patterns(".etlx"))
            full = Project(copy).run(date=self.date)
            ours = self.project.run(stale=True, date=self.date, **options)
            assert everything(self.folder) == everything(copy)
        statuses = {id: node.status for id, node in ours.nodes.items()}
        event(f"some node was fresh: {'fresh' in statuses.values()}")
        for id, node in full.nodes.items():
            assert statuses[id] in (node.status, "fresh" if node.status == "ok" else None)

    @initialize(pipeline=drawn.pipelines(KINDS, max_steps=5))
    def begin(self, pipeline):
        self.pipeline = pipeline
        self.save_rows()
        self.compile(pipeline)
        self.project.run(stale=True, date=self.date)

    @rule(data=st.data(), load=st.sampled_from(LOADS), jobs=st.sampled_from([1, 3]))
    def edit_sql(self, data, load, jobs):
        self.pipeline, self.load = data.draw(drawn.edits(self.pipeline, kinds=KINDS)), load
        self.compile(self.pipeline)
        self.run_and_compare(jobs=jobs)

    @rule(how=st.sampled_from(["swap", "reorder", "value"]))
    def edit_the_file_keeping_its_size_and_time(self, how):
        (a, b), (c, d), last = self.rows
        self.rows = {
            "swap": [(a, d), (c, b), last],
            "reorder": [last, (a, b), (c, d)],
            "value": [(a, b % 9 + 1), (c, d), last],
        }[how]
        self.save_rows()
        self.run_and_compare()

    @rule(data=st.data(), change=st.sampled_from(["DROP TABLE {}", "DELETE FROM {}", "ADD"]))
    def change_a_table(self, data, change):
        with duckdb.connect(self.folder / "w.duckdb") as connection:
            listing = "SELECT schema_name || '.' || table_name FROM duckdb_tables() ORDER BY 1"
            names = [name for (name,) in connection.execute(listing).fetchall()]
            sql = "INSERT INTO {0} FROM {0}" if change == "ADD" else change
            connection.execute(sql.format(data.draw(st.sampled_from(names))))
        self.run_and_compare()

    @rule(name=st.sampled_from(("ys.csv", *drawn.FILES)))
    def change_an_export(self, name):
        (self.folder / name).write_text("v\n7\n")
        self.run_and_compare()

    @rule(date=st.sampled_from([drawn.DATE, "2024-03-06"]))
    def change_the_date(self, date):
        self.date = date
        self.run_and_compare()

    @rule(data=st.data())
    def fail(self, data):
        self.compile(data.draw(drawn.failures(self.pipeline)))
        self.run_and_compare()
        self.compile(self.pipeline)

    @rule(data=st.data(), stale=st.booleans(), drop=st.booleans())
    def run_a_part_of_another_version(self, data, stale, drop):
        other = data.draw(drawn.edits(self.pipeline, kinds=KINDS))
        self.compile(other)
        only = data.draw(st.sampled_from(other)).node
        self.project.run(only=only, date=self.date, stale=stale, drop=drop and not stale)
        self.compile(self.pipeline)
        self.run_and_compare()

    @rule(events=st.integers(1, 20))
    def kill(self, events):
        self.rows.reverse()
        self.save_rows()
        call = [sys.executable, "-c", KILLED_RUN, str(events), self.date]
        subprocess.run(call, cwd=self.folder, check=False)
        self.rows.reverse()
        self.save_rows()
        self.run_and_compare()

    @rule()
    def delete_the_state(self):
        shutil.rmtree(self.folder / ".etlx")
        self.run_and_compare()


TestFolder = Folder.TestCase
TestFolder.settings = settings(examples(6), stateful_step_count=6)
