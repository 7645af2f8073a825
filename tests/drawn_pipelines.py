"""Small pipelines drawn by Hypothesis, and what running them from top to bottom gives.

A pipeline is a tuple of `Step`s over two DuckDB files and a folder of CSV files. Every dataset has
one column, `v`. The oracle runs each step as plain SQL, and imports nothing from the product.

    @given(pipelines())
    def test_a_run_is_right(pipeline):
        with workspace() as ours, workspace() as theirs:
            Project(ours).run(document(pipeline, ours), **run_options(ours))
            run_top_to_bottom(pipeline, theirs)
            assert contents(ours) == contents(theirs)
"""

import contextlib
import tempfile
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import duckdb
from hypothesis import assume
from hypothesis import strategies as st

from support import item, section

DATE = "2024-03-05"
STORES = ("w", "x")
TABLES = ("w.main.a", "w.main.b", "w.s.a", "x.main.a")
VIEWS = ("w.main.p", "w.main.q")
FILES = (f"out/d_{DATE}.csv", "out/d_2023-01-01.csv", "out/e.csv")
GLOBS = ("out/d_2024*.csv", "out/d_*.csv", "out/*.csv")
# This table exists before the first run, and no step builds it whole.
LOG = "w.main.log"

# For each kind of step, the datasets that it may write.
_TARGETS = {
    "create": TABLES,
    "view": VIEWS,
    "export": FILES,
    "model": TABLES,
    "append": (*TABLES, LOG),
    "update": TABLES,
    "delete": TABLES,
    "reload": TABLES,  # DELETE everything, then INSERT
    "rule": (*TABLES, *VIEWS),  # a quality rule, which only reads its target
    "fix": TABLES,  # a quality rule that deletes the rows that it counts
    "incremental": TABLES,
    "number": TABLES,  # takes the next value of a sequence
    "census": TABLES,  # counts the tables in the catalog
}
_BUILDERS = ("create", "view", "export", "model", "incremental", "number", "census")
_WITHOUT_SOURCES = ("rule", "fix", "number", "census")
KINDS = tuple(_TARGETS)
# The kinds whose result does not depend on how often the pipeline has run, if they avoid `LOG`.
PLAIN_KINDS = KINDS[: KINDS.index("incremental")]
EDITS = ("constant", "rename", "remove", "insert", "move", "respell")


@dataclass(frozen=True)
class Step:
    title: str
    kind: str
    target: str
    sources: tuple[str, ...] = ()
    constant: int = 2
    # Chooses among the spellings of its store, its table names and its paths.
    spelling: tuple[int, int, int] = (0, 0, 0)
    # It fails when it runs, and changes nothing.
    broken: bool = False

    @property
    def node(self):
        """The id of its node in the plan."""
        return f"{self.title}.{self.title}"


# Drawing


@st.composite
def pipelines(draw, kinds=PLAIN_KINDS, max_steps=7, roots=False):
    """Pipelines that run without error.

    With `roots`, a path may also start at `~`, `<tmp>`, a variable or the root of the file system.
    """
    pipeline = ()
    for number in range(draw(st.integers(2, max_steps))):
        pipeline += (draw(_steps(pipeline, f"n{number}", kinds, roots)),)
    return pipeline


@st.composite
def edits(draw, pipeline, edits=EDITS, kinds=PLAIN_KINDS):
    """The pipeline after one edit. It still runs without error on an empty workspace."""
    steps = list(pipeline)
    at = draw(st.integers(0, len(steps) - 1))
    step, title = steps[at], max((each.title for each in steps), key=len) + "x"
    match draw(st.sampled_from(edits)):
        case "constant":
            steps[at] = replace(step, constant=step.constant + 1)
        case "rename":
            steps[at] = replace(step, title=title)
        case "respell":
            steps[at] = replace(step, spelling=draw(_spellings(roots=False)))
        case "remove":
            del steps[at]
        case "insert":
            steps.insert(at + 1, draw(_steps(steps[: at + 1], title, kinds, roots=False)))
        case "move":
            steps.insert(draw(st.integers(0, len(steps) - 1)), steps.pop(at))
    assume(steps and _is_valid(steps))
    return tuple(steps)


def failures(pipeline):
    """The pipeline with one step that fails."""
    return st.sampled_from(pipeline).map(
        lambda chosen: tuple(replace(step, broken=step is chosen) for step in pipeline)
    )


def _spellings(roots):
    path = st.integers(0, len(_ROOTS) - 1 if roots else _RELATIVE_ROOTS - 1)
    return st.tuples(path, st.integers(0, 3), path)


