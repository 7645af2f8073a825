import io
import zipfile
from datetime import datetime, time

import pytest

from runtime.delivery.parts import exports, failed, outcome, succeeded
from support import etl, item

openpyxl = pytest.importorskip("openpyxl")
pytestmark = pytest.mark.extra
BLOCKS = {"rows": "SELECT * FROM (VALUES (1, 'x'), (2, 'y')) t(n, s)"}


@pytest.fixture
def template(project):
    """Change the sheet `Data` and its workbook; `fill` saves it first."""
    sheet = openpyxl.Workbook().active
    sheet.title = "Data"
    return sheet


def document(mapping, blocks=BLOCKS, **keys):
    if isinstance(mapping, list):
        mapping = [{"sheet": "Data", "sql": "rows"} | entry for entry in mapping]
    keys = {"template": "t.xlsx", "path": "r.xlsx"} | keys
    return exports(item("book", blocks, mapping=mapping, **keys), path="out")


@pytest.fixture
def run(project, template):
    def run(mapping, **keys):
        template.parent.save(project.root / "t.xlsx")
        return outcome(project, document(mapping, **keys), date="2024-05-15")

    return run


@pytest.fixture
def fill(project, run):
    def fill(mapping, **keys):
        succeeded(run(mapping, **keys))
        return openpyxl.load_workbook(project.root / "out/r.xlsx")

    return fill


def values(sheet):
    return {c.coordinate: c.value for row in sheet.rows for c in row if c.value is not None}


def test_the_rest_of_the_template_is_kept(project, template, fill):
    from openpyxl.chart import BarChart, Reference
    from openpyxl.drawing.image import Image
    from openpyxl.workbook.defined_name import DefinedName
    from PIL import Image as Picture

    template["Z3"].font, template["Z3"].number_format = openpyxl.styles.Font(bold=True), "0.00"
    template.column_dimensions["AA"].width = 33
    summary = template.parent.create_sheet("Summary")
    summary["A1"] = "=SUM(Data!Z:Z)"
    (chart := BarChart()).add_data(Reference(template, range_string="Data!Z3:Z4"))
    summary.add_chart(chart, "C1")
    Picture.new("RGB", (1, 1)).save(logo := io.BytesIO(), "png")
    summary.add_image(Image(logo), "B9")
    template.parent.defined_names["total"] = DefinedName("total", attr_text="Summary!$A$1")
    book = fill([{"sheet": "DATA", "range": "Z2", "header": True}])
    data = book["Data"]
    assert values(data) == {"Z2": "n", "AA2": "s", "Z3": 1, "AA3": "x", "Z4": 2, "AA4": "y"}
    assert (data["Z3"].font.bold, data["Z3"].number_format) == (True, "0.00")
    assert data.column_dimensions["AA"].width == 33
    assert values(book["Summary"]) == {"A1": "=SUM(Data!Z:Z)"}
    assert book.defined_names["total"].attr_text == "Summary!$A$1"
    parts = zipfile.ZipFile(project.root / "out/r.xlsx").namelist()
    assert {"xl/charts/chart1.xml", "xl/media/image1.png"} <= {*parts}


def test_macros_are_kept_in_an_xlsm(project, template):
    template.parent.save(project.root / "t.xlsm")
    with zipfile.ZipFile(project.root / "t.xlsm", "a") as archive:
        archive.writestr("xl/vbaProject.bin", "macros")
    succeeded(outcome(project, document([{}], template="t.xlsm", path="r.xlsm")))
    assert zipfile.ZipFile(project.root / "out/r.xlsm").read("xl/vbaProject.bin") == b"macros"


def test_values_formulas_and_inactive_entries(fill):
    book = fill(
        [
            {"sheet": "{YYYY-MM}", "type": "value", "key": "S", "range": "b2"},
            {"type": "value"},
            {"type": "value", "sql": "SELECT 1 WHERE false", "range": "A2"},
            {"type": "formula", "formula": "=$A$1*2", "range": "A3", "sql": None},
            {"active": False, "sql": "no_such_block", "range": "A4"},
        ]
    )
    assert values(book["2024-05"]) == {"B2": "x"}
    assert values(book["Data"]) == {"A1": 1, "A3": "=$A$1*2"}


def test_formulas_fill_down(fill):
    formulas = [
        {"column": "C", "formula": '=A2*$A$2&"A2"'},
        {"column": "AB", "formula": "SUM(A2:A{row})"},
        {"column": "D", "formula": "=1", "active": False},
    ]
    cells = values(fill([{"header": True, "formulas": formulas}])["Data"])
    assert {name: value for name, value in cells.items() if str(value).startswith("=")} == {
        "C2": '=A2*$A$2&"A2"',
        "C3": '=A3*$A$2&"A2"',
        "AB2": "=SUM(A2:A2)",
        "AB3": "=SUM(A2:A3)",
    }


@pytest.mark.parametrize(
    ("keys", "left", "is_bold"),
    [
        ({}, {"A1", "B9", "E9"}, True),
        ({"clear_range": True}, {"A1", "E9"}, True),
        ({"clear_range": "C5:E9"}, {"A1", "B9"}, True),
        ({"clear_sheet": True}, set(), True),
        ({"if_exists": "delete"}, set(), False),
    ],
)
def test_clearing(template, fill, keys, left, is_bold):
    template["A1"] = template["B9"] = template["E9"] = "old"
    template["A1"].font = openpyxl.styles.Font(bold=True)
    template.parent.create_sheet("Last")
    book = fill([{"range": "A2", **keys}])
    assert {name for name, value in values(book["Data"]).items() if value == "old"} == left
    assert (book["Data"]["A1"].font.bold, book.sheetnames) == (is_bold, ["Data", "Last"])


