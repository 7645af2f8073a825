"""From an upload to the rows and the exported file, in a real browser."""

import duckdb
import pytest

from browser import chromium, expect, page  # noqa: F401
from console_browser import address, field, follow, press, tab  # noqa: F401
from support import etl, item

pytestmark = pytest.mark.extra

ORDERS = """
    SELECT id, id % 2 AS side, 2 ** 0 AS one, 170141183460469231731687303715884105727 AS huge,
        0.10::DECIMAL(38, 20) AS price, note
    FROM read_csv('in/orders_{YYYYMMDD}.csv', allow_quoted_nulls = false)
"""
SHOP = etl(
    item("orders", materialize="table", query=ORDERS),
    item("noted", materialize="table", query="FROM orders", assertions={"non_null": ["note"]}),
    export="COPY (SELECT '<script>alert(1)</script>') TO 'out/page_{YYYYMMDD}.html' (HEADER false)",
)
NOTES = ["", '""', "NULL", "<img src=x onerror=alert(1)>", "x" * 2001, *["fine"] * 145]


@pytest.fixture(autouse=True)
def at_work(site):
    with site.console.at_work():
        yield


def test_upload_run_look_and_download(tab, site, address, project):  # noqa: F811
    id = site.add(project, SHOP)
    sent = project.root / "orders.csv"
    sent.write_text("id,note\n" + "".join(f"{n},{note}\n" for n, note in enumerate(NOTES)))

    def column(number):
        return tab.locator(f"tbody td:nth-child({number})")

    def open_item(name):
        tab.goto(f"{address}/pipelines/{id}/item?node=S.{name}")

    tab.goto(f"{address}/pipelines/{id}")
    follow(tab, "Data")
    field(tab, "Run date").fill("2024-05-15")
    tab.get_by_label("Upload to").set_input_files(sent)
    press(tab, "Upload")
    expect(tab.get_by_text("orders_20240515.csv is uploaded")).to_be_visible()

    # The run cannot end while this connection has the database, and the page waits for the run.
    with duckdb.connect(site.data / f"pipelines/{id}/w.duckdb"):
        run = site.order(id)
        while site.registry.runs.get(run).status == "queued":
            tab.wait_for_timeout(50)
        tab.goto(f"{address}/pipelines/{id}/query?sql=SELECT count(*) FROM orders")
        expect(tab.get_by_text(f"Run {run} is using this data")).to_be_visible()
    expect(column(1)).to_have_text(["150"])

    open_item("orders")
    follow(tab, "Rows of orders")
    expect(tab.get_by_text("Rows 1 to 100 of 150")).to_be_visible()
    expect(tab.locator("th").nth(4)).to_have_text("price DECIMAL(38,20)")
    expect(column(4).first).to_have_text(str(2**127 - 1))
    expect(column(5).first).to_have_text("0.1" + "0" * 19)
    assert [cell.inner_html() for cell in column(6).all()[:5]] == [
        '<i class="mark">NULL</i>',
        "",
        "<bdi>NULL</bdi>",
        "<bdi>&lt;img src=x onerror=alert(1)&gt;</bdi>",
        f'<bdi>{"x" * 2000}</bdi><i class="mark">cut short</i>',
    ]
    follow(tab, "side")
    expect(tab.locator("[aria-sort=ascending]")).to_contain_text("side")
    expect(column(1)).to_have_count(100)
    seen = column(1).all_inner_texts()
    follow(tab, "Next")
    expect(column(1)).to_have_count(50)
    assert seen + column(1).all_inner_texts() == [*map(str, [*range(0, 150, 2), *range(1, 150, 2)])]
    tab.set_viewport_size({"width": 375, "height": 700})
    assert tab.evaluate("document.documentElement.scrollWidth") == 375

    open_item("noted")
    follow(tab, "Rows that failed its checks")
    expect(column(2)).to_have_text(["0"])

    open_item("export")
    with tab.expect_download() as download:
        follow(tab, "out/page_20240515.html")
    assert download.value.path().read_text() == "<script>alert(1)</script>\n"

    follow(tab, "Data")
    assert tab.evaluate("document.documentElement.scrollWidth") == 375
    field(tab, "Query").first.fill("DROP TABLE orders")
    press(tab, "Run query")
    expect(tab.get_by_role("alert").first).to_contain_text("only reads")
    field(tab, "Query").first.fill("SELECT count(note) FROM orders;")
    tab.keyboard.press("Control+Enter")
    expect(column(1)).to_have_text(["149"])


def test_a_cell_hides_no_character_and_fills_no_screen(tab, site, address, project):  # noqa: F811
    id = site.add(project, etl(t="CREATE TABLE t AS SELECT 1"))
    sql = "SELECT concat('<a', chr(0), 'b', chr(13), chr(160)), repeat('x' || chr(10), 900)"
    tab.goto(f"{address}/pipelines/{id}/query?sql={sql}")
    expect(tab.locator("td").first).to_have_text("<aU+0000bU+000DU+00A0")
    expect(tab.locator("td .mark")).to_have_count(3)
    assert tab.locator("tbody tr").bounding_box()["height"] < 200