@st.composite
def _steps(draw, above, title, kinds, roots):
    kind = draw(st.sampled_from([kind for kind in kinds if _targets(kind, above)]))
    target = draw(st.sampled_from(_targets(kind, above)))
    readable = _sources(kind, target, above)
    sources = draw(st.lists(st.sampled_from(readable), max_size=2, unique=True)) if readable else []
    constant = draw(st.integers(2, 5))
    return Step(title, kind, target, tuple(sources), constant, draw(_spellings(roots)))


def _built(steps):
    return {LOG} | {step.target for step in steps if step.kind in _BUILDERS}


def _targets(kind, above):
    built = _built(above)
    if kind in ("model", "incremental"):
        return [target for target in _TARGETS[kind] if target not in built]
    models = {step.target for step in above if step.kind in ("model", "incremental")}
    if kind in _BUILDERS:
        return [target for target in _TARGETS[kind] if target not in models]
    return [target for target in _TARGETS[kind] if target in built]


def _sources(kind, target, above):
    if kind in _WITHOUT_SOURCES:
        return []
    built = _built(above)
    names = sorted(built - {LOG}) + [g for g in GLOBS if any(fnmatchcase(b, g) for b in built)]
    if kind == "view":
        # A stored view cannot name another store, and views must not form a circle.
        others = [view for view in VIEWS if view >= target]
        return [name for name in names if not name.startswith("x.") and name not in others]
    if kind in ("model", "incremental"):
        # A model follows every file that its glob may match, even one that is written below it.
        has_glob = any(step.kind == "view" and {*step.sources} & {*GLOBS} for step in above)
        return [name for name in names if name not in (*GLOBS, *(VIEWS if has_glob else ()))]
    if kind == "export":
        # DuckDB may open the file for writing before it has read it.
        reads_files = any(step.kind == "view" and step.sources for step in above)
        names = [name for name in names if not (reads_files and name in VIEWS)]
        return [name for name in names if not fnmatchcase(target, name)]
    return names


def _is_valid(steps):
    return all(
        step.target in _targets(step.kind, steps[:at])
        and set(step.sources) <= set(_sources(step.kind, step.target, steps[:at]))
        for at, step in enumerate(steps)
    )


# SQL, for both the document and the oracle


def _query(step, name):
    """The rows that a step writes. `name` spells a dataset."""
    if step.kind == "number":
        rows = f"SELECT nextval('{name(_store_of(step) + '.main.counter')}') AS v"
    elif step.kind == "census":
        # DuckDB may or may not list the table that the statement is creating.
        rows = (
            "SELECT count(*) AS v FROM duckdb_tables() WHERE database_name = current_database()"
            f" AND lower(table_name) <> '{step.target.rpartition('.')[2].lower()}'"
        )
    else:
        parts = [f"SELECT v FROM {name(source)}" for source in step.sources]
        rows = " UNION ALL ".join([*parts, "SELECT 1 AS v"])
    value = f"((v * {step.constant} + 1) % 1009)::BIGINT"
    return f"SELECT {value} AS v FROM ({rows}){_failure(step, 'WHERE')}"


def _failure(step, keyword):
    return f" {keyword} error('broken')::BOOLEAN" if step.broken else ""


def _statements(step, name):
    target, query = name(step.target), _query(step, name)
    total = f"(SELECT sum(v) FROM ({query}))"
    match step.kind:
        case "view" if step.broken:
            return ["SELECT error('broken')"]
        case "view":
            return [f"CREATE OR REPLACE VIEW {target} AS {query}"]
        case "export":
            return [f"COPY ({query}) TO {target}"]
        case "append":
            return [f"INSERT INTO {target} {query}"]
        case "reload":
            return [f"DELETE FROM {target}", f"INSERT INTO {target} {query}"]
        case "update" | "delete" if step.broken:
            return ["SELECT error('broken')"]
        case "update":
            return [f"UPDATE {target} SET v = (v * {step.constant} + {total}) % 1009"]
        case "delete":
            return [f"DELETE FROM {target} WHERE (v + {total}) % 2 = 0"]
        case "fix":
            return [f"DELETE FROM {target} WHERE v % {step.constant} = 0"]
        case "rule":
            return []
    return [f"CREATE OR REPLACE TABLE {target} AS {query}"]


def _store_of(step):
    return "w" if step.target in FILES else step.target[0]


# The document

_ROOTS = ("", "./", "out/../", "{folder}/", "@ENV.HERE/", "~/", "<tmp>/")
_RELATIVE_ROOTS = 3