def test_a_table_is_made_and_then_fitted_to_its_rows(project, fill):
    entry = {"range": "B2", "table": "Sales", "formulas": [{"column": "D", "formula": "=B3"}]}
    table = fill([entry | {"table_style": "TableStyleLight9"}])["Data"].tables["Sales"]
    assert (table.ref, table.column_names) == ("B2:D4", ["n", "s", "Column3"])
    none = entry | {"sql": "SELECT 1 AS n, 2 AS other WHERE false"}
    sheet = fill([none], template="out/r.xlsx")["Data"]
    table = sheet.tables["Sales"]
    assert (table.ref, table.autoFilter.ref) == ("B2:D3", "B2:D3")
    assert table.tableStyleInfo.name == "TableStyleLight9"
    assert list(values(sheet).values()) == table.column_names == ["n", "other", "Column3"]


def test_a_templates_table_loses_its_old_rows_and_totals(template, fill):
    for row in (["n", "s"], [7, "old"], [8, "old"], [9, "old"], ["Total", "=SUM(A2:A4)"]):
        template.append(row)
    table = openpyxl.worksheet.table.Table(displayName="Sales", ref="A1:B5", totalsRowCount=1)
    template.add_table(table)
    sheet = fill([{"table": "sales", "if_exists": "keep"}])["Data"]
    assert list(values(sheet).values()) == ["n", "s", 1, "x", 2, "y"]
    assert [(each.ref, each.totalsRowCount) for each in sheet.tables.values()] == [("A1:B3", None)]


def test_each_value_stays_what_it_is(fill):
    cases = {
        "'=1+1'": "=1+1",
        "'#N/A'": "#N/A",
        "'007'": "007",
        "'a' || chr(1) || '_x0041_'": "a_x0001__x005F_x0041_",
        "9007199254740993": "9007199254740993",
        "12.50": 12.5,
        "'nan'::DOUBLE": "nan",
        "true": True,
        "DATE '2020-01-02'": datetime(2020, 1, 2),
        "DATE '1850-01-02'": "1850-01-02",
        "TIMESTAMPTZ '2020-01-02 03:00:00+02'": datetime(2020, 1, 2, 1),
        "TIME '03:04:05'": time(3, 4, 5),
        "['é', NULL]": '["é", null]',
        "'\\xFF'::BLOB": "ff",
    }
    sql = f'SELECT 1 AS "=2+2", {", ".join(cases)}'
    header, row = fill([{"sql": sql, "header": True}])["Data"].rows
    assert [cell.value for cell in row[1:]] == list(cases.values())
    assert {cell.data_type for cell in (header[0], row[1], row[2])} == {"s"}


MAPPING = """
SELECT * FROM (VALUES
  ('Data', 'A1', 'rows', 1, 'T', '[{"column": "C", "formula": "=A2"}]', 'yes', 'true'),
  ('Data', 'F1', 'SELECT 7', NULL, '', NULL, NULL, NULL),
  ('Data', 'G1', 'none', NULL, NULL, NULL, 'no', NULL)
) t(sheet, "RANGE", sql, header, "table", formulas, active, clear_range)"""


def test_a_mapping_from_a_query(project, run, fill):
    sheet = fill("entries", blocks=BLOCKS | {"entries": MAPPING})["Data"]
    assert (sheet.tables["T"].ref, sheet["C3"].value, sheet["F1"].value) == ("A1:C3", "=A3", 7)
    assert project.codes() == []
    assert "row 3 of the mapping" in failed(run(MAPPING.replace("'no'", "'on'")))


def test_a_template_is_read_only_by_the_run(project):
    entry = {"sql": "FROM a"}
    text = etl(a="CREATE TABLE a AS SELECT 1") + document([entry], connection="duckdb:w.duckdb")
    book = project.compile(text).nodes[1]
    assert (book.needs, book.writes) == (("S.a",), ("file:out/r.xlsx",))
    assert "file:t.xlsx" in book.reads
    assert "there is no template t.xlsx" in failed(outcome(project, None))
    project.write("t.xlsx", "text")
    assert "cannot read t.xlsx" in failed(outcome(project, document([{}])))
    assert succeeded(outcome(project, document([{}], template=None))).rows == 2


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"sql": "SELECT error('boom')"}, "boom"),
        ({"type": "value", "key": "none"}, "no column `none`"),
        ({"sheet": "a/b"}, "cannot name a sheet"),
        ({"range": "A1048576"}, "1,048,576 rows"),
        ({"range": "J1"}, "Data!K1 is inside a merged cell"),
        ({"sql": "SELECT repeat('x', 40000)"}, "32,767 characters"),
        ({"sql": "SELECT 1 AS a, 2 AS A", "table": "Twice"}, "two columns named"),
    ],
)
def test_a_failure_keeps_the_old_workbook(project, template, run, entry, cause):
    template.merge_cells("J1:K1")
    old = project.write("out/r.xlsx", "old")
    assert cause in failed(run([entry]))
    assert old.read_text() == "old"


@pytest.mark.parametrize(
    ("entry", "keys", "code"),
    [
        ({"range": "2B"}, {}, "E702"),
        ({"sql": None}, {}, "E702"),
        ({"table": "My table"}, {}, "E702"),
        ({"formulas": [{"column": "total", "formula": "=1"}]}, {}, "E702"),
        ({"sheet": None}, {}, "E102"),
        ({"sql": "rowz"}, {}, "E201"),
        ({"heder": True}, {}, "E120"),
        ({}, {"path": "r.csv"}, "E101"),
    ],
)
def test_faults_in_a_mapping(project, entry, keys, code):
    assert project.codes(document([entry], **keys)) == [code]
