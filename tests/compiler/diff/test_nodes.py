"""Changes to what surrounds the SQL: nodes, metadata, hooks, checks, connections and order."""

import pytest

from compiler.diff.compared import affected, classes, compare, edited, pipeline, said, table
from support import etl, item, section

BUILD = table("m", "SELECT x FROM a")
READER = item("r", load_sql=table("r", "FROM m"))


def with_keys(**keys):
    return pipeline(item("m", **{"load_sql": BUILD} | keys), READER)


def test_prose_changes_nothing(project):
    diff = compare(project, with_keys(), with_keys() + "\nA remark.\n")
    assert (diff.class_, diff.changes, diff.affected) == (None, (), ())


VALIDATION = {"type": "throw_if_empty", "sql": "FROM a", "msg": "Empty."}


@pytest.mark.parametrize(
    ("old", "new", "expected", "sentence"),
    [
        ({"owner": "ops"}, {"owner": "sales"}, "docs", "the owner is now `sales`, was `ops`"),
        ({}, {"description": "Sums."}, "docs", "the description is now `Sums.`"),
        ({}, {"steward": "ops"}, "docs", "the metadata changed: `steward`"),
        ({}, {"retries": 2}, "docs", "`retries` is now `2`, was `0`"),
        ({}, {"depends_on": ["c"]}, "docs", "it now waits for `S.c`"),
        ({"depends_on": ["c"]}, {}, "docs", "it no longer waits for `S.c`"),
        ({}, {"date_ref": "2024-01-01"}, "data", "its run date is now `2024-01-01`"),
        (
            {},
            {"load_before_sql": "SET TimeZone = 'Asia/Tokyo'"},
            "data",
            "in the before hook, `SET TimeZone = 'Asia/Tokyo'` is new",
        ),
        (
            {"load_after_sql": "DELETE FROM m WHERE x = 1"},
            {"load_after_sql": "DELETE FROM m WHERE x = 2"},
            "data",
            "in the after hook, the filter is now `WHERE x = 2`, was `WHERE x = 1`",
        ),
        ({"load_validation": [VALIDATION]}, {}, "data", "the validation `FROM a` is removed"),
        (
            {"load_validation": [VALIDATION]},
            {"load_validation": [VALIDATION | {"msg": "None."}]},
            "docs",
            "in the validation, `message` is now `None.`, was `Empty.`",
        ),
        (
            {"load_condition": "SELECT true"},
            {"load_condition": "SELECT false"},
            "data",
            "the condition is now `SELECT false`, was `SELECT true`",
        ),
        (
            {},
            {"load_on_err_match_patt": "gone", "load_on_err_match_sql": BUILD},
            "data",
            "the fallback for `gone` is new",
        ),
    ],
)
def test_keys(project, old, new, expected, sentence):
    diff = compare(project, with_keys(**old), with_keys(**new))
    assert (classes(diff), said(diff)) == ({"m": expected}, [sentence])
    assert affected(diff) == ({"r"} if expected == "data" else set())


def test_what_clean_deletes_matters_though_no_run_differs(project):
    diff = compare(project, with_keys(), with_keys(clean_sql="DELETE FROM a"))
    assert (classes(diff), said(diff)) == ({"m": "data"}, ["what `--clean` runs changed"])


def query_doc(select="x::INTEGER AS x", where="x > 1", **keys):
    blocks = {"select": f"SELECT {select}", "from": "FROM a", "where": f"WHERE {where}"}
    return section("Q", item("x", blocks, **keys), is_query=True)


def users_of(doc):
    return pipeline(
        doc, one=table("one", "[[Q]]"), two=table("two", "[[Q]]"), r="FROM two", s="FROM b"
    )


def test_a_filter_in_a_query_doc_changes_every_step_that_uses_it(project):
    diff = compare(project, users_of(query_doc()), users_of(query_doc(where="x > 2")))
    assert (classes(diff), affected(diff)) == ({"one": "data", "two": "data"}, {"r"})


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (query_doc("x::VARCHAR AS x", type="string"), "breaking"),
        (query_doc("(x / 2)::INTEGER AS x", type="integer"), "data"),
        (query_doc(type="int"), "docs"),
        (query_doc(type="integer", description="The x."), "docs"),
    ],
)
def test_a_field_of_a_query_doc(project, new, expected):
    diff = compare(project, users_of(query_doc(type="integer")), users_of(new))
    assert classes(diff) == {"one": expected, "two": expected}


