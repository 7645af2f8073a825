"""A described file, read through `ref()` in a real run."""

from datetime import date, datetime, time
from decimal import Decimal

import duckdb
import pytest

from etlxc.binding.check import check_pipeline
from etlxc.diff.compare import diff_plans
from support import etl, item, section

COLUMNS = {"code": "VARCHAR", "n": "INTEGER", "price": "DECIMAL(9,2)", "day": "DATE"}
HEADER = "code,n,price,day\n"
ROWS = [("007", 1, Decimal("1.10"), date(2024, 1, 2)), ("#1.10", None, None, None)]


def pipeline(file, columns=COLUMNS, query='SELECT a.* FROM ${ref("seed")}', **keys):
    source = item("seed", file=file, columns=columns, **keys)
    return section("Sources", source) + etl(item("m", materialize="table", query=query))


def read(project, file, content, *arguments, **keys):
    """The model's rows, or why it failed."""
    if content is not None:
        project.write(file, content)
    node = project.run(pipeline(file, *arguments, **keys)).nodes["S.m"]
    return project.query("FROM m") if node.status == "ok" else node.message


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("a.csv", HEADER + "007,1,1.10,2024-01-02\n#1.10,,,\n"),
        ("a.csv", "\ufeffDay;x;PRICE;n;code\r\n 2024-01-02 ;y; 1.1;1.0 ;007\r\n;;;;\r\n;;; ;#1.10"),
        ("a.csv", "\n" + HEADER + "007,1,1.10,2024-01-02\n#1.10,,,\n"),
        ("a.json", '[{"code":"007","n":1,"price":1.1,"day":"2024-01-02"},{"code":"#1.10"}]'),
    ],
)
def test_types_apply_by_name(project, file, content):
    assert read(project, file, content) == ROWS


@pytest.mark.parametrize(("file", "content"), [("a.csv", ""), ("a.csv", HEADER), ("a.json", "[]")])
def test_an_empty_file_keeps_its_types(project, file, content):
    assert read(project, file, content) == []
    assert {row[0]: row[1] for row in project.query("DESCRIBE m")} == COLUMNS


@pytest.mark.parametrize(
    ("row", "column"),
    [
        ("a,abc,1,", "n"),
        ("a,1.5,1,", "n"),
        ("a,3000000000,1,", "n"),
        ("a,1,1.239,", "price"),
        ("a,1,1,01/02/2024", "day"),
        ("a,1,1,01-02-24", "day"),
        ("a,1,1,2024-01-02 03:00", "day"),
    ],
)
def test_a_value_that_does_not_fit_names_the_file_line_and_column(project, row, column):
    message = read(project, "a.csv", f'{HEADER}"two\nlines",1,1,\n\n{row}\n')
    assert message.startswith(f"a.csv, line 5, column `{column}`: ")


@pytest.mark.parametrize(
    ("type_", "options", "text", "value", "misfits"),
    [
        ("TIME", {}, "15:04:05.50", "15:04:05.5", ["03:04:05 PM", "03:04:05+02"]),
        ("TIMESTAMP_S", {}, "2024-01-02T03:04:05.0", "2024-01-02 03:04:05", ["2024-01-02 1:2:3.6"]),
        ("DOUBLE", {}, "9007199254740992", "9007199254740992.0", ["9007199254740993", "1e999"]),
        ("BIGINT", {}, "9007199254740993.0", "9007199254740993", ["9007199254740993.4", "1.000"]),
        ("DECIMAL(9,2)", {"decimal_separator": "."}, "1.200", "1.20", ["1.201"]),
        ("DECIMAL(9,2)", {"thousands": ","}, "1,234.5", "1234.50", ["1,5", "0,123"]),
        ("DATE", {"dateformat": "%d/%m/%Y"}, "01/02/0001", "0001-02-01", ["01/02/24"]),
        ("STRUCT(n INT[])", {}, "{n: [1, NULL]}", "{'n': [1, NULL]}", ["{n: [1.5]}", "{n: [x]}"]),
        ("MAP(TEXT, INT)", {}, "{a=1}", "{a=1}", ["{a=1.5}"]),
    ],
)
def test_no_part_of_a_value_is_dropped(project, type_, options, text, value, misfits):
    def one(cell):
        query = 'SELECT v::VARCHAR AS v FROM ${ref("seed")}'
        return read(project, "a.csv", f'v\n"{cell}"\n', {"v": type_}, query, options=options)

    assert one(text) == [(value,)]
    for misfit in misfits:
        assert f"`{misfit}` does not fit" in one(misfit)


