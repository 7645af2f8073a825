"""What authors write, held against the SQL; and how descriptions reach the plan."""

import pytest

from compiler.passes.lineage.traced import TABLES, Traced, sources, steps, trace
from support import etl, item, section

JOINED = {"from": "FROM a", "join": "JOIN c ON c.id = a.id"}
BUILD = "CREATE TABLE out AS [[Q]]"


def field(name, select, clauses=None, **metadata):
    return item(name, {"select": select, **(clauses or {})}, **metadata)


def querydoc(*fields, title="Q", **metadata):
    return section(title, *fields, is_query=True, **metadata)


def findings(traced):
    """Each diagnostic's code, and the text that it points at."""
    return [(d.code, d.source[d.column - 1 :][: d.length].strip('"')) for d in traced.diagnostics]


@pytest.mark.parametrize(
    ("statement", "word"),
    [
        ("CREATE TABLE out AS SELECT idd FROM a", "idd"),
        ("CREATE TABLE out AS SELECT a.k FROM a, c", "k"),
        ("CREATE TABLE out AS SELECT * EXCLUDE (k) FROM a", "k"),
        ("CREATE TABLE out AS FROM a JOIN c USING (k)", "k"),
        ("WITH w AS (SELECT x FROM a) SELECT y FROM w", "y"),
        ("SELECT x FROM a ORDER BY k", "k"),
        ("INSERT INTO t (p, r) VALUES (1, 2)", "r"),
        ("UPDATE t SET r = 1", "r"),
        ("ALTER TABLE a DROP COLUMN y; SELECT max(y) FROM a", "y"),
    ],
)
def test_a_column_that_is_not_there(project, statement, word):
    assert findings(trace(project, statement)) == [("W401", word)]


def test_an_unknown_column_is_reported_in_its_field_with_a_suggestion(project):
    document = querydoc(field("v", "SELECT idd AS v", {"from": "FROM a"}))
    traced = trace(project, BUILD, before=document)
    (warning,) = traced.diagnostics
    assert warning.source == "SELECT idd AS v"
    assert (warning.label, warning.help) == (
        "there is no column `idd` in `a`",
        "did you mean `id`?",
    )
    assert traced.lineage() == "v <- ?"


@pytest.mark.parametrize(
    "statements",
    [
        ["SELECT a.rowid, current_schema, user FROM a"],
        ["SELECT x FROM a UNION SELECT z FROM b ORDER BY z"],
        ["SELECT \"upper('k')\" FROM (SELECT upper('k'))"],
        ['CREATE TABLE w AS SELECT 1 AS "m{MM}"', "SELECT m01 FROM w"],
        ["COPY a TO 'year=2024/a.parquet'", "SELECT year FROM 'year=2024/a.parquet'"],
        ["COPY a TO 'a.csv'", "SELECT column0 FROM read_csv('a.csv', header = false)"],
        ["COPY a TO 'a.parquet'", "SELECT filename, file_row_number FROM 'a.parquet'"],
        ["SELECT list_transform(l, e -> e + 1), list_reduce(l, (u, v) -> u + v) FROM n"],
    ],
)
def test_names_that_may_be_right_get_no_warning(project, statements):
    assert not trace(project, *statements).diagnostics


def test_generated_sql_may_have_added_the_column(project):
    adds = {"adds": "SELECT 'ALTER TABLE a ADD COLUMN w INT' AS query"}
    items = item("tables", load_sql=TABLES), item("add", adds, load_sql="get_dyn_queries[adds]")
    traced = Traced(project.compilation(etl(*items, out="CREATE TABLE out AS SELECT w FROM a")))
    assert (traced.lineage(), findings(traced)) == ("w <- ?", [])


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (["a", "C"], []),
        (["main.a", "w.c"], []),
        (None, []),
        (["a", "c", "b"], [("W402", "b")]),
        ("a", [("W403", "c")]),
        (["a", "c", {"uri": "x.csv"}], [("W402", "x.csv")]),
    ],
)
def test_source(project, source, expected):
    document = querydoc(field("x", "SELECT x", JOINED), source=source)
    assert findings(trace(project, BUILD, before=document)) == expected


def test_source_answers_only_for_its_own_query(project):
    inner = querydoc(field("k", "SELECT k", {"from": "FROM c"}), title="Inner", source="c")
    outer = querydoc(field("x", "SELECT x", {"from": "FROM a, ([[Inner]])"}), source="a")
    build = "CREATE TABLE out AS FROM ([[Q]]) WHERE x IN (SELECT z FROM b)"
    assert not trace(project, build, before=inner + outer).diagnostics