def test_a_declared_type_counts_where_the_sql_shows_none(project):
    old, new = query_doc("x + 1 AS x", type="integer"), query_doc("x / 2 AS x", type="double")
    assert classes(compare(project, users_of(old), users_of(new)))["one"] == "breaking"


def test_a_new_node_is_additive_unless_it_writes_what_is_in_use(project):
    old = pipeline(r="FROM c", files="FROM 'parts/*.csv'")
    for sql, expected, reached in [
        (table("n", "FROM a"), "additive", set()),
        ("INSERT INTO c VALUES (2, 2)", "data", {"r"}),
        ("DROP TABLE c", "breaking", {"r"}),
        ("COPY a TO 'parts/a.csv'", "data", {"files"}),
    ]:
        diff = compare(project, old, old + item("n", load_sql=sql))
        assert (classes(diff), affected(diff)) == ({"n": expected}, reached)


def test_a_removed_node_abandons_its_table(project):
    diff = compare(project, with_keys(), pipeline(READER))
    assert (classes(diff), affected(diff)) == ({"m": "breaking"}, {"r"})
    assert said(diff)[0] == "nothing writes `m` any more, though `S.r` still reads it"
    assert diff.abandoned == ("duckdb:w.duckdb#main.m",)


def test_a_renamed_node_is_one_change(project):
    diff = edited(project, with_keys(), "## m", "## model")
    [change] = diff.changes
    assert (change.node, change.was, change.status, change.class_) == (
        "S.model",
        "S.m",
        "renamed",
        "docs",
    )
    assert not diff.affected


def test_a_renamed_node_that_names_its_table_breaks(project):
    diff = edited(project, with_keys(load_sql=table("<table>", "FROM a")), "## m", "## model")
    assert [(change.status, change.class_) for change in diff.changes] == [("renamed", "breaking")]
    assert affected(diff) == {"r"}


def test_another_store_abandons_the_old_one(project):
    diff = compare(project, with_keys(), with_keys(connection="duckdb:other.duckdb"))
    assert classes(diff) == {"m": "breaking"}
    assert any("other.duckdb" in text for text in said(diff))


def test_a_store_that_gains_a_writer_does_not_change_its_readers(project):
    old = etl(out="COPY (FROM t) TO 't.csv'")
    assert classes(compare(project, old, old + item("n", load_sql=table("n", "SELECT 1")))) == {
        "n": "additive"
    }


def test_new_variables_are_listed(project):
    diff = edited(project, pipeline(m="SELECT '@ENV.OLD' AS v"), "OLD", "NEW")
    assert (diff.variables.added, diff.variables.removed) == (("NEW",), ("OLD",))
    assert said(diff) == ["`v` is now `'@ENV.NEW'`, was `'@ENV.OLD'`"]


DOUBLE, INCREMENT = "UPDATE c SET k = k * 2", "UPDATE c SET k = k + 1"


def test_writers_that_change_places(project):
    old = pipeline(double=DOUBLE, increment=INCREMENT, r="FROM c")
    diff = compare(project, old, pipeline(increment=INCREMENT, double=DOUBLE, r="FROM c"))
    assert (classes(diff), affected(diff)) == ({"double": "data", "increment": "data"}, {"r"})


def test_a_reader_that_moves_past_a_writer(project):
    old, new = pipeline(r="FROM c", double=DOUBLE), pipeline(double=DOUBLE, r="FROM c")
    diff = compare(project, old, new)
    assert (classes(diff), said(diff)) == (
        {"r": "data"},
        ["it now reads `c` after `S.double` writes it"],
    )


def test_independent_nodes_may_change_places(project):
    assert not compare(
        project, pipeline(p="FROM a", q="FROM a"), pipeline(q="FROM a", p="FROM a")
    ).changes


def rule(**keys):
    check = item("check", query="SELECT count(*) FROM a WHERE x < 0", **keys)
    return section("Q", check, runs_as="DATA_QUALITY", connection="duckdb:w.duckdb")


def test_rules(project):
    later = section("T", item("m", load_sql=BUILD), runs_as="ETL", connection="duckdb:w.duckdb")
    added = compare(project, pipeline(later), pipeline(rule(), later))
    assert (added.class_, said(added)[-1]) == ("additive", "when it fails, it stops `T.m`")
    relaxed = compare(project, pipeline(rule(), later), pipeline(rule(threshold=5), later))
    assert relaxed.class_ == "data"
    assert said(relaxed) == ["in the rule, `threshold` is now `5`, was `0`", said(added)[-1]]