@pytest.mark.parametrize("is_open", [False, True])
def test_json_values_are_read_as_they_are_written(project, is_open):
    records = """[{"t": 1.10, "d": "01-02-03", "n": 12345678901234567.25},
        {"d": "02-02-03", "t": "a \\" 1.50", "n": -1E2}, {"n": 0.10}]"""
    columns = {"t": "TEXT", "d": "TEXT", "n": "DECIMAL(38,2)"}
    assert read(project, "a.json", records, columns, open=is_open) == [
        ("1.10", "01-02-03", Decimal("12345678901234567.25")),
        ('a " 1.50', "02-02-03", -100),
        (None, None, Decimal("0.1")),
    ]
    assert "not fit" in read(project, "a.json", '{"n": [1.5]}', {"n": "INT[]"}, open=is_open)


@pytest.mark.parametrize("is_open", [False, True])
def test_the_header_is_the_first_line_and_has_each_column_once(project, is_open):
    def rows(content):
        return read(project, "a.csv", content, {"a": "TEXT", "b": "INT"}, open=is_open)

    assert rows("a,b,a_1\nx,1,y\n")[0][:2] == rows("\na,b\nx,1\n")[0] == ("x", 1)
    assert "has a column twice" in rows("a,b,A\nx,1,y\n")
    assert "should have the columns" in rows("a,b\nx,1\na,b,c\ny,2,z\ny,3,z\n")


def test_a_row_of_totals_is_not_data_unless_the_source_says_so(project):
    content = f"{HEADER}Total,1,1,2024-01-02\nTotal,1,1,\n"
    message = read(project, "a.csv", content)
    assert message.startswith("a.csv has a row of totals") and "total_rows" in message
    assert "FROM 'a.csv' AS" in message and "TRY_CAST" not in message
    for choice, count in (("skip", 1), ("keep", 2)):
        assert len(read(project, "a.csv", content, options={"total_rows": choice})) == count


def test_json_and_parquet_say_where_too(project):
    assert read(project, "a.json", '[\n{"n": 15},\n{"n": 1.50}]').startswith("a.json, line 3, col")
    duckdb.sql(f"COPY (FROM (VALUES (7, 1.0), (8, 1.5)) t(code, n)) TO '{project.root}/a.parquet'")
    assert read(project, "a.parquet", None, {"code": "TEXT", "n": "DOUBLE"})[1] == ("8", 1.5)
    assert read(project, "a.parquet", None, {"n": "INT"}).startswith("a.parquet, row 2, column `n`")


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("a.csv", "code,n,price\n"),
        ("a.csv", HEADER + "a,1,1,\nb,1,1,,one too many\n"),
        ("a.csv", HEADER + "a,1,1,\ncode,n,price,day,more\nb,1,1,,x\n"),
        ("a.json", '{"data": [{"n": 1}]}'),
        ("a.json", '[{"code": "a", "N": 1}]'),
    ],
)
def test_other_columns_are_not_taken_for_nulls_or_no_rows(project, file, content):
    assert f"{file} should have the columns" in read(project, file, content)


@pytest.mark.parametrize("rest", ["WHERE code = 'x'", "WHERE code IS NOT NULL", "LIMIT 1"])
def test_no_query_gets_past_a_missing_column(project, rest):
    query = f'SELECT code FROM ${{ref("seed")}} {rest}'
    assert "should have" in read(project, "a.csv", "n,price,day\n1,1,\n", COLUMNS, query)