@pytest.mark.parametrize(
    ("derived_from", "expected"),
    [
        (["a.x", "C.K"], []),
        (["a.x", "c.k", "c.id"], []),
        (["a.*", "c.*"], []),
        (["x", "k"], []),
        (["main.a.x", '"c"."k"'], []),
        ([], []),
        (["a.x", "c.k", "a.y"], [("W404", "a.y")]),
        (["a.x", "c.k", "b.x"], [("W404", "b.x")]),
        (["a.x", "c.k", "b.*"], [("W404", "b.*")]),
        (["a.x"], [("W405", "a.x")]),
    ],
)
def test_derived_from(project, derived_from, expected):
    document = querydoc(field("v", "SELECT x + k AS v", JOINED, derived_from=derived_from))
    traced = trace(project, BUILD, before=document)
    assert findings(traced) == expected
    assert traced.column("out", "v").declared == tuple(derived_from)


def test_derived_from_is_about_the_querydoc_not_what_wraps_it(project):
    document = querydoc(field("x", "SELECT x", {"from": "FROM a"}, derived_from="a.x", owner="ann"))
    traced = trace(
        project, "CREATE TABLE out AS SELECT x + k AS x FROM ([[Q]]), c", before=document
    )
    assert not traced.diagnostics
    assert traced.column("out", "x").owner == ""


@pytest.mark.parametrize("name", ["w.x", "a.x"])
def test_derived_from_may_name_a_cte_or_what_it_reads(project, name):
    clauses = {"cte": "WITH w AS (FROM a)", "from": "FROM w"}
    document = querydoc(field("x", "SELECT x", clauses, derived_from=name))
    assert not trace(project, BUILD, before=document).diagnostics


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        ("SELECT x AS total", []),
        ("SELECT TOTAL: x", []),
        ("SELECT id, x AS total, y", []),
        ("SELECT *", []),
        ("SELECT (SELECT max(k) AS m FROM c) AS total", []),
        ("SELECT x AS totl", [("W406", "totl")]),
        ("SELECT x", [("W406", "x")]),
    ],
)
def test_a_field_and_its_alias(project, select, expected):
    document = querydoc(field("total", select, {"from": "FROM a"}))
    assert findings(trace(project, BUILD, before=document)) == expected


def test_descriptions_and_owners_carry_through_unchanged_columns(project):
    notes = {"description": "Money.", "owner": "ann", "type": "int", "formula": "x"}
    document = querydoc(field("x", "SELECT x", {"from": "FROM a"}, **notes), owner="bo")
    later = querydoc(field("x", "SELECT x", {"from": "FROM out"}, owner="cy"), title="Later")
    traced = trace(
        project,
        BUILD,
        "CREATE VIEW v AS SELECT x AS same, x + 1 AS changed FROM out",
        "COPY v TO 'v.csv'",
        "CREATE TABLE mixed AS SELECT x FROM out UNION ALL SELECT z FROM b",
        "CREATE TABLE own AS [[Later]]",
        before=document + later,
    )

    def said(table, name):
        column = traced.column(table, name)
        return column.description, column.owner, column.inherited

    assert traced["out"].owner == "bo"
    assert (traced.column("out", "x").type, traced.column("out", "x").formula) == ("int", "x")
    assert said("out", "x") == ("Money.", "ann", ())
    assert said("v", "same") == said("v.csv", "same") == ("Money.", "ann", ("description", "owner"))
    assert said("v", "changed") == said("mixed", "x") == ("", "", ())
    assert said("own", "x") == ("Money.", "cy", ("description",))


def test_a_field_describes_the_column_that_it_lands_in(project):
    document = querydoc(field("v", "SELECT x + 1 AS v", {"from": "FROM a"}, description="More."))
    load = "CREATE TEMP TABLE w AS [[Q]]; INSERT INTO t (q) FROM w"
    assert trace(project, load, before=document).column("t", "q").description == "More."


def test_query_doc_describes_a_table_that_other_sql_builds(project):
    document = querydoc(field("v", "SELECT 1 AS v", description="One."))
    build = item("build", load_sql="CREATE TABLE out AS SELECT 2 AS v", _query_doc="Q")
    traced = Traced(project.compilation(document + etl(build)))
    assert traced.column("out", "v").description == "One."


def test_declared_inputs_stand_where_the_sql_cannot_be_analysed(project):
    # sqlglot cannot parse an alias in this IN list.
    pivot = {"from": "FROM (PIVOT a ON id IN (1 AS one) USING sum(x))"}
    document = querydoc(
        field("one", "SELECT one", pivot, derived_from=["a.x"], description="First."),
        field("y", ", y"),
    )
    traced = trace(project, BUILD, before=document)
    assert traced.lineage() == "one <- a.x; y <- ?; ..."
    one = traced.column("out", "one")
    assert (one.status, one.description) == ("declared", "First.")