def model(query="SELECT id, x FROM a", **keys):
    keys = {"materialize": "incremental", "unique_key": "id"} | keys
    return pipeline(
        item("m", query=query, **keys), item("r", load_sql=table("r", "SELECT id FROM m"))
    )


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (
            {"materialize": "table", "unique_key": None, "assertions": {"non_null": ["x"]}},
            "additive",
        ),
        ({"on_schema_change": "extend"}, "additive"),
        ({"on_schema_change": "ignore"}, "additive"),
        ({}, "breaking"),
    ],
)
def test_a_model_gains_a_column(project, keys, expected):
    diff = edited(project, model(**keys), "id, x FROM", "id, x, y FROM")
    assert classes(diff) == {"m": expected}, said(diff)


def test_an_incremental_model_is_followed_by_column_but_for_its_key(project):
    assert affected(edited(project, model(), "10 AS x", "11 AS x")) == {"m"}
    assert affected(edited(project, model(), "1 AS id, 10", "2 AS id, 10")) == {"m", "r"}


def test_an_assertion_does_not_blur_which_columns_differ(project):
    text = model(materialize="table", unique_key=None, assertions={"non_null": ["x"]})
    [impact] = edited(project, text, "10 AS x", "11 AS x").impacts
    assert [(output.rows, output.columns) for output in impact.outputs] == [(False, ("x",))]


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ({}, "to rebuild them, run `etlx-exec plan.json --only S.m+ --full-refresh`"),
        ({"protected": True}, "it is protected, so `--full-refresh` leaves them alone"),
    ],
)
def test_the_stored_rows_of_an_incremental_model_keep_the_old_logic(project, keys, remedy):
    diff = edited(project, model(**keys), "id, x FROM", "id, x + 1 AS x FROM")
    assert said(diff) == [
        "`x` is now `x + 1`, was `x`",
        f"stored rows keep the old logic; {remedy}",
    ]


def test_a_model_is_compared_with_plain_sql_by_its_query(project):
    plain = pipeline(m='CREATE OR REPLACE TABLE "main"."m" AS SELECT id, x FROM a')
    managed = pipeline(item("m", query="SELECT id, x, y FROM a", materialize="table"))
    assert classes(compare(project, plain, managed)) == {"m": "additive"}


def test_a_staged_write_to_sqlite_is_followed_by_column(project):
    text = etl(
        m=table("m", "SELECT id, x FROM outside"),
        r=table("r", "SELECT id FROM m"),
        connection="sqlite3:w.db",
    )
    diff = edited(project, text, "id, x FROM", "id, x, y FROM")
    assert "etlx_staged" in "".join(diff.changes[0].sql)
    assert (classes(diff), affected(diff)) == ({"m": "additive"}, set())


def test_a_template_that_prints_the_documents_is_affected_by_a_description(project):
    page = item(
        "page", text_template=True, template="{{ .conf.S.m.metadata.description }}", path="p.txt"
    )
    text = with_keys(description="Old.") + section("E", page, runs_as="EXPORTS")
    diff = edited(project, text, "Old.", "New.")
    assert (classes(diff), affected(diff)) == ({"m": "docs"}, {"E.page"})


def test_delivery_follows_the_files_and_queries_that_it_takes(project):
    keys = {"connection": "duckdb:w.duckdb", "to": "a@example.com", "subject": "Hi", "body": "Hi"}
    mails = section(
        "N",
        item("file", attachments=["m.csv"], **keys),
        item("query", {"rows": "SELECT x FROM a"}, data_sql=["rows"], **keys),
        item("other", {"rows": "SELECT y FROM a"}, data_sql=["rows"], **keys),
        runs_as="NOTIFY",
    )
    text = pipeline(mails, out="COPY (SELECT x FROM a) TO 'm.csv'")
    assert affected(edited(project, text, "10 AS x", "11 AS x")) == {"out", "N.file", "N.query"}
    diff = compare(project, text, text.replace("a@example.com", "b@example.com", 1))
    assert said(diff) == [
        "in the `send_mail` operation, `to` is now `b@example.com`, was `a@example.com`"
    ]


def test_a_source_is_no_node_so_it_gets_a_note(project):
    source = item("t", columns=[{"name": "x", "type": "integer"}])
    diff = edited(
        project,
        pipeline(section("I", source, runs_as="SOURCES", connection="duckdb:w.duckdb")),
        "integer",
        "text",
    )
    assert (diff.class_, diff.changes) == ("docs", ())
    assert [note.text for note in diff.notes] == [
        "source `t`: the declared type of `x` is now `text`, was `integer`"
    ]