def document(pipeline, folder):
    """The pipeline as Markdown, to run in `folder`. Each step is a section with one item."""
    return "".join(_section(step, folder) for step in pipeline)


def run_options(folder):
    """The keywords for `run_plan` that the document's dates and variables need."""
    names = ("HERE", "HOME", "ETL_TMPDIR")
    return {"date": DATE, "environment": dict.fromkeys(names, str(folder))}


def _section(step, folder):
    store_root, style, file_root = step.spelling
    own = _store_of(step)

    def path(root, relative):
        return _ROOTS[root].format(folder=folder) + relative

    def name(dataset):
        if dataset.startswith("out/"):
            dated = dataset.replace(DATE, "{YYYY-MM-DD}") if style % 2 else dataset
            return f"'{path(file_root, dated)}'"
        store, schema, table = dataset.split(".")
        parts = [schema, table] if schema != "main" or style >= 2 else [table]
        parts = parts if store == own else ["other", *parts]
        quote = '"' if style == 3 else ""
        return ".".join(f"{quote}{part.upper() if style % 2 else part}{quote}" for part in parts)

    keys = {"connection": f"duckdb:{path(store_root, own + '.duckdb')}"}
    other = {source[0] for source in step.sources if not source.startswith("out/")} - {own}
    attach = [f"ATTACH '{path(store_root, store + '.duckdb')}' AS other" for store in other]
    if step.kind in ("rule", "fix"):
        is_bad = f"v % {step.constant} = 0" if step.kind == "fix" else f"v < -{step.constant}"
        count = "count(*) + 1" if step.broken else "count(*)"
        keys["query"] = f"SELECT {count} FROM {name(step.target)} WHERE {is_bad}"
        keys |= {"fix_quality_err": _statements(step, name)} if step.kind == "fix" else {}
        return section(step.title, item(step.title, **keys), runs_as="DATA_QUALITY")
    if step.kind in ("model", "incremental"):
        _, schema, table = step.target.split(".")
        keys |= {"materialize": "table" if step.kind == "model" else "incremental", "table": table}
        keys |= {"query": _query(step, name)} | ({"schema": schema} if schema != "main" else {})
        keys |= {"before_sql": attach} if attach else {}
    else:
        keys["load_sql"] = _statements(step, name)
        keys |= {"load_before_sql": attach} if attach else {}
    return section(step.title, item(step.title, **keys), runs_as="ETL")


# The oracle


@contextlib.contextmanager
def workspace():
    """A temporary folder with the stores, schemas, sequences and `LOG` that a pipeline expects."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        (folder / "out").mkdir()
        with _connect(folder) as connection:
            connection.execute(f"CREATE SCHEMA w.s; CREATE TABLE {LOG} (v BIGINT)")
            connection.execute("CREATE SEQUENCE w.counter; CREATE SEQUENCE x.counter")
        yield folder


@contextlib.contextmanager
def _connect(folder):
    with contextlib.chdir(folder), duckdb.connect(config={"threads": 1}) as connection:
        connection.execute(f"SET home_directory = '{folder}'")
        for store in STORES:
            connection.execute(f"ATTACH '{store}.duckdb' AS {store}")
        yield connection


def run_top_to_bottom(pipeline, folder):
    """Run each step in turn on plain DuckDB. No step may be broken."""

    def name(dataset):
        return f"'{dataset}'" if dataset.startswith("out/") else dataset

    with _connect(folder) as connection:
        for step in pipeline:
            assert not step.broken
            connection.execute(f"USE {_store_of(step)}")
            if step.kind == "incremental" and step.target in _stored(connection):
                step = replace(step, kind="append")
            for statement in _statements(step, name):
                connection.execute(statement)


def contents(folder, pipeline=None):
    """The sorted values of each table, view and file; with a pipeline, of those that it writes."""
    with _connect(folder) as connection:
        names = {name: name for name in _stored(connection)}
        names |= {file: f"'{file}'" for file in FILES if (folder / file).exists()}
        wanted = {step.target for step in pipeline} if pipeline else names
        return {
            dataset: sorted(v for (v,) in connection.execute(f"SELECT v FROM {sql}").fetchall())
            for dataset, sql in sorted(names.items())
            if dataset in wanted
        }


def _stored(connection):
    rows = connection.execute(
        "SELECT database_name, schema_name, table_name FROM duckdb_tables() UNION ALL "
        "SELECT database_name, schema_name, view_name FROM duckdb_views() WHERE NOT internal"
    )
    return {".".join(row).lower() for row in rows.fetchall()}