def test_declared_inputs_settle_an_ambiguous_column(project):
    document = querydoc(field("u", "SELECT u", {"from": "FROM raw, two"}, derived_from="raw.u"))
    traced = trace(project, "CREATE TABLE raw AS FROM 'in.csv'", BUILD, before=document)
    assert (traced.lineage(), traced.column("out", "u").status) == ("u <- raw.u", "declared")
    assert traced.lineage("raw") == "u <- in.csv.u; ..."


COLUMNS = [{"name": "id", "type": "INTEGER", "description": "The key."}, "Total"]


@pytest.mark.parametrize(
    ("declaration", "read"),
    [
        (sources(orders={"columns": COLUMNS}), "orders"),
        (sources(None, orders={"columns": COLUMNS}), "orders"),
        (sources(o={"table": "raw.ORDERS", "columns": COLUMNS}), "raw.orders"),
        (sources(orders={"schema": "raw", "columns": COLUMNS}), "raw.orders"),
        (sources("sqlite3:s.db", orders={"columns": COLUMNS}), "sqlite_scan('./s.db', 'orders')"),
        (sources(o={"file": "in/{YYYY}.csv", "columns": COLUMNS}), "read_csv('./in/{YYYY}.csv')"),
        (sources(orders={"columns": {"id": COLUMNS[0], "Total": None}}), "orders"),
    ],
)
def test_sources_give_stars_their_columns(project, declaration, read):
    traced = Traced(project.compilation(declaration + steps(f"CREATE TABLE out AS FROM {read}")))
    assert not traced.diagnostics
    assert [(c.name, len(c.inputs)) for c in traced["out"].columns] == [("id", 1), ("Total", 1)]
    assert not traced["out"].open
    assert traced.column("out", "id").description == "The key."
    (source,) = [dataset for dataset in traced.datasets if dataset.name != "out"]
    assert source.columns[0].type == "INTEGER"


def test_a_source_is_complete_unless_it_is_open(project):
    read = steps("CREATE TABLE out AS SELECT totl FROM orders")
    assert project.codes(sources(orders={"columns": COLUMNS}) + read) == ["W401"]
    assert project.codes(sources(orders={"columns": COLUMNS, "open": True}) + read) == []


def test_a_source_can_describe_a_copy_of_an_unknown_file(project):
    copies = steps(
        "COPY (FROM 'https://example.com/o.csv') TO 'o.csv'", "CREATE TABLE out AS FROM 'o.csv'"
    )
    traced = Traced(project.compilation(sources(o={"file": "o.csv", "columns": COLUMNS}) + copies))
    assert traced.lineage() == "id <- o.csv.id; Total <- o.csv.Total"


@pytest.mark.parametrize(
    ("declaration", "code"),
    [
        (sources(orders={"table": "t", "file": "t.csv"}), "E101"),
        (sources(orders={"table": "a.b.c"}), "E101"),
        (sources(orders={"columns": "id, total"}), "E101"),
        (sources(orders={"columns": [{"type": "INT"}]}), "E102"),
        (sources(orders={"columns": ["id", "ID"]}), "E007"),
        (sources(orders={"open": True}, again={"table": "ORDERS"}), "E007"),
        (sources(orders={"colums": ["id"]}), "W105"),
        (sources("duckdb:other.duckdb", orders={"columns": ["id"]}), "W407"),
    ],
)
def test_faults_in_sources(project, declaration, code):
    assert project.codes(declaration + steps("CREATE TABLE out AS FROM orders")) == [code]


def test_a_source_without_a_connection_must_mean_one_table(project):
    reads = steps("CREATE TABLE out AS FROM one.orders, two.orders")
    assert project.codes(sources(None, orders={"columns": ["id"]}) + reads) == ["E302"]


def test_an_unknown_filter_excuses_only_columns_that_exist(project):
    clauses = {"from": "FROM a, one, two", "where": "WHERE u > 0"}
    document = querydoc(field("x", "SELECT x", clauses, derived_from=["a.x", "one.u", "a.u"]))
    assert findings(trace(project, BUILD, before=document)) == [("W404", "a.u")]


def test_both_forms_of_an_incremental_model(project):
    query = "SELECT id, ${when(incremental(), 'x', 'y')} AS v FROM a"
    keys = {"materialize": "incremental", "unique_key": "id", "columns": {"v": "Either."}}
    model = item("out", query=query, assertions={"non_null": ["v"]}, **keys)
    traced = Traced(project.compilation(etl(item("tables", load_sql=TABLES), model)))
    assert traced.lineage() == "id <- a.id; v <- a.x a.y"
    assert (traced.column("out", "v").description, findings(traced)) == ("Either.", [])