def test_columns_with_no_type_are_left_to_the_reader(project):
    content = "code,n\n1.10,2\n"
    assert read(project, "a.csv", content, {"code": "text"}, open=True) == [("1.10", 2)]
    assert read(project, "a.csv", content, {"code": "text", "n": "number"}) == [("1.10", 2)]


def test_options_say_how_a_file_is_spelt(project):
    content = "Prices;;;\ncode;n;price;day\né;1.000;1,1;02/01/2024\n".encode("latin-1")
    options = {"skip": 1, "encoding": "latin-1", "dateformat": "%d/%m/%Y"}
    options |= {"decimal_separator": ",", "thousands": "."}
    assert read(project, "a.csv", content, options=options) == [("é", 1000, *ROWS[0][2:])]


def test_a_ref_in_a_readers_call_is_still_the_path(project):
    query = 'FROM read_csv(${ref("seed")}, header = false)'
    assert read(project, "a.csv", "1\n", {"column0": "VARCHAR"}, query) == [(1,)]


@pytest.mark.extension
@pytest.mark.extra
def test_a_blank_row_does_not_end_a_sheet(project):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in (list(COLUMNS), ["007", 1, 1.1, datetime(2024, 1, 2)], [], ["#1.10"]):
        book.active.append(row)
    book.save(project.root / "a.xlsx")
    assert read(project, "a.xlsx", None) == ROWS
    assert len(read(project, "a.xlsx", None, {})) == 2
    other = type(book)()
    for row in (["d", "t"], [date(1900, 1, 1), time(15, 4)]):
        other.active.append(row)
    other.save(project.root / "a.xlsx")
    assert read(project, "a.xlsx", None, {"d": "DATE", "t": "TIME"}) == [tuple(row)]
    book.epoch = datetime(1904, 1, 1)
    book.save(project.root / "a.xlsx")
    assert read(project, "a.xlsx", None) == ROWS
    assert "1904" in read(project, "a.xlsx", None, {})
    book.active.append(["x", "many"])
    book.save(project.root / "a.xlsx")
    assert read(project, "a.xlsx", None).startswith("a.xlsx, row 5")


def test_an_edited_type_or_file_is_not_fresh_and_nothing_else_runs_again(project):
    def status(columns, content=None):
        if content:
            project.write("a.csv", content)
        return project.run(pipeline("a.csv", columns), stale=True).nodes["S.m"].status

    assert [status({"n": "INT"}, "n\n07\n"), status({"n": "INT"})] == ["ok", "fresh"]
    assert [status({"n": "TEXT"}), status({"n": "TEXT"}, "n\n08\n")] == ["ok", "ok"]


def test_a_view_and_a_unit_test_work_on_a_described_file(project):
    given = item("t", model="S.m", given={"seed": [{"n": "01"}]}, expect=[{"n": "01"}])
    text = pipeline("a.csv", {"n": "TEXT", "d": "DATE"}, 'SELECT n FROM ${ref("seed")}')
    project.write("a.csv", "n,d\n07,\n")
    reader = item("r", materialize="table", query="FROM m")
    project.run(text.replace('"table"', '"view"') + reader + section("Tests", given))
    assert project.query("FROM r") == [("07",)]
    assert project.command("etlxc", "test").returncode == 0


def test_lineage_check_and_the_diff_see_the_file_itself(project):
    query = 'SELECT n + 1 AS more, code FROM ${ref("seed")}'
    old = project.compilation(pipeline("a.csv", query=query))
    [model] = (dataset for dataset in old.plan.datasets if dataset.name == "m")
    assert [(i.dataset, i.kind) for i in model.columns[1].inputs] == [("file:a.csv", "identity")]
    assert not check_pipeline(old).unchecked
    edited = project.compile(pipeline("a.csv", query=query.replace("code", "code, day")))
    assert diff_plans(old.plan, edited).class_ == "additive"
    retyped = project.compile(pipeline("a.csv", COLUMNS | {"code": "INT"}, query))
    assert diff_plans(old.plan, retyped).reaches("data")
